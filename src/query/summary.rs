//! `report`: what a set of ledgers covers, as data that the terminal, JSON and HTML all show.

use std::path::PathBuf;

use serde::Serialize;

use super::changes::{Changes, ToolChange};
use super::sessions::{Servers, SessionSummary, Sessions};
use super::survey::{LedgerReport, Survey};
use super::tally::{Tallied, Tally, Tool};
use crate::format::time::{self, UnixMs};
use crate::format::{EndReason, Event, Key, Row, Seam, Status};
use crate::ledger::read::{Judgement, Line};

/// Killed sessions, and the frames and rows that `session_end` rows declare as missing, summed over all sessions.
/// What was `forgotten` at a limit is not summed: it is a finding about its session.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Declared {
    pub killed_sessions: u64,
    pub oversize_frames_unlogged: u64,
    pub unparsed_client_frames: u64,
    pub unparsed_server_frames: u64,
    pub rows_unlogged: u64,
}

impl Declared {
    fn add(&mut self, end: Row) {
        let reason = end.word(Key::Reason).and_then(EndReason::from_word);
        self.killed_sessions += u64::from(reason == Some(EndReason::RecorderKilled));
        let sums = [
            (&mut self.oversize_frames_unlogged, Key::OversizeFramesUnlogged),
            (&mut self.unparsed_client_frames, Key::UnparsedClientFrames),
            (&mut self.unparsed_server_frames, Key::UnparsedServerFrames),
            (&mut self.rows_unlogged, Key::RowsUnlogged),
        ];
        for (sum, key) in sums {
            *sum = sum.saturating_add(end.number(key).unwrap_or(0));
        }
    }
}

pub struct Summary {
    pub ledgers: Vec<LedgerReport>,
    pub servers: Servers,
    /// The latest, newest first.
    pub sessions: Vec<SessionSummary>,
    pub calls: Tallied,
    pub declared: Declared,
    pub tool_changes: Vec<ToolChange>,
}

#[derive(Default)]
struct Builder {
    sessions: Sessions,
    tally: Tally,
    changes: Changes,
    declared: Declared,
    /// The last row's `ts`, as text and parsed. Most rows share it with the row before, and so need no parsing.
    last_ts: Vec<u8>,
    last_time: UnixMs,
}

impl Builder {
    #[inline]
    fn visit(&mut self, file: usize, line: Line) {
        let Some(row) = line.row else { return };
        let Some(evt) = row.evt() else { return };
        let time = self.time_of(row);
        self.sessions.add(row, evt, time);
        match evt {
            Event::ToolCall | Event::ToolOutcome => self.tally.add(row, evt, time, file, line),
            Event::ToolsList => self.changes.page(row),
            Event::SessionEnd => {
                self.declared.add(row);
                self.changes.cut_short(row.session_id().unwrap_or_default());
            }
            Event::SessionBegin
            | Event::McpInitialize
            | Event::McpRequest
            | Event::LedgerNotice
            | Event::UserPrompt => {}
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
    pub fn read(survey: &Survey, paths: &[PathBuf]) -> Self {
        let mut builder = Builder::default();
        let ledgers = survey.run(paths, |file, line| builder.visit(file, line));
        let (sessions, servers) = builder.sessions.finish();
        Self {
            ledgers,
            servers,
            sessions,
            calls: builder.tally.finish(),
            declared: builder.declared,
            tool_changes: builder.changes.finish(),
        }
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

    /// The times of the first row and of the last.
    pub fn period(&self) -> Option<(UnixMs, UnixMs)> {
        self.servers
            .values()
            .map(|coverage| (coverage.first, coverage.last))
            .reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)))
    }
}
