//! What a timeline says about a row beyond its name, status and duration. `output/` puts it into words.

use serde_json::Value;

use super::class::Class;
use crate::command::redact;
use crate::format::{Event, Key, Notice, PruneScope, Row, Status, Via};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Note {
    /// Text from the row that needs no explaining, such as a server's command.
    Verbatim(String),
    /// The row's `reason`.
    Reason(String),
    /// The row's `pairing`.
    Pairing(String),
    AnswerMayBeUnlogged,
    AnsweredByBridge,
    /// The path of the file that had one.
    SettingsMistake(String),
    AskedByServer,
    Recovered,
    SessionId(String),
    /// The name and version of the client and of the server, as far as they gave them.
    Parties(Vec<String>),
    /// The path of each `--policy` file, and its SHA-256 if it could be read.
    Policies(Vec<(String, Option<String>)>),
    ExitCode(i64),
    ToolCount(u64),
    RowCount(u64),
    PayloadCount(u64),
    Segment(u64),
    /// What a prune has removed, and up to which segment.
    Expired(PruneScope, u64),
    Forced(String),
    /// The running total in a notice of a gap.
    SoFar(u64),
    CallCount(u64),
    /// One of `session_end`'s counts of what was not recorded.
    Unlogged(Key, u64),
    ProbeDeclined,
    ListenedToTheEnd,
    /// The number of routine rows of a session's start that share this line.
    StartupRows(u64),

    // About a gateway's row.
    /// Those of the input, and of the output.
    Tokens(u64, u64),
    Unread,
    Fetched,
    InProgress,
    Incomplete,
    IsResult,

    // About an action, from the model's side.
    /// Its class, where only one side saw it.
    Class(Class),
    FiresNoHook,
    NoRowYet,
    /// The model gave its id to a call of this other tool.
    ProposedAs(String),
    ScriptCalls(u64),
    /// With the chain value of the script's row.
    MadeByScript(String),
    ProposalInferred,
    ArgumentsRewritten,
    /// Its harness did not say how it ended, and the result that went back to the model did.
    FailureSeenByGateway,

    // About a `tool_outcome` row that is shown without its call.
    IsLateAnswer,
    IsTaskEnd,
    OfCall(u64),

    // About a call, from the rows that came after it.
    Rounds(u64),
    NeverResumed,
    AllSaved,
    RanAsTask,
    EndedAfterTurn,
    /// Who made it is known from a hook's row that shares no id with it.
    JoinInferred,
    /// The same, but the opened payloads show that the inference was wrong.
    Misjoined,
    TaskEndNeverSeen,
    AnsweredAfterCancel(Option<Status>),
    TaskEndedAfterCancel(Option<Status>),
}

/// The notes that a row gives by itself.
pub fn of_row(row: Row, evt: Event) -> Vec<Note> {
    let text = |key| row.text(key).map(String::from);
    let verbatim = |key| text(key).map(Note::Verbatim);
    let unlogged = |key| row.number(key).map(|count| Note::Unlogged(key, count));
    let notes = match evt {
        Event::ToolCall => vec![
            text(Key::Reason).map(Note::Reason),
            text(Key::Pairing).map(Note::Pairing),
            row.raw(Key::AnswerMayBeUnlogged).map(|_| Note::AnswerMayBeUnlogged),
            row.raw(Key::AnsweredBy).map(|_| Note::AnsweredByBridge),
        ],
        Event::ToolOutcome => vec![
            Some(if row.via() == Some(Via::Late) { Note::IsLateAnswer } else { Note::IsTaskEnd }),
            row.number(Key::Call).map(Note::OfCall),
            text(Key::Reason).map(Note::Reason),
        ],
        Event::McpRequest => vec![
            verbatim(Key::Name),
            (row.word(Key::From) == Some(b"server")).then_some(Note::AskedByServer),
            text(Key::Reason).map(Note::Reason),
        ],
        Event::ModelCall => vec![
            text(Key::Reason).map(Note::Reason),
            verbatim(Key::Error).or_else(|| verbatim(Key::StopReason)),
            row.number(Key::InputTokens)
                .zip(row.number(Key::OutputTokens))
                .map(|(input, output)| Note::Tokens(input, output)),
            row.raw(Key::Fetched).map(|_| Note::Fetched),
            row.raw(Key::InProgress).map(|_| Note::InProgress),
            row.raw(Key::Unread).map(|_| Note::Unread),
        ],
        Event::ToolProposed => vec![row.raw(Key::Incomplete).map(|_| Note::Incomplete)],
        Event::ToolResult => vec![Some(Note::IsResult), text(Key::Reason).map(Note::Reason)],
        Event::UserPrompt => Vec::new(),
        Event::ConfigChange => vec![verbatim(Key::Source), verbatim(Key::FilePath)],
        Event::Erasure => vec![row.number(Key::Count).map(Note::PayloadCount)],
        Event::SegmentBegin => vec![row.number(Key::Segment).map(Note::Segment)],
        Event::Prune => vec![
            row.parse(Key::Scope)
                .zip(row.number(Key::LastSegment))
                .map(|(scope, last)| Note::Expired(scope, last)),
            text(Key::Forced).map(Note::Forced),
        ],
        Event::SessionBegin => vec![
            text(Key::Session).map(Note::SessionId),
            policies(row),
            settings_mistake(row),
            command(row).map(Note::Verbatim).or_else(|| verbatim(Key::Upstream)),
        ],
        Event::McpInitialize => vec![parties(row), verbatim(Key::ProtocolVersion)],
        Event::ToolsList => vec![row.number(Key::ToolCount).map(Note::ToolCount)],
        Event::LedgerNotice => {
            let kind = row.word(Key::Kind).and_then(Notice::from_word);
            let counts_rows = matches!(kind, Some(Notice::RowsUnlogged | Notice::LogLost));
            let count = if counts_rows { Note::RowCount } else { Note::SoFar };
            vec![verbatim(Key::Kind), row.number(Key::Count).map(count)]
        }
        Event::SessionEnd => vec![
            text(Key::Reason).map(Note::Reason),
            row.raw(Key::AllSaved).map(|_| Note::AllSaved),
            row.parse(Key::ExitCode).filter(|&code| code != 0).map(Note::ExitCode),
            row.number(Key::Calls).map(Note::CallCount),
            unlogged(Key::OversizeFramesUnlogged),
            unlogged(Key::UnparsedClientFrames),
            unlogged(Key::RowsUnlogged),
            unlogged(Key::Forgotten),
            unlogged(Key::PayloadsUnstored),
        ],
    };
    notes.into_iter().chain([row.raw(Key::Recovered).map(|_| Note::Recovered)]).flatten().collect()
}

/// The server's command line. It is redacted here too, because the Python original records secrets in it.
fn command(row: Row) -> Option<String> {
    let words: Vec<String> = row.parse(Key::Command)?;
    Some(redact::command(&words).words.join(" "))
}

fn parties(row: Row) -> Option<Note> {
    let name_and_version = |info: Value| {
        let parts: Vec<_> = ["name", "version"].iter().filter_map(|part| info[part].as_str()).collect();
        parts.join(" ")
    };
    let infos = [Key::ClientInfo, Key::ServerInfo].into_iter().filter_map(|key| row.parse(key));
    let parties: Vec<_> = infos.map(name_and_version).collect();
    let says_nothing = parties.len() < 2 && parties.iter().all(String::is_empty);
    (!says_nothing).then_some(Note::Parties(parties))
}

fn settings_mistake(row: Row) -> Option<Note> {
    let files: Vec<Value> = row.parse(Key::SettingsFiles)?;
    let faulty = files.iter().find(|file| file["error"].is_string())?;
    Some(Note::SettingsMistake(faulty["path"].as_str()?.into()))
}

fn policies(row: Row) -> Option<Note> {
    let with_hash =
        |pin: Value| Some((pin["path"].as_str()?.into(), pin["sha256"].as_str().map(String::from)));
    let pins: Vec<Value> = row.parse(Key::PolicyPins)?;
    Some(Note::Policies(pins.into_iter().filter_map(with_hash).collect()))
}
