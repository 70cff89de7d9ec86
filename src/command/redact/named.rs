//! Finds the secrets that are known by their name, their place or their prefix, in an assignment, a header, a URL, JSON or
//! a whole script. These rules hide a secret even if it looks like a plain word.

use super::logins::{bare_logins, in_url, login};
use super::names::{is_header_flag, is_no_secret, is_secret_name};
use super::shapes::is_token;
use super::text::{Span, is_name_part, is_quote, until};

pub fn find(text: &str, is_script: bool) -> Vec<Span> {
    let mut spans: Vec<Span> =
        text.match_indices("://").flat_map(|(at, _)| in_url(text, at + "://".len())).collect();
    spans.extend(bare_logins(text));
    let mut at = 0;
    while at < text.len() {
        let end = until(text, at, |char| !is_name_part(char));
        let found = match &text[at..end] {
            "-u" | "--user" => login(text, until(text, end, |char| !matches!(char, ' ' | '=' | '"' | '\''))),
            // This is the working directory, not a password.
            "PWD" if text[end..].starts_with("=/") => None,
            word if is_header_flag(word) => header_after(text, end, is_script),
            word if is_token(word) => Some((at, end)),
            _ => value_of(text, (at, end), is_script),
        };
        spans.extend(found);
        at = until(text, found.map_or(end, |found| found.1), is_name_part);
    }
    spans.retain(|&(start, end)| !is_no_secret(&text[start..end]));
    spans
}

/// The value in `Name: value` or `Name=value`, or in a JSON object of headers all of it.
pub fn header_value(text: &str, (start, end): Span) -> Option<Span> {
    if text[start..end].starts_with('{') {
        return Some((start, end));
    }
    let name_end = until(text, start, |char| !is_name_part(char)).min(end);
    let value = text[name_end..end].strip_prefix([':', '=']).filter(|value| !value.starts_with("//"))?;
    Some((end - value.trim_start().len(), end))
}

/// The value of the header that follows a flag in the same text, as in `--header=Name: value` or a script.
fn header_after(text: &str, flag_end: usize, is_script: bool) -> Option<Span> {
    let start = until(text, flag_end, |char| !matches!(char, ' ' | '='));
    let end = if is_script { until(text, start, char::is_whitespace) } else { text.len() };
    header_value(text, quoted(text, start).unwrap_or((start, end)))
}

/// Skips white space, and a script's line continuations.
fn skip_space(text: &str, from: usize) -> usize {
    let mut rest = text[from..].trim_start();
    while let Some(next) = rest.strip_prefix('\\').filter(|next| next.starts_with(['\r', '\n'])) {
        rest = next.trim_start();
    }
    text.len() - rest.len()
}

/// If the word at `name` names a secret and a value follows it, that value.
fn value_of(text: &str, name: Span, is_script: bool) -> Option<Span> {
    let before = &text[..name.0];
    let word = &text[name.0..name.1];
    let is_scheme = word.eq_ignore_ascii_case("bearer");
    // `/password:x` is a switch on Windows, and `/a/key:/b` is a path.
    if !is_secret_name(word) || (before.ends_with('/') && (before != "/" || text[name.1..].starts_with(":/")))
    {
        return None;
    }
    // What separates the name from the value: `:`, `=`, a comma in a list of arguments, or only white space.
    let mark = until(text, name.1, |char| !is_quote(char) && !char.is_whitespace() && char != '\\');
    let after = |at| skip_space(text, at);
    let (start, mark) = match text[mark..].chars().next()? {
        ':' if text[mark..].starts_with("://") => return None,
        ',' if word.starts_with('-') => (after(mark + 1), ','),
        '=' if text[mark..].starts_with("= ") && mark == name.1 => return None,
        mark_char @ (':' | '=') => (after(mark + 1), mark_char),
        _ if (word.starts_with('-') || is_scheme) && text[name.1..].starts_with(char::is_whitespace) => {
            (after(name.1), ' ')
        }
        _ => return None,
    };
    let rest = &text[start..];
    if let Some(quoted) = quoted(text, start) {
        return Some(quoted).filter(|&(start, _)| mark != ',' || !text[start..].starts_with("--"));
    }
    let ends_word = |char: char| char.is_whitespace() || is_quote(char) || matches!(char, ';' | '&' | '|');
    let opening_quote = before.chars().next_back().filter(|&char| is_quote(char));
    let name_is_quoted = text[name.1..].starts_with(['"', '\'', '\\']);
    let is_whole_argument = !is_script && !before.contains([' ', '?', '&', ';', '{']);
    // In a script a semicolon ends a command, unless it is in quotes.
    let is_in_connection_string = (!is_script || before.matches(is_quote).count() % 2 == 1)
        && (before.trim_end().ends_with(';') || (before.contains(';') && rest.contains(';')));
    // An unquoted value ends where the syntax around it says: JSON, a header, a connection string or a script.
    let end = match mark {
        ' ' | ',' if rest.starts_with("--") => return None,
        ':' if rest.starts_with(['{', '[']) => closing_bracket(text, start),
        // ODBC puts a value that has a semicolon in braces, and doubles any closing brace in it.
        '=' if rest.starts_with('{') && !is_whole_argument => {
            rest.replace("}}", "  ").find('}').map_or(text.len(), |at| start + at + 1)
        }
        ':' if name_is_quoted => until(text, start, |char| matches!(char, ',' | '}' | ']')),
        // `host/mcp-auth:1.2` is an image and its tag.
        ':' if !text[name.1..].starts_with(": ")
            && (rest == "latest"
                || rest.bytes().all(|byte| b"v.0123456789".contains(&byte)) && rest.contains('.')) =>
        {
            return None;
        }
        _ if is_whole_argument => text.len(),
        '=' if is_in_connection_string => {
            until(text, start, |char| char == ';' || (is_script && is_quote(char)))
        }
        _ if opening_quote.is_some() => until(text, start, |char| Some(char) == opening_quote),
        ':' => until(text, start, is_quote),
        _ => until(text, start, ends_word),
    };
    Some((start, end))
}

/// The inside of the quoted string at `start`, whose quotes may themselves be escaped.
fn quoted(text: &str, start: usize) -> Option<Span> {
    let escapes = text[start..].bytes().take_while(|&byte| byte == b'\\').count();
    let quote = text[start + escapes..].chars().next().filter(|&char| is_quote(char))?;
    let inside = start + escapes + 1;
    let closes = |&(at, _): &(usize, &str)| {
        let before = text[inside..inside + at].bytes().rev().take_while(|&byte| byte == b'\\').count();
        // A quote inside the string has its own backslash too, so count those before it to find the closing one.
        before % (2 * escapes + 2) == escapes
    };
    Some((
        inside,
        text[inside..].match_indices(quote).find(closes).map_or(text.len(), |(at, _)| inside + at - escapes),
    ))
}

fn closing_bracket(text: &str, start: usize) -> usize {
    let mut depth = 0;
    let closes = |byte: u8| {
        depth += i32::from(b"{[".contains(&byte)) - i32::from(b"}]".contains(&byte));
        depth == 0
    };
    text[start..].bytes().position(closes).map_or(text.len(), |at| start + at + 1)
}
