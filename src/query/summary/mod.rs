//! `report`: what a set of ledgers covers, as data that the terminal, JSON and HTML all show.

mod activity;
pub mod calls;
pub mod changes;
pub mod config_changes;
pub mod conversations;
pub mod models;
pub mod principals;
pub mod sessions;

use std::collections::BTreeMap;

use super::error::RecordError;
use super::filter::Filter;
use super::payloads::PayloadReader;
use super::reconciliation::Reconciliation;
use super::record::Record;
use super::search::Search;
use super::timeline::Timeline;
use crate::audit::inputs::Inputs;
use crate::audit::sessions::Declared;
use crate::audit::verdict::Verdict;
use crate::audit::{Audit, Audited, LedgerReport};
use crate::correlate::{Joining, Outline};
use crate::format::time::{Period, UnixMs};
use crate::format::{Event, Key, Row, Seam, Status};
use crate::ledger::inflight::Liveness;
use crate::os::clock;
use calls::{CallCounts, CountedCall, Tool};
use changes::{Changes, ToolChange};
use config_changes::ConfigChanges;
use conversations::{Conversation, Conversations};
use models::Models;
use principals::Principal;
use sessions::{Servers, SessionSummary, Sessions};

pub struct Summary {
    pub audited: Audited,
    pub verdict: Verdict,
    pub timeline: Timeline,
    /// The period that was asked about.
    pub asked: Period,
    /// When a recorder was running, by the index of the ledger, so that a day without calls can be told from a day without a record.
    pub uptimes: BTreeMap<usize, Vec<Period>>,
    pub servers: Servers,
    /// The latest, newest first.
    pub sessions: Vec<SessionSummary>,
    /// The latest, newest first, and the number of all.
    pub conversations: Vec<Conversation>,
    pub conversation_count: u64,
    pub calls: CallCounts,
    pub models: Models,
    /// `None` if no gateway saw a model.
    pub reconciliation: Option<Reconciliation>,
    pub declared: Declared,
    pub tool_changes: Vec<ToolChange>,
    pub config_changes: ConfigChanges,
}

#[derive(Default)]
struct Builder {
    period: Period,
    sessions: Sessions,
    conversations: Conversations,
    models: Models,
    changes: Changes,
    config_changes: ConfigChanges,
    /// A row without a valid `ts` gets the time of the row before.
    last_time: UnixMs,
}

impl Builder {
    fn new(period: Period) -> Self {
        Self { period, sessions: Sessions::new(period), ..Self::default() }
    }

    fn visit(&mut self, file: usize, row: Row) {
        let Some(evt) = row.evt() else { return };
        // Rows about the ledger itself stand outside of all sessions.
        if matches!(evt, Event::Erasure | Event::SegmentBegin | Event::Prune | Event::LedgerNotice)
            && row.session_id().is_none()
        {
            return;
        }
        self.last_time = row.time(Key::Ts).unwrap_or(self.last_time);
        let time = self.sessions.add(row, evt, self.last_time, file);
        if row.word(Key::Seam) == Some(Seam::Hook.word().as_bytes())
            && self.period.contains(row.time(Key::Started).unwrap_or(time))
        {
            self.conversations.add(row, evt, time, file);
        }
        match evt {
            Event::ModelCall => {
                let began = row.time(Key::Started).unwrap_or(time);
                if self.period.contains(began) {
                    self.models.add(row, began);
                }
            }
            Event::ConfigChange => {
                let noticed = row.time(Key::Started).unwrap_or(time);
                if self.period.contains(noticed) {
                    self.config_changes.add(row, noticed);
                }
            }
            Event::ToolsList => self.changes.page(row, file),
            Event::SessionEnd => self.changes.cut_short(row.session_id().unwrap_or_default()),
            Event::ToolCall
            | Event::ToolOutcome
            | Event::SessionBegin
            | Event::McpInitialize
            | Event::McpRequest
            | Event::LedgerNotice
            | Event::UserPrompt
            | Event::AgentReply
            | Event::HarnessMessage
            | Event::Erasure
            | Event::SegmentBegin
            | Event::Prune
            | Event::ToolProposed
            | Event::ToolResult => {}
        }
    }
}

impl Summary {
    pub fn read(audit: &Audit, inputs: &Inputs, payloads: &mut PayloadReader) -> Result<Self, RecordError> {
        let mut builder = Builder::new(audit.period);
        let Record { mut audited, timeline, .. } =
            Record::read(audit, inputs, Joining::Calls, payloads, |_, file, row| builder.visit(file, row))?;
        let is_counted = |action: &Outline| {
            action.fact.is(Event::ToolCall)
                && audit.period.contains(action.fact.began)
                && !action.is_unrecovered()
        };
        let counted = timeline.outlines().filter(is_counted).inspect(|&action| {
            let hooked = action.hook().map_or(action, |(hook, _)| hook);
            if hooked.origin().seam == Some(Seam::Hook) {
                builder.conversations.count_call(hooked);
            }
        });
        let mut calls = CallCounts::of(&timeline, counted);
        let mut reconciliation = None;
        if !builder.models.by_model.is_empty() {
            let is_cut = |ledger: &LedgerReport| ledger.log.is_cut_at_start || ledger.log.is_cut_at_end;
            let needs_more =
                audit.period != Period::ALL && audited.ledgers.iter().any(is_cut) && !inputs.has_pipe();
            let wider = needs_more.then(|| Record::compare(audit, inputs, &mut audited)).transpose()?;
            let mut search =
                Search::new(Filter { period: audit.period, ..Filter::default() }, PayloadReader::default());
            reconciliation = Some(Reconciliation::of(wider.as_ref().unwrap_or(&timeline), &mut search)?);
        }
        let ledgers = &audited.ledgers;
        let (conversations, conversation_count) = builder.conversations.finish();
        let open = ledgers.iter().flat_map(|ledger| &ledger.open_sessions);
        let running =
            open.filter(|open| open.state == Liveness::Running).map(|open| open.id.as_bytes()).collect();
        let (sessions, mut servers, uptimes) = builder.sessions.finish(&running, clock::now());
        for Period { first, last } in
            Period::union(uptimes.values().flatten().copied().collect(), UnixMs::MAX)
        {
            calls.activity.cover(first);
            calls.activity.cover(last);
        }
        for tool in &calls.tools {
            if let Some(server) = servers.get_mut(&(tool.server.clone(), tool.seam)) {
                server.calls += tool.calls;
            }
        }
        let mut tool_changes = builder.changes.finish(&inputs.ledgers);
        tool_changes.retain(|change| audit.period.contains(change.time));
        let declared =
            ledgers.iter().map(|ledger| ledger.sessions.declared).fold(Declared::default(), Declared::plus);
        Ok(Self {
            verdict: audited.verdict(),
            audited,
            timeline,
            asked: audit.period,
            uptimes,
            servers,
            sessions,
            conversations,
            conversation_count,
            reconciliation,
            calls,
            models: builder.models,
            declared,
            tool_changes,
            config_changes: builder.config_changes,
        })
    }

    /// The tools that were called, by server, the most called first.
    pub fn tools(&self) -> Vec<&Tool> {
        let mut tools: Vec<_> = self.calls.tools.iter().filter(|tool| tool.calls > 0).collect();
        tools.sort_by_key(|tool| (&tool.server, tool.seam, std::cmp::Reverse(tool.calls), &tool.name));
        tools
    }

    /// The number of calls with a status, or of all.
    pub fn total(&self, status: Option<Status>) -> u64 {
        self.calls.tools.iter().map(|tool| status.map_or(tool.calls, |status| tool.count(status))).sum()
    }

    /// The principals that made calls, by name.
    pub fn principals(&self) -> Vec<&Principal> {
        let mut principals: Vec<_> =
            self.calls.principals.iter().filter(|principal| principal.calls > 0).collect();
        principals.sort_by_key(|principal| &principal.name);
        principals
    }

    pub fn principal_of(&self, call: &CountedCall) -> Option<&str> {
        Some(&self.calls.principals[call.principal?].name)
    }

    pub fn session_count(&self) -> u64 {
        self.servers.values().map(|coverage| coverage.sessions).sum()
    }

    /// The times of the first row and of the last.
    pub fn period(&self) -> Option<(UnixMs, UnixMs)> {
        self.servers
            .values()
            .map(|coverage| (coverage.first, coverage.last))
            .reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)))
    }
}
