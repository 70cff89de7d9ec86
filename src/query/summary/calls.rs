//! Counts calls by tool, each once and under its final status.

use std::collections::{BTreeMap, HashMap};

use super::activity::Activity;
use super::principals::{Principal, Principals};
use crate::format::time::{Period, UnixMs};
use crate::format::{Event, Key, Row, Seam, Status};
use crate::json::string;
use crate::ledger::read::{Line, LineId};
use crate::query::entry::Entry;
use crate::query::join::{Action, Join, Joined, Links};
use crate::query::status;
use crate::query::waiting::Place;

/// Tools past this many are counted together.
const MOST_TOOLS: usize = 20_000;
const OTHER_TOOLS: &[u8] = b"(all other tools)";
/// The most rows that may wait in the join. Only cancelled calls, tasks, hook rows of MCP tools and calls with a
/// harness's id ever do.
const MOST_WAITING: usize = 1_000_000;
const LISTED_CALLS: usize = 2000;
const LISTED_UNANSWERED: usize = 200;

/// What `report` keeps of a row. It is small and allocates nothing, and sorts by time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct CountedCall {
    /// When the call began.
    pub time: UnixMs,
    /// The index of its ledger.
    pub file: usize,
    /// `None` for an open call, which is in no ledger yet.
    pub line: Option<LineId>,
    /// The index of its tool.
    pub tool: usize,
    /// The index of its principal, if it has one.
    pub principal: Option<u32>,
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

    #[inline]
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

/// Keeps the latest `MOST` of the calls that it is given.
#[derive(Default)]
struct Latest<const MOST: usize>(Vec<CountedCall>);

impl<const MOST: usize> Latest<MOST> {
    fn push(&mut self, call: CountedCall) {
        self.0.push(call);
        if self.0.len() >= 4 * MOST {
            self.0.select_nth_unstable_by(MOST, |a, b| b.cmp(a));
            self.0.truncate(MOST);
        }
    }

    /// Newest first.
    fn into_sorted(mut self) -> Vec<CountedCall> {
        self.0.sort_unstable_by(|a, b| b.cmp(a));
        self.0.truncate(MOST);
        self.0
    }
}

pub struct CallCounter {
    join: Join<CountedCall>,
    next_place: Place,
    counts: Counters,
}

#[derive(Default)]
struct Counters {
    /// Only the calls that began in it are counted.
    period: Period,
    tools: Vec<Tool>,
    /// Each tool's index, by its server, seam and name as rows spell them.
    index: HashMap<Vec<u8>, usize>,
    /// A buffer for a key of `index`.
    key: Vec<u8>,
    activity: Activity,
    latest: Latest<LISTED_CALLS>,
    unanswered: Latest<LISTED_UNANSWERED>,
    open: Latest<LISTED_UNANSWERED>,
    seen_twice: u64,
    joined_by_inference: u64,
    principals: Principals,
}

pub struct CallCounts {
    pub tools: Vec<Tool>,
    pub activity: Activity,
    pub latest: Vec<CountedCall>,
    pub unanswered: Vec<CountedCall>,
    /// Calls that both a hook and a proxy saw. Each is counted as the proxy's.
    pub seen_twice: u64,
    /// Those among them whose two rows share no id.
    pub joined_by_inference: u64,
    pub open: Vec<CountedCall>,
    pub principals: Vec<Principal>,
}

impl CallCounts {
    /// Counts a call as failed that was counted as `unknown`.
    pub fn mark_failed(&mut self, call: &Entry) {
        let is_its_tool = |tool: &Tool| {
            tool.server == call.server && tool.seam == call.seam && Some(&tool.name) == call.name.as_ref()
        };
        let Some(index) = self.tools.iter().position(is_its_tool) else { return };
        let counts = &mut self.tools[index].by_status;
        // The ledger may have grown since it was counted.
        let Some(rest) = counts[Status::Unknown as usize].checked_sub(1) else { return };
        counts[Status::Unknown as usize] = rest;
        counts[Status::Error as usize] += 1;
        self.activity.mark_failed(call.time);
        let key = (index, call.time, Some(call.rows[0].line));
        if let Some(listed) =
            self.latest.iter_mut().find(|listed| (listed.tool, listed.time, listed.line) == key)
        {
            listed.status = Some(Status::Error);
        }
    }
}

impl CallCounter {
    pub fn new(period: Period) -> Self {
        Self {
            join: Join::new(MOST_WAITING),
            next_place: 0,
            counts: Counters { period, ..Counters::default() },
        }
    }

    /// Takes a `tool_call` or `tool_outcome` row of a call that began at `time`. It stands on `line` of ledger `file`.
    #[inline]
    pub fn add(&mut self, row: Row, evt: Event, time: UnixMs, file: usize, line: Line) {
        let Some(links) = Links::of(row, evt) else { return };
        let status = status::of(row);
        let kept = CountedCall {
            time,
            file,
            line: Some(line.id).filter(|_| status != Some(Status::Open)),
            principal: self.counts.principals.index_of(row),
            tool: self.counts.tool_index(row),
            status,
            ms: row.number(Key::Ms),
            sound: line.sound,
        };
        self.join.add(self.next_place, links, kept, &mut |joined| self.counts.take(joined));
        self.next_place += 1;
    }

    pub fn finish(mut self) -> CallCounts {
        self.join.flush(&mut |joined| self.counts.take(joined));
        let Counters {
            tools,
            activity,
            latest,
            unanswered,
            open,
            seen_twice,
            joined_by_inference,
            principals,
            ..
        } = self.counts;
        CallCounts {
            tools,
            activity,
            latest: latest.into_sorted(),
            unanswered: unanswered.into_sorted(),
            seen_twice,
            joined_by_inference,
            open: open.into_sorted(),
            principals: principals.finish(),
        }
    }
}

impl Counters {
    #[inline]
    fn tool_index(&mut self, row: Row) -> usize {
        let [server, seam, name] =
            [Key::Server, Key::Seam, Key::Tool].map(|key| row.word(key).unwrap_or_default());
        self.index_of(server, seam, name)
    }

    #[inline]
    fn index_of(&mut self, server: &[u8], seam: &[u8], name: &[u8]) -> usize {
        self.key.clear();
        for part in [server, seam, name] {
            self.key.extend_from_slice(part);
            self.key.push(b'\n');
        }
        if let Some(&index) = self.index.get(&self.key) {
            return index;
        }
        if self.tools.len() >= MOST_TOOLS && name != OTHER_TOOLS {
            return self.index_of(server, seam, OTHER_TOOLS);
        }
        let text = |word| string::visible(&string::decode(word)).into_owned();
        let index = self.tools.len();
        self.tools.push(Tool {
            server: text(server),
            name: text(name),
            seam: Seam::from_word(seam),
            ..Tool::default()
        });
        self.index.insert(self.key.clone(), index);
        index
    }

    #[inline]
    fn take(&mut self, joined: Joined<CountedCall>) {
        match joined {
            Joined::Action(action) if !self.period.contains(action.call.time) => {}
            Joined::SeenByProxy { hook, .. } if !self.period.contains(hook.time) => {}
            Joined::Action(action) => self.count(action),
            Joined::SeenByProxy { hook, is_inferred, lends_principal, .. } => {
                self.principals.count(hook.principal.filter(|_| lends_principal), hook.file);
                self.seen_twice += 1;
                self.joined_by_inference += u64::from(is_inferred);
            }
            Joined::LoneOutcome(_) => {}
        }
    }

    #[inline]
    fn count(&mut self, action: Action<CountedCall>) {
        let mut call = action.call;
        if let Some(end) = action.end {
            call.status = end.status;
            call.ms = end.ms;
        }
        call.sound &= action.end.iter().chain(&action.after_cancel).all(|outcome| outcome.sound);
        self.tools[call.tool].add(&call);
        self.activity.add(call.time, call.status);
        self.latest.push(call);
        self.principals.count(call.principal, call.file);
        match call.status {
            Some(Status::Unanswered) => self.unanswered.push(call),
            Some(Status::Open) => self.open.push(call),
            _ => {}
        }
    }
}
