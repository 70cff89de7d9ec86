//! Joins a call to the `tool_outcome` rows that tell how it ended.
//!
//! Most of them name their call by its session and number, and are joined as soon as both have been read.
//!
//! A *foreign* end was seen by another process than the call, and names only the server and the task's id. A
//! server may use an id again, so such an end goes to the latest task of that id that began before it and has no
//! end of its own. Any row yet to be read could change that choice, so it is put off as long as possible.

use super::action::{Action, Joined};
use super::links::{Awaited, Id, Outcome, OutcomeKey, TaskEvent};
use crate::format::Via;
use crate::format::time::UnixMs;
use crate::query::waiting::{Place, Waiting};

struct OpenCall<T> {
    action: Action<T>,
    is_cancelled: bool,
    task: Option<TaskEvent>,
}

impl<T> OpenCall<T> {
    fn add(&mut self, outcome: T) {
        if self.is_cancelled {
            self.action.after_cancel.push(outcome);
        } else {
            self.action.end = Some(outcome);
        }
    }
}

pub struct Ends<T> {
    calls: Waiting<OutcomeKey, OpenCall<T>>,
    /// The tasks among `calls`, by their beginning.
    tasks: Waiting<TaskEvent, ()>,
    /// Outcomes that were read before their calls, each with what its call is to await next.
    outcomes: Waiting<OutcomeKey, (T, Option<Awaited>)>,
    foreign_ends: Waiting<TaskEvent, T>,
}

impl<T> Ends<T> {
    pub fn new() -> Self {
        Self {
            calls: Waiting::default(),
            tasks: Waiting::default(),
            outcomes: Waiting::default(),
            foreign_ends: Waiting::default(),
        }
    }

    pub fn add_call(&mut self, place: Place, row: T, awaits: Awaited, emit: &mut impl FnMut(Joined<T>)) {
        let call = OpenCall { action: Action::new(row), is_cancelled: awaits.is_cancelled, task: None };
        self.advance(place, call, Some(awaits), emit);
    }

    pub fn add_outcome(&mut self, place: Place, row: T, outcome: Outcome, emit: &mut impl FnMut(Joined<T>)) {
        if let Some(call_place) = self.calls.find(outcome.key)
            && let Some(mut call) = self.take_call(call_place)
        {
            call.add(row);
            self.advance(call_place, call, outcome.awaits, emit);
        } else {
            self.outcomes.insert(place, outcome.key, (row, outcome.awaits));
        }
    }

    pub fn add_foreign_end(&mut self, place: Place, row: T, end: TaskEvent) {
        self.foreign_ends.insert(place, end, row);
    }

    /// Gives a call the outcomes that have been read already. It then waits for the next, or is finished.
    fn advance(
        &mut self,
        place: Place,
        mut call: OpenCall<T>,
        mut awaits: Option<Awaited>,
        emit: &mut impl FnMut(Joined<T>),
    ) {
        while let Some(awaited) = awaits {
            let outcome = self.outcomes.find(awaited.outcome).and_then(|found| self.outcomes.remove(found));
            let Some((_, (row, awaits_next))) = outcome else {
                if let Some(task) = awaited.task {
                    self.tasks.insert(place, task, ());
                }
                self.calls.insert(place, awaited.outcome, OpenCall { task: awaited.task, ..call });
                return;
            };
            call.add(row);
            awaits = awaits_next;
        }
        emit(Joined::Action(call.action));
    }

    fn take_call(&mut self, place: Place) -> Option<OpenCall<T>> {
        self.tasks.remove(place);
        self.calls.remove(place).map(|(_, call)| call)
    }

    /// Gives the foreign end at `place` to its task, if that has been read. Otherwise it goes on waiting.
    fn join_foreign_end(&mut self, place: Place, emit: &mut impl FnMut(Joined<T>)) {
        let Some((end, row)) = self.foreign_ends.remove(place) else { return };
        let earliest = TaskEvent { time: UnixMs::MIN, tiebreak: Id::MIN, ..end };
        let task = self.tasks.between(earliest, TaskEvent { tiebreak: Id::MAX, ..end }).next_back();
        match task.and_then(|task| self.take_call(task)) {
            Some(mut call) => {
                call.add(row);
                emit(Joined::Action(call.action));
            }
            None => self.foreign_ends.insert(place, end, row),
        }
    }

    /// Decides about the row at `place` now, unless it is a task or a task's end, which may be hours apart.
    pub fn hurry(&mut self, place: Place, emit: &mut impl FnMut(Joined<T>)) {
        self.join_foreign_end(place, emit);
        if let Some(began) = self.calls.get(place).and_then(|call| call.task) {
            let latest = TaskEvent { time: UnixMs::MAX, tiebreak: Id::MAX, ..began };
            let end = self.foreign_ends.between(TaskEvent { tiebreak: Id::MIN, ..began }, latest).next();
            if let Some(end) = end {
                self.join_foreign_end(end, emit);
            }
        }
        let is_cancelled = self.calls.get(place).is_some_and(|call| call.is_cancelled);
        let key = self.calls.key(place).or(self.outcomes.key(place));
        if is_cancelled || key.is_some_and(|key| key.via == Via::Late) {
            self.release(place, emit);
        }
    }

    /// Yields the row at `place` as it stands.
    fn release(&mut self, place: Place, emit: &mut impl FnMut(Joined<T>)) {
        if let Some(call) = self.take_call(place) {
            emit(Joined::Action(call.action));
        } else if let Some((_, (row, _))) = self.outcomes.remove(place) {
            emit(Joined::LoneOutcome(row));
        } else if let Some((_, row)) = self.foreign_ends.remove(place) {
            emit(Joined::LoneOutcome(row));
        }
    }

    /// Decides about the rows that have waited longest, until at most `limit` are left.
    pub fn shrink_to(&mut self, limit: usize, emit: &mut impl FnMut(Joined<T>)) {
        while self.calls.len() + self.outcomes.len() + self.foreign_ends.len() > limit {
            let oldest = [self.calls.oldest(), self.outcomes.oldest(), self.foreign_ends.oldest()];
            let Some(place) = oldest.into_iter().flatten().min() else { return };
            self.hurry(place, emit);
            self.release(place, emit);
        }
    }

    pub fn flush(&mut self, emit: &mut impl FnMut(Joined<T>)) {
        for place in self.foreign_ends.places() {
            self.join_foreign_end(place, emit);
        }
        self.shrink_to(0, emit);
    }
}
