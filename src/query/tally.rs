//! Counts calls by tool, each once and under its final status.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::activity::Activity;
use crate::format::time::UnixMs;
use crate::format::{Key, Row, Seam, Status, Via};
use crate::json::{Digest, string};
use crate::ledger::read::Line;

/// Tools past this many are counted together.
const MOST_TOOLS: usize = 20_000;
pub const LISTED_CALLS: usize = 2000;
const LISTED_UNANSWERED: usize = 200;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct CountedCall {
    pub time: UnixMs,
    /// The index of its ledger.
    pub file: usize,
    pub line: u64,
    /// The index of its tool.
    pub tool: usize,
    pub status: Option<Status>,
    pub ms: Option<u64>,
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

    /// By nearest rank, among the calls that were answered.
    pub fn percentile(&self, percent: u64) -> Option<u64> {
        let (rank, mut seen) = ((self.times.values().sum::<u64>() * percent).div_ceil(100), 0);
        let reaches = |(_, count): &(&u64, &u64)| {
            seen += *count;
            seen >= rank
        };
        self.times.iter().find(reaches).map(|(&ms, _)| ms)
    }
}

/// The latest so many calls.
#[derive(Default)]
struct Latest(Vec<CountedCall>);

impl Latest {
    fn push(&mut self, call: CountedCall, most: usize) {
        self.0.push(call);
        if self.0.len() >= 4 * most {
            self.0.select_nth_unstable_by(most, |a, b| b.cmp(a));
            self.0.truncate(most);
        }
    }

    /// Newest first.
    fn into_sorted(mut self, most: usize) -> Vec<CountedCall> {
        self.0.sort_unstable_by(|a, b| b.cmp(a));
        self.0.truncate(most);
        self.0
    }
}

/// The first half of the hash of an id, which stands in for it.
type Id = u128;

fn id(parts: &[&[u8]]) -> Id {
    Id::from_le_bytes(Digest::of_bytes(&parts.join(&b'\n')).hash().first_chunk().copied().unwrap_or_default())
}

#[derive(Default)]
pub struct Tally {
    tools: Vec<Tool>,
    index: HashMap<Vec<u8>, usize>,
    key: Vec<u8>,
    activity: Activity,
    latest: Latest,
    unanswered: Latest,
    /// Calls that became tasks, and ends of tasks, until the two meet.
    tasks: HashMap<Id, (CountedCall, Id)>,
    ends: HashMap<Id, (Option<Status>, Option<u64>)>,
    /// Calls that a hook saw and a proxy may have seen, and the ids that proxies saw.
    hooked: HashMap<Id, CountedCall>,
    proxied: HashSet<Id>,
}

pub struct Tallied {
    pub tools: Vec<Tool>,
    pub activity: Activity,
    pub latest: Vec<CountedCall>,
    pub unanswered: Vec<CountedCall>,
    /// Calls that both a hook and a proxy saw. Each is counted as the proxy's.
    pub seen_twice: u64,
}

impl Tally {
    #[inline]
    fn tool(&mut self, row: Row) -> usize {
        let mut names = [Key::Server, Key::Seam, Key::Tool].map(|key| row.word(key).unwrap_or_default());
        loop {
            self.key.clear();
            names.iter().for_each(|name| self.key.extend(name.iter().chain(b"\n")));
            if let Some(&index) = self.index.get(&self.key) {
                return index;
            }
            if self.tools.len() < MOST_TOOLS || names[2] == b"(all other tools)" {
                break;
            }
            names[2] = b"(all other tools)";
        }
        let text = |word| string::visible(&string::decode(word)).into_owned();
        self.tools.push(Tool {
            server: text(names[0]),
            name: text(names[2]),
            seam: Seam::from_word(names[1]),
            ..Tool::default()
        });
        self.index.insert(self.key.clone(), self.tools.len() - 1);
        self.tools.len() - 1
    }

    /// Takes a `tool_call` row.
    #[inline]
    pub fn call(&mut self, row: Row, time: UnixMs, file: usize, line: Line) {
        let call = CountedCall {
            time,
            file,
            line: line.number,
            tool: self.tool(row),
            status: row.status(),
            ms: row.number(Key::Ms),
            sound: line.sound,
        };
        let tool = &self.tools[call.tool];
        match row.word(Key::ToolUseId) {
            Some(shared) if tool.seam != Some(Seam::Hook) => _ = self.proxied.insert(id(&[shared])),
            Some(shared) if super::is_mcp_tool(&tool.name) => {
                return self
                    .hooked
                    .insert(id(&[shared]), call)
                    .into_iter()
                    .for_each(|earlier| self.count(earlier));
            }
            _ => {}
        }
        if call.status != Some(Status::Task) {
            return self.count(call);
        }
        match self.ends.remove(&by_call(row)) {
            Some(end) => self.count_ended(call, end),
            None => self
                .tasks
                .insert(by_call(row), (call, by_task(row)))
                .into_iter()
                .for_each(|(earlier, _)| self.count(earlier)),
        }
    }

    /// Takes a `tool_outcome` row.
    pub fn outcome(&mut self, row: Row) {
        let (key, end) = (
            if row.raw(Key::Call).is_some() { by_call(row) } else { by_task(row) },
            (row.status(), row.number(Key::Ms)),
        );
        match self.tasks.remove(&key) {
            Some((call, _)) => self.count_ended(call, end),
            None if row.via() == Some(Via::Task) => _ = self.ends.insert(key, end),
            None => {}
        }
    }

    fn count_ended(&mut self, call: CountedCall, (status, ms): (Option<Status>, Option<u64>)) {
        self.count(CountedCall { status, ms, ..call });
    }

    #[inline]
    fn count(&mut self, call: CountedCall) {
        let tool = &mut self.tools[call.tool];
        tool.calls += 1;
        call.status.inspect(|&status| tool.by_status[status as usize] += 1);
        if let Some(ms) = call.ms.filter(|_| matches!(call.status, Some(Status::Ok | Status::Error))) {
            // Four significant digits keep the number of distinct times small.
            let unit = 10u64.pow(ms.checked_ilog10().unwrap_or(0).saturating_sub(3));
            *tool.times.entry(ms - ms % unit).or_default() += 1;
        }
        self.activity.add(call.time, call.status);
        self.latest.push(call, LISTED_CALLS);
        if call.status == Some(Status::Unanswered) {
            self.unanswered.push(call, LISTED_UNANSWERED);
        }
    }

    pub fn finish(mut self) -> Tallied {
        for (call, task) in std::mem::take(&mut self.tasks).into_values() {
            let end = self.ends.remove(&task).unwrap_or((call.status, call.ms));
            self.count_ended(call, end);
        }
        let (twice, once): (Vec<_>, Vec<_>) =
            self.hooked.drain().partition(|(id, _)| self.proxied.contains(id));
        once.into_iter().for_each(|(_, call)| self.count(call));
        Tallied {
            tools: self.tools,
            activity: self.activity,
            latest: self.latest.into_sorted(LISTED_CALLS),
            unanswered: self.unanswered.into_sorted(LISTED_UNANSWERED),
            seen_twice: twice.len() as u64,
        }
    }
}

fn by_call(row: Row) -> Id {
    id(&[row.session_id().unwrap_or_default(), row.raw(Key::Call).unwrap_or_default()])
}

fn by_task(row: Row) -> Id {
    id(&[Key::Server, Key::TaskDigest].map(|key| row.word(key).unwrap_or_default()))
}
