//! Hands a reader the actions that its filters accept, and counts what the filters could not look into.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::action::Action;
use super::changes::Changes;
use super::error::RecordError;
use super::filter::Filter;
use super::payloads::PayloadReader;
use super::timeline::Timeline;
use crate::correlate::{FactId, Outline};
use crate::os::parallel;

/// How many of the actions that the filters on fields accept have no more than plain digests.
#[derive(Clone, Copy, Default)]
pub struct DigestsOnly {
    pub calls: u64,
    pub prompts: u64,
    /// How many calls the filters on fields accept in all.
    pub of_calls: u64,
}

impl DigestsOnly {
    pub(super) fn count(&mut self, action: &Action) {
        let lacks_payloads = || {
            let mut payloads = action.payloads().peekable();
            payloads.peek().is_some()
                && payloads.all(|(_, named)| named.inline.is_none() && !named.is_sealed())
        };
        if action.is_tool() {
            self.of_calls += 1;
            self.calls += u64::from(lacks_payloads());
        } else if action.is_message() {
            self.prompts += u64::from(lacks_payloads());
        }
    }
}

#[derive(Clone, Copy, Default)]
pub struct FileCalls {
    pub compared: u64,
    pub unseen: u64,
}

impl FileCalls {
    pub(super) fn count(&mut self, filter: &Filter, action: &Action, payloads: &mut PayloadReader) {
        let Some(file) = filter.file.as_ref().filter(|_| action.may_write()) else { return };
        match file.blind_spot(action, Changes::of(action, payloads).as_ref()) {
            Some(_) => self.unseen += 1,
            None => {
                self.compared += u64::from(action.place.as_ref().is_some_and(|place| file.is_near(place)))
            }
        }
    }
}

#[derive(Default)]
pub struct Search {
    pub filter: Filter,
    pub payloads: PayloadReader,
    pub digests_only: DigestsOnly,
    /// How many calls near the file of `--file` were compared in full, and how many may have changed it unseen.
    pub file_calls: FileCalls,
    /// How many calls `--here` has left out only because no hook says where they were made.
    pub calls_without_place: u64,
    /// How many actions have been looked at, for showing progress.
    pub done: Arc<AtomicU64>,
}

struct Worker<'a, T> {
    payloads: PayloadReader,
    digests_only: DigestsOnly,
    file_calls: FileCalls,
    leads: &'a [FactId],
    prepared: Option<Result<T, RecordError>>,
}

impl Search {
    pub fn new(filter: Filter, payloads: PayloadReader) -> Self {
        Self { filter, payloads, ..Self::default() }
    }

    /// The leads of the actions that the filters on fields accept, among those that `is_wanted`.
    pub fn select(&self, timeline: &Timeline, is_wanted: impl Fn(Outline) -> bool) -> Vec<FactId> {
        timeline.select(|action| self.filter.choose(action).filter(|_| is_wanted(action)))
    }

    /// The `leads` whose actions the filters on fields accept.
    pub fn select_among(&self, timeline: &Timeline, leads: &[FactId]) -> Vec<FactId> {
        leads.iter().filter_map(|&lead| Some(self.filter.choose(timeline.outline(lead))?.lead)).collect()
    }

    /// The leads of the actions that all the filters accept, among those that `is_wanted`.
    pub fn matching(
        &mut self,
        timeline: &Timeline,
        is_wanted: impl Fn(Outline) -> bool,
    ) -> Result<Vec<FactId>, RecordError> {
        let leads = self.select(timeline, is_wanted);
        if !self.filter.reads_payloads() {
            return Ok(leads);
        }
        let mut found = Vec::new();
        let ids = |actions: Vec<Action>, _: &mut PayloadReader| {
            Vec::from_iter(actions.iter().map(|action| action.lead().id))
        };
        self.run(timeline, &leads, ids, |ids| {
            found.extend(ids);
            Ok::<_, RecordError>(())
        })?;
        Ok(found)
    }

    /// Loads the actions with these leads a batch at a time, and gives `prepare` those that the filters on payloads accept. That
    /// is done on all cores. `take` gets what `prepare` made of each batch, in order, until it fails.
    pub fn run<T: Send, E: From<RecordError> + Send>(
        &mut self,
        timeline: &Timeline,
        leads: &[FactId],
        prepare: impl Fn(Vec<Action>, &mut PayloadReader) -> T + Sync,
        mut take: impl FnMut(T) -> Result<(), E> + Send,
    ) -> Result<(), E> {
        let worker = |_| Worker {
            payloads: self.payloads.with_same_keys(),
            digests_only: DigestsOnly::default(),
            file_calls: FileCalls::default(),
            leads: &[],
            prepared: None,
        };
        let mut workers =
            Vec::from_iter((0..parallel::threads_for(timeline.batches(leads).take(8).count())).map(worker));
        // A follower searches again and again, and one worker carries the indexes of the side files over.
        std::mem::swap(&mut self.payloads, &mut workers[0].payloads);
        let mut batches = timeline.batches(leads);
        let mut taken = Ok(());
        parallel::in_order(
            &mut workers,
            |worker| batches.next().map(|leads| worker.leads = leads).is_some(),
            |Worker { payloads, digests_only, file_calls, leads, prepared }| {
                *prepared = Some(timeline.load(leads).map(|mut actions| {
                    for action in &actions {
                        digests_only.count(action);
                        file_calls.count(&self.filter, action, payloads);
                    }
                    actions.retain(|action| self.filter.accepts_payloads(action, payloads));
                    prepare(actions, payloads)
                }));
                self.done.fetch_add(leads.len() as u64, Relaxed);
            },
            |worker| {
                if let (Ok(()), Some(prepared)) = (&taken, worker.prepared.take()) {
                    taken = prepared.map_err(E::from).and_then(&mut take);
                }
                taken.is_ok()
            },
        );
        std::mem::swap(&mut self.payloads, &mut workers[0].payloads);
        for Worker { payloads, digests_only, file_calls, .. } in workers {
            self.file_calls.compared += file_calls.compared;
            self.file_calls.unseen += file_calls.unseen;
            payloads.troubles.iter().for_each(|trouble| self.payloads.note_trouble(trouble));
            self.digests_only.calls += digests_only.calls;
            self.digests_only.prompts += digests_only.prompts;
            self.digests_only.of_calls += digests_only.of_calls;
        }
        taken
    }
}
