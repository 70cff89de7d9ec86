//! `export --format jsonl`: one joined action or other event a line. `docs/reference/exports.md` lists the fields.

use std::borrow::Cow;

use serde::Serialize;

use super::exported::Exported;
use super::terminal::safe;
use super::{time, wording};
use crate::correlate::Class;
use crate::format::{Compared, Event, Key, Seam, Status};
use crate::query::source_row::SourceRow;
use crate::query::tokens::Tokens;
use crate::query::who;

type Text<'a> = Option<Cow<'a, str>>;

/// Each line has every field, so that an engine finds the same columns in any part of a file.
#[derive(Serialize)]
struct Line<'a> {
    started: String,
    evt: Text<'a>,
    seam: Option<Seam>,
    server: Text<'a>,
    tool: Text<'a>,
    method: Text<'a>,
    status: Option<Status>,
    reason: Option<&'a str>,
    ms: Option<u64>,
    class: Option<&'static str>,
    note: String,
    session: Text<'a>,
    seq: Option<u64>,
    conversation: Option<&'a str>,
    directory: Option<&'a str>,
    repository: Option<&'a str>,
    branch: Option<&'a str>,
    turn_id: Text<'a>,
    agent_id: Text<'a>,
    agent_type: Text<'a>,
    model: Text<'a>,
    permission_mode: Text<'a>,
    principal: Option<&'a str>,
    machine: Option<&'a str>,
    tool_use_id: Text<'a>,
    args_digest: Text<'a>,
    result_digest: Text<'a>,
    compared: Option<Compared>,
    files_changed: Option<u64>,
    commits_made: Option<u64>,
    input_tokens: Option<u64>,
    output_tokens: Option<u64>,
    chain: Text<'a>,
    rows: Vec<Cow<'a, str>>,
    ledger: Cow<'a, str>,
    signer: Option<&'a str>,
    verified: bool,
    vouched: Option<bool>,
    #[serde(flatten)]
    payloads: Option<Payloads<'a>>,
}

#[derive(Serialize)]
struct Payloads<'a> {
    arguments: Option<&'a str>,
    result: Option<&'a str>,
    changes: Option<&'a str>,
    payloads: &'static str,
}

pub fn lines<'a>(actions: impl Iterator<Item = Exported<'a>>) -> Vec<u8> {
    let mut text = Vec::new();
    for exported in actions {
        serde_json::to_writer(&mut text, &Line::of(&exported)).expect("its keys are strings");
        text.push(b'\n');
    }
    let text = String::from_utf8_lossy(&text);
    text.split_terminator('\n').fold(Vec::with_capacity(text.len()), |mut out, line| {
        out.extend_from_slice(safe(line).as_bytes());
        out.push(b'\n');
        out
    })
}

impl<'a> Line<'a> {
    fn of(exported: &'a Exported) -> Self {
        let action = exported.action;
        let tokens = Tokens::of(action.lead().fields());
        let [directory, repository, branch] = exported.place();
        let (compared, files_changed, commits_made) = exported.changes();
        Self {
            started: time::utc_millis(action.began),
            evt: action.field(Key::Evt),
            seam: action.seam,
            server: action.field(Key::Server),
            tool: action.name().filter(|_| action.is_tool()),
            method: action.name().filter(|_| action.evt == Some(Event::McpRequest)),
            status: action.status,
            reason: action.reason(),
            ms: action.ms,
            class: action.class.map(Class::word),
            note: wording::notes(action, "; "),
            session: action.field(Key::Session),
            seq: action.seq(),
            conversation: action.conversation.as_deref().map(who::short),
            directory,
            repository,
            branch,
            turn_id: action.callers(Key::TurnId),
            agent_id: action.callers(Key::AgentId),
            agent_type: action.callers(Key::AgentType),
            model: action.model(),
            permission_mode: action.callers(Key::PermissionMode),
            principal: action.principal.as_deref(),
            machine: action.machine.as_deref(),
            tool_use_id: action.field(Key::ToolUseId).or_else(|| action.callers(Key::ToolUseId)),
            args_digest: action.args_digest(),
            result_digest: action.result_digest(),
            compared,
            files_changed,
            commits_made,
            input_tokens: tokens.input,
            output_tokens: tokens.output,
            chain: action.chain(),
            rows: action.rows.iter().filter_map(SourceRow::chain).collect(),
            ledger: action.lead().ledger.to_string_lossy(),
            signer: exported.signer,
            verified: exported.is_verified,
            vouched: exported.is_vouched_for,
            payloads: exported.payloads.as_ref().map(|kept| Payloads {
                arguments: kept.arguments.as_deref(),
                result: kept.result.as_deref(),
                changes: kept.changes.as_deref(),
                payloads: kept.state,
            }),
        }
    }
}
