//! For `log` on a terminal: which actions a person wants to read, and in which order.

use std::sync::Arc;

use foldhash::HashMap;

use super::conversations::Conversation;
use super::filter::Filter;
use super::record::DAY_MS;
use super::timeline::Timeline;
use crate::correlate::{FactId, Mark, Outline};
use crate::format::time::UnixMs;
use crate::format::{Event, Status};
use crate::os::clock;

/// The recent past has at most this many actions, and reaches back at most this far from the latest.
const RECENT_ACTIONS: usize = 100;
const RECENT_MS: i64 = 7 * DAY_MS;

/// Whether an action says nothing of what an agent did: it is a model's row, or the routine of a session or of the log.
pub fn is_routine(action: Outline) -> bool {
    let is_routine = match action.fact.evt {
        Some(
            Event::SessionBegin
            | Event::SessionEnd
            | Event::SegmentBegin
            | Event::ModelCall
            | Event::ToolResult,
        ) => true,
        Some(Event::McpInitialize | Event::ToolsList) => !action.status().is_some_and(Status::is_failure),
        Some(Event::ToolProposed) => !action.is_call(),
        _ => false,
    };
    is_routine && !action.has_row_marked(Mark::Unsound)
}

/// When the recent past of some actions begins. `None` if there are none.
pub fn recent_start(actions: impl Iterator<Item = UnixMs>) -> Option<UnixMs> {
    let mut times = Vec::from_iter(actions);
    times.sort_unstable();
    let by_count = times.len().checked_sub(RECENT_ACTIONS).map(|index| times[index]);
    // A row that a wrong clock has dated far ahead must not push all others out.
    let latest = clock::now().min(*times.last()?);
    by_count.max(Some(latest.saturating_sub(RECENT_MS)))
}

/// Whether the period of `filter` holds all the recent past of the actions that it accepts.
pub fn has_recent_past(timeline: &Timeline, filter: &Filter) -> bool {
    let chosen =
        timeline.outlines().filter_map(|action| filter.choose(action)).filter(|&action| !is_routine(action));
    recent_start(chosen.map(|action| action.fact.began)).is_some_and(|start| start >= filter.period.first)
}

/// Brings each conversation's actions together, in order of time. The conversation that was last active comes last.
pub fn group(timeline: &Timeline, leads: &mut [FactId]) {
    let group_of = |action: Outline| action.conversation().cloned().ok_or(action.origin().session);
    let mut last_active = HashMap::default();
    for action in leads.iter().map(|&lead| timeline.outline(lead)) {
        let last = last_active.entry(group_of(action)).or_insert(UnixMs::MIN);
        *last = action.fact.began.max(*last);
    }
    leads.sort_by_cached_key(|&lead| {
        let action = timeline.outline(lead);
        let group = group_of(action);
        (last_active[&group], group, action.fact.began)
    });
}

/// The user's prompts, by conversation.
pub struct Prompts<'a> {
    timeline: &'a Timeline,
    by_conversation: HashMap<Arc<str>, Vec<FactId>>,
}

impl<'a> Prompts<'a> {
    pub fn new(timeline: &'a Timeline) -> Self {
        let all = Conversation::all(timeline, |_| true).into_iter();
        Self {
            timeline,
            by_conversation: all.map(|conversation| (conversation.id, conversation.prompts)).collect(),
        }
    }

    /// The latest prompt of an action's conversation that came no later than the action.
    pub fn before(&self, lead: FactId) -> Option<FactId> {
        let action = self.timeline.outline(lead);
        let prompts = self.by_conversation.get(action.conversation()?)?;
        let count = prompts.partition_point(|&prompt| self.timeline.facts[prompt].began <= action.fact.began);
        if action.is_users_prompt() { Some(lead) } else { prompts[..count].last().copied() }
    }
}
