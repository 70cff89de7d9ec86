//! Finds the secrets inside one argument, which may be an assignment, a header, a URL, JSON or a whole script.

use super::names::{is_harmless, is_opaque, is_secret_name, is_token};

/// A start and an end, in bytes.
type Span = (usize, usize);

/// The secrets in `text`, in order and without overlap.
pub fn find(text: &str, is_script: bool) -> Vec<Span> {
    let mut spans: Vec<Span> =
        text.match_indices("://").flat_map(|(at, _)| in_url(text, at + "://".len())).collect();
    spans.extend(in_dsn(text).filter(|_| !is_script));
    let mut at = 0;
    while at < text.len() {
        let end = until(text, at, |char| !is_name_part(char));
        let found = match &text[at..end] {
            "-u" | "--user" => login(text, until(text, end, |char| !matches!(char, ' ' | '=' | '"' | '\''))),
            // This is the working directory, not a password.
            "PWD" if text[end..].starts_with("=/") => None,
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

fn is_name_part(char: char) -> bool {
    char.is_ascii_alphanumeric() || matches!(char, '_' | '-' | '.')
}

fn is_quote(char: char) -> bool {
    matches!(char, '"' | '\'')
}

/// The first position from `from` on at which `stop` holds, or the end.
fn until(text: &str, from: usize, stop: impl Fn(char) -> bool) -> usize {
    text[from..].find(stop).map_or(text.len(), |at| from + at)
}

/// The password in a `user:password` at `start`. A container's `--user 1000:1000` is a user and a group, and has none.
pub fn login(text: &str, start: usize) -> Option<Span> {
    let end = until(text, start, |char| char.is_whitespace() || is_quote(char));
    let (user, rest) = text[start..end].split_once(':')?;
    (user.parse::<u32>().is_err() && !rest.starts_with("//")).then_some((start + user.len() + 1, end))
}

/// The password in a data source name with no `://`: Go's `u:p@tcp(h)/db`, or Oracle's `…:thin:u/p@h`.
fn in_dsn(text: &str) -> Option<Span> {
    if let Some(end) = text.rfind("@tcp(").or_else(|| text.rfind("@unix(")) {
        return Some((text[..end].find(':')? + 1, end));
    }
    let start = text.find("jdbc:oracle:")?;
    let end = text.rfind('@')?;
    Some((start + text.get(start..end)?.find('/')? + 1, end))
}

/// The login of the URL whose host starts at `start`, and the opaque parts after its host.
fn in_url(text: &str, start: usize) -> Vec<Span> {
    let url = &text[start..until(text, start, |char| char.is_whitespace() || char == '"')];
    let authority = &url[..until(url, 0, |char| matches!(char, '/' | '?' | '#'))];
    // In `user:pa/ss@host` the authority seems to end at the slash. It shows in that `pa` is no port.
    let has_odd_port = authority
        .rsplit_once(':')
        .is_some_and(|(_, port)| port.parse::<u16>().is_err() && !port.ends_with(']'));

    let scheme = text[..start].to_ascii_lowercase();
    let is_web = ["http://", "https://", "ws://", "wss://"].iter().any(|web| scheme.ends_with(web));
    let login = url
        .rfind('@')
        .filter(|_| has_odd_port || (!is_web && authority.contains(':')))
        .or_else(|| authority.rfind('@'));
    let mut spans = Vec::new();
    match login.map(|at| (url[..at].find(':'), at)) {
        // The user's name stays, unless it is long and in a web URL: there a token often stands in its place.
        Some((Some(colon), at)) if !is_web || colon < 16 => spans.push((start + colon + 1, start + at)),
        Some((_, at)) if !scheme.ends_with("ssh://") => spans.push((start, start + at)),
        _ => {}
    }
    let mut at = start + login.unwrap_or(0);
    for (index, part) in url[login.unwrap_or(0)..].split(['/', '?', '&', '#', '=', ';']).enumerate() {
        if is_web && index > 0 && is_opaque(part) {
            spans.push((at, at + part.len()));
        }
        at += part.len() + 1;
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
    // An unquoted value ends where the syntax around it says: JSON, a header, a connection string or a script.
    let end = match mark {
        ' ' | ',' if rest.starts_with("--") => return None,
        ':' if rest.starts_with(['{', '[']) => closing_bracket(text, start),
        ':' if name_is_quoted => until(text, start, |char| matches!(char, ',' | '}' | ']')),
        // `host/mcp-auth:1.2` is an image and its tag.
        ':' if !text[name.1..].starts_with(": ")
            && (rest == "latest"
                || rest.bytes().all(|byte| b"v.0123456789".contains(&byte)) && rest.contains('.')) =>
        {
            return None;
        }
        _ if is_whole_argument => text.len(),
        _ if opening_quote.is_some() => until(text, start, |char| Some(char) == opening_quote),
        ':' => until(text, start, is_quote),
        '=' if before.ends_with(';') && !is_script => until(text, start, |char| char == ';'),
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
