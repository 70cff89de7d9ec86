//! Finds the secrets inside one argument, which may be an assignment, a header, a URL, JSON or a whole script.

use super::logins::{bare_logins, in_dsn, in_url, login};
use super::names::{is_harmless, is_header_flag, is_public_name, is_secret_name};
use super::shapes::{is_token, looks_random};
use super::text::{Span, is_name_part, is_quote, pieces, until};

/// The secrets in `text`, in order and without overlap. `previous` is the argument before it.
pub fn find(text: &str, previous: &str, is_script: bool) -> Vec<Span> {
    let mut spans: Vec<Span> =
        text.match_indices("://").flat_map(|(at, _)| in_url(text, at + "://".len())).collect();
    spans.extend(in_dsn(text).filter(|_| !is_script));
    spans.extend(bare_logins(text));
    if is_header_flag(previous) {
        spans.extend(header_value(text, (0, text.len())));
    }
    if !(previous.starts_with('-') && !previous.contains('=') && is_public_name(previous)) {
        spans.extend(random_runs(text));
    }
    spans.retain(|&(start, end)| !is_harmless(&text[start..end]));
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
        spans.extend(found.filter(|&(start, end)| !is_harmless(&text[start..end])));
        at = until(text, found.map_or(end, |found| found.1), is_name_part);
    }
    spans.sort_unstable();
    spans.dedup_by(|next, kept| {
        let overlaps = next.0 <= kept.1;
        if overlaps {
            kept.1 = kept.1.max(next.1);
        }
        overlaps
    });
    spans
}

/// The value in `Name: value` or `Name=value`, or in a JSON object of headers all of it.
fn header_value(text: &str, (start, end): Span) -> Option<Span> {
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

/// The long runs that look random, but for those in a path, a checksum or a value with a harmless name.
fn random_runs(text: &str) -> Vec<Span> {
    let is_run_part = |char: char| char.is_ascii_alphanumeric() || matches!(char, '_' | '-' | '+' | '/');
    let mut spans = Vec::new();
    for (at, word) in
        pieces(text, |char| char.is_whitespace() || is_quote(char) || matches!(char, ',' | ';' | '&'))
    {
        let (name, value) = word
            .split_once('=')
            .filter(|(_, value)| !value.trim_matches('=').is_empty())
            .unwrap_or(("", word));
        // Base64 may begin with a slash too, but is then one run from end to end, with few slashes.
        let is_one_run = value.trim_end_matches('=').chars().all(is_run_part) && !value.contains(['-', '_']);
        let is_path = (value.starts_with(['/', '~', '.']) || value.contains('\\'))
            && !(is_one_run && (value.contains(['+', '=']) || value.matches('/').count() == 1));
        if is_path || is_public_name(name) {
            continue;
        }
        for (offset, run) in pieces(word, |char| !is_run_part(char)) {
            let before = &word[..offset];
            let is_version = (before.contains('@') && !before.contains(':'))
                || before.ends_with(['@', '#'])
                || before.ends_with("sha256:")
                || before.ends_with("sha512:");
            // The parts of a URL's path are judged one by one, in `in_url`.
            let is_in_url_path = word.contains("://") && !before.contains('?');
            if !is_version && !is_in_url_path && looks_random(run) {
                spans.push((at + offset, at + until(word, offset + run.len(), |char| char != '=')));
            }
        }
    }
    spans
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
