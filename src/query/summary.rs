//! `report`: what a set of ledgers covers, as data that the terminal, JSON and HTML all show.

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;

use serde::Serialize;

use super::changes::{Changes, ToolChange};
use super::survey::{LedgerReport, Survey};
use super::tally::{Tallied, Tally, Tool};
use crate::format::time::{self, UnixMs};
use crate::format::{EndReason, Event, Key, Row, Seam, Status};
use crate::ledger::read::{Judgement, Line};

pub const LISTED_SESSIONS: usize = 500;

#[derive(Clone, Debug)]
pub struct SessionSummary {
    pub id: String,
    pub server: String,
    pub seam: Option<Seam>,
    pub client: Option<String>,
    pub first: UnixMs,
    pub last: UnixMs,
    pub calls: u64,
    /// `None` while there is no `session_end`.
    pub end: Option<String>,
    has_begun: bool,
}

/// One server, through one seam.
#[derive(Clone, Copy, Debug)]
pub struct ServerSummary {
    pub sessions: u64,
    pub first: UnixMs,
    pub last: UnixMs,
}

/// What sessions declared of themselves.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Declared {
    pub killed_sessions: u64,
    pub oversize_frames_unlogged: u64,
    pub unparsed_client_frames: u64,
    pub unparsed_server_frames: u64,
    pub rows_unlogged: u64,
}

pub struct Summary {
    pub ledgers: Vec<LedgerReport>,
    pub servers: BTreeMap<(String, Option<Seam>), ServerSummary>,
    /// The latest, newest first.
    pub sessions: Vec<SessionSummary>,
    pub calls: Tallied,
    pub declared: Declared,
    pub tool_changes: Vec<ToolChange>,
}

#[derive(Default)]
struct Builder {
    /// The session of the last row, and the others that have not ended.
    current: Option<(Vec<u8>, SessionSummary)>,
    open: HashMap<Vec<u8>, SessionSummary>,
    sessions: Vec<SessionSummary>,
    servers: BTreeMap<(String, Option<Seam>), ServerSummary>,
    tally: Tally,
    changes: Changes,
    declared: Declared,
    /// The last `ts`, which most rows share with the row before.
    clock: (Vec<u8>, UnixMs),
}

impl Builder {
    #[inline]
    fn visit(&mut self, file: usize, line: Line) {
        let Some((row, evt)) = line.row.and_then(|row| Some((row, row.evt()?))) else { return };
        let (id, ts) = (row.session_id().unwrap_or_default(), row.word(Key::Ts).unwrap_or_default());
        if self.clock.0 != ts {
            self.clock = (ts.into(), time::parse(ts).unwrap_or(self.clock.1));
        }
        let time = self.clock.1;
        if self.current.as_ref().is_none_or(|(current, _)| current != id) {
            let next = self.open.remove_entry(id);
            self.open.extend(std::mem::replace(&mut self.current, next));
        }
        let (_, session) = self.current.get_or_insert_with(|| (id.into(), SessionSummary::new(row, time)));
        (session.first, session.last) = (session.first.min(time), session.last.max(time));
        match evt {
            Event::ToolCall => {
                session.calls += 1;
                self.tally.add(row, evt, time, file, line);
            }
            Event::ToolOutcome => self.tally.add(row, evt, time, file, line),
            Event::ToolsList => self.changes.page(row),
            Event::McpInitialize => {
                let name = |info: serde_json::Value| info["name"].as_str().map(String::from);
                session.client = session.client.take().or_else(|| row.parse(Key::ClientInfo).and_then(name));
            }
            Event::SessionEnd => self.end(row, id),
            Event::SessionBegin | Event::McpRequest | Event::LedgerNotice => {}
        }
    }

    fn end(&mut self, row: Row, id: &[u8]) {
        let (declared, reason) = (&mut self.declared, row.text(Key::Reason).unwrap_or_default());
        declared.killed_sessions += u64::from(reason == EndReason::RecorderKilled.word());
        let sums = [
            (&mut declared.oversize_frames_unlogged, Key::OversizeFramesUnlogged),
            (&mut declared.unparsed_client_frames, Key::UnparsedClientFrames),
            (&mut declared.unparsed_server_frames, Key::UnparsedServerFrames),
            (&mut declared.rows_unlogged, Key::RowsUnlogged),
        ];
        sums.into_iter().for_each(|(sum, key)| *sum = sum.saturating_add(row.number(key).unwrap_or(0)));
        self.changes.cut_short(id);
        let Some((_, session)) = &mut self.current else { return };
        session.end = Some(reason.into());
        // If its beginning is in a file yet to be read, it stays open to meet that.
        if row.number(Key::Calls).is_none_or(|calls| calls <= session.calls) && session.has_begun {
            self.current.take().into_iter().for_each(|(_, session)| self.close(session));
        }
    }

    fn close(&mut self, session: SessionSummary) {
        let fresh = ServerSummary { sessions: 0, first: session.first, last: session.last };
        let coverage = self.servers.entry((session.server.clone(), session.seam)).or_insert(fresh);
        *coverage = ServerSummary {
            sessions: coverage.sessions + 1,
            first: coverage.first.min(session.first),
            last: coverage.last.max(session.last),
        };
        self.sessions.push(session);
        if self.sessions.len() >= 4 * LISTED_SESSIONS {
            self.keep_latest();
        }
    }

    fn keep_latest(&mut self) {
        self.sessions.sort_by(|a, b| b.first.cmp(&a.first).then_with(|| a.id.cmp(&b.id)));
        self.sessions.truncate(LISTED_SESSIONS);
    }
}

impl SessionSummary {
    fn new(row: Row, time: UnixMs) -> Self {
        let text = |key| row.text(key).unwrap_or_default().into_owned();
        let seam = row.word(Key::Seam).and_then(Seam::from_word);
        let (id, server, has_begun) =
            (text(Key::Session), text(Key::Server), row.number(Key::Seq) == Some(1));
        Self { id, server, seam, client: None, first: time, last: time, calls: 0, end: None, has_begun }
    }
}

impl Summary {
    pub fn read(survey: &Survey, paths: &[PathBuf]) -> Self {
        let mut builder = Builder::default();
        let ledgers = survey.run(paths, |file, line| builder.visit(file, line));
        let open: Vec<_> = builder.current.take().into_iter().chain(builder.open.drain()).collect();
        open.into_iter().for_each(|(_, session)| builder.close(session));
        builder.keep_latest();
        let Builder { servers, sessions, tally, changes, declared, .. } = builder;
        Self { ledgers, servers, sessions, calls: tally.finish(), declared, tool_changes: changes.finish() }
    }

    /// Whether every chain is intact, and all the evidence that was asked for holds.
    pub fn judgement(&self) -> Judgement {
        Judgement::worst(self.ledgers.iter().map(|ledger| ledger.judgement(false)))
    }

    pub fn completeness(&self) -> Judgement {
        Judgement::worst(self.ledgers.iter().map(LedgerReport::completeness))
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

    pub fn calls_of(&self, (server, seam): &(String, Option<Seam>)) -> u64 {
        self.calls
            .tools
            .iter()
            .filter(|tool| tool.server == *server && tool.seam == *seam)
            .map(|tool| tool.calls)
            .sum()
    }

    pub fn session_count(&self) -> u64 {
        self.servers.values().map(|coverage| coverage.sessions).sum()
    }

    pub fn period(&self) -> Option<(UnixMs, UnixMs)> {
        self.servers
            .values()
            .map(|coverage| (coverage.first, coverage.last))
            .reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)))
    }
}
