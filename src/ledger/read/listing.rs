//! The in-flight files, markers and closed segments of many ledgers, from one listing of each folder.
//!
//! Its in-flight files stay true for a ledger for as long as its length does: a session has its in-flight file before its first
//! row, and keeps it until after its last.

use std::collections::{BTreeSet, HashMap};
use std::fs;
use std::path::{Path, PathBuf};

use crate::ledger::inflight::{Found, OpenSession, open_sessions, shipped_sessions};
use crate::ledger::missed::Markers;
use crate::ledger::{Location, names, segments};
use crate::os::files;

#[derive(Default)]
pub struct Listing {
    /// The length of each ledger just before its folder was listed.
    lengths: HashMap<PathBuf, Option<u64>>,
    /// By ledger, for all the ledgers in those folders.
    found: HashMap<PathBuf, Vec<Found>>,
    segments: HashMap<PathBuf, BTreeSet<u64>>,
    pub markers: Markers,
}

impl Listing {
    pub fn of(ledgers: &[PathBuf]) -> Self {
        let with_length =
            |ledger: &PathBuf| (Location::new(ledger).path, fs::metadata(ledger).ok().map(|file| file.len()));
        let lengths: HashMap<_, _> = ledgers.iter().map(with_length).collect();
        let folders: BTreeSet<_> = lengths.keys().map(|ledger| files::folder(ledger)).collect();
        let paths: BTreeSet<_> = folders.into_iter().flat_map(files::list).collect();
        let markers = Markers::find(&paths);
        let mut found = HashMap::<_, Vec<_>>::new();
        let mut segments = HashMap::<_, BTreeSet<_>>::new();
        for path in paths {
            if let Some((ledger, name)) = names::split_inflight(&path) {
                found.entry(ledger).or_default().push(Found { name: name.into(), path });
            } else if let Some((ledger, number)) = names::split_segment(&path) {
                segments.entry(ledger).or_default().insert(number);
            }
        }
        Self { lengths, found, segments, markers }
    }

    /// The numbers of a ledger's closed segments. Those that were closed since the listing are not among them.
    pub fn segments(&self, ledger: &Path) -> BTreeSet<u64> {
        let ledger = Location::new(ledger).path;
        if self.lengths.contains_key(&ledger) {
            self.segments.get(&ledger).cloned().unwrap_or_default()
        } else {
            segments::list(&ledger).into_iter().collect()
        }
    }

    /// The open sessions of a ledger that now has this length, or does not exist.
    pub fn open_sessions(&self, ledger: &Path, len: Option<u64>) -> Vec<OpenSession> {
        if self.lengths.get(ledger) == Some(&len) {
            self.listed(ledger).chain(shipped_sessions(ledger)).collect()
        } else {
            open_sessions(ledger)
        }
    }

    /// The open sessions of the other ledgers in the same folders. One of those may be the old name of a given file.
    pub fn open_sessions_of_others(&self) -> impl Iterator<Item = OpenSession> {
        let others = self.found.keys().filter(|ledger| !self.lengths.contains_key(*ledger));
        others.flat_map(|ledger| self.listed(ledger))
    }

    fn listed(&self, ledger: &Path) -> impl Iterator<Item = OpenSession> {
        self.found.get(ledger).into_iter().flatten().filter_map(|found| found.open_session(ledger))
    }
}
