//! Reads from a row the ids and times that can tie it to other rows.

use std::hash::{DefaultHasher, Hash, Hasher};

use crate::format::sealed::SealedDigest;
use crate::format::time::UnixMs;
use crate::format::{Event, Key, Reason, Row, Seam, Status, Via};

/// A hash that stands in for ids of any length, so that a waiting row takes little memory.
pub type Id = u64;

/// Model APIs allow a tool's name 64 characters, so a harness cuts longer names down to that or one less.
pub const LONGEST_TOOL_NAME: usize = 63;

#[derive(Clone, Debug)]
pub enum Links {
    /// A `tool_call` row that is an action whatever else is read.
    Call { awaits: Option<Awaited>, proxied: Option<ProxiedCall> },
    /// A hook's `tool_call` row for what may be an MCP tool. It is an action unless a proxy recorded the call too.
    HookedCall { awaits: Option<Awaited>, hooked: HookedCall },
    /// A `tool_outcome` row that names its call by number.
    Outcome(Outcome),
    /// The end of a task that began in another process, which knows the task's id but not the call.
    ForeignEnd(TaskEvent),
}

/// The `tool_outcome` row that a cancelled call, a task, or a hook's call without an end may yet get.
#[derive(Clone, Copy, Debug)]
pub struct Awaited {
    pub outcome: OutcomeKey,
    /// For a task: how another process would name it, and when it began.
    pub task: Option<TaskEvent>,
    /// The call stays cancelled, whatever comes.
    pub is_cancelled: bool,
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

/// What a hook's row and a proxy's must share to be one call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Shared {
    /// The harness's id for the call, which some harnesses pass on to the server.
    CallId(Id),
    /// The digest of the arguments, if the proxy was given no such id.
    Arguments(Id),
}

impl Shared {
    /// Sealed digests never agree, so they all count as the same. Only the tool and the time then tell calls apart.
    #[inline]
    fn arguments(digest: &[u8]) -> Self {
        let is_sealed = digest.starts_with(SealedDigest::PREFIX.as_bytes());
        Self::Arguments(if is_sealed { 0 } else { id(&[digest]) })
    }
}

/// A call that a proxy recorded.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ProxiedCall {
    pub shared: Shared,
    pub ended: UnixMs,
    pub started: UnixMs,
    pub tool: Id,
    /// Without one, it takes the principal of a hook's row.
    pub has_principal: bool,
}

#[derive(Clone, Debug)]
pub struct HookedCall {
    /// What a proxy's row may share with it, the surest first.
    pub shared: [Option<Shared>; 2],
    pub started: UnixMs,
    pub ended: UnixMs,
    /// The harness reported its end, so it did run.
    pub is_answered: bool,
    /// As in [`TaskEvent`].
    pub tiebreak: Id,
    /// The harness's name for the tool, which has the server's name at its front.
    name: Box<[u8]>,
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
            | Event::UserPrompt
            | Event::ConfigChange
            | Event::Erasure
            | Event::SegmentBegin
            | Event::Prune
            | Event::ModelCall
            | Event::ToolProposed
            | Event::ToolResult => None,
        }
    }

    #[inline]
    fn of_call(row: Row) -> Self {
        let is_hook = row.word(Key::Seam).and_then(Seam::from_word) == Some(Seam::Hook);
        let awaits = match row.status() {
            Some(Status::Task) if !is_hook => Some(Awaited::task_end(row)),
            Some(Status::Cancelled) => Some(Awaited::late_end(row, true)),
            Some(Status::Unanswered) if has_reason(row, Reason::NoEndEvent) => {
                Some(Awaited::late_end(row, false))
            }
            _ => None,
        };
        if !is_hook {
            return Self::Call { awaits, proxied: ProxiedCall::of(row) };
        }
        HookedCall::of(row)
            .map_or(Self::Call { awaits, proxied: None }, |hooked| Self::HookedCall { awaits, hooked })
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
        let task = TaskEvent::of(handle, started(handle));
        Self { outcome: OutcomeKey::of(handle, Via::Task), task, is_cancelled: false }
    }

    fn late_end(call: Row, is_cancelled: bool) -> Self {
        Self { outcome: OutcomeKey::of(call, Via::Late), task: None, is_cancelled }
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
        let shared = match row.word(Key::ToolUseId) {
            Some(call_id) => Shared::CallId(id(&[call_id])),
            None => Shared::arguments(row.word(Key::ArgsDigest)?),
        };
        let ended = row.time(Key::Ts)?;
        let started = row.time(Key::Started).unwrap_or(ended);
        let tool = name_id(sanitised(&row.text(Key::Tool)?));
        Some(Self { shared, ended, started, tool, has_principal: row.raw(Key::Authority).is_some() })
    }
}

impl HookedCall {
    fn of(row: Row) -> Option<Self> {
        let name = row.text(Key::Tool)?;
        let has_id_scheme = name.starts_with("mcp__");
        let call_id = row.word(Key::ToolUseId).filter(|_| has_id_scheme);
        // Claude Code always passes its id on, so a proxy's row without one is another client's.
        let needs_id = call_id.is_some() && row.word(Key::Server) != Some(b"codex");
        let never_ran = has_reason(row, Reason::PermissionDenied) || has_reason(row, Reason::Rejected);
        let name: Box<[u8]> = sanitised(&name).collect();
        // Gemini CLI starts the name of each MCP tool so, and no other. Elsewhere only a separator shows that it may be one.
        let is_gemini = row.word(Key::Server) == Some(b"gemini");
        let may_be_mcp = if is_gemini { name.starts_with(b"mcp_") } else { name.contains(&b'_') };
        let may_be_inferred = may_be_mcp && !needs_id && !never_ran;
        let arguments =
            row.word(Key::RanArgsDigest).or(row.word(Key::ArgsDigest)).filter(|_| may_be_inferred);
        let shared = [call_id.map(|word| Shared::CallId(id(&[word]))), arguments.map(Shared::arguments)];
        if shared == [None; 2] {
            return None;
        }
        let is_answered = matches!(row.status(), Some(Status::Ok | Status::Error | Status::Unknown));
        Some(Self {
            shared,
            is_answered,
            started: started(row)?,
            ended: row.time(Key::Ts)?,
            tiebreak: id(&[row.line]),
            name,
        })
    }

    /// Whether the harness's name can stand for the proxy's tool.
    ///
    /// The server's part is not compared, because the user labels a proxy freely. Either part may itself hold the
    /// separator, so the tool's part may begin after any. A name that may have been cut rules out no tool.
    pub fn may_name(&self, proxied: &ProxiedCall) -> bool {
        let name = &self.name;
        let (first, separator) =
            if name.starts_with(b"mcp__") { ("mcp__".len() + 1, "__") } else { (2, "_") };
        let is_tool = |start: usize| {
            name[..start].ends_with(separator.as_bytes())
                && name_id(name[start..].iter().copied()) == proxied.tool
        };
        name.len() >= LONGEST_TOOL_NAME || (first..=name.len()).any(is_tool)
    }
}

fn has_reason(row: Row, reason: Reason) -> bool {
    row.word(Key::Reason).is_some_and(|word| word == reason.to_string().as_bytes())
}

fn started(row: Row) -> Option<UnixMs> {
    row.time(Key::Started).or_else(|| row.time(Key::Ts))
}

/// Harnesses replace punctuation in a name with `_`, but not all the same punctuation. This replaces all of it.
pub fn sanitised(name: &str) -> impl Iterator<Item = u8> {
    name.chars().map(|char| if char.is_ascii_alphanumeric() { char as u8 } else { b'_' })
}

fn name_id(name: impl Iterator<Item = u8>) -> Id {
    let mut hasher = DefaultHasher::new();
    name.for_each(|byte| hasher.write_u8(byte));
    hasher.finish()
}

fn id(parts: &[&[u8]]) -> Id {
    let mut hasher = DefaultHasher::new();
    parts.hash(&mut hasher);
    hasher.finish()
}
