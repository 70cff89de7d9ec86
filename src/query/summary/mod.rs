//! `report`: what a set of ledgers covers, as data that the terminal, JSON and HTML all show.

mod activity;
pub mod calls;
pub mod changes;
pub mod config_changes;
pub mod conversations;
pub mod models;
pub mod principals;
pub mod sessions;
pub mod uptime;

use std::collections::BTreeMap;

use crate::audit::inputs::Inputs;
use crate::audit::sessions::Declared;
use crate::audit::verdict::Verdict;
use crate::audit::{Audit, Audited, LedgerReport};
use crate::format::time::{self, Period, UnixMs};
use crate::format::{Event, Key, Row, Seam, Status};
use crate::ledger::Location;
use crate::ledger::inflight::Liveness;
use crate::ledger::read::{ChainWalk, Line};
use crate::os::clock;
use crate::query::merge::Merged;
use crate::query::note::Note;
use crate::query::reconcile::Reconciliation;
use crate::query::timeline::{RoundsAs, Timeline};
use crate::recorder::preview;
use calls::{CallCounter, CallCounts, CountedCall, Tool};
use changes::{Changes, ToolChange};
use config_changes::ConfigChanges;
use conversations::{Conversation, Conversations};
use models::Models;
use principals::Principal;
use sessions::{Servers, SessionSummary, Sessions};
use uptime::Uptime;

pub struct Summary {
    pub audited: Audited,
    pub verdict: Verdict,
    /// The period that was asked about.
    pub asked: Period,
    /// By the index of the ledger.
    pub uptimes: BTreeMap<usize, Uptime>,
    pub servers: Servers,
    /// The latest, newest first.
    pub sessions: Vec<SessionSummary>,
    /// The latest, newest first, and the number of all.
    pub conversations: Vec<Conversation>,
    pub conversation_count: u64,
    pub calls: CallCounts,
    pub models: Models,
    /// `None` if no gateway saw a model, or if the ledgers cannot be read a second time.
    pub reconciliation: Option<Reconciliation>,
    pub declared: Declared,
    pub tool_changes: Vec<ToolChange>,
    pub config_changes: ConfigChanges,
}

struct Builder {
    period: Period,
    sessions: Sessions,
    conversations: Conversations,
    tally: CallCounter,
    models: Models,
    changes: Changes,
    config_changes: ConfigChanges,
    /// The last row's `ts`, as text and parsed. Most rows share it with the row before, and so need no parsing.
    last_ts: Vec<u8>,
    last_time: UnixMs,
}

impl Builder {
    fn new(period: Period) -> Self {
        Self {
            period,
            sessions: Sessions::new(period),
            conversations: Conversations::default(),
            tally: CallCounter::new(period),
            models: Models::default(),
            changes: Changes::default(),
            config_changes: ConfigChanges::default(),
            last_ts: Vec::new(),
            last_time: 0,
        }
    }

    #[inline]
    fn visit(&mut self, file: usize, line: Line) {
        let Some(row) = line.row else { return };
        let Some(evt) = row.evt() else { return };
        // Rows about the ledger itself stand outside of all sessions.
        if matches!(evt, Event::Erasure | Event::SegmentBegin | Event::Prune | Event::LedgerNotice)
            && row.session_id().is_none()
        {
            return;
        }
        let written = self.time_of(row);
        let time = self.sessions.add(row, evt, written, file);
        if row.word(Key::Seam) == Some(Seam::Hook.word().as_bytes())
            && self.period.contains(row.time(Key::Started).unwrap_or(time))
        {
            self.conversations.add(row, evt, time, file);
        }
        match evt {
            Event::ToolCall | Event::ToolOutcome => {
                self.tally.add(row, evt, row.time(Key::Started).unwrap_or(time), file, line);
            }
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
            Event::SessionBegin
            | Event::McpInitialize
            | Event::McpRequest
            | Event::LedgerNotice
            | Event::UserPrompt
            | Event::Erasure
            | Event::SegmentBegin
            | Event::Prune
            | Event::ToolProposed
            | Event::ToolResult => {}
        }
    }

    /// Adds the calls that are open in the sessions of a ledger, each at the time when it began.
    fn add_open_calls(&mut self, file: usize, report: &LedgerReport) {
        let ledger = Location::new(&report.path).path;
        for session in report.open_sessions.iter().filter(|session| session.state != Liveness::Gone) {
            ChainWalk::new(false).feed(&preview(&ledger, session), &mut |line| {
                let Some(row) = line.row else { return };
                let time = row.time(Key::Started).unwrap_or(self.last_time);
                if self.period.contains(time) {
                    self.conversations.add(row, Event::ToolCall, time, file);
                }
                self.tally.add(row, Event::ToolCall, time, file, line);
            });
        }
    }

    /// A row without a valid `ts` gets the time of the row before.
    #[inline]
    fn time_of(&mut self, row: Row) -> UnixMs {
        let ts = row.word(Key::Ts).unwrap_or_default();
        if self.last_ts != ts {
            ts.clone_into(&mut self.last_ts);
            self.last_time = time::parse(ts).unwrap_or(self.last_time);
        }
        self.last_time
    }
}

impl Summary {
    pub fn read(audit: &Audit, inputs: &Inputs) -> Self {
        let mut builder = Builder::new(audit.period);
        let audited = audit.run(inputs, |file, line| builder.visit(file, line));
        let ledgers = &audited.ledgers;
        for (file, ledger) in ledgers.iter().enumerate().filter(|(_, ledger)| ledger.sessions.running > 0) {
            builder.add_open_calls(file, ledger);
        }
        let (conversations, conversation_count) = builder.conversations.finish();
        let open = ledgers.iter().flat_map(|ledger| &ledger.open_sessions);
        let running =
            open.filter(|open| open.state == Liveness::Running).map(|open| open.id.as_bytes()).collect();
        let (sessions, mut servers, uptimes) = builder.sessions.finish(&running, clock::now());
        let mut calls = builder.tally.finish();
        for (first, last) in uptimes.values().flat_map(|uptime| uptime.spans(UnixMs::MAX)) {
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
        Self {
            verdict: audited.verdict(),
            audited,
            asked: audit.period,
            uptimes,
            servers,
            sessions,
            conversations,
            conversation_count,
            reconciliation: (!builder.models.by_model.is_empty())
                .then(|| reconcile(inputs, audit.period, &mut calls))
                .flatten(),
            calls,
            models: builder.models,
            declared,
            tool_changes,
            config_changes: builder.config_changes,
        }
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
        Some(&self.calls.principals[call.principal? as usize].name)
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

/// This needs the rows of all ledgers in order of time, and so a pass of its own. It also gives `calls` the failures
/// that only the gateway saw.
fn reconcile(inputs: &Inputs, period: Period, calls: &mut CallCounts) -> Option<Reconciliation> {
    let ledgers = Some(inputs.originals()).filter(|ledgers| ledgers.iter().all(|path| path.is_file()))?;
    let rows = Merged::new(&ledgers, Reconciliation::period_to_read(period), Default::default());
    let mut found = Reconciliation::default();
    for entry in Timeline::new(RoundsAs::OneEntry).over(rows).filter(|entry| period.contains(entry.time)) {
        if entry.notes.contains(&Note::FailureSeenByGateway) {
            calls.mark_failed(&entry);
        }
        found.add(entry);
    }
    Some(found)
}
