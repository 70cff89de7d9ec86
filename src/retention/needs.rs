//! Who still needs a log's old segments.

use std::fmt;
use std::path::{Path, PathBuf};

use super::age::LateRows;
use crate::evidence::{self, Receipt};
use crate::format::segment::Opening;
use crate::format::time::UnixMs;
use crate::ledger::collected::Label;
use crate::ledger::shipped::Shipped;
use crate::ledger::{inflight, names};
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
    /// The ledger's collector has all the segments before this one. `state` is the file that says so.
    Collector {
        segment: u64,
        state: PathBuf,
    },
    /// At a collector, where a machine's word on when it closed a segment counts for nothing: the rows themselves must be dated
    /// before the cutoff, or must have come before it.
    Collected {
        ledger: PathBuf,
        cutoff: UnixMs,
    },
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

/// What keeps the rows and the payloads of a ledger that is shipped, or of a collector's copy.
pub fn of_shipping(ledger: &Path, has_collector: bool, cutoff: UnixMs) -> Option<Need> {
    if Label::of(ledger).is_some() {
        return Some(Need::Collected { ledger: ledger.into(), cutoff });
    }
    let shipped = Shipped::read(ledger).or(has_collector.then(Shipped::default))?;
    let segment = shipped.position_in(ledger).map_or(0, |position| position.segment);
    Some(Need::Collector { segment, state: names::shipped(ledger) })
}

impl Need {
    /// Whether this need can be met without all that stands before this opening row.
    pub fn allows(&self, first_kept: &Opening) -> bool {
        match self {
            Self::Session { segment, .. } | Self::Collector { segment, .. } => first_kept.segment <= *segment,
            Self::Collected { ledger, cutoff } => {
                let kept = || {
                    evidence::read_checkpoint(&names::checkpoint(&names::segment(
                        ledger,
                        first_kept.segment - 1,
                    )))
                    .ok()?
                };
                let came_before = || {
                    kept().and_then(|kept| Receipt::of(&kept)).is_some_and(|receipt| receipt.time <= *cutoff)
                };
                first_kept.earlier_period.last - 999 <= *cutoff || came_before()
            }
            Self::UnreadSession { made, .. } => first_kept.time + 1000 <= *made,
            Self::Age(late) => !late.may_be_young_before(first_kept),
            Self::Witness { size, .. } => first_kept.before.tree.size() <= *size,
        }
    }

    /// What the `prune` row says if `--force` overrides it. `None` if it cannot: a session's rows would be lost or doubled.
    pub fn when_forced(&self) -> Option<&'static str> {
        match self {
            Self::Witness { .. } => Some("a witness was behind"),
            Self::Collector { .. } => Some("the collector had not acknowledged them"),
            Self::Age(_) | Self::Collected { .. } => Some("rows were dated after their segment's closing"),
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
            Self::Collector { state, .. } => write!(
                f,
                "the collector has not acknowledged all of it; run `arcaeon-adapter ship`, or delete {} if this machine ships no more",
                state.display()
            ),
            Self::Age(_) | Self::Collected { .. } => {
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
