//! Sums up the classes, for `reconcile` and `report`.

use std::collections::VecDeque;

use super::action::Action;
use super::error::RecordError;
use super::note::Note;
use super::search::Search;
use super::timeline::Timeline;
use crate::correlate::Class;
use crate::format::{Event, Key};
use crate::protocol::harness::Codex;

/// The most findings that are kept, and the most other actions. All are counted.
const LISTED: usize = 10_000;
const LISTED_OTHERS: usize = 500;

#[derive(Default)]
pub struct Reconciliation {
    by_class: [u64; Class::ALL.len()],
    /// Actions whose proposal and execution share no id.
    pub inferred: u64,
    /// Actions that ran with other arguments or another name than the model gave.
    pub rewritten: u64,
    /// Calls that ran where no gateway is known to have seen the whole turn.
    pub calls_not_compared: u64,
    /// Scripts that made no call, and Codex's own tools for which no hook fires.
    pub proposals_without_hooks: u64,
    /// The calls of Codex's automatic reviewer, which only a gateway can see.
    pub reviewer_calls: u64,
    /// Results whose proposal was not read, as in a resumed conversation.
    pub lone_results: u64,
    /// Exchanges that the gateway relayed and could not read in full.
    pub unread_exchanges: u64,
    /// The first findings, in order of time.
    pub findings: Vec<Action>,
    /// The first of the rewritten actions.
    pub rewritten_actions: Vec<Action>,
    /// The latest actions of any class, newest first.
    pub latest: VecDeque<Action>,
}

impl Reconciliation {
    pub fn of(timeline: &Timeline, search: &mut Search) -> Result<Self, RecordError> {
        let mut found = Self::default();
        let leads = search.select(timeline, |action| action.fact.is_execution() || action.fact.is_of_model());
        search.run(
            timeline,
            &leads,
            |actions, _| actions,
            |actions| {
                actions.into_iter().for_each(|action| found.add(action));
                Ok::<_, RecordError>(())
            },
        )?;
        Ok(found)
    }

    fn add(&mut self, action: Action) {
        let has = |note| action.notes.contains(&note);
        let Some(class) = action.class else {
            match action.evt {
                Some(Event::ToolCall) => self.calls_not_compared += 1,
                Some(Event::ToolProposed)
                    if action.field(Key::AgentType).as_deref() == Some(Codex::REVIEWER) =>
                {
                    self.reviewer_calls += 1;
                }
                Some(Event::ToolProposed) => {
                    self.proposals_without_hooks += u64::from(has(Note::FiresNoHook))
                }
                Some(Event::ToolResult) => self.lone_results += 1,
                _ => self.unread_exchanges += u64::from(has(Note::Unread)),
            }
            return;
        };
        self.by_class[class as usize] += 1;
        self.latest.truncate(LISTED_OTHERS - 1);
        self.latest.push_front(action.clone());
        self.inferred += u64::from(has(Note::ProposalInferred));
        let is_rewritten =
            action.notes.iter().any(|note| matches!(note, Note::ArgumentsRewritten | Note::ProposedAs(_)));
        self.rewritten += u64::from(is_rewritten);
        if is_rewritten && self.rewritten_actions.len() < LISTED_OTHERS {
            self.rewritten_actions.push(action);
        } else if class.is_finding() && self.findings.len() < LISTED {
            self.findings.push(action);
        }
    }

    pub fn count(&self, class: Class) -> u64 {
        self.by_class[class as usize]
    }

    pub fn finding_count(&self) -> u64 {
        self.count(Class::Unrecorded) + self.count(Class::Unproposed)
    }

    pub fn total(&self) -> u64 {
        self.by_class.iter().sum()
    }

    pub fn is_empty(&self) -> bool {
        self.total() == 0
    }
}
