//! Counts calls by tool, each once and under its final status.

use std::collections::{BTreeMap, HashMap};

use super::activity::Activity;
use super::principals::{Principal, Principals};
use crate::correlate::{Basis, FactId, Mark, Outline};
use crate::format::time::UnixMs;
use crate::format::{Seam, Status};
use crate::ledger::read::LineId;
use crate::query::timeline::Timeline;

/// Tools past this many are counted together.
const MOST_TOOLS: usize = 20_000;
const OTHER_TOOLS: &str = "(all other tools)";
const LISTED_CALLS: usize = 2000;
const LISTED_UNANSWERED: usize = 200;

/// A call that `report` lists. Calls sort by time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct CountedCall {
    /// When the call began.
    pub time: UnixMs,
    /// The index of its ledger.
    pub file: usize,
    pub lead: FactId,
    /// `None` for an open call, which is in no ledger yet.
    pub line: Option<LineId>,
    /// The index of its tool.
    pub tool: usize,
    /// The index of its principal, if it has one.
    pub principal: Option<usize>,
    pub status: Option<Status>,
    pub ms: Option<u64>,
    /// True if its chain value holds, and that of each row that was joined to it.
    pub sound: bool,
}

#[derive(Debug, Default)]
pub struct Tool {
    pub server: String,
    pub name: String,
    pub seam: Option<Seam>,
    pub calls: u64,
    by_status: [u64; Status::COUNT],
    /// How many answered calls took each number of milliseconds.
    times: BTreeMap<u64, u64>,
}

impl Tool {
    pub fn count(&self, status: Status) -> u64 {
        self.by_status[status as usize]
    }

    /// A percentile of the answered calls' durations, by nearest rank.
    pub fn percentile(&self, percent: u64) -> Option<u64> {
        let rank = (self.times.values().sum::<u64>() * percent).div_ceil(100);
        let mut seen = 0;
        for (&ms, count) in &self.times {
            seen += count;
            if seen >= rank {
                return Some(ms);
            }
        }
        None
    }

    fn add(&mut self, call: &CountedCall) {
        self.calls += 1;
        if let Some(status) = call.status {
            self.by_status[status as usize] += 1;
        }
        if let (Some(Status::Ok | Status::Error | Status::Unknown), Some(ms)) = (call.status, call.ms) {
            // Four significant digits keep the number of distinct times small.
            let unit = 10u64.pow(ms.checked_ilog10().unwrap_or(0).saturating_sub(3));
            *self.times.entry(ms - ms % unit).or_default() += 1;
        }
    }
}

/// Adds a call to a list of which only the latest `most` will be kept.
fn add_to_latest(calls: &mut Vec<CountedCall>, call: CountedCall, most: usize) {
    calls.push(call);
    if calls.len() >= 4 * most {
        keep_latest(calls, most);
    }
}

fn keep_latest(calls: &mut Vec<CountedCall>, most: usize) {
    calls.sort_by(|a, b| b.cmp(a));
    calls.truncate(most);
}

#[derive(Default)]
pub struct CallCounts {
    pub tools: Vec<Tool>,
    pub activity: Activity,
    /// The latest calls, the latest that were left unanswered, and the latest that are open, each newest first.
    pub latest: Vec<CountedCall>,
    pub unanswered: Vec<CountedCall>,
    pub open: Vec<CountedCall>,
    /// Calls that both a hook and a proxy saw. Each is counted as the proxy's.
    pub seen_twice: u64,
    /// Calls that were seen twice, and whose two rows share no id.
    pub joined_by_inference: u64,
    pub principals: Vec<Principal>,
}

impl CallCounts {
    pub fn of<'a>(timeline: &Timeline, calls: impl Iterator<Item = Outline<'a>>) -> Self {
        let (mut counts, mut principals) = (Self::default(), Principals::default());
        let mut indexes = HashMap::<_, _, foldhash::fast::RandomState>::default();
        for action in calls {
            let (origin, hook) = (action.origin(), action.hook());
            let mut key = (&*origin.server, origin.seam, &*action.facts.tool(action.fact).text);
            if counts.tools.len() >= MOST_TOOLS && !indexes.contains_key(&key) {
                key.2 = OTHER_TOOLS;
            }
            let tool = *indexes.entry(key).or_insert_with(|| {
                counts.tools.push(Tool {
                    server: key.0.into(),
                    seam: key.1,
                    name: key.2.into(),
                    ..Tool::default()
                });
                counts.tools.len() - 1
            });
            // Each hook's row goes with one call, so its principal counts once even where it is not known which call that is.
            let mut origins = [origin].into_iter().chain(hook.map(|(hook, _)| hook.origin()));
            let principal =
                origins.find_map(|origin| Some(principals.count(origin.principal.as_ref()?, origin.ledger)));
            let call = CountedCall {
                time: action.fact.began,
                file: origin.ledger,
                lead: action.lead,
                line: timeline.line(action.lead),
                tool,
                principal: principal.filter(|_| action.principal().is_some()),
                status: action.status(),
                ms: action.last().ms(),
                sound: !action.has_row_marked(Mark::Unsound),
            };
            counts.tools[tool].add(&call);
            counts.activity.add(call.time, call.status);
            counts.seen_twice += u64::from(hook.is_some());
            counts.joined_by_inference += u64::from(hook.is_some_and(|(_, basis)| basis != Basis::Id));
            add_to_latest(&mut counts.latest, call, LISTED_CALLS);
            match call.status {
                Some(Status::Unanswered) => add_to_latest(&mut counts.unanswered, call, LISTED_UNANSWERED),
                Some(Status::Open) => add_to_latest(&mut counts.open, call, LISTED_UNANSWERED),
                _ => {}
            }
        }
        keep_latest(&mut counts.latest, LISTED_CALLS);
        keep_latest(&mut counts.unanswered, LISTED_UNANSWERED);
        keep_latest(&mut counts.open, LISTED_UNANSWERED);
        Self { principals: principals.all, ..counts }
    }
}
