//! One line of a timeline: a row, with what later rows add to it.

use std::path::Path;
use std::sync::Arc;

use super::class::Class;
use super::join::{Links, ProxiedCall};
use super::model_side::ModelSide;
use super::note::{self, Note};
use super::source_row::{NamedPayload, RowTrust, SourceRow, View};
use super::status;
use super::who::Who;
use crate::format::time::UnixMs;
use crate::format::{Event, Key, Row, Seam, Status, Via};
use crate::ledger::read::Line;

#[derive(Clone, Debug)]
pub struct Entry {
    /// Its own row, and then those that were joined to it.
    pub rows: Vec<SourceRow>,
    /// The ledger that it was read from.
    pub ledger: Arc<Path>,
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
    /// A few words from its arguments or its prompt, once a reader has worded them.
    pub gist: Option<String>,
    pub ids: Ids,
    pub who: Who,
    /// For a gateway's row.
    pub model_side: Option<Box<ModelSide>>,
    /// For an action that could be compared with the model's side.
    pub class: Option<Class>,
    /// For a proxy's call: what a hook's row must fit to be the same call.
    pub proxied: Option<ProxiedCall>,
    /// It is a hook's row or a result, of a call that has been shown already.
    pub is_repeat: bool,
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
    pub item_id: Option<String>,
    pub traceparent: Option<String>,
    /// The name of the MCP prompt that a `prompts/get` asks for.
    pub prompt_name: Option<String>,
    pub protocol_version: Option<String>,
    pub args_digest: Option<String>,
    pub result_digest: Option<String>,
    pub chain: Option<String>,
}

impl Entry {
    pub fn of(line: Line, ledger: &Arc<Path>) -> Option<Self> {
        let row = line.row?;
        let text = |key| row.text(key).map(String::from);
        let evt = row.evt();
        let written = row.time(Key::Ts).unwrap_or(0);
        let name = match evt {
            Some(Event::ToolCall | Event::ToolOutcome | Event::ToolProposed | Event::ToolResult) => {
                text(Key::Tool)
            }
            Some(Event::ModelCall) => row.model().map(String::from),
            Some(Event::McpRequest) => text(Key::Method),
            Some(
                Event::SessionBegin
                | Event::McpInitialize
                | Event::ToolsList
                | Event::LedgerNotice
                | Event::SessionEnd
                | Event::UserPrompt
                | Event::ConfigChange
                | Event::Erasure
                | Event::SegmentBegin
                | Event::Prune,
            ) => None,
            None => text(Key::Evt),
        };
        let trust = if line.sound { RowTrust::Sound } else { RowTrust::Unsound { line: line.id } };
        let links = evt.and_then(|evt| Links::of(row, evt));
        let mut notes = evt.map(|evt| note::of_row(row, evt)).unwrap_or_default();
        let routine_end = routine_end(row, evt);
        let status = status::of(row).filter(|_| routine_end.is_none());
        if let Some(note) = routine_end {
            notes = vec![note];
        }
        Some(Self {
            rows: vec![SourceRow::new(row, ledger, line.id, trust)],
            ledger: ledger.clone(),
            trust,
            evt,
            time: row.time(Key::Started).unwrap_or(written),
            written,
            seam: row.word(Key::Seam).and_then(Seam::from_word),
            server: text(Key::Server).unwrap_or_default(),
            session: text(Key::Session).unwrap_or_default(),
            session_key: text(Key::Run).or_else(|| text(Key::Session)).unwrap_or_default(),
            name,
            status,
            ms: row.number(Key::Ms),
            notes,
            gist: None,
            who: Who::of(row),
            proxied: if let Some(Links::Call { proxied, .. }) = links { proxied } else { None },
            model_side: matches!(evt, Some(Event::ModelCall | Event::ToolProposed | Event::ToolResult))
                .then(|| Box::new(ModelSide::of(row))),
            class: None,
            is_repeat: false,
            links,
            ids: Ids {
                seq: row.number(Key::Seq),
                call: row.number(Key::Call),
                previous_call: row.number(Key::PreviousCall),
                via: row.via(),
                rpc_id: text(Key::RpcId),
                tool_use_id: text(Key::ToolUseId),
                item_id: text(Key::ItemId),
                traceparent: text(Key::Traceparent),
                prompt_name: text(Key::Name),
                protocol_version: text(Key::ProtocolVersion),
                args_digest: text(Key::ArgsDigest).or_else(|| text(Key::ParamsDigest)),
                result_digest: text(Key::ResultDigest),
                chain: text(Key::Chain),
            },
        })
    }

    /// The same for a line that was made up from an in-flight file, and so has no place in a chain yet.
    pub fn pending(line: Line, ledger: &Arc<Path>) -> Option<Self> {
        let mut entry = Self::of(line, ledger)?;
        entry.rows[0].trust = RowTrust::Pending;
        Some(Self { trust: RowTrust::Pending, ids: Ids { seq: None, chain: None, ..entry.ids }, ..entry })
    }

    /// The payloads that its rows name.
    pub fn payloads(&self) -> impl Iterator<Item = (&SourceRow, &NamedPayload)> {
        self.rows.iter().flat_map(|row| row.payloads.iter().map(move |named| (row, named)))
    }

    pub fn has_sealed_payloads(&self) -> bool {
        self.payloads().any(|(_, named)| named.sealed().is_some())
    }

    pub fn has_inline_payloads(&self) -> bool {
        self.payloads().any(|(_, named)| named.inline.is_some())
    }

    pub fn reason(&self) -> Option<&str> {
        self.notes
            .iter()
            .find_map(|note| if let Note::Reason(reason) = note { Some(reason.as_str()) } else { None })
    }

    pub fn is_open(&self) -> bool {
        self.trust == RowTrust::Pending && self.status == Some(Status::Open)
    }

    pub fn is_tool(&self) -> bool {
        matches!(
            self.evt,
            Some(Event::ToolCall | Event::ToolOutcome | Event::ToolProposed | Event::ToolResult)
        )
    }

    /// Whether it is about a request that crossed the seam, rather than about a session or the ledger.
    pub fn is_traffic(&self) -> bool {
        self.is_tool() || matches!(self.evt, Some(Event::McpRequest | Event::ModelCall))
    }

    /// Whether it is a tool call or another request. An outcome that stands without its call is neither.
    pub fn is_request(&self) -> bool {
        matches!(self.evt, Some(Event::ToolCall | Event::McpRequest))
    }

    pub fn is_model_call(&self) -> bool {
        self.model_side.as_ref().is_some_and(|side| side.api.is_some())
    }

    pub fn is_open_task(&self) -> bool {
        self.evt == Some(Event::ToolCall) && self.status == Some(Status::Task)
    }

    pub fn add_end(&mut self, mut end: Self) {
        if self.status == Some(Status::Task) {
            self.notes.push(Note::RanAsTask);
        } else {
            self.notes.retain(|note| !matches!(note, Note::Reason(_)));
            self.notes.extend(end.notes.extract_if(.., |note| matches!(note, Note::Reason(_))));
            self.notes.push(Note::EndedAfterTurn);
        }
        self.status = end.status;
        self.ms = end.ms;
        self.take_evidence(&mut end);
    }

    /// Takes over what a hook's row of the same call adds: who made it, and why it was cancelled.
    pub fn add_hook(&mut self, mut hook: Self, is_inferred: bool) {
        if self.status == Some(Status::Cancelled) && hook.status == self.status {
            self.notes.extend(hook.notes.extract_if(.., |note| matches!(note, Note::Reason(_))));
        }
        if is_inferred {
            self.notes.push(Note::JoinInferred);
        }
        if let RowTrust::Unsound { .. } = hook.trust {
            self.trust = self.trust.max(hook.trust);
        }
        self.rows.extend(hook.rows.into_iter().map(|row| SourceRow { view: View::Hook, ..row }));
        self.who = Who { principal: self.who.principal.take().or(hook.who.principal), ..hook.who };
    }

    /// Takes over a gateway's rows, and a failure that the harness did not tell. The entry is not verified if one of
    /// those rows is not.
    pub fn add_rows_of(&mut self, other: &Self, view: View) {
        if let RowTrust::Unsound { .. } = other.trust {
            self.trust = self.trust.max(other.trust);
        }
        let is_failure = other.evt == Some(Event::ToolResult) && other.status == Some(Status::Error);
        if is_failure && self.status == Some(Status::Unknown) {
            self.status = other.status;
            self.notes.push(Note::FailureSeenByGateway);
        }
        self.rows.extend(other.rows.iter().map(|row| SourceRow { view, ..row.clone() }));
    }

    pub fn add_outcome_after_cancel(&mut self, mut outcome: Self) {
        self.notes.extend(match outcome.ids.via {
            // A harness may confirm the interrupt of a call after that of its turn.
            Some(Via::Late) if outcome.status == Some(Status::Cancelled) => None,
            Some(Via::Late) => Some(Note::AnsweredAfterCancel(outcome.status)),
            _ => Some(Note::TaskEndedAfterCancel(outcome.status)),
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

    /// Takes over a later row. The entry can then be trusted no more than that row.
    fn take_evidence(&mut self, later: &mut Self) {
        self.trust = self.trust.max(later.trust);
        self.rows.append(&mut later.rows);
        self.ids.result_digest = later.ids.result_digest.take();
    }
}

/// A note in place of the status, for a request that has a failure's status in its row and ended as it always does.
fn routine_end(row: Row, evt: Option<Event>) -> Option<Note> {
    if evt != Some(Event::McpRequest) || row.status() == Some(Status::Ok) {
        return None;
    }
    let reason = row.text(Key::Reason).unwrap_or_default();
    let was_left_open =
        reason.starts_with("session_ended:") || ["client_disconnected", "stream_ended"].contains(&&*reason);
    // A server of an earlier revision refuses the probe or ignores it, and the client then shakes hands.
    let is_declined = ["", "http_status:400", "http_status:404", "http_status:405"].contains(&&*reason);
    match row.word(Key::Method)? {
        b"server/discover" if is_declined || was_left_open => Some(Note::ProbeDeclined),
        b"subscriptions/listen" if was_left_open || row.status() == Some(Status::Cancelled) => {
            Some(Note::ListenedToTheEnd)
        }
        _ => None,
    }
}
