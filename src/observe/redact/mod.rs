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
    let mut previous = "";
    for word in words.iter().map(AsRef::as_ref) {
        let follows_secret_flag =
            previous.starts_with('-') && !previous.contains(['=', ' ']) && is_secret_name(previous);
        let login =
            word.split_once(':').filter(|(user, _)| user.parse::<u32>().is_err() && !word.contains("://"));
        let secrets = match login {
            _ if follows_secret_flag && !word.starts_with("--") && !is_harmless(word) => {
                vec![(0, word.len())]
            }
            Some((user, _)) if matches!(previous, "-u" | "--user") => vec![(user.len() + 1, word.len())],
            _ => spans::find(word, is_script_flag(previous)),
        };
        redacted.count += secrets.len() as u64;
        redacted.words.push(replace(word, &secrets));
        previous = word;
    }
    redacted
}

/// Whether the next argument is a script for a shell.
pub(super) fn is_script_flag(word: &str) -> bool {
    ["-c", "-lc", "-ic", "-ec", "-lic", "/c", "-command"].contains(&word.to_ascii_lowercase().as_str())
}

fn replace(word: &str, secrets: &[(usize, usize)]) -> String {
    let (mut out, mut copied) = (String::new(), 0);
    for &(start, end) in secrets {
        out += &word[copied..start];
        out += REDACTED;
        copied = end;
    }
    out + &word[copied..]
}

#[cfg(test)]
mod tests;
