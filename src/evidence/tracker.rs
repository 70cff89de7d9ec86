//! Follows a ledger line by line, and compares it with what pins and checkpoints say it once was.

use std::collections::{BTreeMap, VecDeque};

use super::pinfile::Pin;
use crate::format::Key;
use crate::format::merkle::{self, Edge, Hash};
use crate::format::segment::Opening;
use crate::ledger::read::{Line, LineId};

/// How a ledger differs from what was vouched for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Divergence {
    #[error("truncated: it has {has} rows, and had {had}")]
    Truncated { has: u64, had: u64 },
    #[error("rewritten: its first {0} rows are not what they were")]
    Rewritten(u64),
}

#[derive(Default)]
pub struct Tracker {
    pub rows: u64,
    /// `None` when nothing needs the tree.
    pub tree: Option<Edge>,
    /// The root, and the number of rows, at each size that was asked for.
    marks: BTreeMap<u64, Option<(Hash, u64)>>,
    /// The pins whose row has not been reached yet.
    pins: VecDeque<Pin>,
    /// The number of the latest row so far that has a pin.
    pub last_pinned_row: Option<u64>,
    /// The first row whose chain value differs from its pin.
    wrong_pin: Option<u64>,
    /// The first size of the tree at which an opening row gives it another edge.
    pub wrong_edge: Option<u64>,
    last_line: Option<LineId>,
}

impl Tracker {
    /// Starts after `rows` rows, whose tree is `tree`. `sizes` are those that `against_tree` will be asked about.
    pub fn new(rows: u64, tree: Option<Edge>, sizes: impl IntoIterator<Item = u64>, pins: &[Pin]) -> Self {
        let pins = pins.iter().filter(|pin| pin.rows > rows).cloned().collect();
        let marks = sizes.into_iter().map(|size| (size, None)).collect();
        let mut tracker = Self { rows, tree, marks, pins, ..Self::default() };
        tracker.mark();
        tracker
    }

    pub fn visit(&mut self, line: Line) {
        if let Some(row) = line.row {
            self.rows += 1;
            while let Some(pin) = self.pins.front().filter(|pin| pin.rows == self.rows) {
                if row.chain_value(Key::Chain).is_none_or(|chain| chain != pin.chain) {
                    self.wrong_pin.get_or_insert(self.rows);
                }
                self.last_pinned_row = Some(self.rows);
                self.pins.pop_front();
            }
        }
        let begins_file = self.last_line.replace(line.id).is_none_or(|last| last.segment != line.id.segment);
        if let Some(tree) = &mut self.tree {
            if begins_file && Opening::parse(line.text).is_some_and(|opening| opening.before.tree != *tree) {
                self.wrong_edge.get_or_insert(tree.size());
            }
            tree.push(merkle::leaf(line.text));
            self.mark();
        }
    }

    /// Notes the root, if the tree has just reached a size that was asked for.
    fn mark(&mut self) {
        if let Some(tree) = &self.tree
            && let Some(mark) = self.marks.get_mut(&tree.size())
        {
            *mark = Some((tree.root(), self.rows));
        }
    }

    /// Each size that was asked for and has been reached, with the root there.
    pub fn roots(&self) -> impl Iterator<Item = (u64, Hash)> {
        self.marks.iter().filter_map(|(&size, mark)| Some((size, mark.as_ref()?.0)))
    }

    pub fn leaves(&self) -> u64 {
        self.tree.as_ref().map_or(0, Edge::size)
    }

    /// For a reading that has stopped before the log's end.
    pub fn forget_later_pins(&mut self) {
        self.pins.clear();
    }

    pub fn against_pins(&self) -> Result<(), Divergence> {
        match (self.wrong_pin, self.pins.back()) {
            (Some(rows), _) => Err(Divergence::Rewritten(rows)),
            (None, Some(pin)) => Err(Divergence::Truncated { has: self.rows, had: pin.rows }),
            (None, None) => Ok(()),
        }
    }

    /// The number of rows that a tree covers, if the ledger starts with it.
    pub fn against_tree(&self, size: u64, root: &Hash) -> Result<u64, Divergence> {
        match (self.marks.get(&size).copied().flatten(), self.wrong_edge) {
            (Some((found, rows)), None) if found == *root => Ok(rows),
            (Some(_), wrong_edge) => Err(Divergence::Rewritten(wrong_edge.unwrap_or(size))),
            (None, _) => Err(Divergence::Truncated { has: self.leaves(), had: size }),
        }
    }
}
