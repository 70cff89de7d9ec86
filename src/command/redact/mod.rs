//! Takes secrets out of a command line or a URL before it is recorded, and out of a payload before it is shown.
//!
//! A secret is known by the name that it is given, by its place in a header, a URL or a login, or by its shape. One
//! that has none of these, such as a short password as a positional argument, cannot be told from any other word.

mod logins;
mod names;
mod prose;
mod shapes;
mod spans;
mod text;

use names::{follows_its_name, is_auth_scheme, is_harmless, is_header_flag, is_secret_name};
pub use prose::{is_secret_element, is_secret_member, prose};
pub use text::REDACTED;
use text::replace;

#[derive(Debug, PartialEq, Eq)]
pub struct Redacted {
    pub words: Vec<String>,
    /// How many secrets were replaced.
    pub count: u64,
}

pub fn command(words: &[impl AsRef<str>]) -> Redacted {
    let mut redacted = Redacted { words: Vec::new(), count: 0 };
    let is_container = words.iter().any(|word| {
        ["docker", "podman"].iter().any(|name| word.as_ref().trim_end_matches(".exe").ends_with(name))
    });
    let words: Vec<&str> = words.iter().map(AsRef::as_ref).collect();
    for (index, &word) in words.iter().enumerate() {
        let before = &words[..index];
        let previous = before.last().copied().unwrap_or_default();
        let is_secret = !word.starts_with("--")
            && !is_harmless(word)
            && (follows_its_name(before, word, is_container) || goes_on_with_header(before, word));
        let secrets = match logins::login(word, 0)
            .filter(|_| matches!(previous, "-u" | "-U" | "--user" | "--proxy-user"))
        {
            _ if is_secret => vec![(0, word.len())],
            Some((start, _)) => vec![(start, word.len())],
            None => spans::find(word, previous, is_script_flag(previous)),
        };
        redacted.count += secrets.len() as u64;
        redacted.words.push(replace(word, &secrets));
    }
    redacted
}

/// Whether a word is part of a header that was given as several arguments, or was split for want of quotes.
fn goes_on_with_header(before: &[&str], word: &str) -> bool {
    let lacks_value =
        |header: &str| header.strip_suffix(':').unwrap_or(header).chars().all(text::is_name_part);
    let ends_in_scheme = |header: &str| header.rsplit([':', ' ']).next().is_some_and(is_auth_scheme);
    let follows_header = match before {
        [.., flag, header] if is_header_flag(flag) => {
            // `-H` is a host to some programs.
            let is_name = *flag != "-H" || header.ends_with(':') || is_secret_name(header);
            (is_name && lacks_value(header)) || ends_in_scheme(header)
        }
        [.., flag, header, scheme] if is_header_flag(flag) => lacks_value(header) && is_auth_scheme(scheme),
        [.., whole] => whole.split_once('=').is_some_and(|(flag, header)| {
            is_header_flag(flag) && (header.ends_with(':') || ends_in_scheme(header))
        }),
        [] => false,
    };
    follows_header && !word.starts_with('-') && !word.contains("://")
}

/// Redacts each part of a URL's path, unless it is a short lower-case word or a version such as `v1`. A part that
/// follows a secret's name, as in `/token/abc`, is always redacted.
pub fn path(path: &str) -> String {
    let is_word =
        |part: &str| part.len() <= 12 && part.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'-');
    let is_version = |part: &str| part.strip_prefix('v').is_some_and(|number| number.parse::<u8>().is_ok());
    let parts = path.split('/').zip([""].into_iter().chain(path.split('/')));
    let shown = parts.map(|(part, before)| {
        if (is_word(part) || is_version(part)) && !is_secret_name(before) { part } else { REDACTED }
    });
    shown.collect::<Vec<_>>().join("/")
}

/// Whether the next argument is a script for a shell.
pub(super) fn is_script_flag(word: &str) -> bool {
    ["-c", "-lc", "-ic", "-ec", "-lic", "/c", "-command"].contains(&word.to_ascii_lowercase().as_str())
}

#[cfg(test)]
mod table_tests;
#[cfg(test)]
mod tests;
