//! The rows of one session in one file, boiled down to what completeness depends on.

use std::collections::HashSet;

use super::finding::{Cause, Finding};
use crate::format::{ChainValue, Counts, EndReason, Event, Key, Notice, Row};
use crate::ledger::inflight::{Liveness, OpenSession};

#[derive(Clone, Copy)]
struct Position {
    /// The index of the file.
    file: usize,
    line: u64,
}

pub struct SessionPart {
    session: String,
    server: Option<String>,
    first: Position,
    last: Position,
    first_seq: u64,
    counts: Counts,
    rows: u64,
    last_chain: ChainValue,
    /// `None` if its `session_begin` is not among these rows.
    begin: Option<Begin>,
    end: Option<Claims>,
    /// The first gap in `seq`.
    gap: Option<(Position, Cause)>,
    unlogged: u64,
    /// Notices of a replaced ledger whose chain value is not that of the row before them.
    replaced: Vec<(Position, ChainValue)>,
}

/// What `session_begin` says.
struct Begin {
    fail_closed: bool,
}

/// What `session_end` says.
struct Claims {
    reason: Option<EndReason>,
    all_saved: bool,
    counts: [(Key, Option<u64>); 3],
    unlogged: [(Key, u64); 4],
}

impl SessionPart {
    pub fn new(row: Row, file: usize, line: u64, seq: u64) -> Self {
        Self {
            session: row.text(Key::Session).unwrap_or_default().into(),
            server: row.text(Key::Server).map(String::from),
            first: Position { file, line },
            last: Position { file, line },
            first_seq: seq,
            counts: Counts { seq: seq.wrapping_sub(1), ..Counts::default() },
            rows: 0,
            last_chain: ChainValue::default(),
            begin: None,
            end: None,
            gap: None,
            unlogged: 0,
            replaced: Vec::new(),
        }
    }

    #[inline]
    pub fn add(&mut self, row: Row, evt: Option<Event>, line: u64, seq: u64) {
        self.last.line = line;
        self.check_seq(seq, self.last);
        self.counts.seq = seq;
        self.rows += 1;
        match evt {
            Some(Event::ToolCall) => self.counts.add_call(row.status()),
            Some(Event::SessionBegin) => {
                self.begin = Some(Begin { fail_closed: row.flag(Key::FailClosed) == Some(true) })
            }
            Some(Event::SessionEnd) => self.end = Some(Claims::of(row)),
            Some(Event::LedgerNotice) => self.notice(row),
            _ => {}
        }
        self.last_chain.set(row.word(Key::Chain).unwrap_or_default());
    }

    #[inline]
    fn check_seq(&mut self, seq: u64, position: Position) {
        if !self.goes_on_at(seq) {
            self.gap.get_or_insert((position, Cause::Gap { before: self.counts.seq, found: seq }));
        }
    }

    fn notice(&mut self, row: Row) {
        match row.word(Key::Kind).and_then(Notice::from_word) {
            Some(Notice::RowsUnlogged) => {
                self.unlogged = self.unlogged.saturating_add(row.number(Key::Count).unwrap_or(1))
            }
            Some(Notice::LedgerReplaced)
                if row.word(Key::PreviousChain) != Some(self.last_chain.as_bytes()) =>
            {
                self.replaced.push((self.last, row.chain_value(Key::PreviousChain).unwrap_or_default()));
            }
            _ => {}
        }
    }

    #[inline]
    pub fn goes_on_at(&self, seq: u64) -> bool {
        seq == self.counts.seq.wrapping_add(1)
    }

    pub fn first_seq(&self) -> u64 {
        self.first_seq
    }

    pub fn last_file(&self) -> usize {
        self.last.file
    }

    pub fn is_ended(&self) -> bool {
        self.end.is_some()
    }

    /// Whether it can be judged without reading any other file.
    pub fn stands_alone(&self) -> bool {
        self.begin.is_some() && self.is_ended() && self.replaced.is_empty()
    }

    pub fn may_go_on_with(&self, next: &Self) -> bool {
        !self.is_ended() && next.begin.is_none()
    }

    /// Appends the part of the same session that another file holds.
    pub fn join(&mut self, mut next: Self) {
        self.check_seq(next.first_seq, next.first);
        self.gap = self.gap.take().or(next.gap);
        next.replaced.retain(|(_, chain)| *chain != self.last_chain);
        self.replaced.append(&mut next.replaced);
        let calls = self.counts.calls + next.counts.calls;
        let unanswered = self.counts.unanswered + next.counts.unanswered;
        self.counts = Counts { seq: next.counts.seq, calls, unanswered };
        self.rows += next.rows;
        self.unlogged = self.unlogged.saturating_add(next.unlogged);
        self.last = next.last;
        self.last_chain = next.last_chain;
        self.end = next.end;
    }

    /// `heads` holds the last chain value of each file that was read.
    pub fn findings(&self, open: Option<&OpenSession>, heads: &HashSet<ChainValue>) -> Vec<Finding> {
        let unjoined = self.replaced.iter().filter(|(_, chain)| !heads.contains(chain));
        let mut causes: Vec<_> = unjoined.map(|(position, _)| (*position, Cause::Replaced)).collect();
        if self.begin.is_none() {
            causes.push((self.first, Cause::NoBegin));
        } else if self.first_seq != 1 {
            causes.push((self.first, Cause::Gap { before: 0, found: self.first_seq }));
        }
        causes.extend(self.gap.clone());
        let at_end = match (&self.end, open) {
            (Some(claims), _) => self.against(claims),
            (None, Some(open)) if open.state != Liveness::Gone => Vec::new(),
            (None, Some(open)) => vec![Cause::AwaitingRecovery(open.path.clone())],
            (None, None) => vec![Cause::NoEnd],
        };
        let declared =
            at_end.iter().any(|cause| matches!(cause, Cause::Unlogged { key: Key::RowsUnlogged, .. }));
        if self.unlogged > 0 && !declared {
            causes.push((self.last, Cause::Unlogged { key: Key::RowsUnlogged, count: self.unlogged }));
        }
        causes.extend(at_end.into_iter().map(|cause| (self.last, cause)));
        let finding = |(Position { file, line }, cause)| Finding {
            file,
            line: Some(line),
            session: self.session.clone(),
            server: self.server.clone(),
            cause,
        };
        causes.into_iter().map(finding).collect()
    }

    /// What is wrong or missing, going by the session's `session_end`.
    fn against(&self, claims: &Claims) -> Vec<Cause> {
        let mut causes = Vec::new();
        // Where rows are known to be missing, counts that disagree would only say so again.
        if self.begin.is_some() && self.gap.is_none() {
            let found = [self.rows - 1, self.counts.calls, self.counts.unanswered];
            for ((key, claimed), found) in claims.counts.into_iter().zip(found) {
                causes.extend(claimed.filter(|&claimed| claimed != found).map(|claimed| Cause::Counts {
                    key,
                    claimed,
                    found,
                }));
            }
        }
        let unlogged = claims.unlogged.into_iter().filter(|&(_, count)| count > 0);
        causes.extend(unlogged.map(|(key, count)| Cause::Unlogged { key, count }));
        // A fail-closed recorder writes each call down before it forwards it, so a kill loses none. So does any
        // recorder that expects a kill.
        let fail_closed = self.begin.as_ref().is_some_and(|begin| begin.fail_closed);
        match claims.reason {
            Some(EndReason::RecorderKilled) if !fail_closed && !claims.all_saved => {
                causes.push(Cause::Killed)
            }
            // Release 1.0.0 also gave this reason to a session that had only begun.
            Some(EndReason::Abandoned) if self.rows > 2 => causes.push(Cause::Abandoned),
            _ => {}
        }
        causes
    }
}

impl Claims {
    fn of(row: Row) -> Self {
        let count = |key| (key, row.number(key).unwrap_or(0));
        Self {
            reason: row.word(Key::Reason).and_then(EndReason::from_word),
            all_saved: row.flag(Key::AllSaved) == Some(true),
            counts: [
                (Key::RowsBeforeEnd, row.number(Key::RowsBeforeEnd)),
                (Key::Calls, row.number(Key::Calls)),
                (Key::Unanswered, Some(count(Key::Unanswered).1)),
            ],
            unlogged: [
                Key::OversizeFramesUnlogged,
                Key::UnparsedClientFrames,
                Key::RowsUnlogged,
                Key::Forgotten,
            ]
            .map(count),
        }
    }
}
