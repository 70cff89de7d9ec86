//! The words that put a recorder before a server's command: ours, or the original's.

use super::flags::Flags;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Prefix {
    pub program: String,
    /// It runs the Python package, through an interpreter or a launcher.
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

/// Whether a word names this program, wherever it is installed.
pub fn is_recorder(word: &str) -> bool {
    file_name(word).starts_with("arcaeon-adapter")
        || std::env::current_exe().is_ok_and(|this| this.as_os_str() == word)
}

impl Prefix {
    pub fn of(words: &[String]) -> Result<Option<Self>, UnknownPrefix> {
        let Some(program) = words.first() else { return Ok(None) };
        let is_python =
            ["py", "uv", "pipx", "poetry"].iter().any(|name| file_name(program).starts_with(name));
        let ends_launcher = |at: &usize| match words[*at].as_str() {
            "proxy" => *at > 0 && matches!(file_name(&words[at - 1]), "arcaeon" | "arcaeon.exe"),
            word => matches!(word, "arcaeon_adapter" | "arcaeon_adapter.proxy") || is_recorder(word),
        };
        // After a launcher, a recorder is a bare name with its flags behind it. A path there is an argument.
        let is_run = |&at: &usize| {
            let has_flags =
                Flags::parse(&words[at + 1..]).1 > 0 || words.get(at + 1).is_some_and(|next| next == "--");
            at == 0 || (has_flags && (at == 1 || file_name(&words[at]) == words[at]))
        };
        let reach = if is_python || file_name(program).starts_with("arcaeon") { words.len() } else { 1 };
        let Some(last) = (0..reach).filter(is_run).find(ends_launcher) else { return Ok(None) };
        // The built-in server is a server like any other.
        if words.get(last + 1).is_none_or(|next| next == "selftest") {
            return Ok(None);
        }
        let (flags, taken) = Flags::parse(&words[last + 1..]);
        let len = last + 1 + taken;
        let len = len + usize::from(words.get(len).is_some_and(|word| word == "--"));
        let has_server = words.get(len).is_some_and(|server| !server.starts_with('-'));
        has_server
            .then(|| Some(Self { program: program.clone(), is_original: last > 0, flags, len }))
            .ok_or(UnknownPrefix)
    }
}
