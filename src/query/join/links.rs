//! Reads from a row the ids and times that can tie it to other rows.

use sha2::{Digest, Sha256};

use crate::format::time::UnixMs;
use crate::format::{Event, Key, Row, Seam, Status, Via};

/// A hash that stands in for ids of any length, so that a waiting row takes little memory.
pub type Id = u64;

/// Model APIs allow a tool's name this many characters, so a harness cuts longer names down to it.
const LONGEST_TOOL_NAME: usize = 64;

#[derive(Clone, Debug)]
pub enum Links {
    /// A `tool_call` row that is an action whatever else is read.
    Call { awaits: Option<Awaited>, proxied: Option<ProxiedCall> },
    /// A hook's `tool_call` row for an MCP tool, which is an action unless a proxy recorded the call too.
    HookedCall(HookedCall),
    /// A `tool_outcome` row that names its call by number.
    Outcome(Outcome),
    /// The end of a task that began in another process, which knows the task's id but not the call.
    ForeignEnd(TaskEvent),
}

/// The `tool_outcome` row that a cancelled call or a task may yet get.
#[derive(Clone, Copy, Debug)]
pub struct Awaited {
    pub outcome: OutcomeKey,
    /// For a task: how another process would name it, and when it began.
    pub task: Option<TaskEvent>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct OutcomeKey {
    /// The session and the call's number in it.
    call: Id,
    pub via: Via,
}

#[derive(Clone, Copy, Debug)]
pub struct Outcome {
    pub key: OutcomeKey,
    /// A late answer can be a task's handle, and then the task's end is still to come.
    pub awaits: Option<Awaited>,
}

/// The beginning or the end of a task. They sort by task, and then by time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct TaskEvent {
    /// The server and the digest of the task's id.
    pub task: Id,
    pub time: UnixMs,
    /// Orders events of the same time by their content, since the order of reading must not matter.
    pub tiebreak: Id,
}

/// A call that a proxy recorded, and to which the harness attached its own id for the call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ProxiedCall {
    pub tool_use_id: Id,
    pub ended: UnixMs,
    pub started: UnixMs,
    pub tool: Id,
}

#[derive(Clone, Debug)]
pub struct HookedCall {
    pub tool_use_id: Id,
    pub started: UnixMs,
    pub ended: UnixMs,
    /// As in [`TaskEvent`].
    pub tiebreak: Id,
    /// `mcp__server__tool`, sanitised.
    name: Box<str>,
}

impl Links {
    /// `None` for a row that is not about a tool call.
    #[inline]
    pub fn of(row: Row, evt: Event) -> Option<Self> {
        match evt {
            Event::ToolCall => Some(Self::of_call(row)),
            Event::ToolOutcome => Some(Self::of_outcome(row)),
            Event::SessionBegin
            | Event::McpInitialize
            | Event::ToolsList
            | Event::McpRequest
            | Event::LedgerNotice
            | Event::SessionEnd
            | Event::UserPrompt => None,
        }
    }

    #[inline]
    fn of_call(row: Row) -> Self {
        if row.word(Key::Seam).and_then(Seam::from_word) == Some(Seam::Hook) {
            return HookedCall::of(row).map_or(Self::Call { awaits: None, proxied: None }, Self::HookedCall);
        }
        let awaits = match row.status() {
            Some(Status::Task) => Some(Awaited::task_end(row)),
            Some(Status::Cancelled) => Some(Awaited { outcome: OutcomeKey::of(row, Via::Late), task: None }),
            _ => None,
        };
        Self::Call { awaits, proxied: ProxiedCall::of(row) }
    }

    fn of_outcome(row: Row) -> Self {
        let via = row.via().unwrap_or(Via::Task);
        // `ts` has whole seconds, so the task may have ended as late as that second's last millisecond.
        let ended = row.time(Key::Ts).map(|ts| ts + 999);
        if row.raw(Key::Call).is_none()
            && let Some(end) = TaskEvent::of(row, ended).filter(|_| via == Via::Task)
        {
            return Self::ForeignEnd(end);
        }
        let is_handle = via == Via::Late && row.status() == Some(Status::Task);
        let awaits = is_handle.then(|| Awaited::task_end(row));
        Self::Outcome(Outcome { key: OutcomeKey::of(row, via), awaits })
    }
}

impl Awaited {
    fn task_end(handle: Row) -> Self {
        Self { outcome: OutcomeKey::of(handle, Via::Task), task: TaskEvent::of(handle, started(handle)) }
    }
}

impl OutcomeKey {
    fn of(row: Row, via: Via) -> Self {
        let session = row.session_id().unwrap_or_default();
        Self { call: id(&[session, row.raw(Key::Call).unwrap_or_default()]), via }
    }
}

impl TaskEvent {
    fn of(row: Row, time: Option<UnixMs>) -> Option<Self> {
        let task = id(&[row.word(Key::Server).unwrap_or_default(), row.word(Key::TaskDigest)?]);
        Some(Self { task, time: time?, tiebreak: id(&[row.line]) })
    }
}

impl ProxiedCall {
    #[inline]
    fn of(row: Row) -> Option<Self> {
        Some(Self {
            tool_use_id: id(&[row.word(Key::ToolUseId)?]),
            ended: row.time(Key::Ts)?,
            started: started(row)?,
            tool: id(&[sanitised(&row.text(Key::Tool)?).as_bytes()]),
        })
    }
}

impl HookedCall {
    fn of(row: Row) -> Option<Self> {
        let name = row.text(Key::Tool).filter(|name| name.starts_with("mcp__"))?;
        Some(Self {
            tool_use_id: id(&[row.word(Key::ToolUseId)?]),
            started: started(row)?,
            ended: row.time(Key::Ts)?,
            tiebreak: id(&[row.line]),
            name: sanitised(&name).into(),
        })
    }

    /// Whether the harness's name can stand for the proxy's tool.
    ///
    /// The server's part is not compared, because the user labels a proxy freely. Either part may itself hold
    /// `__`, so the tool's part may begin after any of them. A name that may have been cut rules out no tool.
    pub fn may_name(&self, proxied: &ProxiedCall) -> bool {
        let name = self.name.as_bytes();
        let is_tool = |start: usize| name[..start].ends_with(b"__") && id(&[&name[start..]]) == proxied.tool;
        name.len() >= LONGEST_TOOL_NAME || ("mcp__".len() + 1..=name.len()).any(is_tool)
    }
}

fn started(row: Row) -> Option<UnixMs> {
    row.time(Key::Started).or_else(|| row.time(Key::Ts))
}

/// Harnesses replace punctuation in a name with `_`, but not all the same punctuation. This replaces all of it.
fn sanitised(name: &str) -> String {
    name.chars().map(|char| if char.is_ascii_alphanumeric() { char } else { '_' }).collect()
}

fn id(parts: &[&[u8]]) -> Id {
    let mut hash = Sha256::new();
    for part in parts {
        hash.update(part);
        hash.update(b"\n");
    }
    Id::from_le_bytes(hash.finalize().first_chunk().copied().unwrap_or_default())
}
