//! Walks one file's lines in order, judges its chain, and shows each line to a visitor.
//!
//! After a mismatch the walk goes on from the value that the row claims, so one edit is one break.

use serde::Serialize;

use super::check::{Block, ChainLink, CheckedLine, Checker};
use super::judgement::Judgement;
use super::line_id::LineId;
use crate::format::chain::{ChainValue, TornRun};
use crate::format::pack::Manifest;
use crate::format::segment::Opening;
use crate::format::{Event, Key, Notice, Row};
use crate::json::{Scanner, string};

/// Breaks and torn lines past this many are counted, not listed.
const LISTED: usize = 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum VerifiedScope {
    Full,
    Empty,
    BoundedPrechainSkipped,
    Unreadable,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{line}: {kind}")]
pub struct Break {
    pub line: LineId,
    pub kind: BreakKind,
}

/// These words are part of the format.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum BreakKind {
    #[error("chain mismatch")]
    Mismatch,
    #[error("unparseable")]
    Unparseable,
    #[error("not a JSON object")]
    NotAnObject,
    #[error("duplicate key '{0}'")]
    DuplicateKey(String),
    #[error("non-string chain value")]
    NonString,
    #[error("unchained row after chain began")]
    Unchained,
    #[error("unchained (prechain) row rejected in strict mode")]
    Prechain,
}

#[derive(Clone, Debug, Default)]
pub struct ChainVerdict {
    /// The lines that are not blank.
    pub leaves: u64,
    pub rows: u64,
    pub chained: u64,
    /// Rows without a chain value from before the chain began.
    pub prechain: u64,
    pub breaks: u64,
    /// The first few breaks.
    pub first_breaks: Vec<Break>,
    /// Torn lines that a notice names.
    pub torn: u64,
    /// Where the first few runs of those begin.
    pub first_torn: Vec<LineId>,
    /// The value that the last chained row claims.
    pub head: Option<ChainValue>,
    pub(super) strict: bool,
}

impl ChainVerdict {
    pub fn scope(&self) -> VerifiedScope {
        match self {
            Self { rows: 0, breaks: 0, .. } => VerifiedScope::Empty,
            Self { prechain: 1.., strict: false, .. } => VerifiedScope::BoundedPrechainSkipped,
            _ => VerifiedScope::Full,
        }
    }

    /// Whether the chain holds. An empty ledger, or one that begins with unchained rows, is `Unsure`.
    pub fn judgement(&self) -> Judgement {
        if self.breaks > 0 {
            Judgement::Bad
        } else if self.scope() == VerifiedScope::Full {
            Judgement::Good
        } else {
            Judgement::Unsure
        }
    }

    /// Adds the verdict on the log's next file.
    pub fn append(&mut self, next: Self) {
        self.leaves += next.leaves;
        self.rows += next.rows;
        self.chained += next.chained;
        self.prechain += next.prechain;
        self.breaks += next.breaks;
        self.torn += next.torn;
        self.first_breaks.extend(next.first_breaks);
        self.first_breaks.truncate(LISTED);
        self.first_torn.extend(next.first_torn);
        self.first_torn.truncate(LISTED);
        self.head = next.head.or(self.head.take());
        self.strict = next.strict;
    }

    fn add_break(&mut self, line: LineId, kind: BreakKind) {
        self.breaks += 1;
        if self.first_breaks.len() < LISTED {
            self.first_breaks.push(Break { line, kind });
        }
    }
}

/// A line that is not blank.
#[derive(Clone, Copy)]
pub struct Line<'a> {
    pub id: LineId,
    /// Where its text begins in its file. `None` if the text cannot be read from there again, as in a pipe or a gzipped file.
    pub offset: Option<u64>,
    /// Without its line ending.
    pub text: &'a [u8],
    pub row: Option<Row<'a>>,
    /// It is a row, and its chain value holds.
    pub sound: bool,
}

/// The state of a walk along one ledger's chain.
pub struct ChainWalk {
    verdict: ChainVerdict,
    segment: Option<u64>,
    /// The offset of the next block in its file, if that is a plain one.
    pub(super) offset: Option<u64>,
    pack: Option<PackPlace>,
    lines: u64,
    leaves: u64,
    /// The chain value that the next row must follow.
    previous: ChainValue,
    torn: Option<Torn>,
    checker: Checker,
    scratch: Block,
}

/// In a pack the chain starts again with each segment, at an opening row that must name the place where it stands.
struct PackPlace {
    first_index: u64,
    /// The value that the latest row claims. `None` before the first.
    last_chain: Option<ChainValue>,
}

/// The lines since the last row that are no rows. They count as breaks, unless the next row is a `torn_line`
/// notice that names them.
struct Torn {
    run: TornRun,
    first_line: LineId,
    /// The verdict as it stood before them.
    before: ChainVerdict,
}

impl ChainWalk {
    pub fn new(strict: bool) -> Self {
        let verdict = ChainVerdict { strict, ..ChainVerdict::default() };
        let previous = ChainValue::genesis();
        Self {
            verdict,
            segment: None,
            offset: None,
            pack: None,
            lines: 0,
            leaves: 0,
            previous,
            torn: None,
            checker: Checker::default(),
            scratch: Block::default(),
        }
    }

    /// Goes on after a row with this chain value. Line numbers and counts start again.
    pub fn after(chain: &ChainValue) -> Self {
        Self { previous: chain.clone(), ..Self::new(true) }
    }

    /// Has it take the lines of a pack.
    pub fn in_pack(self, manifest: &Manifest) -> Self {
        let pack = PackPlace { first_index: manifest.before.tree.size(), last_chain: None };
        Self { previous: manifest.previous_chain.clone(), pack: Some(pack), ..self }
    }

    /// Has its lines say that they are in this closed segment.
    pub fn in_segment(self, segment: u64) -> Self {
        Self { segment: Some(segment), ..self }
    }

    /// Takes the next whole lines.
    pub fn feed(&mut self, text: &[u8], visit: &mut impl FnMut(Line)) {
        let mut block = std::mem::take(&mut self.scratch);
        self.checker.check(text, Some(&self.previous), &mut block);
        self.absorb(text, &block, visit);
        self.scratch = block;
    }

    pub fn verdict(&self) -> ChainVerdict {
        let head = (self.verdict.chained > 0).then(|| self.previous.clone());
        ChainVerdict { head, leaves: self.leaves, ..self.verdict.clone() }
    }

    /// Takes whole lines that have been checked elsewhere.
    pub(super) fn absorb(&mut self, text: &[u8], block: &Block, visit: &mut impl FnMut(Line)) {
        for checked in &block.lines {
            let id = LineId { segment: self.segment, number: self.lines + checked.index + 1 };
            let text = &text[checked.span.clone()];
            let row = Row { line: text, fields: &block.fields[checked.fields.clone()], index: &checked.keys };
            let is_row = !matches!(checked.link, ChainLink::Unparseable | ChainLink::NotAnObject);
            let offset = self.offset.map(|offset| offset + checked.span.start as u64);
            let mut line = Line { id, offset, text, row: is_row.then_some(row), sound: true };
            if checked.link == ChainLink::Holds && !checked.duplicate_key && self.torn.is_none() {
                self.verdict.rows += 1;
                self.verdict.chained += 1;
            } else {
                line.sound = self.judge(line, checked);
            }
            self.leaves += 1;
            if let Some(pack) = &mut self.pack
                && let Some(row) = line.row
            {
                let last = pack.last_chain.get_or_insert_with(ChainValue::genesis);
                if let Some(chain) = row.word(Key::Chain) {
                    last.set(chain);
                }
            }
            visit(line);
        }
        self.lines += block.line_count;
        self.offset = self.offset.map(|offset| offset + text.len() as u64);
        if let Some(chain) = &block.last_chain {
            self.previous.clone_from(chain);
        }
    }

    /// The slow path of `absorb`: a line with a fault, the row after torn lines, or a block's first chained row,
    /// whose link could not be checked yet. Returns whether the line is sound.
    fn judge(&mut self, line: Line, checked: &CheckedLine) -> bool {
        let mut link = checked.link;
        let Some(row) = line.row else {
            let begin =
                || Torn { run: TornRun::default(), first_line: line.id, before: self.verdict.clone() };
            self.torn.get_or_insert_with(begin).run.push(line.text);
            self.verdict.add_break(
                line.id,
                if link == ChainLink::NotAnObject { BreakKind::NotAnObject } else { BreakKind::Unparseable },
            );
            return false;
        };
        if link == ChainLink::Unknown {
            link = self.link_after(&self.previous.clone(), line.text);
        }
        if link == ChainLink::Mismatch && self.opens_next_segment(line.text) {
            link = self.link_after(&ChainValue::genesis(), line.text);
        }
        if let Some(Torn { run, first_line, before }) =
            self.torn.take().filter(|torn| link == ChainLink::Holds && is_notice_of(row, &torn.run))
        {
            self.verdict = before;
            self.verdict.torn += run.lines;
            if self.verdict.first_torn.len() < LISTED {
                self.verdict.first_torn.push(first_line);
            }
        }
        let verdict = &mut self.verdict;
        verdict.rows += 1;
        if checked.duplicate_key {
            let key = Scanner::default().scan(line.text).ok().and_then(|row| row.duplicate_key());
            verdict.add_break(
                line.id,
                BreakKind::DuplicateKey(string::visible(&key.unwrap_or_default()).into()),
            );
        }
        let fault = match link {
            ChainLink::Unchained if verdict.chained > 0 => Some(BreakKind::Unchained),
            ChainLink::Unchained => {
                verdict.prechain += 1;
                verdict.strict.then_some(BreakKind::Prechain)
            }
            ChainLink::NonString => Some(BreakKind::NonString),
            _ => (link != ChainLink::Holds).then_some(BreakKind::Mismatch),
        };
        verdict.chained += u64::from(link != ChainLink::Unchained);
        if let Some(kind) = fault {
            verdict.add_break(line.id, kind);
        }
        link == ChainLink::Holds && !checked.duplicate_key
    }

    fn opens_next_segment(&self, line: &[u8]) -> bool {
        let Some(pack) = &self.pack else { return false };
        Opening::parse(line).is_some_and(|opening| {
            opening.before.tree.size() == pack.first_index + self.leaves
                && pack.last_chain.as_ref().is_none_or(|chain| *chain == opening.previous_chain)
        })
    }

    fn link_after(&mut self, previous: &ChainValue, line: &[u8]) -> ChainLink {
        self.checker.check(line, Some(previous), &mut self.scratch);
        self.scratch.lines.first().map_or(ChainLink::Mismatch, |again| again.link)
    }
}

/// Whether `row` is the notice of exactly this run of torn lines.
fn is_notice_of(row: Row, run: &TornRun) -> bool {
    row.evt() == Some(Event::LedgerNotice)
        && row.word(Key::Kind).and_then(Notice::from_word) == Some(Notice::TornLine)
        && row.number(Key::Length) == Some(run.length)
        && row.word(Key::Digest) == Some(run.digest().to_string().as_bytes())
}
