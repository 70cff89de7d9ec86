//! The words that put a recorder in front of a server's command: this program, or the Python original.

use super::flags::Flags;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Prefix {
    pub program: String,
    /// The prefix runs the Python package, through an interpreter or a launcher.
    pub is_original: bool,
    pub flags: Flags,
    /// The number of words before the server's own command.
    pub len: usize,
}

/// A recorder's own flags could not all be read.
#[derive(Debug, thiserror::Error)]
#[error("it is behind a recorder already, with words that this one does not know; edit it by hand")]
pub struct UnknownPrefix;

fn file_name(word: &str) -> &str {
    word.rsplit(['/', '\\']).next().unwrap_or(word)
}

pub fn has_recorders_name(word: &str) -> bool {
    file_name(word).starts_with("arcaeon-adapter")
}

/// Whether a word names this program, wherever it is installed.
pub fn is_recorder(word: &str) -> bool {
    has_recorders_name(word) || std::env::current_exe().is_ok_and(|this| this.as_os_str() == word)
}

/// How many words at the front of a command are a recorder's, not a server's. A hook or a bridge has no others.
pub fn own_words(words: &[String]) -> usize {
    match words {
        [program, verb, ..] if is_recorder(program) && (verb == "hook" || verb == "connect") => words.len(),
        _ => Prefix::of(words).ok().flatten().map_or(0, |prefix| prefix.len),
    }
}

/// The index of the word that names a recorder: the program itself, or a package that a Python launcher runs.
fn recorder_index(words: &[String]) -> Option<usize> {
    let program = file_name(words.first()?);
    let may_launch = ["py", "uv", "pipx", "poetry", "arcaeon"].iter().any(|name| program.starts_with(name));
    let searched = if may_launch { words.len() } else { 1 };
    (0..searched).find(|&at| names_recorder(words, at) && is_run(words, at))
}

fn names_recorder(words: &[String], at: usize) -> bool {
    match words[at].as_str() {
        "proxy" => at > 0 && matches!(file_name(&words[at - 1]), "arcaeon" | "arcaeon.exe"),
        "arcaeon_adapter" | "arcaeon_adapter.proxy" => true,
        word => is_recorder(word),
    }
}

/// Whether the word at `at` is what gets run, and not an argument such as a folder called `arcaeon-adapter`.
///
/// After a launcher, recording flags or `--` must follow it. It may be a path only straight after the launcher.
fn is_run(words: &[String], at: usize) -> bool {
    let rest = &words[at + 1..];
    let has_flags = Flags::parse(rest).1 > 0 || rest.first().is_some_and(|next| next == "--");
    let is_bare_name = file_name(&words[at]) == words[at];
    at == 0 || (has_flags && (at == 1 || is_bare_name))
}

impl Prefix {
    /// The recorder at the front of a server's command, if there is one.
    pub fn of(words: &[String]) -> Result<Option<Self>, UnknownPrefix> {
        let Some(recorder) = recorder_index(words) else { return Ok(None) };
        let rest = &words[recorder + 1..];
        // `arcaeon-adapter selftest serve` is the built-in server, which can be wrapped like any other.
        // `connect` is a recorder with no command behind it.
        if rest.first().is_none_or(|next| next == "selftest" || next == "connect") {
            return Ok(None);
        }
        let (flags, taken) = Flags::parse(rest);
        let has_dashes = rest.get(taken).is_some_and(|word| word == "--");
        let len = recorder + 1 + taken + usize::from(has_dashes);
        if words.get(len).is_none_or(|server| server.starts_with('-')) {
            return Err(UnknownPrefix);
        }
        Ok(Some(Self { program: words[0].clone(), is_original: recorder > 0, flags, len }))
    }
}
