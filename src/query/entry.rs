//! One line of a timeline: a row, with what later rows add to it.

use super::join::Links;
use super::note::{self, Note};
use crate::format::time::UnixMs;
use crate::format::{Event, Key, Seam, Status, Via};
use crate::ledger::read::Line;

/// How far a row can be trusted, from best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum RowTrust {
    /// Its chain value holds.
    Sound,
    /// It waits in the in-flight file of a recorder that is gone.
    Pending,
    /// The chain value on this line of its ledger is missing or wrong.
    Unsound { line: u64 },
}

#[derive(Clone, Debug)]
pub struct Entry {
    /// The line as the ledger has it.
    pub text: String,
    pub trust: RowTrust,
    pub evt: Option<Event>,
    /// When it began.
    pub time: UnixMs,
    /// When its row was made.
    pub written: UnixMs,
    pub seam: Option<Seam>,
    pub server: String,
    pub session: String,
    /// Its session's `run`, or else its `session`: the id that does not repeat.
    pub session_key: String,
    /// The tool, the method, or the `evt` of a kind of row that is unknown here.
    pub name: Option<String>,
    /// The row's own at first, and the action's final one after the join.
    pub status: Option<Status>,
    pub ms: Option<u64>,
    pub notes: Vec<Note>,
    /// The digests of its arguments and results, in all the rows that it was joined from.
    pub digests: Vec<String>,
    pub ids: Ids,
    /// What can join it to other rows, until the join takes it.
    pub links: Option<Links>,
}

/// What ties an entry to others, in the ledger and outside it.
#[derive(Clone, Debug, Default)]
pub struct Ids {
    pub seq: Option<u64>,
    pub call: Option<u64>,
    pub previous_call: Option<u64>,
    pub via: Option<Via>,
    pub rpc_id: Option<String>,
    pub tool_use_id: Option<String>,
    pub traceparent: Option<String>,
    /// The name of the MCP prompt that a `prompts/get` asks for.
    pub prompt_name: Option<String>,
    pub protocol_version: Option<String>,
    pub args_digest: Option<String>,
    pub result_digest: Option<String>,
    pub chain: Option<String>,
}

impl Entry {
    pub fn of(line: Line) -> Option<Self> {
        let row = line.row?;
        let text = |key| row.text(key).map(String::from);
        let evt = row.evt();
        let written = row.time(Key::Ts).unwrap_or(0);
        let name = match evt {
            Some(Event::ToolCall | Event::ToolOutcome) => text(Key::Tool),
            Some(Event::McpRequest) => text(Key::Method),
            Some(
                Event::SessionBegin
                | Event::McpInitialize
                | Event::ToolsList
                | Event::LedgerNotice
                | Event::SessionEnd
                | Event::UserPrompt,
            ) => None,
            None => text(Key::Evt),
        };
        let digests = [
            Key::ArgsDigest,
            Key::RanArgsDigest,
            Key::ParamsDigest,
            Key::InputResponsesDigest,
            Key::ResultDigest,
            Key::PromptDigest,
        ];
        Some(Self {
            text: String::from_utf8_lossy(line.text).into(),
            trust: if line.sound { RowTrust::Sound } else { RowTrust::Unsound { line: line.number } },
            evt,
            time: row.time(Key::Started).unwrap_or(written),
            written,
            seam: row.word(Key::Seam).and_then(Seam::from_word),
            server: text(Key::Server).unwrap_or_default(),
            session: text(Key::Session).unwrap_or_default(),
            session_key: text(Key::Run).or_else(|| text(Key::Session)).unwrap_or_default(),
            name,
            status: row.status(),
            ms: row.number(Key::Ms),
            notes: evt.map(|evt| note::of_row(row, evt)).unwrap_or_default(),
            digests: digests.into_iter().filter_map(text).collect(),
            links: evt.and_then(|evt| Links::of(row, evt)),
            ids: Ids {
                seq: row.number(Key::Seq),
                call: row.number(Key::Call),
                previous_call: row.number(Key::PreviousCall),
                via: row.via(),
                rpc_id: text(Key::RpcId),
                tool_use_id: text(Key::ToolUseId),
                traceparent: text(Key::Traceparent),
                prompt_name: text(Key::Name),
                protocol_version: text(Key::ProtocolVersion),
                args_digest: text(Key::ArgsDigest).or_else(|| text(Key::ParamsDigest)),
                result_digest: text(Key::ResultDigest),
                chain: text(Key::Chain),
            },
        })
    }

    pub fn is_tool(&self) -> bool {
        matches!(self.evt, Some(Event::ToolCall | Event::ToolOutcome))
    }

    /// Whether it is about a request that crossed the seam, rather than about a session or the ledger.
    pub fn is_traffic(&self) -> bool {
        self.is_tool() || self.evt == Some(Event::McpRequest)
    }

    /// Whether it is a tool call or another request. An outcome that stands without its call is neither.
    pub fn is_request(&self) -> bool {
        matches!(self.evt, Some(Event::ToolCall | Event::McpRequest))
    }

    pub fn is_open_task(&self) -> bool {
        self.evt == Some(Event::ToolCall) && self.status == Some(Status::Task)
    }

    pub fn add_task_end(&mut self, mut end: Self) {
        self.status = end.status;
        self.ms = end.ms;
        self.notes.push(Note::RanAsTask);
        self.take_evidence(&mut end);
    }

    pub fn add_outcome_after_cancel(&mut self, mut outcome: Self) {
        self.notes.push(match outcome.ids.via {
            Some(Via::Late) => Note::AnsweredAfterCancel(outcome.status),
            _ => Note::TaskEndedAfterCancel(outcome.status),
        });
        self.take_evidence(&mut outcome);
    }

    /// Extends the entry to the end of its next round.
    pub fn add_round(&mut self, mut round: Self) {
        self.status = round.status;
        self.ms = round.ms.map(|ms| ms.saturating_add(round.time.abs_diff(self.time)));
        self.notes = std::mem::take(&mut round.notes);
        self.take_evidence(&mut round);
    }

    /// Takes over a later row's digests. The entry can then be trusted no more than that row.
    fn take_evidence(&mut self, later: &mut Self) {
        self.trust = self.trust.max(later.trust);
        self.digests.append(&mut later.digests);
        self.ids.result_digest = later.ids.result_digest.take();
    }
}
