//! `report`: what a set of ledgers covers, as data that the terminal, JSON and HTML all show.

mod activity;
pub mod calls;
pub mod changes;
pub mod config_changes;
pub mod conversations;
pub mod models;
pub mod principals;
pub mod sessions;

use std::collections::{BTreeMap, BTreeSet, HashSet};

use super::error::RecordError;
use super::filter::Filter;
use super::reconciliation::Reconciliation;
use super::record::Record;
use super::search::Search;
use super::timeline::Timeline;
use crate::audit::inputs::Inputs;
use crate::audit::sessions::Declared;
use crate::audit::verdict::Verdict;
use crate::audit::{Audit, Audited, LedgerReport};
use crate::correlate::{FactId, Joining, Mark, Outline};
use crate::format::time::{Period, UnixMs};
use crate::format::{Event, Key, Row, Seam, Status};
use crate::ledger::inflight::Liveness;
use crate::os::clock;
use calls::{CallCounts, CountedCall, Tool};
use changes::{Changes, ToolChange};
use config_changes::ConfigChanges;
use conversations::{ConversationSummary, Conversations};
use models::Models;
use principals::Principal;
use sessions::{Servers, SessionSummary, Sessions};

pub struct Summary {
    pub audited: Audited,
    pub verdict: Verdict,
    pub timeline: Timeline,
    /// The period that was asked about.
    pub asked: Period,
    /// Only what this accepts is counted and listed. The verdict and the uptimes are those of the whole period.
    pub filter: Filter,
    /// When a recorder was running, by the index of the ledger, so that a day without calls can be told from a day without a record.
    pub uptimes: BTreeMap<usize, Vec<Period>>,
    pub servers: Servers,
    /// The latest, newest first.
    pub sessions: Vec<SessionSummary>,
    /// The latest, newest first, and the number of all.
    pub conversations: Vec<ConversationSummary>,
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

    fn visit(&mut self, id: FactId, file: usize, row: Row) {
        let Some(evt) = row.evt() else { return };
        // Rows about the ledger itself stand outside of all sessions.
        if matches!(
            evt,
            Event::Erasure | Event::SegmentBegin | Event::Prune | Event::LedgerNotice | Event::Roster
        ) && row.session_id().is_none()
        {
            return;
        }
        self.last_time = row.time(Key::Ts).unwrap_or(self.last_time);
        let time = self.sessions.add(row, evt, self.last_time, file);
        if row.word(Key::Seam) == Some(Seam::Hook.word().as_bytes())
            && self.period.contains(row.time(Key::Started).unwrap_or(time))
        {
            self.conversations.add((id, row), evt, time, file);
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
            | Event::TurnChanges
            | Event::Erasure
            | Event::Roster
            | Event::SegmentBegin
            | Event::Prune
            | Event::ToolProposed
            | Event::ToolResult => {}
        }
    }
}

impl Builder {
    /// Begins again with the rows of these actions, and with those rows of their sessions that are no traffic. Returns the sessions as they were.
    fn narrow_to(&mut self, timeline: &Timeline, leads: &[FactId]) -> Result<Sessions, RecordError> {
        let narrowed = Self { changes: std::mem::take(&mut self.changes), ..Self::new(self.period) };
        let (whole, facts) = (std::mem::replace(self, narrowed), &timeline.facts);
        let mut rows = BTreeSet::from_iter(
            leads.iter().flat_map(|&lead| timeline.outline(lead).rows()).map(|link| link.row),
        );
        let sessions: HashSet<_> = rows.iter().map(|&row| facts.origin(&facts[row]).session).collect();
        let of_sessions = facts.iter().filter(|(_, fact)| {
            !fact.evt.is_some_and(Event::is_traffic) && sessions.contains(&facts.origin(fact).session)
        });
        rows.extend(of_sessions.map(|(row, _)| row));
        // The listings of tools have all been seen, and a change shows only among them all.
        rows.retain(|&row| !facts[row].has(Mark::Pending) && !facts[row].is(Event::ToolsList));
        for some in Vec::from_iter(rows).chunks(1000) {
            timeline
                .read(some)?
                .iter()
                .for_each(|row| self.visit(row.id, facts.origin(&facts[row.id]).ledger, row.fields()));
        }
        Ok(whole.sessions)
    }
}

impl Summary {
    /// `audit` must have the period of the search's filter.
    pub fn read(audit: &Audit, inputs: &Inputs, search: &mut Search) -> Result<Self, RecordError> {
        let mut builder = Builder::new(audit.period);
        let record = Record::read(audit, inputs, Joining::Calls, &mut search.payloads, |id, file, row| {
            builder.visit(id, file, row)
        })?;
        search.calls_without_place = record.calls_without_place(&search.filter);
        let Record { mut audited, timeline, .. } = record;
        let is_narrowed = search.filter.is_narrower_than_its_period();
        let is_counted = |action: Outline| action.fact.is(Event::ToolCall) && !action.is_unrecovered();
        let leads = search.matching(&timeline, |action| is_narrowed || is_counted(action))?;
        let all_sessions = is_narrowed.then(|| builder.narrow_to(&timeline, &leads)).transpose()?;
        let counted =
            leads.into_iter().map(|lead| timeline.outline(lead)).filter(|&action| is_counted(action));
        let mut calls =
            CallCounts::of(&timeline, counted.inspect(|&action| builder.conversations.count_call(action)));
        let mut reconciliation = None;
        if !builder.models.by_model.is_empty() || (is_narrowed && timeline.facts.has_seam(Seam::Gateway)) {
            let is_cut = |ledger: &LedgerReport| ledger.log.is_cut_at_start || ledger.log.is_cut_at_end;
            let needs_more =
                audit.period != Period::ALL && audited.ledgers.iter().any(is_cut) && !inputs.has_pipe();
            let wider = needs_more.then(|| Record::compare(audit, inputs, &mut audited)).transpose()?;
            let mut again = Search::new(search.filter.clone(), search.payloads.with_same_keys());
            reconciliation = Some(Reconciliation::of(wider.as_ref().unwrap_or(&timeline), &mut again)?);
        }
        let ledgers = &audited.ledgers;
        let (conversations, conversation_count) = builder.conversations.finish();
        let open = ledgers.iter().flat_map(|ledger| &ledger.open_sessions);
        let running =
            open.filter(|open| open.state == Liveness::Running).map(|open| open.id.as_bytes()).collect();
        let (sessions, mut servers, uptimes) = builder.sessions.finish(&running, clock::now());
        let uptimes = all_sessions.map_or(uptimes, |all| all.finish(&running, clock::now()).2);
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
        let is_listed = |server: &String| !is_narrowed || servers.keys().any(|(listed, _)| listed == server);
        tool_changes.retain(|change| audit.period.contains(change.time) && is_listed(&change.server));
        let declared =
            ledgers.iter().map(|ledger| ledger.sessions.declared).fold(Declared::default(), Declared::plus);
        Ok(Self {
            verdict: audited.verdict(),
            audited,
            timeline,
            asked: audit.period,
            filter: search.filter.clone(),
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

    /// The machines of the ledgers with these indexes.
    pub fn machines_of(&self, files: &BTreeSet<usize>) -> BTreeSet<String> {
        files
            .iter()
            .filter_map(|&file| Some(self.audited.ledgers[file].machine.as_ref()?.to_string()))
            .collect()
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
