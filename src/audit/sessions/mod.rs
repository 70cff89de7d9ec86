//! Judges whether the sessions in a set of ledgers are complete.
//!
//! A ledger's segments count as one file here. A session that begins and ends within one file is judged at its end
//! and forgotten. The others are kept until all files have been read, so that files which another program has rotated
//! can be joined in whatever order they were given.

mod declared;
mod finding;
mod session_part;

use std::cell::LazyCell;
use std::collections::{BTreeMap, HashMap, HashSet};

pub use declared::Declared;
pub use finding::{Cause, Finding};
use session_part::{Cut, SessionPart};

use crate::format::time::Period;
use crate::format::{ChainValue, Event, Key, LostRows, Notice, Row};
use crate::ledger::inflight::{Liveness, OpenSession};
use crate::ledger::read::log::LogReport;
use crate::ledger::read::{Judgement, Line};

/// Findings past this many are counted, not listed.
const LISTED: usize = 1000;

#[derive(Default)]
pub struct SessionCheck {
    /// Only the sessions that overlap it are judged.
    period: Period,
    /// The session of the last row, which most rows share with the row before.
    current: Option<(Vec<u8>, SessionPart)>,
    /// The other sessions of this file that have not ended.
    others: HashMap<Vec<u8>, SessionPart>,
    /// Parts of sessions that may go on in another file.
    loose: BTreeMap<Vec<u8>, Vec<SessionPart>>,
    /// In-flight files by session, with the index of their ledger.
    open: BTreeMap<Vec<u8>, (usize, OpenSession)>,
    /// The last chain value of each file that has been read.
    heads: HashSet<ChainValue>,
    /// For each ledger: at which ends only a part of its log was read.
    cuts: Vec<Cut>,
    file: usize,
    outcome: Completeness,
}

#[derive(Debug, Default)]
pub struct Completeness {
    pub findings: Vec<Finding>,
    /// By the index of the file.
    pub files: Vec<SessionCounts>,
    pub losses: Vec<DeclaredLoss>,
}

/// What a `log_lost` notice says, and whether a `loss_acknowledged` follows it.
#[derive(Clone, Copy, Debug)]
pub struct DeclaredLoss {
    /// The index of the file.
    pub file: usize,
    pub rows: LostRows,
    pub is_acknowledged: bool,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct SessionCounts {
    pub sessions: u64,
    /// Sessions whose recorder is running, and hook sessions that may yet get events.
    pub running: u64,
    /// The hook sessions among those.
    pub unended: u64,
    /// Sessions that began before the part of the log that was read, and those that go on after it.
    pub begun_earlier: u64,
    pub going_on: u64,
    /// Findings that show something to be missing.
    pub incomplete: u64,
    /// Whether any of those shows that rows were removed.
    pub shows_removal: bool,
    /// Findings that show only that something may be missing.
    pub unsure: u64,
    pub declared: Declared,
    /// Sessions that have an in-flight file beside this ledger, and no row in any file that was read.
    pub rowless: u64,
}

impl SessionCounts {
    fn count_open(&mut self, state: Liveness) {
        self.running += u64::from(matches!(state, Liveness::Running | Liveness::Unended));
        self.unended += u64::from(state == Liveness::Unended);
    }

    /// Whether the file's sessions are complete.
    pub fn judgement(&self) -> Judgement {
        if self.incomplete > 0 {
            Judgement::Bad
        } else if self.unsure > 0 {
            Judgement::Unsure
        } else {
            Judgement::Good
        }
    }
}

impl SessionCheck {
    pub fn new(period: Period) -> Self {
        Self { period, ..Self::default() }
    }

    pub fn begin_file(&mut self, open: &[OpenSession]) {
        self.file = self.outcome.files.len();
        self.outcome.files.push(SessionCounts::default());
        self.open.extend(
            open.iter().map(|session| (session.id.clone().into_bytes(), (self.file, session.clone()))),
        );
    }

    pub fn visit(&mut self, line: Line) {
        let Some(row) = line.row else { return };
        let Some(id) = row.session_id() else { return self.visit_standalone(row) };
        let Some(evt) = row.word(Key::Evt) else { return };
        let Some(seq) = row.number(Key::Seq) else { return };
        let evt = Event::from_word(evt);
        if self.current.as_ref().is_none_or(|(current, _)| current != id) {
            let next = self.others.remove_entry(id);
            self.others.extend(std::mem::replace(&mut self.current, next));
        }
        // The Python original can use one id for two sessions. Only a second `session_begin` tells them apart.
        if evt == Some(Event::SessionBegin)
            && self.current.as_ref().is_some_and(|(_, part)| !part.goes_on_at(seq))
        {
            self.set_aside();
        }
        let (_, part) = self.current.get_or_insert_with(|| {
            self.outcome.files[self.file].sessions += 1;
            let mut part = SessionPart::new(row, self.file, line.id, seq);
            part.spans_loss =
                seq > 1 && self.outcome.losses.last().is_some_and(|loss| loss.file == self.file);
            (id.into(), part)
        });
        part.add(row, evt, line.id, seq);
        if evt == Some(Event::SessionEnd) {
            self.open.remove(id);
            self.set_aside();
        }
    }

    fn visit_standalone(&mut self, row: Row) {
        let losses = &mut self.outcome.losses;
        let is_pending = |loss: &mut DeclaredLoss| loss.file == self.file && !loss.is_acknowledged;
        match row
            .word(Key::Kind)
            .and_then(Notice::from_word)
            .filter(|_| row.evt() == Some(Event::LedgerNotice))
        {
            Some(Notice::LogLost) => {
                // A notice covers all that is not yet acknowledged, and so takes the place of the one before.
                losses.pop_if(is_pending);
                losses.push(DeclaredLoss {
                    file: self.file,
                    rows: LostRows::of_notice(row),
                    is_acknowledged: false,
                });
                for part in self.others.values_mut().chain(self.current.iter_mut().map(|(_, part)| part)) {
                    part.spans_loss = true;
                }
            }
            Some(Notice::LossAcknowledged) => {
                let pending = losses.pop_if(is_pending);
                losses.extend(pending.map(|loss| DeclaredLoss { is_acknowledged: true, ..loss }));
            }
            _ => {}
        }
    }

    /// Judges the current session now, or keeps it for later if another file may hold more of it.
    fn set_aside(&mut self) {
        match self.current.take() {
            Some((_, part)) if part.stands_alone() => self.judge(&part, None),
            Some((id, part)) => self.loose.entry(id).or_default().push(part),
            None => {}
        }
    }

    pub fn end_file(&mut self, log: &LogReport) {
        for (id, part) in self.current.take().into_iter().chain(self.others.drain()) {
            self.loose.entry(id).or_default().push(part);
        }
        self.heads.extend(log.files.iter().flat_map(|file| [&file.follows, &file.head]).flatten().cloned());
        self.cuts.push(Cut { at_start: log.is_cut_at_start, at_end: log.is_cut_at_end });
    }

    /// `elsewhere` gives the open sessions of ledgers that were not read. A file that has been renamed may hold their
    /// first rows.
    pub fn finish(mut self, elsewhere: impl Fn() -> Vec<OpenSession>) -> Completeness {
        let elsewhere = LazyCell::new(|| {
            elsewhere()
                .into_iter()
                .map(|open| (open.id.clone().into_bytes(), open))
                .collect::<HashMap<_, _>>()
        });
        for (id, mut parts) in std::mem::take(&mut self.loose) {
            parts.sort_by_key(SessionPart::first_seq);
            let mut sessions: Vec<SessionPart> = Vec::new();
            for part in parts {
                match sessions.last_mut() {
                    Some(session) if session.may_go_on_with(&part) => session.join(part),
                    _ => sessions.push(part),
                }
            }
            let lacks_end = sessions.iter().any(|session| !session.is_ended());
            let open = self.open.remove(&id).map(|(_, open)| open);
            let open = open.or_else(|| if lacks_end { elsewhere.get(&id).cloned() } else { None });
            for session in &sessions {
                self.judge(session, open.as_ref());
            }
        }
        for (file, open) in std::mem::take(&mut self.open).into_values() {
            if self.cuts[file].at_end {
                continue;
            }
            self.outcome.files[file].count_open(open.state);
            self.outcome.files[file].rowless += 1;
            if open.owes_rows {
                let cause = Cause::AwaitingRecovery(open.path);
                self.add(Finding {
                    file,
                    line: None,
                    session: open.id,
                    server: None,
                    cause,
                    shows_removal: false,
                });
            }
        }
        self.outcome.findings.sort_by_key(|finding| (finding.file, finding.line));
        self.outcome
    }

    fn judge(&mut self, session: &SessionPart, open: Option<&OpenSession>) {
        if !session.period().overlaps(self.period) {
            self.outcome.files[session.last_file()].sessions -= 1;
            return;
        }
        let cut = session.cut_by(&self.cuts);
        let open = open.filter(|_| !cut.at_end);
        let counts = &mut self.outcome.files[session.last_file()];
        counts.begun_earlier += u64::from(cut.at_start);
        counts.going_on += u64::from(cut.at_end);
        counts.declared = counts.declared.plus(session.declared());
        if let Some(open) = open.filter(|_| !session.is_ended()) {
            counts.count_open(open.state);
        }
        for finding in session.findings(open, &self.heads, cut) {
            self.add(finding);
        }
    }

    fn add(&mut self, finding: Finding) {
        let counts = &mut self.outcome.files[finding.file];
        counts.shows_removal |= finding.shows_removal;
        let count = if finding.cause.is_certain() { &mut counts.incomplete } else { &mut counts.unsure };
        *count += 1;
        if *count <= LISTED as u64 {
            self.outcome.findings.push(finding);
        }
    }
}
