//! What a timeline says about an action beyond its name, status and duration. `output/` puts it into words.

use serde_json::Value;

use super::source_row::{Role, SourceRow};
use crate::command::redact;
use crate::correlate::status::{RoutineEnd, routine_end};
use crate::correlate::{Basis, Class, Mark, Outline, Part};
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

    // About a gateway's row.
    /// The tokens of the input, and of the output.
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
    EndedAfterSession,
    /// Who made it is known from a hook's row that shares no id with it.
    JoinInferred,
    /// Hooks saw several callers make such a call at once, and nothing tells which made this one.
    JoinAmbiguous,
    /// The opened payloads show that the hook's row which was joined to it by inference is another call's.
    Misjoined,
    TaskEndNeverSeen,
    AnsweredAfterCancel(Option<Status>),
    TaskEndedAfterCancel(Option<Status>),
}

/// `rows` are the action's own, and `script` is the proposal of the script that made it.
pub(super) fn of_action(action: Outline, rows: &[SourceRow], script: Option<&SourceRow>) -> Vec<Note> {
    let comparison = action.comparison();
    let class = comparison.class.filter(|_| comparison.proposal.is_none()).map(Note::Class);
    let script_calls =
        (comparison.script_calls > 0).then_some(Note::ScriptCalls(comparison.script_calls.into()));
    let mut notes =
        Vec::from_iter(class.or(script_calls).or(comparison.fires_no_hook.then_some(Note::FiresNoHook)));
    notes.append(&mut of_own_seam(action, rows));
    notes.extend(match action.hook() {
        Some((_, Basis::Inferred)) => Some(Note::JoinInferred),
        Some((_, Basis::Ambiguous)) => Some(Note::JoinAmbiguous),
        _ => None,
    });
    notes.extend(comparison.is_inferred.then_some(Note::ProposalInferred));
    notes.extend(script.map(|script| Note::MadeByScript(script.chain().unwrap_or_default().into())));
    if let Some(proposal) = rows.iter().find(|row| row.part == Part::Proposal) {
        let (facts, proposed) = (action.facts, &action.facts[proposal.id]);
        if !facts.tool(proposed).can_ask_for(facts.tool(action.fact), proposed.has(Mark::HasNamespace)) {
            notes.push(Note::ProposedAs(facts.tool(proposed).text.clone()));
        }
        notes.extend(has_other_arguments(rows, proposal).then_some(Note::ArgumentsRewritten));
    }
    let is_failure_news =
        action.last().status == Some(Status::Unknown) && action.status() == Some(Status::Error);
    notes.extend(is_failure_news.then_some(Note::FailureSeenByGateway));
    notes
}

/// What an action's first row says, and how its later rows change that.
fn of_own_seam(action: Outline, rows: &[SourceRow]) -> Vec<Note> {
    let reason = |row: &SourceRow| row.field(Key::Reason).map(|reason| Note::Reason(reason.into()));
    let (mut notes, mut call, mut rounds) = (Vec::new(), action.fact, 0);
    for row in rows {
        let fact = &action.facts[row.id];
        match row.part {
            Part::Lead | Part::Round => (notes, call, rounds) = (of_row(row.fields()), fact, rounds + 1),
            Part::End if call.status == Some(Status::Task) => notes.push(Note::RanAsTask),
            Part::End => {
                notes.retain(|note| !matches!(note, Note::Reason(_) | Note::Recovered));
                notes.extend(reason(row));
                notes.push(if call.has(Mark::CutOff) {
                    Note::EndedAfterSession
                } else {
                    Note::EndedAfterTurn
                });
            }
            // A harness may confirm the interrupt of a call after that of its turn.
            Part::AfterCancel if fact.has(Mark::Late) && fact.status == Some(Status::Cancelled) => {}
            Part::AfterCancel if fact.has(Mark::Late) => notes.push(Note::AnsweredAfterCancel(fact.status)),
            Part::AfterCancel => notes.push(Note::TaskEndedAfterCancel(fact.status)),
            Part::Hook(Basis::Id | Basis::Inferred)
                if [call.status, fact.status] == [Some(Status::Cancelled); 2] =>
            {
                notes.extend(reason(row))
            }
            Part::Result if call.is(Event::ToolProposed) => notes.extend(reason(row)),
            Part::Hook(_) | Part::HookEnd | Part::Proposal | Part::Result => {}
        }
    }
    if rounds > 1 {
        notes.insert(0, Note::Rounds(rounds));
    }
    if call.is(Event::ToolCall) && action.facts.session(call).has_ended {
        notes.extend(match action.status() {
            Some(Status::InputRequired) if action.has_all_rounds() => Some(Note::NeverResumed),
            // Another session may have seen the end of a sealed task, under a digest that cannot be matched.
            Some(Status::Task) if !call.has(Mark::SealedArguments) => Some(Note::TaskEndNeverSeen),
            _ => None,
        });
    }
    notes
}

/// Whether a call ran with other arguments than its proposal has. Sealed digests never agree, so nothing is said of those.
fn has_other_arguments(rows: &[SourceRow], proposal: &SourceRow) -> bool {
    let plain = |row| {
        let arguments = SourceRow::payloads(row)
            .filter(|named| matches!(named.role, Role::Arguments | Role::RanArguments));
        arguments.filter(|named| !named.is_sealed()).map(|named| named.digest)
    };
    plain(proposal).next().is_some_and(|proposed| rows.iter().flat_map(plain).any(|ran| ran != proposed))
}

/// The notes that a row gives by itself.
fn of_row(row: Row) -> Vec<Note> {
    let evt = match (row.evt(), routine_end(row)) {
        (None, _) => return Vec::new(),
        (_, Some(RoutineEnd::ProbeDeclined)) => return vec![Note::ProbeDeclined],
        (_, Some(RoutineEnd::ListenedToTheEnd)) => return vec![Note::ListenedToTheEnd],
        (Some(evt), None) => evt,
    };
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
        Event::UserPrompt | Event::AgentReply | Event::HarnessMessage | Event::TurnChanges => Vec::new(),
        Event::ConfigChange => vec![verbatim(Key::Source), verbatim(Key::FilePath)],
        Event::Erasure => vec![row.number(Key::Count).map(Note::PayloadCount)],
        Event::Roster => {
            let entry: Value = row.parse(Key::Entry).unwrap_or_default();
            ["kind", "message"]
                .map(|name| entry[name].as_str().map(|text| Note::Verbatim(text.into())))
                .into()
        }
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
