//! Sessions and rows that no recorder wrote, with the truth about them.

use std::collections::{BTreeMap, HashMap};

use fastrand::Rng;

use super::stories::Step;
use crate::support::*;

/// The index of a row in its world. The row carries it as its `nonce`, so it outlasts any new chain.
pub type RowId = usize;

pub const HOOK: &str = "harness-hook";
pub const PROXY: &str = "mcp-stdio";
pub const GATEWAY: &str = "model-gateway";
pub const HOUR: i64 = 3_600_000;
pub const DAY: i64 = 24 * HOUR;
/// 2026-01-01, in milliseconds.
pub const NEW_YEAR: i64 = 1_767_225_600_000;

/// A true time, and by how much the machine's clock is off then.
#[derive(Clone, Copy)]
pub struct Moment {
    pub time: i64,
    pub skew: i64,
}

impl Moment {
    pub fn at(time: i64) -> Self {
        Self { time, skew: 0 }
    }

    pub fn plus(self, ms: i64) -> Self {
        Self { time: self.time + ms, ..self }
    }

    pub fn text(self, format: chrono::SecondsFormat) -> String {
        chrono::DateTime::from_timestamp_millis(self.time + self.skew).unwrap().to_rfc3339_opts(format, true)
    }
}

pub struct Session {
    pub ledger: String,
    /// The fields that each of its rows has.
    pub common: Value,
    /// No action of the world is about its rows.
    pub is_unrelated: bool,
}

pub struct Row {
    pub session: usize,
    pub written: Moment,
    /// The payloads stand here as `args`, `result`, `prompt` and `task`. A ledger gets their digests.
    pub fields: Value,
    /// The name of the conversation that it is of.
    pub owner: Option<String>,
}

/// What a reader says of an action, or should.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Action {
    /// In ascending order.
    pub rows: Vec<RowId>,
    pub status: Option<String>,
    pub class: Option<String>,
    /// The short form of its digest.
    pub conversation: Option<String>,
    pub principal: Option<String>,
}

/// Actions by the rows that stand for them.
pub type Actions = BTreeMap<RowId, Action>;

/// One call or proposal, as it really was.
pub struct Truth {
    pub action: Action,
    pub step: Step,
    /// Its hook's row and its proxy's share no distinctive id.
    pub lacks_proxy_id: bool,
    /// It has no id at all, and its gateway names no conversation.
    pub lacks_any_id: bool,
    /// Other conversations went on at that time on its machine.
    pub is_crowded: bool,
}

pub struct World {
    pub rng: Rng,
    pub is_sealed: bool,
    /// How many ledgers each machine's sessions are spread over.
    pub ledgers_per_machine: usize,
    pub sessions: Vec<Session>,
    pub rows: Vec<Row>,
    pub truths: BTreeMap<RowId, Truth>,
    counters: HashMap<String, u64>,
}

/// The machine whose sessions are all unrelated to the others'.
pub const STRANGER: &str = "stranger";

impl World {
    pub fn new(seed: u64, is_sealed: bool, ledgers_per_machine: usize) -> Self {
        let (sessions, rows, truths, counters) = Default::default();
        Self { rng: Rng::with_seed(seed), is_sealed, ledgers_per_machine, sessions, rows, truths, counters }
    }

    /// 1, 2, 3… for each name.
    pub fn next(&mut self, name: String) -> u64 {
        *self.counters.entry(name).and_modify(|count| *count += 1).or_insert(1)
    }

    pub fn uuid(&mut self) -> String {
        uuid::Uuid::from_u128(self.rng.u128(..)).to_string()
    }

    /// Begins a session, whose rows all get the fields of `common`.
    pub fn open(&mut self, machine: &str, at: Moment, common: Value) -> usize {
        let ledger = format!("{machine}/{}.jsonl", self.rng.usize(..self.ledgers_per_machine));
        let common = merged(common, json!({"session": self.uuid()}));
        self.sessions.push(Session { ledger, common, is_unrelated: machine == STRANGER });
        self.add(self.sessions.len() - 1, "session_begin", None, at, json!({}));
        self.sessions.len() - 1
    }

    pub fn add(
        &mut self,
        session: usize,
        evt: &str,
        began: Option<Moment>,
        written: Moment,
        fields: Value,
    ) -> RowId {
        let own = json!({
            "evt": evt,
            "started": began.map(|began| began.text(chrono::SecondsFormat::Millis)),
            "ts": written.text(chrono::SecondsFormat::Secs),
            "nonce": format!("{:032}", self.rows.len()),
        });
        let fields = merged(merged(self.sessions[session].common.clone(), own), fields);
        self.rows.push(Row { session, written, fields, owner: None });
        self.rows.len() - 1
    }

    /// A client without hooks calls a tool of its own at each of these times.
    pub fn add_unrelated_calls(&mut self, machine: &str, times: &[i64]) -> usize {
        let session = self.open(machine, Moment::at(times[0]), json!({"seam": PROXY, "server": "clock"}));
        self.sessions[session].is_unrelated = true;
        for (call, &time) in (1..).zip(times) {
            let fields = json!({"tool": "tick", "call": call, "status": "ok", "args": {"n": call}});
            self.add(session, "tool_call", Some(Moment::at(time)), Moment::at(time), fields);
        }
        session
    }

    /// Ends each session ten seconds after its last row, and numbers its rows.
    pub fn end_sessions(&mut self) {
        let mut by_session = vec![Vec::new(); self.sessions.len()];
        self.in_order().into_iter().for_each(|row| by_session[self.rows[row].session].push(row));
        for (session, mut rows) in by_session.into_iter().enumerate() {
            let count = |key: &str, word: &str| {
                rows.iter().filter(|&&row| self.rows[row].fields[key] == word).count()
            };
            let fields = json!({
                "reason": if self.sessions[session].common["seam"] == HOOK { "harness_end" } else { "child_exit" },
                "rows_before_end": rows.len(),
                "calls": count("evt", "tool_call"),
                "unanswered": Some(count("status", "unanswered")).filter(|&count| count > 0),
            });
            let end = self.rows[*rows.last().unwrap()].written.plus(10_000);
            rows.push(self.add(session, "session_end", None, end, fields));
            (1..).zip(rows).for_each(|(seq, row)| self.rows[row].fields["seq"] = json!(seq));
        }
    }

    /// The rows in the order in which they were written.
    pub fn in_order(&self) -> Vec<RowId> {
        let mut rows = Vec::from_iter(0..self.rows.len());
        rows.sort_by_key(|&row| self.rows[row].written.time);
        rows
    }

    pub fn is_unrelated(&self, row: RowId) -> bool {
        self.sessions[self.rows[row].session].is_unrelated
    }

    /// A string field of a row, or nothing.
    pub fn text(&self, row: RowId, key: &str) -> &str {
        self.rows[row].fields[key].as_str().unwrap_or_default()
    }

    pub fn is_later_round(&self, row: RowId) -> bool {
        self.rows[row].fields.get("previous_call").is_some()
    }
}

/// The members of both objects, without those that are null.
pub fn merged(mut one: Value, mut other: Value) -> Value {
    let members = one.as_object_mut().unwrap();
    members.append(other.as_object_mut().unwrap());
    members.retain(|_, value| !value.is_null());
    one
}

/// The eight digits that readers print for a conversation.
pub fn short(conversation: &str) -> String {
    digest(&json!(conversation)).rsplit(':').next().unwrap()[..8].into()
}
