//! Walks a ledger's lines in order, judges its chain, and shows each line to a visitor.
//!
//! After a mismatch the walk goes on from the value that the row claims, so one edit is one break.

use std::sync::{Condvar, Mutex, PoisonError};

use serde::Serialize;

use super::chain::{GENESIS, TornRun};
use super::check::{Block, Checked, Checker, Link};
use super::{Event, Key, Notice, ReadError, Row, Source};
use crate::json::{Scanner, string};

const BLOCK_SIZE: usize = 512 << 10;
const MAX_THREADS: usize = 8;
/// Breaks and torn lines past this many are counted, not listed.
const LISTED: usize = 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Scope {
    Full,
    Empty,
    BoundedPrechainSkipped,
    Unreadable,
}

#[derive(Clone, Debug, Default)]
pub struct Verdict {
    pub rows: u64,
    pub chained: u64,
    pub prechain: u64,
    pub breaks: u64,
    /// The first few, each as `line N: what`.
    pub first_breaks: Vec<String>,
    /// Torn lines that a notice names.
    pub torn: u64,
    /// Where the first few runs of those begin.
    pub first_torn: Vec<u64>,
    /// The value that the last chained row claims.
    pub head: Option<String>,
    strict: bool,
}

impl Verdict {
    pub fn scope(&self) -> Scope {
        match self {
            Self { rows: 0, breaks: 0, .. } => Scope::Empty,
            Self { prechain: 1.., strict: false, .. } => Scope::BoundedPrechainSkipped,
            _ => Scope::Full,
        }
    }

    /// Whether the chain holds; `None` if nothing is broken but not everything could be checked.
    pub fn ok(&self) -> Option<bool> {
        if self.breaks > 0 { Some(false) } else { (self.scope() == Scope::Full).then_some(true) }
    }

    fn add_break(&mut self, line: u64, what: &str) {
        self.breaks += 1;
        if self.first_breaks.len() < LISTED {
            self.first_breaks.push(format!("line {line}: {what}"));
        }
    }
}

/// A line that is not blank.
#[derive(Clone, Copy)]
pub struct Line<'a> {
    /// From 1, counting blank lines too.
    pub number: u64,
    /// Without its line ending.
    pub text: &'a [u8],
    pub row: Option<Row<'a>>,
    /// It is a row, and its chain value holds.
    pub sound: bool,
}

/// The judgement so far.
pub struct Walk {
    verdict: Verdict,
    lines: u64,
    previous: Vec<u8>,
    /// Lines that are no rows since the last row, and the verdict as it stood before them.
    torn: Option<(TornRun, u64, Verdict)>,
    checker: Checker,
    scratch: Block,
}

impl Walk {
    pub fn new(strict: bool) -> Self {
        let (verdict, previous) = (Verdict { strict, ..Verdict::default() }, GENESIS.into());
        Self {
            verdict,
            lines: 0,
            previous,
            torn: None,
            checker: Checker::default(),
            scratch: Block::default(),
        }
    }

    /// Goes on after a row with this chain value. Line numbers and counts start anew.
    pub fn after(chain: &str) -> Self {
        Self { previous: chain.into(), ..Self::new(true) }
    }

    /// Takes the next whole lines.
    pub fn feed(&mut self, text: &[u8], visit: &mut impl FnMut(Line)) {
        let mut block = std::mem::take(&mut self.scratch);
        self.checker.check(text, Some(&self.previous), &mut block);
        self.absorb(text, &block, visit);
        self.scratch = block;
    }

    pub fn verdict(&self) -> Verdict {
        let head = (self.verdict.chained > 0).then(|| string::visible(&self.previous).into_owned());
        Verdict { head, ..self.verdict.clone() }
    }

    fn absorb(&mut self, text: &[u8], block: &Block, visit: &mut impl FnMut(Line)) {
        for checked in &block.lines {
            let (number, text) = (self.lines + checked.index + 1, &text[checked.span.clone()]);
            let row = Row { line: text, fields: &block.fields[checked.fields.clone()] };
            let is_row = !matches!(checked.link, Link::Unparseable | Link::NotAnObject);
            let mut line = Line { number, text, row: is_row.then_some(row), sound: true };
            if checked.link == Link::Holds && !checked.duplicate_key && self.torn.is_none() {
                self.verdict.rows += 1;
                self.verdict.chained += 1;
            } else {
                line.sound = self.judge(line, checked);
            }
            visit(line);
        }
        self.lines += block.line_count;
        if let Some(chain) = &block.last_chain {
            self.previous.clone_from(chain);
        }
    }

    /// Everything but a sound row in the middle of a block. Returns whether the line is sound.
    fn judge(&mut self, line: Line, checked: &Checked) -> bool {
        let mut link = checked.link;
        let Some(row) = line.row else {
            let (run, ..) =
                self.torn.get_or_insert_with(|| (TornRun::default(), line.number, self.verdict.clone()));
            run.push(line.text);
            self.verdict.add_break(
                line.number,
                if link == Link::NotAnObject { "not a JSON object" } else { "unparseable" },
            );
            return false;
        };
        if link == Link::Unknown {
            self.checker.check(line.text, Some(&self.previous), &mut self.scratch);
            link = self.scratch.lines.first().map_or(Link::Mismatch, |again| again.link);
        }
        if let Some((run, first, before)) =
            self.torn.take().filter(|(run, ..)| link == Link::Holds && names(row, run))
        {
            self.verdict = before;
            self.verdict.torn += run.lines;
            self.verdict.first_torn.extend((self.verdict.first_torn.len() < LISTED).then_some(first));
        }
        let verdict = &mut self.verdict;
        verdict.rows += 1;
        if checked.duplicate_key {
            let key = Scanner::default().scan(line.text).ok().and_then(|row| row.duplicate_key());
            verdict.add_break(
                line.number,
                &format!("duplicate key '{}'", string::visible(&key.unwrap_or_default())),
            );
        }
        let fault = match link {
            Link::Unchained if verdict.chained > 0 => Some("unchained row after chain began"),
            Link::Unchained => {
                verdict.prechain += 1;
                verdict.strict.then_some("unchained (prechain) row rejected in strict mode")
            }
            Link::NonString => Some("non-string chain value"),
            _ => (link != Link::Holds).then_some("chain mismatch"),
        };
        verdict.chained += u64::from(link != Link::Unchained);
        fault.inspect(|fault| verdict.add_break(line.number, fault));
        link == Link::Holds && !checked.duplicate_key
    }
}

/// Whether `row` is the notice of exactly this run of torn lines.
fn names(row: Row, run: &TornRun) -> bool {
    row.evt() == Some(Event::LedgerNotice)
        && row.word(Key::Kind).and_then(Notice::from_word) == Some(Notice::TornLine)
        && row.number(Key::Length) == Some(run.length)
        && row.word(Key::Digest) == Some(run.digest().to_string().as_bytes())
}

/// Walks a whole ledger in memory that does not grow with its length. Blocks are checked on all cores, and
/// their lines visited one at a time, in order.
pub fn walk(source: &mut Source, walk: Walk, visit: impl FnMut(Line) + Send) -> Result<Verdict, ReadError> {
    let blocks = source.len.map_or(usize::MAX, |len| (len / BLOCK_SIZE as u64) as usize + 1);
    let threads = std::thread::available_parallelism().map_or(1, usize::from).min(MAX_THREADS).min(blocks);
    // Each holds the number of the block whose turn it is there.
    let reading = Mutex::new((0u64, source, Ok(())));
    let (judging, turn) = (Mutex::new((0u64, walk, visit)), Condvar::new());
    let work = || {
        let (mut buffer, mut checker, mut block) = (Vec::new(), Checker::default(), Block::default());
        loop {
            let (number, text) = {
                let (next, source, outcome) = &mut *reading.lock().unwrap_or_else(PoisonError::into_inner);
                match outcome.is_ok().then(|| source.next_block(&mut buffer, BLOCK_SIZE)) {
                    None | Some(Ok([])) => return,
                    Some(Err(error)) => return *outcome = Err(error),
                    Some(Ok(text)) => (std::mem::replace(next, *next + 1), text),
                }
            };
            checker.check(text, None, &mut block);
            let waiting = judging.lock().unwrap_or_else(PoisonError::into_inner);
            let mut guard = turn
                .wait_while(waiting, |(next, ..)| *next != number)
                .unwrap_or_else(PoisonError::into_inner);
            let (next, walk, visit) = &mut *guard;
            *next += 1;
            turn.notify_all();
            walk.absorb(text, &block, visit);
        }
    };
    std::thread::scope(|scope| {
        (1..threads).for_each(|_| drop(std::thread::Builder::new().spawn_scoped(scope, work)));
        work();
    });
    reading.into_inner().unwrap_or_else(PoisonError::into_inner).2?;
    Ok(judging.into_inner().unwrap_or_else(PoisonError::into_inner).1.verdict())
}
