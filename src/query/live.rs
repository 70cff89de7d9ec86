//! The latest rows of growing ledgers, together with the calls that are open in their in-flight files.

use std::collections::{BTreeMap, HashSet, VecDeque};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use super::entry::Entry;
use super::follow::{Follower, Polled};
use super::startup::StartupFolder;
use super::timeline::{RoundsAs, Timeline};
use crate::format::Event;
use crate::format::time::UnixMs;
use crate::ledger::Location;
use crate::ledger::inflight::{self, Found, Liveness};
use crate::ledger::read::log::Extent;
use crate::ledger::read::{ChainVerdict, ChainWalk};
use crate::recorder::preview;

/// The ledgers share this many bytes from their ends to begin with. None gets less than the second figure.
const FIRST_BYTES: u64 = 4 << 20;
const LEAST_FIRST_BYTES: u64 = 32 << 10;
/// Past either of these, the oldest rows are forgotten.
const MOST_ROWS: usize = 10_000;
const MOST_BYTES: usize = 64 << 20;
/// One look reads for about this long at most, so that keys are answered during a flood.
const READING_TIME: Duration = Duration::from_millis(150);

/// How much of the chains has been checked, and what was found.
#[derive(Clone, Copy, Default)]
pub struct Checked {
    pub rows: u64,
    pub breaks: u64,
    /// Rows from before a chain began.
    pub unchained: u64,
    /// If earlier rows were skipped: the time from which all have been checked.
    pub since: Option<UnixMs>,
    /// How often another program renamed or emptied a file meanwhile.
    pub replacements: u64,
}

impl Checked {
    fn plus(self, verdict: &ChainVerdict) -> Self {
        Self {
            rows: self.rows + verdict.rows,
            breaks: self.breaks + verdict.breaks,
            unchained: self.unchained + verdict.prechain,
            ..self
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum News {
    Nothing,
    Changed,
    /// There is more to read at once.
    Behind,
}

pub struct Live {
    ledgers: Vec<Watched>,
    rows: VecDeque<Entry>,
    bytes: usize,
    /// All but what was found in the files that are being read now.
    checked: Checked,
}

struct Watched {
    path: Arc<Path>,
    follower: Follower,
    /// Earlier rows were skipped, and the first that was read has yet to come.
    awaits_first_row: bool,
    /// By the path of each in-flight file.
    sessions: BTreeMap<PathBuf, Pending>,
}

/// What an in-flight file held when it was last read.
struct Pending {
    /// Its length and its modification time.
    stamp: Option<(u64, SystemTime)>,
    state: Option<Liveness>,
    entries: Vec<Entry>,
}

impl Live {
    pub fn open(paths: &[PathBuf]) -> io::Result<Self> {
        let share = (FIRST_BYTES / paths.len().max(1) as u64).max(LEAST_FIRST_BYTES);
        let watch = |path: &PathBuf| {
            let path: Arc<Path> = path.as_path().into();
            let mut follower = Follower::new(path.clone(), Extent::OneFile);
            let awaits_first_row = follower.skip_to_last(share).map_err(|error| named(&path, &error))?;
            Ok(Watched { path, follower, awaits_first_row, sessions: BTreeMap::new() })
        };
        let ledgers = paths.iter().map(watch).collect::<io::Result<_>>()?;
        Ok(Self { ledgers, rows: VecDeque::new(), bytes: 0, checked: Checked::default() })
    }

    /// Reads what is new.
    pub fn poll(&mut self) -> io::Result<News> {
        let mut news = News::Nothing;
        let mut entries = Vec::new();
        let time_for_each = READING_TIME / self.ledgers.len().max(1) as u32;
        for ledger in &mut self.ledgers {
            // The in-flight files come first. A call that ends in between is then seen twice, and never not at all.
            if ledger.read_sessions() {
                news = news.max(News::Changed);
            }
            let read = ledger.read_rows(Instant::now() + time_for_each, &mut entries, &mut self.checked);
            news = news.max(read.map_err(|error| named(&ledger.path, &error))?);
        }
        if self.ledgers.len() > 1 {
            entries.sort_by_key(|entry| entry.written);
        }
        for entry in entries {
            self.bytes += entry.rows[0].text.len();
            self.rows.push_back(entry);
        }
        while self.rows.len() > MOST_ROWS || (self.bytes > MOST_BYTES && self.rows.len() > 1) {
            self.bytes -= self.rows.pop_front().map_or(0, |oldest| oldest.rows[0].text.len());
        }
        Ok(news)
    }

    pub fn checked(&self) -> Checked {
        self.ledgers.iter().fold(self.checked, |checked, ledger| checked.plus(&ledger.follower.verdict()))
    }

    /// The joined entries, in the order in which they began.
    pub fn entries(&self) -> Vec<Entry> {
        let landed: HashSet<_> = self.rows.iter().filter_map(landing_key).collect();
        let pending = self
            .ledgers
            .iter()
            .flat_map(|ledger| ledger.sessions.values())
            .flat_map(|pending| &pending.entries);
        let pending = pending.filter(|entry| landing_key(entry).is_none_or(|key| !landed.contains(&key)));
        let entries = Timeline::new(RoundsAs::OneEntry).over(self.rows.iter().chain(pending).cloned());
        // Other rows have only whole seconds, and must not move ahead of the calls that were written before them.
        let mut latest = UnixMs::MIN;
        let mut timed: Vec<_> = entries
            .map(|entry| {
                latest = latest.max(entry.time);
                let is_exact = entry.is_request()
                    || entry.model_side.is_some()
                    || matches!(entry.evt, Some(Event::UserPrompt | Event::ConfigChange));
                (if is_exact { entry.time } else { latest.min(entry.time + 999) }, entry)
            })
            .collect();
        timed.sort_by_key(|(time, _)| *time);
        StartupFolder::new().fold(timed.into_iter().map(|(_, entry)| entry).collect())
    }
}

/// What a call's or a session end's pending row shares with the one that lands in the ledger.
fn landing_key(entry: &Entry) -> Option<(&str, Option<u64>)> {
    matches!(entry.evt, Some(Event::ToolCall | Event::SessionEnd))
        .then_some((&entry.session_key, entry.ids.call))
}

fn named(path: &Path, error: &io::Error) -> io::Error {
    io::Error::new(error.kind(), format!("{}: {error}", path.display()))
}

impl Watched {
    fn read_rows(
        &mut self,
        deadline: Instant,
        entries: &mut Vec<Entry>,
        checked: &mut Checked,
    ) -> io::Result<News> {
        let mut news = News::Nothing;
        loop {
            let verdict = self.follower.verdict();
            let first_new = entries.len();
            match self.follower.poll(entries).map_err(io::Error::other)? {
                Polled::NothingNew => return Ok(news),
                Polled::Replaced => {
                    *checked = Checked { replacements: checked.replacements + 1, ..checked.plus(&verdict) }
                }
                Polled::NewFault(_) => checked.breaks += 1,
                Polled::NewLines | Polled::NewBreak(_) | Polled::Pruned(_) => {}
            }
            if let Some(first) = entries.get(first_new)
                && std::mem::take(&mut self.awaits_first_row)
            {
                checked.since = checked.since.max(Some(first.written));
            }
            news = News::Changed;
            if Instant::now() >= deadline {
                return Ok(News::Behind);
            }
        }
    }

    /// Returns whether the pending rows may have changed.
    fn read_sessions(&mut self) -> bool {
        let ledger = Location::new(&self.path).path;
        let mut before = std::mem::take(&mut self.sessions);
        let mut has_changed = false;
        for found in inflight::find(&ledger) {
            let stamp = found
                .path
                .metadata()
                .ok()
                .and_then(|metadata| Some((metadata.len(), metadata.modified().ok()?)));
            let known = before.remove(&found.path);
            let pending = known
                .filter(|known| known.stamp == stamp && !known.has_died(&found, &ledger))
                .unwrap_or_else(|| {
                    has_changed = true;
                    Pending::read(&found, stamp, &ledger, &self.path)
                });
            self.sessions.insert(found.path, pending);
        }
        has_changed || !before.is_empty()
    }
}

impl Pending {
    fn read(found: &Found, stamp: Option<(u64, SystemTime)>, ledger: &Path, shown_as: &Arc<Path>) -> Self {
        let session = found.open_session(ledger);
        let mut entries = Vec::new();
        if let Some(session) = &session {
            ChainWalk::new(false)
                .feed(&preview(ledger, session), &mut |line| entries.extend(Entry::pending(line, shown_as)));
        }
        Self { stamp, state: session.map(|session| session.state), entries }
    }

    /// A kill changes no file, so the lock of a recorder with open calls must be tried.
    fn has_died(&self, found: &Found, ledger: &Path) -> bool {
        self.state == Some(Liveness::Running)
            && !self.entries.is_empty()
            && found.open_session(ledger).map(|session| session.state) != self.state
    }
}
