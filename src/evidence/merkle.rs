//! The Merkle tree of RFC 6962, from a stream of leaves and in memory logarithmic in their number.

use std::ops::Range;

use sha2::{Digest, Sha256};

pub type Hash = [u8; 32];

pub fn leaf(data: &[u8]) -> Hash {
    Sha256::new_with_prefix([0]).chain_update(data).finalize().into()
}

pub fn node(left: &Hash, right: &Hash) -> Hash {
    Sha256::new_with_prefix([1]).chain_update(left).chain_update(right).finalize().into()
}

/// A tree's right edge: the roots of its complete subtrees, largest first. It is all that appending needs.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Edge {
    size: u64,
    nodes: Vec<Hash>,
}

impl Edge {
    pub fn from_parts(size: u64, nodes: Vec<Hash>) -> Option<Self> {
        (nodes.len() == size.count_ones() as usize && size <= i64::MAX as u64).then_some(Self { size, nodes })
    }

    pub fn size(&self) -> u64 {
        self.size
    }

    pub fn nodes(&self) -> &[Hash] {
        &self.nodes
    }

    pub fn push(&mut self, leaf: Hash) {
        let merged = self.nodes.drain(self.nodes.len() - self.size.trailing_ones() as usize..);
        let hash = merged.rfold(leaf, |right, left| node(&left, &right));
        self.nodes.push(hash);
        self.size += 1;
    }

    pub fn root(&self) -> Hash {
        self.nodes
            .iter()
            .copied()
            .rev()
            .reduce(|right, left| node(&left, &right))
            .unwrap_or_else(|| Sha256::digest([]).into())
    }
}

/// Builds one proof as the leaves go by. Subtrees left of the pivot are on the edge of the tree up to there.
pub struct Prover {
    /// The subtrees whose roots make up the proof, deepest first.
    parts: Vec<(Range<u64>, Edge)>,
    pivot: u64,
    before: Edge,
    next: u64,
}

/// Where a subtree of two leaves or more splits.
fn middle(range: &Range<u64>) -> u64 {
    range.start + (1 << (range.end - range.start - 1).ilog2())
}

impl Prover {
    /// That the leaf at `index` is in the tree of `size` leaves.
    pub fn inclusion(index: u64, size: u64) -> Self {
        let (mut parts, mut range) = (Vec::new(), 0..size);
        while range.end - range.start > 1 {
            parts.push(descend(&mut range, index));
        }
        Self::new(parts, index, Edge::default())
    }

    /// That the tree of `size` leaves extends that of `old`. The leaves given begin after `known`, of `old` or fewer.
    pub fn consistency(old: u64, size: u64, known: Edge) -> Self {
        let (mut parts, mut range) = (Vec::new(), 0..size);
        while (1..range.end).contains(&old) {
            parts.push(descend(&mut range, old - 1));
        }
        parts.extend((range.start > 0).then_some(range));
        Self::new(parts, old, known)
    }

    fn new(parts: Vec<Range<u64>>, pivot: u64, before: Edge) -> Self {
        Self {
            parts: parts.into_iter().rev().map(|range| (range, Edge::default())).collect(),
            pivot,
            next: before.size,
            before,
        }
    }

    pub fn push(&mut self, leaf: Hash) {
        if self.next < self.pivot {
            self.before.push(leaf);
        } else if let Some((_, subtree)) =
            self.parts.iter_mut().rfind(|(range, _)| range.contains(&self.next))
        {
            subtree.push(leaf);
        }
        self.next += 1;
    }

    /// `None` if too few leaves came.
    pub fn finish(self) -> Option<Vec<Hash>> {
        let root = |(range, subtree): &(Range<u64>, Edge)| match range.end <= self.pivot {
            true => self
                .before
                .nodes
                .get(range.start.count_ones() as usize)
                .copied()
                .filter(|_| self.before.size == self.pivot),
            false => (subtree.size == range.end - range.start).then(|| subtree.root()),
        };
        self.parts.iter().map(root).collect()
    }
}

/// Narrows `range` to the half that holds `index`, and returns the other half.
fn descend(range: &mut Range<u64>, index: u64) -> Range<u64> {
    let (left, right) = (range.start..middle(range), middle(range)..range.end);
    let (kept, other) = if left.contains(&index) { (left, right) } else { (right, left) };
    *range = kept;
    other
}

/// Whether `proof` shows that `leaf` is at `index` in the tree of this size and root.
pub fn includes(leaf: Hash, index: u64, proof: &[Hash], (size, root): (u64, &Hash)) -> bool {
    let parts = Prover::inclusion(index, size).parts;
    let join = |hash, ((range, _), sibling): (&(Range<u64>, _), _)| {
        if range.end <= index { node(sibling, &hash) } else { node(&hash, sibling) }
    };
    index < size && parts.len() == proof.len() && parts.iter().zip(proof).fold(leaf, join) == *root
}
