//! The rows of one session in one file, boiled down to what completeness depends on.

use std::collections::HashSet;

use super::declared::Declared;
use super::finding::{Cause, Finding};
use crate::format::time::{Period, UnixMs};
use crate::format::{ChainValue, Counts, EndReason, Event, Key, Notice, Row};
use crate::ledger::inflight::OpenSession;
use crate::ledger::read::LineId;

/// The counts of `session_end` that declare something missing. Each has a kind of notice of the same name.
const UNLOGGED: [Key; 5] = [
    Key::OversizeFramesUnlogged,
    Key::UnparsedClientFrames,
    Key::RowsUnlogged,
    Key::Forgotten,
    Key::PayloadsUnstored,
];

#[derive(Clone, Copy)]
struct Position {
    /// The index of the file.
    file: usize,
    line: LineId,
}

/// At which ends something goes on beyond the rows that were read.
#[derive(Clone, Copy)]
pub struct Cut {
    pub at_start: bool,
    pub at_end: bool,
}

pub struct SessionPart {
    session: String,
    server: Option<String>,
    first: Position,
    last: Position,
    first_seq: u64,
    /// The `ts` of its first row.
    first_time: Option<UnixMs>,
    counts: Counts,
    rows: u64,
    last_chain: ChainValue,
    /// `None` if its `session_begin` is not among these rows.
    begin: Option<Begin>,
    end: Option<Claims>,
    /// The first gap in `seq`.
    gap: Option<(Position, Cause)>,
    /// What its notices declare as missing, in the order of `UNLOGGED`.
    unlogged: [u64; UNLOGGED.len()],
    /// Notices of a replaced ledger whose chain value is not that of the row before them.
    replaced: Vec<(Position, ChainValue)>,
    is_diverted: bool,
    /// The session was under way when the log declared a loss, which accounts for any rows that the session lacks.
    pub spans_loss: bool,
}

/// What `session_begin` says.
struct Begin {
    fail_closed: bool,
}

/// What `session_end` says.
struct Claims {
    time: Option<UnixMs>,
    reason: Option<EndReason>,
    all_saved: bool,
    counts: [(Key, Option<u64>); 3],
    unlogged: [u64; UNLOGGED.len()],
    unparsed_server_frames: u64,
}

impl SessionPart {
    pub fn new(row: Row, file: usize, line: LineId, seq: u64) -> Self {
        Self {
            session: row.text(Key::Session).unwrap_or_default().into(),
            server: row.text(Key::Server).map(String::from),
            first: Position { file, line },
            last: Position { file, line },
            first_seq: seq,
            first_time: row.time(Key::Ts),
            counts: Counts { seq: seq.wrapping_sub(1), ..Counts::default() },
            rows: 0,
            last_chain: ChainValue::default(),
            begin: None,
            end: None,
            gap: None,
            unlogged: Default::default(),
            replaced: Vec::new(),
            is_diverted: false,
            spans_loss: false,
        }
    }

    pub fn add(&mut self, row: Row, evt: Option<Event>, line: LineId, seq: u64) {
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

    fn check_seq(&mut self, seq: u64, position: Position) {
        if !self.goes_on_at(seq) {
            self.gap.get_or_insert((position, Cause::Gap { before: self.counts.seq, found: seq }));
        }
    }

    fn notice(&mut self, row: Row) {
        match row.word(Key::Kind).and_then(Notice::from_word) {
            Some(
                kind @ (Notice::OversizeFrames
                | Notice::UnparsedClientFrames
                | Notice::RowsUnlogged
                | Notice::Forgotten
                | Notice::PayloadsUnstored),
            ) => {
                let count = row.number(Key::Count).unwrap_or(1);
                self.add_unlogged(UNLOGGED.map(|key| if key.name() == kind.word() { count } else { 0 }));
            }
            Some(Notice::Diverted) => self.is_diverted = true,
            Some(Notice::LedgerReplaced)
                if row.word(Key::PreviousChain) != Some(self.last_chain.as_bytes()) =>
            {
                self.replaced.push((self.last, row.chain_value(Key::PreviousChain).unwrap_or_default()));
            }
            _ => {}
        }
    }

    /// A notice of unlogged rows counts the new ones. The other notices give the total so far.
    fn add_unlogged(&mut self, counts: [u64; UNLOGGED.len()]) {
        for ((total, count), key) in self.unlogged.iter_mut().zip(counts).zip(UNLOGGED) {
            *total = if key == Key::RowsUnlogged { total.saturating_add(count) } else { count.max(*total) };
        }
    }

    /// What the session declares as missing, in the order of `UNLOGGED`.
    fn declared_counts(&self) -> [u64; UNLOGGED.len()] {
        let at_end = self.end.as_ref().map(|claims| claims.unlogged).unwrap_or_default();
        std::array::from_fn(|index| self.unlogged[index].max(at_end[index]))
    }

    pub fn declared(&self) -> Declared {
        let [oversize_frames_unlogged, unparsed_client_frames, rows_unlogged, forgotten, payloads_unstored] =
            self.declared_counts();
        let end = self.end.as_ref();
        Declared {
            killed_sessions: end.is_some_and(|end| end.reason == Some(EndReason::RecorderKilled)).into(),
            oversize_frames_unlogged,
            unparsed_client_frames,
            unparsed_server_frames: end.map_or(0, |end| end.unparsed_server_frames),
            rows_unlogged,
            forgotten,
            payloads_unstored,
        }
    }

    pub fn goes_on_at(&self, seq: u64) -> bool {
        seq == self.counts.seq.wrapping_add(1)
    }

    pub fn first_seq(&self) -> u64 {
        self.first_seq
    }

    /// It is open at either end that is not among these rows.
    pub fn period(&self) -> Period {
        let last = self.end.as_ref().and_then(|end| end.time).map(|second| second + 999);
        Period::between(self.first_time.filter(|_| self.begin.is_some()), last)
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
        self.add_unlogged(next.unlogged);
        self.is_diverted |= next.is_diverted;
        self.spans_loss |= next.spans_loss;
        self.last = next.last;
        self.last_chain = next.last_chain;
        self.end = next.end;
    }

    /// Which of its ends may lie in a part of the log that was not read. `files` has the cuts of each ledger so far.
    pub fn cut_by(&self, files: &[Cut]) -> Cut {
        let began_earlier = self.begin.is_none() && self.first_seq > 1;
        Cut {
            at_start: began_earlier && files.get(self.first.file).is_some_and(|file| file.at_start),
            at_end: !self.is_ended() && files.get(self.last.file).is_some_and(|file| file.at_end),
        }
    }

    /// `heads` holds the last chain value of each file that was read.
    pub fn findings(
        &self,
        open: Option<&OpenSession>,
        heads: &HashSet<ChainValue>,
        cut: Cut,
    ) -> Vec<Finding> {
        // Release 1.0.0 takes a rotation for a replacement, and may name a segment that was not read.
        let names_unread_file = |position: &Position| cut.at_start && position.line == self.first.line;
        let unjoined = self
            .replaced
            .iter()
            .filter(|(position, chain)| !heads.contains(chain) && !names_unread_file(position));
        let mut causes: Vec<_> = unjoined.map(|(position, _)| (*position, Cause::Replaced)).collect();
        if self.begin.is_none() && !cut.at_start {
            causes.push((self.first, Cause::NoBegin));
        } else if self.begin.is_some() && self.first_seq != 1 {
            causes.push((self.first, Cause::Gap { before: 0, found: self.first_seq }));
        }
        causes.extend(self.gap.clone());
        let at_end = match (&self.end, open) {
            (Some(claims), _) => self.against(claims),
            (None, Some(open)) if !open.owes_rows => Vec::new(),
            (None, Some(open)) => vec![Cause::AwaitingRecovery(open.path.clone())],
            (None, None) if cut.at_end => Vec::new(),
            (None, None) => vec![Cause::NoEnd],
        };
        let is_final = self.is_ended();
        let declared = UNLOGGED.into_iter().zip(self.declared_counts()).filter(|&(_, count)| count > 0);
        causes.extend(declared.map(|(key, count)| (self.last, Cause::Unlogged { key, count, is_final })));
        causes.extend(self.is_diverted.then_some((self.last, Cause::Diverted)));
        causes.extend(at_end.into_iter().map(|cause| (self.last, cause)));
        causes.retain(|(_, cause)| !(self.spans_loss && cause.is_explained_by_lost_rows()));
        // A session that goes on after `ledger_replaced` has declared that its first rows are in another file.
        let shows_removal = |cause: &Cause| match cause {
            Cause::Gap { .. } | Cause::Counts { .. } => true,
            Cause::NoBegin => self.replaced.is_empty(),
            _ => false,
        };
        let finding = |(Position { file, line }, cause)| Finding {
            shows_removal: shows_removal(&cause),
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
        let count = |key| row.number(key).unwrap_or(0);
        Self {
            time: row.time(Key::Ts),
            reason: row.word(Key::Reason).and_then(EndReason::from_word),
            all_saved: row.flag(Key::AllSaved) == Some(true),
            counts: [
                (Key::RowsBeforeEnd, row.number(Key::RowsBeforeEnd)),
                (Key::Calls, row.number(Key::Calls)),
                (Key::Unanswered, Some(count(Key::Unanswered))),
            ],
            unlogged: UNLOGGED.map(count),
            unparsed_server_frames: count(Key::UnparsedServerFrames),
        }
    }
}
