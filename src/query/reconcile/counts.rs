//! Sums up the classes, for `reconcile` and `report`.

use std::collections::VecDeque;

use crate::format::Event;
use crate::format::time::Period;
use crate::query::class::Class;
use crate::query::entry::Entry;
use crate::query::note::Note;

/// The most findings that are kept, and the most other actions. All are counted.
const LISTED: usize = 10_000;
const LISTED_OTHERS: usize = 500;
const MARGIN_MS: i64 = 24 * 3_600_000;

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
    pub findings: Vec<Entry>,
    /// The first of the rewritten actions.
    pub rewritten_actions: Vec<Entry>,
    /// The latest actions of any class, newest first.
    pub latest: VecDeque<Entry>,
}

impl Reconciliation {
    /// The rows of an action in `asked` may lie outside it, and so in another segment.
    pub fn period_to_read(asked: Period) -> Period {
        Period::between(
            asked.since().map(|first| first - MARGIN_MS),
            asked.until().map(|last| last + MARGIN_MS),
        )
    }

    pub fn add(&mut self, entry: Entry) {
        let has = |note| entry.notes.contains(&note);
        let Some(class) = entry.class else {
            match entry.evt {
                Some(Event::ToolCall) => self.calls_not_compared += 1,
                Some(Event::ToolProposed)
                    if entry.model_side.as_ref().is_some_and(|side| side.is_reviewers) =>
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
        self.latest.push_front(entry.clone());
        self.inferred += u64::from(has(Note::ProposalInferred));
        let is_rewritten =
            entry.notes.iter().any(|note| matches!(note, Note::ArgumentsRewritten | Note::ProposedAs(_)));
        self.rewritten += u64::from(is_rewritten);
        if is_rewritten && self.rewritten_actions.len() < LISTED_OTHERS {
            self.rewritten_actions.push(entry);
        } else if class.is_finding() && self.findings.len() < LISTED {
            self.findings.push(entry);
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
