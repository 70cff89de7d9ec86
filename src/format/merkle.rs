//! The Merkle tree of RFC 6962, from a stream of leaves and in memory logarithmic in their number.

use std::ops::Range;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

pub type Hash = [u8; 32];

pub fn leaf(data: &[u8]) -> Hash {
    Sha256::new_with_prefix([0]).chain_update(data).finalize().into()
}

pub fn node(left: &Hash, right: &Hash) -> Hash {
    Sha256::new_with_prefix([1]).chain_update(left).chain_update(right).finalize().into()
}

/// A tree's right edge: the roots of its complete subtrees, largest first. It is all that appending needs.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "StoredEdge", into = "StoredEdge")]
pub struct Edge {
    size: u64,
    nodes: Vec<Hash>,
}

#[derive(Serialize, Deserialize)]
struct StoredEdge {
    size: u64,
    edge: Vec<String>,
}

impl From<Edge> for StoredEdge {
    fn from(tree: Edge) -> Self {
        Self { size: tree.size, edge: to_base64(&tree.nodes) }
    }
}

impl TryFrom<StoredEdge> for Edge {
    type Error = &'static str;

    fn try_from(stored: StoredEdge) -> Result<Self, Self::Error> {
        Self::from_base64(stored.size, &stored.edge).ok_or("the edge does not fit the tree's size")
    }
}

pub fn to_base64(hashes: &[Hash]) -> Vec<String> {
    hashes.iter().map(|hash| STANDARD.encode(hash)).collect()
}

pub fn from_base64(texts: &[String]) -> Option<Vec<Hash>> {
    texts.iter().map(|text| STANDARD.decode(text).ok()?.try_into().ok()).collect()
}

impl Edge {
    pub fn from_base64(size: u64, nodes: &[String]) -> Option<Self> {
        let nodes = from_base64(nodes)?;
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
        let joined = self.nodes.iter().copied().rev().reduce(|right, left| node(&left, &right));
        joined.unwrap_or_else(|| Sha256::digest([]).into())
    }
}

/// Builds one proof from a stream of leaves.
///
/// A proof is a list of the roots of subtrees. Each of those that lie left of the pivot is a node on the right edge of
/// the tree that ends at the pivot, so a saved edge spares reading those leaves again. The others are built as their
/// leaves come.
pub struct Prover {
    /// The subtrees whose roots make up the proof, deepest first.
    parts: Vec<(Range<u64>, Edge)>,
    /// The index of the leaf that is proved, or the size of the older tree.
    pivot: u64,
    /// The tree of the leaves before the pivot.
    before: Edge,
    /// The index of the next leaf to come.
    next: u64,
}

/// Where a subtree of two leaves or more splits.
fn middle(range: &Range<u64>) -> u64 {
    range.start + (1 << (range.end - range.start - 1).ilog2())
}

impl Prover {
    /// Proves that the leaf at `index` is in the tree of `size` leaves. `known` is the tree of the first leaves, at most
    /// `index` of them, and only those after it are to be pushed.
    pub fn inclusion(index: u64, size: u64, known: Edge) -> Self {
        let mut parts = Vec::new();
        let mut range = 0..size;
        while range.end - range.start > 1 {
            parts.push(descend(&mut range, index));
        }
        Self::new(parts, index, known)
    }

    /// Proves that the tree of `size` leaves extends that of `old`. `known` is the tree of the first leaves, at most
    /// `old` of them, and only those after it are to be pushed.
    pub fn consistency(old: u64, size: u64, known: Edge) -> Self {
        let mut parts = Vec::new();
        let mut range = 0..size;
        while (1..range.end).contains(&old) {
            parts.push(descend(&mut range, old - 1));
        }
        // If the older tree is one complete subtree, the verifier has its root already.
        if range.start > 0 {
            parts.push(range);
        }
        Self::new(parts, old, known)
    }

    fn new(parts: Vec<Range<u64>>, pivot: u64, before: Edge) -> Self {
        let parts = parts.into_iter().rev().map(|range| (range, Edge::default())).collect();
        Self { parts, pivot, next: before.size, before }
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
        self.parts.iter().map(|(range, subtree)| self.root_of(range, subtree)).collect()
    }

    fn root_of(&self, range: &Range<u64>, subtree: &Edge) -> Option<Hash> {
        if range.end > self.pivot {
            return (subtree.size == range.end - range.start).then(|| subtree.root());
        }
        if self.before.size != self.pivot {
            return None;
        }
        // The edge has one node for each set bit of its size, so this counts the nodes to the left of `range`.
        self.before.nodes.get(range.start.count_ones() as usize).copied()
    }
}

/// Narrows `range` to the half that holds `index`, and returns the other half.
fn descend(range: &mut Range<u64>, index: u64) -> Range<u64> {
    let left = range.start..middle(range);
    let right = middle(range)..range.end;
    let (kept, other) = if left.contains(&index) { (left, right) } else { (right, left) };
    *range = kept;
    other
}

/// Whether `proof` shows that `leaf` is at `index` in the tree of this size and root.
pub fn includes(leaf: Hash, index: u64, proof: &[Hash], (size, root): (u64, &Hash)) -> bool {
    let parts = Prover::inclusion(index, size, Edge::default()).parts;
    let join = |hash, ((range, _), sibling): (&(Range<u64>, _), _)| {
        if range.end <= index { node(sibling, &hash) } else { node(&hash, sibling) }
    };
    index < size && parts.len() == proof.len() && parts.iter().zip(proof).fold(leaf, join) == *root
}

/// Whether `proof` shows that the tree of `size` leaves begins with that of `old` leaves, each given with its root.
pub fn extends(proof: &[Hash], (old, old_root): (u64, Hash), (size, root): (u64, Hash)) -> bool {
    if old == 0 || old >= size {
        return proof.is_empty() && (old, old_root) == (size, root);
    }
    let parts = Prover::consistency(old, size, Edge::default()).parts;
    if parts.len() != proof.len() {
        return false;
    }
    // Both roots are built up from the last complete subtree of the older tree. If that is the whole older tree, the
    // proof leaves it out.
    let mut steps = parts.iter().map(|(range, _)| range).zip(proof.iter().copied()).peekable();
    let start = steps.next_if(|_| !old.is_power_of_two()).map_or(old_root, |(_, hash)| hash);
    let built = steps.fold((start, start), |(older, newer), (range, sibling)| {
        if range.end <= old {
            (node(&sibling, &older), node(&sibling, &newer))
        } else {
            (older, node(&newer, &sibling))
        }
    });
    built == (old_root, root)
}
