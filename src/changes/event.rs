//! A hook's event, by what it begins and ends.

use std::path::{Path, PathBuf};
use std::time::Instant;

use super::watchers::{Ending, Watcher};
use crate::format::Compared;
use crate::format::changes::Activity;
use crate::format::time::UnixMs;

/// A call that can write, and that the event has begun.
pub struct NewCall {
    pub number: u64,
    pub tool: String,
    /// The files that an edit names, as it spells them. Empty for any other call.
    pub files: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum TurnEdge {
    /// A prompt begins a turn. One that was still open has ended unseen.
    Begins,
    Ends(Ending),
}

pub struct SessionEvent<'a> {
    /// The `harness_session_digest` of the session's rows.
    pub conversation: String,
    pub session: &'a str,
    /// The agent's working directory, without links.
    pub directory: Option<&'a Path>,
    /// Gives the recorder's own files, which scans leave out. Most events have no need of them.
    pub own_paths: &'a dyn Fn() -> Vec<PathBuf>,
    /// When the hook began, by the wall clock and by the one that deadlines use.
    pub time: UnixMs,
    pub began: Instant,
    /// The harness waits only three seconds for this event.
    pub is_brief: bool,
    pub is_subagents: bool,
    pub is_sessions_last: bool,
    pub turn: Option<TurnEdge>,
    pub new_call: Option<NewCall>,
    pub ended_calls: Vec<(u64, Ending)>,
}

impl SessionEvent<'_> {
    /// One of the session's calls, or with `None` its turn.
    pub(super) fn activity(&self, call: Option<u64>) -> Activity {
        let tool = self.new_call.as_ref().filter(|new| Some(new.number) == call).map(|new| new.tool.clone());
        Activity { conversation: self.conversation.clone(), session: self.session.into(), call, tool }
    }

    pub(super) fn ending_of(&self, call: u64) -> Option<Ending> {
        self.ended_calls.iter().find_map(|&(ended, ending)| (ended == call).then_some(ending))
    }

    /// Whether the event is the end of a call whose beginning no hook saw.
    pub(super) fn lacks_start(&self) -> bool {
        self.new_call.as_ref().is_some_and(|call| self.ending_of(call.number).is_some())
    }

    /// A watcher that has gathered nothing, for a call or a turn that has none of its own.
    pub(super) fn stand_in(&self, call: Option<u64>, gap: Compared) -> Watcher {
        Watcher::new(self.activity(call), None, self.time).without_baseline(gap)
    }
}
