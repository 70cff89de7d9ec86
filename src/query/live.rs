//! For `watch`: the latest actions of growing ledgers, the open calls among them.

use std::collections::HashSet;
use std::path::PathBuf;
use std::time::Duration;

use super::action::Action;
use super::error::RecordError;
use super::follower::{Follower, Notice};
use super::search::Search;
use super::timeline::Timeline;
use crate::correlate::{FactId, Joining};
use crate::format::time::UnixMs;
use crate::format::{Event, Key, Seam};
use crate::ledger::read::log::{Change, Extent};

/// The ledgers share this many bytes from their ends to begin with. None gets less than the second figure.
const FIRST_BYTES: u64 = 4 << 20;
const LEAST_FIRST_BYTES: u64 = 32 << 10;
const MOST_ACTIONS: usize = 10_000;

/// How much of the chains has been checked, and what was found.
#[derive(Clone, Copy, Default)]
pub struct ChainState {
    pub rows: u64,
    pub breaks: u64,
    /// Rows from before a chain began.
    pub unchained: u64,
    /// If earlier rows were skipped: the time from which all have been checked.
    pub since: Option<UnixMs>,
    /// How often another program renamed or emptied a file meanwhile.
    pub replacements: u64,
}

pub struct Snapshot {
    /// In the order in which they began.
    pub actions: Vec<Action>,
    /// The leads of those that the filters on fields accept.
    pub accepted: HashSet<FactId>,
}

pub struct Live {
    follower: Follower,
    search: Search,
    /// For each ledger: earlier rows were skipped, and the first that was read has yet to come.
    awaits_first_row: Vec<bool>,
    /// What the cursors themselves do not count.
    state: ChainState,
}

impl Live {
    pub fn open(paths: &[PathBuf], search: Search) -> Result<Self, RecordError> {
        let share = (FIRST_BYTES / paths.len().max(1) as u64).max(LEAST_FIRST_BYTES);
        let mut follower = Follower::new(paths, std::iter::repeat(Extent::OneFile), Joining::Requests);
        follower.history = MOST_ACTIONS;
        let skips = follower.cursors.iter_mut().zip(paths).map(|(cursor, path)| {
            cursor.skip_to_last(share).map_err(|error| RecordError::Following(path.clone(), error.into()))
        });
        let awaits_first_row = skips.collect::<Result<_, _>>()?;
        Ok(Self { follower, search, awaits_first_row, state: ChainState::default() })
    }

    /// Reads what is new. Returns the actions, unless none can have changed, and how long to wait before the next poll.
    pub fn poll(&mut self) -> Result<(Option<Snapshot>, Duration), RecordError> {
        let update = self.follower.poll(&mut self.search.payloads, |ledger, line| {
            if std::mem::take(&mut self.awaits_first_row[ledger]) {
                self.state.since = self.state.since.max(line.row.and_then(|row| row.time(Key::Ts)));
            }
            false
        })?;
        for notice in &update.notices {
            self.state.replacements += u64::from(matches!(notice, Notice::Ledger(_, Change::Replaced)));
            self.state.breaks += u64::from(matches!(notice, Notice::Ledger(_, Change::Fault(_))));
        }
        Ok((update.timeline.map(|timeline| self.snapshot(&timeline)).transpose()?, update.pause))
    }

    pub fn chain_state(&self) -> ChainState {
        self.follower.cursors.iter().map(|cursor| cursor.verdict()).fold(self.state, |state, verdict| {
            ChainState {
                rows: state.rows + verdict.rows,
                breaks: state.breaks + verdict.breaks,
                unchained: state.unchained + verdict.prechain,
                ..state
            }
        })
    }

    fn snapshot(&self, timeline: &Timeline) -> Result<Snapshot, RecordError> {
        let leads = timeline.select(|action| self.search.filter.choose(action).or(Some(action)));
        let leads = &leads[leads.len().saturating_sub(MOST_ACTIONS)..];
        // Other rows have only whole seconds, and must not move ahead of the calls that were written before them.
        let mut latest = UnixMs::MIN;
        let timed = |action: Action| {
            latest = latest.max(action.began);
            let is_exact = action.is_request()
                || (action.is_traffic() && action.seam == Some(Seam::Gateway))
                || action.is_message()
                || matches!(action.evt, Some(Event::ConfigChange | Event::TurnChanges));
            (if is_exact { action.began } else { latest.min(action.began + 999) }, action)
        };
        let mut actions: Vec<_> = timeline.load(leads)?.into_iter().map(timed).collect();
        actions.sort_by_key(|(time, _)| *time);
        Ok(Snapshot {
            actions: actions.into_iter().map(|(_, action)| action).collect(),
            accepted: leads
                .iter()
                .copied()
                .filter(|&lead| self.search.filter.accepts_fields(timeline.outline(lead)))
                .collect(),
        })
    }
}
