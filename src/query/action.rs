//! One thing that an agent did, or one other event, with all its rows.

use std::borrow::Cow;
use std::sync::Arc;

use super::note::{self, Note};
use super::source_row::{NamedPayload, RowTrust, SourceRow, View};
use crate::correlate::{Basis, Class, FactId, Mark, Outline, Part, is_script};
use crate::format::time::UnixMs;
use crate::format::{Event, Key, Place, Reason, Seam, Status};
use crate::protocol::harness::{Harness, Work};

#[derive(Clone, Debug)]
pub struct Action {
    /// The row that stands for it, and then those that were joined to that.
    pub rows: Vec<SourceRow>,
    pub evt: Option<Event>,
    pub seam: Option<Seam>,
    pub began: UnixMs,
    /// When its first row was made.
    pub written: UnixMs,
    /// Its final status, and how long it took to come to that.
    pub status: Option<Status>,
    pub ms: Option<u64>,
    /// `None` unless it could be compared with the model's side.
    pub class: Option<Class>,
    /// The digest of the harness's session id.
    pub conversation: Option<Arc<str>>,
    pub principal: Option<Arc<str>>,
    /// `None` unless it was read from a collector.
    pub machine: Option<Arc<str>>,
    pub place: Option<Arc<Place>>,
    /// The harness whose own tool this is.
    pub harness: Option<&'static dyn Harness>,
    pub notes: Vec<Note>,
    /// The version of MCP that its session's handshake names.
    session_version: Option<Arc<str>>,
    /// The model that proposed the script which made the call.
    scripts_model: Option<String>,
}

impl Action {
    /// The rows of an action, and then that of a proposal which it only refers to.
    pub(super) fn rows_needed(outline: Outline) -> impl Iterator<Item = FactId> {
        let is_own = |&row: &FactId| outline.rows().any(|link| link.row == row);
        outline.rows().map(|link| link.row).chain(outline.comparison().proposal.filter(|row| !is_own(row)))
    }

    /// `rows` are those that [`Action::rows_needed`] names.
    pub(super) fn new(outline: Outline, mut rows: Vec<SourceRow>) -> Self {
        let (fact, comparison) = (outline.fact, outline.comparison());
        let referred = (rows.len() > outline.rows().count()).then(|| rows.pop()).flatten();
        let script = referred.filter(|row| is_script(outline.facts, &outline.facts[row.id]));
        let is_inferred = outline.hook().is_some_and(|(_, basis)| basis != Basis::Id);
        let mut ms = rows[0].fields().number(Key::Ms);
        for (row, link) in rows.iter_mut().zip(outline.rows()) {
            let (view, is_inferred) = match link.part {
                Part::Hook(_) | Part::HookEnd => (View::Hook, is_inferred),
                Part::Proposal | Part::Result if !fact.is(Event::ToolProposed) => {
                    (View::Model, comparison.is_inferred)
                }
                _ => (View::Own, false),
            };
            (row.part, row.view, row.is_guess) =
                (link.part, view, is_inferred && fact.has(Mark::SealedArguments));
            let own_ms = row.fields().number(Key::Ms);
            match link.part {
                Part::End => ms = own_ms,
                Part::Round => {
                    ms =
                        own_ms.map(|ms| ms.saturating_add(outline.facts[link.row].began.abs_diff(fact.began)))
                }
                _ => {}
            }
        }
        Self {
            evt: fact.evt,
            seam: outline.origin().seam,
            began: fact.began,
            written: fact.written,
            status: outline.status(),
            ms,
            class: comparison.class,
            conversation: outline.conversation().cloned(),
            principal: outline.principal().cloned(),
            machine: outline.origin().machine.clone(),
            place: outline.place().cloned(),
            harness: outline.origin().harness,
            notes: note::of_action(outline, &rows, script.as_ref()),
            session_version: outline.facts.session(fact).protocol_version().cloned(),
            scripts_model: script.and_then(|script| script.fields().model().map(String::from)),
            rows,
        }
    }

    /// The row that stands for it.
    pub fn lead(&self) -> &SourceRow {
        &self.rows[0]
    }

    /// A string field of the row that stands for it.
    pub fn field(&self, key: Key) -> Option<Cow<'_, str>> {
        self.lead().field(key)
    }

    /// A field that tells who made it, such as its turn or its subagent. A hook's row tells that of a proxy's call.
    pub fn callers(&self, key: Key) -> Option<Cow<'_, str>> {
        self.caller().field(key)
    }

    fn caller(&self) -> &SourceRow {
        self.rows
            .iter()
            .find(|row| matches!(row.part, Part::Hook(Basis::Id | Basis::Inferred)))
            .unwrap_or(self.lead())
    }

    pub fn server(&self) -> Cow<'_, str> {
        self.field(Key::Server).unwrap_or_default()
    }

    /// The tool, the method, the model that answered, or the `evt` of a kind of row that is unknown here.
    pub fn name(&self) -> Option<Cow<'_, str>> {
        match self.evt {
            _ if self.is_tool() => self.field(Key::Tool),
            Some(Event::ModelCall) => self.lead().fields().model(),
            Some(Event::McpRequest) => self.field(Key::Method),
            Some(_) => None,
            None => self.field(Key::Evt),
        }
    }

    /// The model that made the call. For a `model_call`, the one that was asked.
    pub fn model(&self) -> Option<Cow<'_, str>> {
        if self.evt == Some(Event::ModelCall) {
            return self.field(Key::Model);
        }
        let proposed = || self.rows.iter().find(|row| row.part == Part::Proposal)?.fields().model();
        self.caller()
            .fields()
            .model()
            .or_else(proposed)
            .or_else(|| self.scripts_model.as_deref().map(Cow::from))
    }

    pub fn protocol_version(&self) -> Option<Cow<'_, str>> {
        self.field(Key::ProtocolVersion).or_else(|| self.session_version.as_deref().map(Cow::from))
    }

    /// Its place in its session, and its chain value. A row that is pending has neither yet.
    pub fn seq(&self) -> Option<u64> {
        self.lead().fields().number(Key::Seq).filter(|_| self.lead().trust != RowTrust::Pending)
    }

    pub fn chain(&self) -> Option<Cow<'_, str>> {
        self.lead().chain()
    }

    pub fn args_digest(&self) -> Option<Cow<'_, str>> {
        self.field(Key::ArgsDigest).or_else(|| self.field(Key::ParamsDigest))
    }

    /// The digest of the result in the last row that the action's own seam wrote.
    pub fn result_digest(&self) -> Option<Cow<'_, str>> {
        self.rows.iter().rfind(|row| row.view == View::Own)?.field(Key::ResultDigest)
    }

    /// Why it ended as it did.
    pub fn reason(&self) -> Option<&str> {
        self.notes
            .iter()
            .find_map(|note| if let Note::Reason(reason) = note { Some(reason.as_str()) } else { None })
    }

    /// Whether a rule or the user has refused the call, as far as the harness or a gateway tells that.
    pub fn is_refused(&self) -> bool {
        let has = |reason: Reason| self.reason() == Some(&reason.to_string());
        has(Reason::PermissionDenied) || (self.class == Some(Class::Refused) && !has(Reason::Rejected))
    }

    /// It can be trusted no more than its worst row. That another seam's row is pending does not count against it.
    pub fn trust(&self) -> RowTrust {
        let counts = |row: &&SourceRow| row.view == View::Own || row.trust != RowTrust::Pending;
        self.rows.iter().filter(counts).map(|row| row.trust).max().unwrap_or(RowTrust::Sound)
    }

    /// The payloads that its rows name.
    pub fn payloads(&self) -> impl Iterator<Item = (&SourceRow, NamedPayload<'_>)> {
        self.rows.iter().flat_map(|row| row.payloads().map(move |named| (row, named)))
    }

    pub fn has_sealed_payloads(&self) -> bool {
        self.payloads().any(|(_, named)| named.is_sealed())
    }

    pub fn has_inline_payloads(&self) -> bool {
        self.payloads().any(|(_, named)| named.inline.is_some())
    }

    pub fn work(&self) -> Work {
        self.harness
            .zip(self.field(Key::Tool))
            .map_or(Work::Other, |(harness, tool)| Work::of(harness, &tool))
    }

    /// Whether files may have changed during it: it is a call that may have run and does not only read, or a turn's changes.
    pub fn may_write(&self) -> bool {
        let never_ran = self.is_refused() || self.reason() == Some(&Reason::Rejected.to_string());
        self.evt == Some(Event::TurnChanges) || (self.is_tool() && !never_ran && self.work() != Work::Read)
    }

    pub fn is_open(&self) -> bool {
        self.status == Some(Status::Open) && self.trust() == RowTrust::Pending
    }

    pub fn is_tool(&self) -> bool {
        self.evt.is_some_and(Event::is_about_tool)
    }

    pub fn is_message(&self) -> bool {
        self.evt.is_some_and(Event::is_message)
    }

    pub fn is_traffic(&self) -> bool {
        self.evt.is_some_and(Event::is_traffic)
    }

    /// Whether the action is traffic or a turn's changes, which a prompt leads to.
    pub fn follows_a_prompt(&self) -> bool {
        self.is_traffic() || self.evt == Some(Event::TurnChanges)
    }

    pub fn is_request(&self) -> bool {
        self.evt.is_some_and(Event::is_request)
    }
}
