//! One line of a timeline: a row, with what later rows add to it.

use serde_json::Value;

use crate::english::counted;
use crate::format::time::UnixMs;
use crate::format::{Event, Key, Row, Seam, Status, Via};
use crate::ledger::read::Line;

/// How far a row can be trusted, from best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum RowTrust {
    Sound,
    /// It waits in the in-flight file of a recorder that is gone.
    Pending,
    /// Its chain value is missing or wrong.
    Unsound,
}

#[derive(Clone, Debug)]
pub struct Entry {
    /// The line as the ledger has it.
    pub text: String,
    pub line: u64,
    pub trust: RowTrust,
    pub evt: Option<Event>,
    /// When it began.
    pub time: UnixMs,
    /// When its row was made.
    pub written: UnixMs,
    pub seam: Option<Seam>,
    pub server: String,
    pub session: String,
    /// What its session is counted by.
    pub run: String,
    /// The tool, the method, or else the kind of row.
    pub name: String,
    /// The final one, once [`super::Outcomes`] has seen it.
    pub status: Option<Status>,
    pub ms: Option<u64>,
    pub notes: Vec<String>,
    /// Of its arguments and results, in all rounds.
    pub digests: Vec<String>,
    pub ids: Ids,
}

/// What ties an entry to others, in the ledger and outside it.
#[derive(Clone, Debug, Default)]
pub struct Ids {
    pub seq: Option<u64>,
    pub call: Option<u64>,
    pub previous_call: Option<u64>,
    pub is_late: bool,
    pub rpc_id: Option<String>,
    pub tool_use_id: Option<String>,
    pub traceparent: Option<String>,
    pub prompt: Option<String>,
    pub protocol_version: Option<String>,
    pub args_digest: Option<String>,
    pub result_digest: Option<String>,
    pub chain: Option<String>,
}

impl Entry {
    pub fn of(line: Line) -> Option<Self> {
        let row = line.row?;
        let text = |key| row.text(key).map(String::from);
        let (evt, ms, written) = (row.evt(), row.number(Key::Ms), row.time(Key::Ts).unwrap_or(0));
        let (name, notes) = describe(row, evt);
        let digests = [
            Key::ArgsDigest,
            Key::RanArgsDigest,
            Key::ParamsDigest,
            Key::InputResponsesDigest,
            Key::ResultDigest,
        ];
        Some(Self {
            text: String::from_utf8_lossy(line.text).into(),
            line: line.number,
            trust: if line.sound { RowTrust::Sound } else { RowTrust::Unsound },
            evt,
            time: row.time(Key::Started).unwrap_or(written),
            written,
            seam: row.word(Key::Seam).and_then(Seam::from_word),
            server: text(Key::Server).unwrap_or_default(),
            session: text(Key::Session).unwrap_or_default(),
            run: text(Key::Run).or_else(|| text(Key::Session)).unwrap_or_default(),
            name,
            status: row.status(),
            ms,
            notes,
            digests: digests.into_iter().filter_map(text).collect(),
            ids: Ids {
                seq: row.number(Key::Seq),
                call: row.number(Key::Call),
                previous_call: row.number(Key::PreviousCall),
                is_late: row.via() == Some(Via::Late),
                rpc_id: text(Key::RpcId),
                tool_use_id: text(Key::ToolUseId),
                traceparent: text(Key::Traceparent),
                prompt: text(Key::Name),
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

    /// Whether it is something that was asked for, rather than the record's own housekeeping.
    pub fn is_action(&self) -> bool {
        self.is_tool() || self.evt == Some(Event::McpRequest)
    }
}

/// A row's name and notes.
fn describe(row: Row, evt: Option<Event>) -> (String, Vec<String>) {
    let text = |key| row.text(key).map(String::from);
    let count = |key, noun| row.number(key).map(|count| counted(count, noun));
    let declared = |key: Key| row.number(key).map(|count| format!("{} {count}", key.name()));
    let party = |key| {
        let info: Value = row.parse(key)?;
        Some(["name", "version"].iter().filter_map(|part| info[part].as_str()).collect::<Vec<_>>().join(" "))
    };
    let tool = || text(Key::Tool).unwrap_or_else(|| "(no name)".into());
    let (name, notes) = match evt {
        Some(Event::ToolCall) => {
            let doubt = row
                .raw(Key::AnswerMayBeUnlogged)
                .map(|_| "its answer may be in a frame that was not read".into());
            (
                tool(),
                vec![
                    text(Key::Reason),
                    text(Key::Pairing).map(|pairing| format!("{pairing} pairing")),
                    doubt,
                ],
            )
        }
        Some(Event::ToolOutcome) => {
            let what = if row.via() == Some(Via::Late) { "late answer" } else { "end of a task" };
            (tool(), vec![Some(what.into()), row.number(Key::Call).map(|call| format!("call {call}"))])
        }
        Some(Event::McpRequest) => {
            let from_server = (row.word(Key::From) == Some(b"server")).then(|| "asked by the server".into());
            (text(Key::Method).unwrap_or_default(), vec![text(Key::Name), from_server, text(Key::Reason)])
        }
        Some(Event::SessionBegin) => {
            let command = row
                .parse::<Vec<String>>(Key::Command)
                .map(|words| crate::command::redact::command(&words).words.join(" "));
            let session = text(Key::Session).map(|session| format!("session {session:.8}"));
            ("session begins".into(), vec![session, command.or_else(|| text(Key::Upstream))])
        }
        Some(Event::McpInitialize) => {
            let parties = [Key::ClientInfo, Key::ServerInfo]
                .map(party)
                .into_iter()
                .flatten()
                .collect::<Vec<_>>()
                .join(" → ");
            (
                "handshake".into(),
                vec![Some(parties).filter(|parties| !parties.is_empty()), text(Key::ProtocolVersion)],
            )
        }
        Some(Event::ToolsList) => ("tools/list".into(), vec![count(Key::ToolCount, "tool")]),
        Some(Event::LedgerNotice) => {
            ("ledger notice".into(), vec![text(Key::Kind), count(Key::Count, "row")])
        }
        Some(Event::SessionEnd) => {
            let exit = row
                .parse::<i64>(Key::ExitCode)
                .filter(|&code| code != 0)
                .map(|code| format!("exit code {code}"));
            let mut notes = vec![text(Key::Reason), exit, count(Key::Calls, "call")];
            notes.extend(
                [Key::OversizeFramesUnlogged, Key::UnparsedClientFrames, Key::RowsUnlogged, Key::Forgotten]
                    .map(declared),
            );
            ("session ends".into(), notes)
        }
        None => (text(Key::Evt).unwrap_or_else(|| "(another program's row)".into()), Vec::new()),
    };
    (name, notes.into_iter().flatten().collect())
}
