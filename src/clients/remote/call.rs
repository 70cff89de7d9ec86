//! The words of a command that runs `connect`.

use clap::{Args, Command, FromArgMatches};

use crate::clients::flags::Flags;
use crate::remote::flags::RemoteFlags;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BridgeCall {
    pub program: String,
    /// The URL, and the flags that describe the server.
    pub server_words: Vec<String>,
    pub flags: Flags,
}

#[derive(Args)]
pub struct Described {
    pub url: Option<String>,
    #[command(flatten)]
    pub flags: RemoteFlags,
}

impl BridgeCall {
    /// `words` start with the program and `connect`. The rest may come in any order.
    pub fn of(words: &[String]) -> Self {
        let mut call = Self { program: words[0].clone(), server_words: Vec::new(), flags: Flags::default() };
        let mut rest = &words[2..];
        while let Some(word) = rest.first() {
            let (flags, taken) = Flags::parse(rest);
            call.flags.0.extend(flags.0);
            call.server_words.extend((taken == 0).then(|| word.clone()));
            rest = &rest[taken.max(1)..];
        }
        call
    }

    pub fn words(&self) -> Vec<String> {
        let start = [self.program.clone(), "connect".into()];
        start.into_iter().chain(self.server_words.iter().cloned()).chain(self.flags.words()).collect()
    }

    /// `None` if there are words that this release does not know.
    pub fn described(&self) -> Option<Described> {
        let command = Described::augment_args(Command::new("connect")).no_binary_name(true);
        Described::from_arg_matches(&command.try_get_matches_from(&self.server_words).ok()?).ok()
    }
}
