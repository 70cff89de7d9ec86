//! For `status`: when each server last wrote a row, and whether that row can be told from another entry's.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use super::progress::ReadProgress;
use super::stderr::warn;
use crate::clients::Coverage;
use crate::format::Key;
use crate::format::time::{self, UnixMs};
use crate::ledger::read::{Judgement, Line};
use crate::query::inputs::Inputs;
use crate::query::{LedgerReport, Survey};

#[derive(Clone, Copy)]
pub struct LastSeen {
    pub time: Option<UnixMs>,
    /// Another entry writes rows under the same name to the same ledger, so the time may be that one's.
    pub is_shared: bool,
}

#[derive(Default)]
pub struct Ledgers {
    /// For each ledger that has been read, the time of each server's last row.
    times: HashMap<PathBuf, HashMap<String, UnixMs>>,
    /// How many entries write to each ledger under each name.
    writers: HashMap<(PathBuf, String), usize>,
    pub any_broken: bool,
}

impl Ledgers {
    pub fn written_by<'a>(entries: impl Iterator<Item = &'a Coverage>) -> Self {
        let mut ledgers = Self::default();
        for entry in entries {
            if let Some(ledger) = &entry.ledger {
                *ledgers.writers.entry((resolved(ledger), entry.label.clone())).or_default() += 1;
            }
        }
        ledgers
    }

    /// `None` for an entry without a ledger. Each ledger is read only once.
    pub fn last_seen(&mut self, found: &Coverage) -> Option<LastSeen> {
        let ledger = found.ledger.as_ref()?;
        let times = self.times.entry(resolved(ledger)).or_insert_with(|| {
            let (times, chain) = last_rows(ledger);
            if chain == Judgement::Bad {
                warn(format_args!("{} is BROKEN; run verify for details", ledger.display()));
                self.any_broken = true;
            }
            times
        });
        let writers = self.writers.get(&(resolved(ledger), found.label.clone()));
        Some(LastSeen {
            time: times.get(&found.label).copied(),
            is_shared: writers.is_some_and(|&count| count > 1),
        })
    }
}

fn resolved(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.into())
}

/// The time of each server's last row in a ledger, and whether its chain holds.
fn last_rows(ledger: &Path) -> (HashMap<String, UnixMs>, Judgement) {
    // The times stay text until the end, so that only one is parsed for each server.
    let mut times = HashMap::<String, Vec<u8>>::new();
    let visit = |_, line: Line| {
        let Some(row) = line.row else { return };
        let Some((server, ts)) = row.text(Key::Server).zip(row.word(Key::Ts)) else { return };
        if let Some(last) = times.get_mut(&*server) {
            ts.clone_into(last);
        } else {
            times.insert(server.into(), ts.into());
        }
    };
    let inputs = Inputs::one(ledger.into());
    let progress = ReadProgress::over(&inputs.ledgers);
    let found = Survey { bytes_read: progress.read.clone(), ..Survey::default() }.run(&inputs, visit);
    let times = times.into_iter().filter_map(|(server, ts)| Some((server, time::parse(&ts)?))).collect();
    (times, Judgement::worst(found.ledgers.iter().map(LedgerReport::chain)))
}
