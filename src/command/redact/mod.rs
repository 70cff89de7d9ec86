//! Takes secrets out of a command line or a URL before it is recorded, and out of a payload before it is shown.
//!
//! A command line is recorded for ever, so it is judged twice. First each secret that is known by its name or its place
//! is hidden (`named`). Of the rest, only what has a harmless shape stays (`allowed`).

mod allowed;
mod harmless;
mod kinds;
mod logins;
mod named;
mod names;
mod prose;
mod shapes;
mod text;
mod vocabulary;

pub use kinds::known_secrets;
use names::{follows_its_name, is_auth_scheme, is_header_flag, is_no_secret, is_secret_name};
pub use prose::{is_secret_element, is_secret_member, prose};
use text::{HIDDEN, replace};

pub use super::REDACTED;
use super::label::is_script_flag;

/// A longer argument is hidden unread, since the rules take quadratic time, and stack for each level of nesting.
const LONGEST: usize = 2048;

#[derive(Debug, PartialEq, Eq)]
pub struct Redacted {
    pub words: Vec<String>,
    /// How many places are hidden.
    pub count: u64,
}

pub fn command(words: &[impl AsRef<str>]) -> Redacted {
    let words: Vec<_> = words.iter().map(|word| marked(word.as_ref())).collect();
    let words: Vec<&str> = words.iter().map(String::as_str).collect();
    let is_container = words
        .iter()
        .any(|word| ["docker", "podman"].iter().any(|name| word.trim_end_matches(".exe").ends_with(name)));
    let named: Vec<_> =
        (0..words.len()).map(|at| without_named(&words[..at], words[at], is_container)).collect();
    let shown = allowed::arguments(&named.iter().map(String::as_str).collect::<Vec<_>>());
    Redacted {
        count: shown.iter().map(|word| word.matches(HIDDEN).count() as u64).sum(),
        words: shown.iter().map(|word| spelled_out(word)).collect(),
    }
}

fn marked(text: &str) -> String {
    let mark = HIDDEN.to_string();
    if text.len() > LONGEST { mark } else { text.replace(REDACTED, &mark) }
}

fn spelled_out(text: &str) -> String {
    text.replace(HIDDEN, REDACTED)
}

/// An argument without the secrets that are known by a name in it, or in the arguments `before` it.
fn without_named(before: &[&str], word: &str, is_container: bool) -> String {
    let previous = before.last().copied().unwrap_or_default();
    let mut spans = named::find(word, is_script_flag(previous));
    let in_place = if is_header_flag(previous) {
        named::header_value(word, (0, word.len()))
    } else if matches!(previous, "-u" | "-U" | "--user" | "--proxy-user") {
        logins::login(word, 0).map(|(start, _)| (start, word.len()))
    } else {
        let is_secret = follows_its_name(before, word, is_container) || goes_on_with_header(before, word);
        (is_secret && !word.starts_with("--")).then_some((0, word.len()))
    };
    spans.extend(in_place.filter(|&(start, end)| !is_no_secret(&word[start..end])));
    replace(word, spans, &HIDDEN.to_string())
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
/// follows a secret's name, as in `/token/abc`, is always redacted. The usual port of `http` is derived from the
/// result, so these rules must not change.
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

/// A host and its port, without any label that may be a secret.
pub fn host(host: &str) -> String {
    spelled_out(&allowed::host(host))
}

/// A URL without a login, as it may stand in a command line.
pub fn url(url: &str) -> String {
    allowed::url(&marked(url)).map_or(REDACTED.into(), |shown| spelled_out(&shown))
}

#[cfg(test)]
mod table_tests;
#[cfg(test)]
mod tests;
