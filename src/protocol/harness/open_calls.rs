//! The open calls of a hook session, and which of them an event is about.

use super::contract::Harness;
use super::event::{Call, Origin};
use super::json::spelled;
use super::memory::{CallKey, HookMemory};
use crate::format::{Key, OpenRow, RowId, Slot, time};
use crate::json::{Value, string};
use crate::protocol::output::{Fingerprint, Output};
use crate::protocol::{Moment, limits};

/// The tools through which a harness waits for a subagent.
const SUBAGENT_TOOLS: [&str; 2] = ["Agent", "Task"];

/// A call as an event names it.
pub struct CallName {
    id: Option<String>,
    tool: String,
    agent: Option<String>,
    turn: Option<String>,
    pub input: Option<Fingerprint>,
}

impl CallName {
    pub fn of(call: Call, origin: Origin, out: &mut Output) -> Self {
        Self {
            id: spelled(call.id),
            tool: spelled(call.tool.name).unwrap_or_default(),
            agent: spelled(origin.agent_id),
            turn: spelled(origin.turn_id),
            input: Some(out.lasting_fingerprint(call.tool.arguments.unwrap_or(Value::EMPTY_OBJECT))),
        }
    }

    pub fn key(&self) -> CallKey {
        // Stored in-flight files hold these digests, which are those of each name's JSON text.
        let short =
            |text: &str| Fingerprint::of_bytes(serde_json::json!(text).to_string().as_bytes()).short();
        CallKey {
            id: self.id.as_deref().map(short),
            turn: self.turn.as_deref().map(short),
            tool: short(&self.tool),
            input: self.input.map(Fingerprint::short).unwrap_or_default(),
        }
    }
}

pub struct OpenCall {
    pub name: CallName,
    pub number: u64,
    pub slot: Slot,
    pub began: Moment,
    size: usize,
}

impl OpenCall {
    /// Reads a call from what the in-flight file keeps of it for the next hook process.
    pub fn of(slot: Slot, open: &OpenRow, memory: &HookMemory) -> Self {
        let word = |key| open.saved_fields().into_iter().find_map(|fields| fields.word(key));
        let text = |key| word(key).map(|word| string::visible(&string::decode(word)).into_owned());
        let (RowId::Call(number) | RowId::Request(number) | RowId::Outcome(number) | RowId::Exchange(number)) =
            open.id;
        let by_length = memory.input_lengths.get(&number).copied().map(Fingerprint::of_length);
        Self {
            name: CallName {
                id: text(Key::RpcId),
                tool: text(Key::Tool).unwrap_or_default(),
                agent: text(Key::AgentId),
                turn: text(Key::TurnId),
                input: Fingerprint::of_saved_arguments(&open.row).or(by_length),
            },
            number,
            slot,
            began: Moment::from_wall_clock(word(Key::Started).and_then(time::parse).unwrap_or(0)),
            size: open.row.size(),
        }
    }
}

/// Oldest first.
#[derive(Default)]
pub struct OpenCalls(pub Vec<OpenCall>);

impl OpenCalls {
    /// The number of the latest open call that reads like this one. A model may use one id again and again, so the id
    /// alone does not show that it is the same.
    pub fn latest_like(&self, name: &CallName) -> Option<u64> {
        let is_like =
            |open: &CallName| open.id == name.id && open.tool == name.tool && open.input == name.input;
        self.0.iter().rfind(|open| is_like(&open.name)).map(|open| open.number)
    }

    /// Takes out the call that an end belongs to. Of several that fit equally well, that is the oldest. But if they
    /// have an id, it is the latest, since an id is used again only when its call is over.
    pub fn take(&mut self, name: &CallName, harness: &dyn Harness) -> Option<OpenCall> {
        let is_same_tool =
            |open: &CallName| open.id == name.id && (open.tool == name.tool || name.tool.is_empty());
        let is_same_input = |open: &CallName| open.input == name.input && open.agent == name.agent;
        let is_exact = |open: &OpenCall| is_same_tool(&open.name) && is_same_input(&open.name);
        let mut calls = self.0.iter();
        let exact = if name.id.is_some() { calls.rposition(is_exact) } else { calls.position(is_exact) };
        let index = exact.or_else(|| match name.id {
            // Another hook may have rewritten the input.
            Some(_) => self.0.iter().rposition(|open| is_same_tool(&open.name)),
            None => self.0.iter().position(|OpenCall { name: open, .. }| {
                open.id.is_none()
                    && is_same_input(open)
                    && harness.may_be_same_tool(open.tool.as_bytes(), name.tool.as_bytes())
            }),
        })?;
        Some(self.0.remove(index))
    }

    /// Takes out the calls of one subagent, or with `None` those of the main agent.
    pub fn take_all_of(&mut self, agent: Option<Value>) -> Vec<OpenCall> {
        let agent = spelled(agent);
        self.0.extract_if(.., |open| open.name.agent == agent).collect()
    }

    /// Takes out the calls of subagents that one of `parents` may be waiting for. Others run in the background.
    pub fn take_all_under(&mut self, parents: &[OpenCall]) -> Vec<OpenCall> {
        let Some(parent) = parents.iter().find(|call| SUBAGENT_TOOLS.contains(&call.name.tool.as_str()))
        else {
            return Vec::new();
        };
        self.0.extract_if(.., |open| open.number > parent.number).collect()
    }

    /// Takes out the oldest call, if there are more than a session may keep.
    pub fn take_excess(&mut self) -> Option<OpenCall> {
        limits::too_many_open(self.0.len(), self.0.iter().map(|call| call.size).sum())
            .then(|| self.0.remove(0))
    }
}

/// How many of `calls`, at their end, are the last calls of a session that has made `made`, all of one tool.
///
/// If a harness reports no end for a failed call, only these are taken to be running. An earlier one may have failed long ago.
pub fn count_latest(calls: &[OpenCall], made: u64) -> usize {
    let tool = calls.last().map(|call| &call.name.tool);
    let newest_first = calls.iter().rev().zip((1..=made).rev());
    newest_first.take_while(|(call, number)| call.number == *number && Some(&call.name.tool) == tool).count()
}
