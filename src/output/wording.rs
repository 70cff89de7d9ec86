//! Words that several formats share.

use std::borrow::Cow;

use crate::audit::pack::{PackReport, Proven};
use crate::command::redact;
use crate::correlate::Class;
use crate::english::counted;
use crate::format::{Event, Key, Place, PruneScope, Reason, Seam, Status, time};
use crate::ledger::read::log::LogReport;
use crate::query::source_row::short_ref;
use crate::query::summary::changes::Change;
use crate::query::{Action, Filter, Note};

pub const ONLY_DIGESTS: &str =
    "Only digests are kept, so no reader can say what a call did. `arcaeon-adapter setup` keeps more.";

/// The tool, the method, or else what kind of row it is.
pub fn name(action: &Action) -> Cow<'_, str> {
    action.name().unwrap_or(Cow::Borrowed(match action.evt {
        Some(Event::ToolCall | Event::ToolOutcome | Event::ToolProposed | Event::ToolResult) => "(no name)",
        Some(Event::ModelCall) => "(a model)",
        Some(Event::McpRequest) => "",
        Some(Event::SessionBegin) => "session begins",
        Some(Event::McpInitialize) => "handshake",
        Some(Event::ToolsList) => "tools/list",
        Some(Event::LedgerNotice) => "ledger notice",
        Some(Event::SessionEnd) => "session ends",
        Some(Event::UserPrompt) => "prompt",
        Some(Event::AgentReply) => "reply",
        Some(Event::HarnessMessage) => "notification",
        Some(Event::TurnChanges) => "outside its calls",
        Some(Event::ConfigChange) => "settings change",
        Some(Event::Erasure) => "erasure",
        Some(Event::Prune) => "prune",
        Some(Event::Roster) => "roster",
        Some(Event::SegmentBegin) => "rotation",
        None => "(another program's row)",
    }))
}

/// The name, after that of the server if a proxy saw the action. Any secret in it is masked.
pub fn name_with_server(action: &Action) -> String {
    redact::prose(&match action.seam {
        Some(Seam::Stdio | Seam::Http) => format!("{}: {}", action.server(), name(action)),
        _ => name(action).into(),
    })
}

/// How an action ended, in one word for a person.
pub fn outcome(action: &Action) -> &'static str {
    let has_reason = |reason: Reason| action.field(Key::Reason).is_some_and(|own| own == reason.to_string());
    match (action.class, action.status) {
        (Some(class), _) if class.is_finding() => class.word(),
        _ if action.is_refused() => "refused",
        (_, Some(Status::Cancelled)) if has_reason(Reason::Interrupted) => "interrupted",
        (_, Some(Status::Error)) if has_reason(Reason::Rejected) => "rejected",
        (Some(class), None) => class.word(),
        (_, status) => {
            status.filter(|&status| action.is_traffic() || status != Status::Ok).map_or("", Status::word)
        }
    }
}

/// The last part of the path of a repository, or outside git of the directory.
pub fn project(place: &Place) -> &str {
    place.project().rsplit(['/', '\\']).find(|name| !name.is_empty()).unwrap_or(place.project())
}

/// `shop (main)`.
fn place(place: &Place) -> String {
    place
        .branch
        .as_ref()
        .map_or_else(|| project(place).into(), |branch| format!("{} ({branch})", project(place)))
}

/// `claude-code in shop (main)`.
pub fn harness_in(harness: &str, at: Option<&Place>) -> String {
    at.map_or_else(|| harness.into(), |at| format!("{harness} in {}", redact::prose(&place(at))))
}

/// `claude-code on ada@elm`, for rows that were read from a collector.
pub fn on_machine(who: String, machine: Option<&str>) -> String {
    machine.map(|machine| format!("{who} on {machine}")).unwrap_or(who)
}

/// `3 calls, 1 failed`.
pub fn calls_and_failures(calls: u64, failures: u64) -> String {
    counted(calls, "call") + &if failures > 0 { format!(", {failures} failed") } else { String::new() }
}

/// What a filter asks for beyond its period. `None` if that is nothing.
pub fn filter(filter: &Filter) -> Option<String> {
    let Filter {
        servers,
        tools,
        statuses,
        sessions,
        conversations,
        principals,
        here,
        payload,
        grep,
        file,
        period: _,
    } = filter;
    let parts = [
        ("in", Vec::from_iter(here.as_ref().map(|here| redact::prose(here.project())))),
        ("server", servers.clone()),
        ("tool", tools.clone()),
        ("status", statuses.iter().map(|status| status.word().into()).collect()),
        ("session", sessions.clone()),
        ("conversation", conversations.iter().map(|name| name.short().into()).collect()),
        ("principal", principals.clone()),
        ("payload", Vec::from_iter(payload.map(|digest| digest.to_string()))),
        ("file", Vec::from_iter(file.as_ref().map(|file| redact::prose(&file.path.to_string_lossy())))),
        ("text", Vec::from_iter(grep.as_ref().map(|needle| format!("“{}”", redact::prose(needle.text()))))),
    ];
    let given = parts.into_iter().filter(|(_, values)| !values.is_empty());
    filter.is_narrower_than_its_period().then(|| {
        Vec::from_iter(given.map(|(name, values)| format!("{name} {}", values.join(" or ")))).join(", ")
    })
}

pub fn notes(action: &Action, separator: &str) -> String {
    action.notes.iter().map(note).collect::<Vec<_>>().join(separator)
}

pub fn note(note: &Note) -> String {
    let word = |status: &Option<Status>| status.map_or("", Status::word);
    match note {
        Note::Verbatim(text) | Note::Reason(text) => text.clone(),
        Note::Pairing(pairing) => format!("{pairing} pairing"),
        Note::AnswerMayBeUnlogged => "its answer may be in a frame that was not read".into(),
        Note::AnsweredByBridge => "the client got the bridge's error".into(),
        Note::SettingsMistake(path) => format!("a mistake in {path}"),
        Note::AskedByServer => "asked by the server".into(),
        Note::Recovered => "written by recovery".into(),
        Note::SessionId(id) => format!("session {id:.8}"),
        Note::Parties(parties) => parties.join(" → "),
        Note::Policies(files) => {
            let named = |(path, hash): &(String, Option<String>)| {
                format!("{path} ({:.8})", hash.as_deref().unwrap_or("unread"))
            };
            format!("policy {}", files.iter().map(named).collect::<Vec<_>>().join(", "))
        }
        Note::AllSaved => "with every call saved".into(),
        Note::ExitCode(code) => format!("exit code {code}"),
        Note::ToolCount(count) => counted(*count, "tool"),
        Note::RowCount(count) => counted(*count, "row"),
        Note::PayloadCount(count) => counted(*count, "payload"),
        Note::Segment(number) => format!("segment {number}"),
        Note::Expired(PruneScope::Segments, last) => format!("up to segment {last}"),
        Note::Expired(PruneScope::Payloads, last) => format!("the payloads up to segment {last}"),
        Note::Forced(overridden) => format!("forced: {overridden}"),
        Note::SoFar(count) => format!("{count} so far"),
        Note::CallCount(count) => counted(*count, "call"),
        Note::Unlogged(key, count) => format!("{} {count}", key.name()),
        Note::ProbeDeclined => "a probe that this server does not take".into(),
        Note::ListenedToTheEnd => "open until the client was done".into(),
        Note::EndedAfterTurn => "ended after its turn".into(),
        Note::EndedAfterSession => "ended after its session".into(),
        Note::JoinAmbiguous => "a hook saw it too, but which of several is not known".into(),
        Note::JoinInferred => "joined to a hook by inference".into(),
        Note::Misjoined => "joined to the hook of another call, whose arguments differ".into(),
        Note::Tokens(input, output) => format!("{} in, {output} out", counted(*input, "token")),
        Note::Unread => "relayed, but not all read".into(),
        Note::Fetched => "fetched by its id".into(),
        Note::InProgress => "goes on in the background".into(),
        Note::Incomplete => "cut short".into(),
        Note::IsResult => "a result that went back to the model".into(),
        Note::Class(Class::Unproposed) => "unproposed: the model never asked for it".into(),
        Note::Class(_) => "only the gateway saw it".into(),
        Note::FiresNoHook => "only the gateway saw it, and it fires no hook".into(),
        Note::ProposedAs(tool) => format!("the model asked for {tool}"),
        Note::ScriptCalls(count) => format!("a script that made {}", counted(*count, "call")),
        Note::MadeByScript(chain) => format!("made by script {}", short_ref(chain)),
        Note::ProposalInferred => "proposal inferred".into(),
        Note::ArgumentsRewritten => "the model gave other arguments".into(),
        Note::FailureSeenByGateway => "only the gateway saw it fail".into(),
        Note::IsLateAnswer => "late answer".into(),
        Note::IsTaskEnd => "end of a task".into(),
        Note::OfCall(number) => format!("call {number}"),
        Note::Rounds(count) => format!("{count} rounds"),
        Note::NeverResumed => "never resumed".into(),
        Note::RanAsTask => "task".into(),
        Note::TaskEndNeverSeen => "its end was never seen".into(),
        Note::AnsweredAfterCancel(status) => format!("answered late: {}", word(status)),
        Note::TaskEndedAfterCancel(status) => format!("its task ended: {}", word(status)),
    }
}

/// Which files of a log were read. `None` where there is only one to speak of.
pub fn checked_segments(log: &LogReport) -> Option<String> {
    let checked = log.checked().filter(|_| log.is_segmented() && !log.is_alone)?;
    let but = if log.is_unbroken() { "" } else { ", as far as they are there" };
    Some(format!("checked {checked} of {}{but}", log.newest))
}

/// Which period a pack proves, and by whom.
pub fn pack(pack: &PackReport) -> String {
    let Some(Proven { period, has_claimed_end, by }) = &pack.proven else {
        return format!("this pack claims the period from {}, and that is not proven", pack.claimed);
    };
    if *has_claimed_end {
        return format!("this pack proves the period from {period}, by {by}");
    }
    let first = period.since().map_or_else(|| "the start".into(), time::utc);
    format!(
        "this pack proves the period from {first} to its last vouched row, of {}, by {by}",
        time::utc(period.last + 1)
    )
}

/// The word for a seam where a column has little room.
pub fn short_seam(seam: Option<Seam>) -> &'static str {
    match seam {
        Some(Seam::Stdio) => "stdio",
        Some(Seam::Http) => "http",
        Some(Seam::Hook) => "hook",
        Some(Seam::Gateway) => "model",
        None => "",
    }
}

pub fn change(change: Change) -> &'static str {
    match change {
        Change::Added => "added",
        Change::Removed => "removed",
        Change::Changed => "changed",
    }
}
