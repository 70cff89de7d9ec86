//! What can be wrong with a session, in words and for programs.

use std::path::PathBuf;

use crate::format::Key;
use crate::ledger::read::LineId;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Cause {
    #[error("a gap in seq: {found} follows {before}")]
    Gap { before: u64, found: u64 },
    #[error("it has no session_begin")]
    NoBegin,
    #[error("it has no session_end, and no recorder of it is running")]
    NoEnd,
    #[error("its counts disagree: session_end says {} = {claimed}, and there are {found}", key.name())]
    Counts { key: Key, claimed: u64, found: u64 },
    /// Until the session ends the count is not final: it is that of the last notice.
    #[error("it declares {}{count} {} ({})", if *is_final { "" } else { "at least " }, unlogged(*key), key.name())]
    Unlogged { key: Key, count: u64, is_final: bool },
    #[error("its rows went to the default ledger, because this one could not be written (diverted)")]
    Diverted,
    #[error("the ledger was replaced (ledger_replaced); give the earlier file too, to join them")]
    Replaced,
    #[error("its recorder was killed (recorder_killed) and may have missed its last moment")]
    Killed,
    #[error("its harness never reported an end, so its last events may be missing")]
    Abandoned,
    #[error("its recorder was killed or could not write, and its last rows wait in {}; the next recorder or hook on this ledger writes them", .0.display())]
    AwaitingRecovery(PathBuf),
}

fn unlogged(key: Key) -> &'static str {
    match key {
        Key::OversizeFramesUnlogged => "oversize frame(s) not recorded",
        Key::UnparsedClientFrames => "unparsed client frame(s)",
        Key::Forgotten => "request(s) or task(s) given up at a limit",
        Key::PayloadsUnstored => "sealed payload(s) not stored",
        _ => "unlogged row(s)",
    }
}

impl Cause {
    /// Whether something is known to be missing, rather than only possibly so.
    pub fn is_certain(&self) -> bool {
        !matches!(self, Self::Killed | Self::Abandoned | Self::AwaitingRecovery(_))
    }

    pub(super) fn is_explained_by_lost_rows(&self) -> bool {
        matches!(self, Self::Gap { .. } | Self::NoBegin | Self::NoEnd | Self::Counts { .. } | Self::Replaced)
    }

    /// The word that JSON output uses.
    pub fn code(&self) -> &'static str {
        match self {
            Self::Gap { .. } => "seq_gap",
            Self::NoBegin => "no_begin",
            Self::NoEnd => "no_end",
            Self::Counts { .. } => "counts_disagree",
            Self::Unlogged { key, .. } => key.name(),
            Self::Diverted => "diverted",
            Self::Replaced => "ledger_replaced",
            Self::Killed => "recorder_killed",
            Self::Abandoned => "abandoned",
            Self::AwaitingRecovery(_) => "awaiting_recovery",
        }
    }
}

#[derive(Clone, Debug)]
pub struct Finding {
    /// The index of the file, in the order read.
    pub file: usize,
    pub line: Option<LineId>,
    pub session: String,
    pub server: Option<String>,
    pub cause: Cause,
    /// Rows were written and are gone, and no recorder has declared that.
    pub shows_removal: bool,
}

impl std::fmt::Display for Finding {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "session {}", self.session)?;
        if let Some(server) = &self.server {
            write!(f, " ({server})")?;
        }
        if let Some(line) = self.line {
            write!(f, ", {line}")?;
        }
        write!(f, ": {}", self.cause)
    }
}
