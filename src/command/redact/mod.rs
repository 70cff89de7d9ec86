//! Takes secrets out of a command line or a URL before it is recorded or shown.
//!
//! A secret is known by the name that it is given, by its place in a URL, or by its shape. One that has none
//! of these, such as a bare password as a positional argument, cannot be told from any other word.

mod names;
mod spans;

use names::{is_harmless, is_secret_name};

pub const REDACTED: &str = "<redacted>";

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
    // The word before this one, and the word before that.
    let mut previous = "";
    let mut earlier = "";
    for word in words.iter().map(AsRef::as_ref) {
        // Some programs take a header or a variable as two arguments: its name, then its value.
        let is_pair = matches!(earlier, "-H" | "--header" | "--headers" | "-e" | "--env")
            && !is_container
            && !word.starts_with('-');
        let is_named = (previous.starts_with('-') || is_pair)
            && !previous.contains(['=', ' ', ':'])
            && is_secret_name(previous);
        let has_scheme = previous.eq_ignore_ascii_case("bearer") && !word.starts_with('-');
        let secrets = match spans::login(word, 0).filter(|_| matches!(previous, "-u" | "--user")) {
            _ if (is_named || has_scheme) && !word.starts_with("--") && !is_harmless(word) => {
                vec![(0, word.len())]
            }
            Some((start, _)) => vec![(start, word.len())],
            None => spans::find(word, is_script_flag(previous)),
        };
        redacted.count += secrets.len() as u64;
        redacted.words.push(replace(word, &secrets));
        earlier = previous;
        previous = word;
    }
    redacted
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

fn replace(word: &str, secrets: &[(usize, usize)]) -> String {
    let mut out = String::new();
    let mut copied = 0;
    for &(start, end) in secrets {
        out += &word[copied..start];
        out += REDACTED;
        copied = end;
    }
    out + &word[copied..]
}

#[cfg(test)]
mod tests;
