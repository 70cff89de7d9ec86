//! Finds the rows that share a key with a given one, at about the same time.

use super::fact::{FactId, Id};
use crate::format::time::{Period, UnixMs};

/// How far two recorders' times may disagree. A hook that saw only a call's end guesses its start.
pub const TOLERANCE_MS: i64 = 5000;
/// How long the rows of one action are expected to lie apart, for a reader that has only a part of a log. A follower keeps
/// rows for this long, and a reader of a period reads this much more on each side.
pub const HORIZON_MS: i64 = 3_600_000;
/// How many rows with the right key are tried for one other, so that no ledger takes quadratic time.
const MOST_TRIED: usize = 1000;

struct Candidate {
    key: Id,
    span: Period,
    /// The latest end of this candidate and of those before it with the same key.
    reach: UnixMs,
    index: FactId,
}

pub struct Candidates {
    /// Sorted by key, and then by beginning.
    all: Vec<Candidate>,
    /// Keys are hashes, so they spread evenly over some buckets. This has where each begins in `all`, and where the last ends.
    starts: Vec<u32>,
}

fn bucket_of(key: Id, buckets: usize) -> usize {
    ((u128::from(key.get()) * buckets as u128) >> 64) as usize
}

impl FromIterator<(Id, Period, FactId)> for Candidates {
    fn from_iter<T: IntoIterator<Item = (Id, Period, FactId)>>(rows: T) -> Self {
        let mut all: Vec<_> = rows
            .into_iter()
            .map(|(key, span, index)| Candidate { key, span, reach: span.last, index })
            .collect();
        all.sort_unstable_by_key(|candidate| (candidate.key, candidate.span.first, candidate.index));
        for same_key in all.chunk_by_mut(|one, next| one.key == next.key) {
            let mut reach = UnixMs::MIN;
            for candidate in same_key {
                reach = reach.max(candidate.span.last);
                candidate.reach = reach;
            }
        }
        let mut starts = vec![0; all.len() / 2 + 2];
        for candidate in &all {
            let bucket = bucket_of(candidate.key, starts.len() - 1);
            starts[bucket + 1] += 1;
        }
        (1..starts.len()).for_each(|bucket| starts[bucket] += starts[bucket - 1]);
        Self { all, starts }
    }
}

impl Default for Candidates {
    fn default() -> Self {
        Self::from_iter([])
    }
}

impl Candidates {
    /// The rows with this key whose span overlaps `period`, the latest first.
    pub fn during(&self, key: Id, period: Period) -> impl Iterator<Item = FactId> + use<'_> {
        let bucket = bucket_of(key, self.starts.len() - 1);
        let bucket = &self.all[self.starts[bucket] as usize..self.starts[bucket + 1] as usize];
        let end =
            bucket.partition_point(|candidate| (candidate.key, candidate.span.first) <= (key, period.last));
        let earlier = bucket[..end].iter().rev().take(MOST_TRIED);
        let in_reach =
            earlier.take_while(move |candidate| candidate.key == key && candidate.reach >= period.first);
        in_reach.filter(move |candidate| candidate.span.overlaps(period)).map(|candidate| candidate.index)
    }
}
