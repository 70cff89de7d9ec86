//! For `log -f` and `export -f`: the rows of some ledgers as they come, in order of time, with a warning of any damage.

use std::collections::VecDeque;
use std::path::PathBuf;
use std::time::Duration;

use super::outcome::Failure;
use super::stderr::warn;
use crate::query::{Entry, Follower, Polled};

/// How long to wait when there is nothing new.
pub const INTERVAL: Duration = Duration::from_millis(100);

/// Refuses what cannot be followed, and says what is yet to come.
pub fn check(ledgers: &[PathBuf]) -> Result<(), Failure> {
    let is_gzipped = |path: &PathBuf| path.extension().is_some_and(|extension| extension == "gz");
    if ledgers.iter().any(|path| path.as_os_str() == "-" || is_gzipped(path)) {
        return Err(Failure::usage(
            "-f follows plain files; leave it out for standard input and gzipped ledgers",
        ));
    }
    for path in ledgers.iter().filter(|path| !path.exists()) {
        warn(format_args!("waiting for {}", path.display()));
    }
    Ok(())
}

pub struct Following(Vec<Followed>);

struct Followed {
    follower: Follower,
    /// Read, and not yet given out.
    entries: VecDeque<Entry>,
    /// Its last look found something, so there may be more.
    is_behind: bool,
}

impl Following {
    pub fn new(followers: impl Iterator<Item = Follower>) -> Self {
        Self(
            followers
                .map(|follower| Followed { follower, entries: VecDeque::new(), is_behind: true })
                .collect(),
        )
    }

    /// Reads a little more, and shows `note` each follower's index and new entries. Returns the entries that no ledger
    /// can still have anything before, so that a short ledger does not run ahead of a long one.
    pub fn poll(&mut self, mut note: impl FnMut(usize, &Follower, &[Entry])) -> Result<Vec<Entry>, Failure> {
        for (index, ledger) in self.0.iter_mut().enumerate().filter(|(_, ledger)| ledger.entries.is_empty()) {
            let new = ledger.read()?;
            note(index, &ledger.follower, &new);
            ledger.entries = new.into();
        }
        let mut due = Vec::new();
        while !self.0.iter().any(|ledger| ledger.is_behind && ledger.entries.is_empty()) {
            let queues =
                self.0.iter_mut().map(|ledger| &mut ledger.entries).filter(|entries| !entries.is_empty());
            let Some(earliest) = queues.min_by_key(|entries| entries[0].written) else { break };
            due.extend(earliest.pop_front());
        }
        Ok(due)
    }

    /// Whether there may be more to give out at once.
    pub fn is_behind(&self) -> bool {
        self.0.iter().any(|ledger| ledger.is_behind)
    }
}

impl Followed {
    fn read(&mut self) -> Result<Vec<Entry>, Failure> {
        let mut entries = Vec::new();
        let polled = self.follower.poll(&mut entries);
        let polled =
            polled.map_err(|error| Failure::could_not_look(format_args!("cannot follow: {error}")))?;
        self.is_behind = polled.has_lines();
        let path = self.follower.path().display();
        match polled {
            Polled::Replaced => warn(format_args!("{path} was replaced; following the new file")),
            Polled::NewBreak(first) => warn(format_args!("{path} is BROKEN ({first})")),
            Polled::NewFault(fault) => warn(format_args!("{path} is BROKEN: {fault}")),
            Polled::Pruned(segments) => warn(format_args!(
                "{path}: the rows of {segments} are left out, since they were pruned before they had been read"
            )),
            Polled::NothingNew | Polled::NewLines => {}
        }
        Ok(entries)
    }
}
