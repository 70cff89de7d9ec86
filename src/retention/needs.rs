//! Who still needs a log's old segments.

use std::fmt;
use std::path::{Path, PathBuf};

use super::age::LateRows;
use crate::evidence;
use crate::format::segment::Opening;
use crate::format::time::UnixMs;
use crate::ledger::inflight;
use crate::os::clock;

#[derive(Clone, Debug)]
pub enum Need {
    /// Recovering a session would read from this segment on.
    Session {
        file: PathBuf,
        segment: u64,
    },
    /// An in-flight file cannot be read, as on Windows while its recorder runs. It needs no segment that was closed before
    /// it was made.
    UnreadSession {
        file: PathBuf,
        made: UnixMs,
    },
    Witness {
        name: String,
        size: u64,
    },
    /// No row that is too young may go. One can stand in a segment whose closing is dated long ago, if a clock was behind.
    Age(LateRows),
}

pub fn of(ledger: &Path) -> Vec<Need> {
    let of_session = |found: inflight::Found| match found.first_needed_segment(ledger) {
        Ok(segment) => Some(Need::Session { file: found.path, segment: segment? }),
        Err(_) => {
            let made = found.path.metadata().and_then(|file| file.created()).map_or(0, clock::of);
            Some(Need::UnreadSession { file: found.path, made })
        }
    };
    let witness = evidence::furthest_behind(ledger).map(|(name, size)| Need::Witness { name, size });
    inflight::find(ledger).into_iter().filter_map(of_session).chain(witness).collect()
}

impl Need {
    /// Whether this need can be met without all that stands before this opening row.
    pub fn allows(&self, first_kept: &Opening) -> bool {
        match self {
            Self::Session { segment, .. } => first_kept.segment <= *segment,
            Self::UnreadSession { made, .. } => first_kept.time + 1000 <= *made,
            Self::Age(late) => !late.may_be_young_before(first_kept),
            Self::Witness { size, .. } => first_kept.before.tree.size() <= *size,
        }
    }

    /// What the `prune` row says if `--force` overrides it. `None` if it cannot: a session's rows would be lost or doubled.
    pub fn when_forced(&self) -> Option<&'static str> {
        match self {
            Self::Witness { .. } => Some("a witness was behind"),
            Self::Age(_) => Some("rows were dated after their segment's closing"),
            Self::Session { .. } | Self::UnreadSession { .. } => None,
        }
    }
}

impl fmt::Display for Need {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Session { file, .. } | Self::UnreadSession { file, .. } => write!(
                f,
                "the in-flight file {} needs it, until its session writes another row or is recovered",
                file.display()
            ),
            Self::Age(_) => {
                write!(
                    f,
                    "it was closed long enough ago, but has younger rows, so a clock was wrong; --force goes by its closing"
                )
            }
            Self::Witness { name, .. } => {
                write!(f, "{name} has not seen all of it; run pin with --trust first")
            }
        }
    }
}
