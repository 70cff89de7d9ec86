//! The words that put a recorder before a server's command: ours, or the original's.

const SWITCHES: &[&str] = &["--raw", "--fail-closed", "--bind-inputs"];
const VALUED: &[&str] = &[
    "--ledger",
    "--server",
    "--session",
    "--max-frame",
    "--authority",
    "--auto-pin",
    "--witness",
    "--ns",
    "--key",
    "--trust",
];

/// Recording flags, in order.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Flags(pub Vec<(String, Option<String>)>);

impl Flags {
    /// Reads flags up to the first word that is none, and returns how many words they took.
    pub fn parse(words: &[String]) -> (Self, usize) {
        let (mut flags, mut at) = (Vec::new(), 0);
        while let Some(word) = words.get(at) {
            let (name, value) =
                word.split_once('=').map_or((word.as_str(), None), |(name, value)| (name, Some(value)));
            let takes_next = value.is_none() && VALUED.contains(&name);
            if !(SWITCHES.contains(&word.as_str()) || VALUED.contains(&name))
                || (takes_next && at + 1 == words.len())
            {
                break;
            }
            flags.push((
                name.into(),
                if takes_next { Some(words[at + 1].clone()) } else { value.map(String::from) },
            ));
            at += 1 + usize::from(takes_next);
        }
        (Self(flags), at)
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.iter().rfind(|(found, _)| found == name)?.1.as_deref()
    }

    /// These flags, with those of `newer` in place of any of the same name.
    pub fn updated(&self, newer: &Self) -> Self {
        let is_replaced = |name: &String| newer.0.iter().any(|(other, _)| other == name);
        if newer.0.iter().all(|flag| self.0.contains(flag)) {
            return self.clone();
        }
        Self(self.0.iter().filter(|(name, _)| !is_replaced(name)).chain(&newer.0).cloned().collect())
    }

    pub fn words(&self) -> impl Iterator<Item = String> {
        self.0.iter().flat_map(|(name, value)| match value {
            Some(value) if value.starts_with('-') => vec![format!("{name}={value}")],
            _ => [name].into_iter().chain(value).cloned().collect(),
        })
    }
}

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
