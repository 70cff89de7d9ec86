//! Finds the secrets that are known by their place in a URL or a login.

use super::text::{Span, has, is_name_part, is_quote, pieces, until};

/// Words before a colon that begin the name of a package or an address, as in `npm:server@next`.
const PACKAGE_SCHEMES: &str = "file github gitlab jdbc jsr mailto npm pypi workspace";

/// The password in a `user:password` at `start`. A container's `--user 1000:1000` is a user and a group, and has none.
/// Nor has `C:\server.py`.
pub fn login(text: &str, start: usize) -> Option<Span> {
    let end = until(text, start, |char| char.is_whitespace() || is_quote(char));
    let (user, rest) = text[start..end].split_once(':')?;
    (user.parse::<u32>().is_err()
        && !rest.starts_with("//")
        && !(user.len() == 1 && rest.starts_with(['\\', '/'])))
    .then_some((start + user.len() + 1, end))
}

/// The login of the URL whose host starts at `start`, and any code in its query.
pub fn in_url(text: &str, start: usize) -> Vec<Span> {
    // An argument that is one URL may have a space in its password.
    let is_whole_argument = !text[..start].contains(char::is_whitespace) && !text[start..].contains("://");
    let ends_url = |char: char| char.is_whitespace() || char == '"';
    let first_end = until(text, start, ends_url);
    let goes_on =
        is_whole_argument && !text[start..first_end].contains('/') && text[start..first_end].contains(':');
    let login_end = text.rfind('@').filter(|&at| goes_on && at > first_end && !text[start..at].contains('"'));
    let url = &text[start..until(text, login_end.unwrap_or(start), ends_url)];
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
    // Azure and OAuth put a credential in `code`, a name that is harmless anywhere else.
    for (at, _) in url.match_indices("code=").filter(|(at, _)| url[..*at].ends_with(['?', '&'])) {
        let value = at + "code=".len();
        spans.push((start + value, start + until(url, value, |char| matches!(char, '&' | '#' | '\''))));
    }
    spans
}

/// The passwords in logins that have no scheme: `user:password@host`, and Oracle's `user/password@host:1521/service`.
pub fn bare_logins(text: &str) -> impl Iterator<Item = Span> {
    pieces(text, |char| char.is_whitespace() || is_quote(char)).filter_map(|(at, word)| {
        let (login, place) = word.rsplit_once('@')?;
        let (user, password) = login.split_once([':', '/'])?;
        let start = at + user.len() + 1;
        let has_slash = login[user.len()..].starts_with('/');
        let user = user.rsplit('=').next()?;
        let host = place.trim_start_matches("//").split([':', '/']).next()?;
        let has_port = place
            .split_once(':')
            .is_some_and(|(_, rest)| rest.starts_with(|char: char| char.is_ascii_digit()));
        // `name:tag@sha256:…` is an image, and `owner/name@main` or `owner/name@1.2` a package.
        let is_login = !user.is_empty()
            && user.chars().all(is_name_part)
            && !has(PACKAGE_SCHEMES, user)
            && !word.contains("://")
            && !password.is_empty()
            && !matches!(host, "" | "sha256" | "sha512")
            && (!has_slash || has_port || place.starts_with("//"))
            // `C:\node_modules\@scope` and `./data:/srv/@scope` are paths.
            && !password.starts_with(['\\', '/']);
        is_login.then_some((start, start + password.len()))
    })
}
