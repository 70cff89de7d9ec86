//! Holds entries back until what they belong to has been read, in bounded memory.
//!
//! Entries pass straight through until a gateway's first row. From then on each is judged with at least [`STEP`] others
//! on either side of it.

use std::collections::VecDeque;

use super::plan::Plan;
use crate::format::time::UnixMs;
use crate::format::{Event, Seam};
use crate::query::class::Class;
use crate::query::entry::Entry;
use crate::query::note::Note;

const STEP: usize = 10_000;

/// What a reader wants of the entries that are held.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Release {
    /// More rows may come. A proposal waits for its call or its result, and all are kept for the rows that follow.
    Settled,
    All,
}

pub struct Reconciler {
    held: Vec<Entry>,
    is_shown: Vec<bool>,
    ready: VecDeque<Entry>,
    has_news: bool,
    /// When the last entry that has left the window was written.
    forgotten_until: UnixMs,
}

impl Reconciler {
    pub fn new() -> Self {
        Self {
            held: Vec::new(),
            is_shown: Vec::new(),
            ready: VecDeque::new(),
            has_news: false,
            forgotten_until: UnixMs::MIN,
        }
    }

    /// Gives the entry back if it need not wait.
    #[inline]
    pub fn push(&mut self, entry: Entry) -> Option<Entry> {
        if self.held.is_empty() && entry.seam != Some(Seam::Gateway) {
            return Some(entry);
        }
        self.held.push(entry);
        self.is_shown.push(false);
        self.has_news = true;
        if self.held.len() == 3 * STEP {
            self.show(2 * STEP, STEP);
            self.is_shown.drain(..STEP);
            // `ts` has whole seconds.
            self.forgotten_until = self
                .held
                .drain(..STEP)
                .map(|entry| entry.written + 999)
                .fold(self.forgotten_until, UnixMs::max);
        }
        None
    }

    #[inline]
    pub fn pop(&mut self) -> Option<Entry> {
        self.ready.pop_front()
    }

    pub fn release(&mut self, release: Release) {
        if std::mem::take(&mut self.has_news) || release == Release::All {
            self.show(self.held.len(), if release == Release::All { self.held.len() } else { 0 });
        }
    }

    /// Makes the first `count` entries ready. Those among the first `overdue` wait for nothing any more.
    fn show(&mut self, count: usize, overdue: usize) {
        let plan = Plan::new(&self.held, self.forgotten_until);
        let was_shown = self.is_shown.clone();
        let is_due = |index: usize| index < count && (index < overdue || !plan.is_waiting(index));
        for (index, entry) in self.held.iter().enumerate().filter(|(index, _)| !was_shown[*index]) {
            let shown_by = plan.shown_by(index);
            if was_shown[shown_by] {
                // Its action has its line already. A result is no news there, but a reader of rows may want it.
                self.ready
                    .push_back(Entry { is_repeat: entry.evt == Some(Event::ToolResult), ..entry.clone() });
            } else if shown_by == index && is_due(index) {
                let merged = plan.merged(index);
                self.ready.push_back(if overdue == 0 { without_hasty_finding(merged) } else { merged });
            } else if !is_due(shown_by) {
                if index >= overdue {
                    continue;
                }
                self.ready.push_back(entry.clone());
            }
            self.is_shown[index] = true;
        }
    }
}

/// A reader that follows a ledger does not see open calls, so the row of this one may yet come.
fn without_hasty_finding(mut entry: Entry) -> Entry {
    if entry.class.take_if(|class| *class == Class::Unrecorded).is_some() {
        entry.notes.retain(|note| !matches!(note, Note::Class(_)));
        entry.notes.insert(0, Note::NoRowYet);
    }
    entry
}
