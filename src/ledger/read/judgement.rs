//! The three answers that any check of a ledger can give.

use serde::{Serialize, Serializer};

/// Ordered from best to worst, so `max` combines two. JSON spells them `true`, `null` and `false`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Judgement {
    /// Everything was checked, and holds.
    Good,
    /// Nothing was found wrong, but not everything could be checked.
    Unsure,
    /// Something is known to be wrong.
    Bad,
}

impl Judgement {
    /// The worst of several, or `Good` if there are none.
    pub fn worst(all: impl IntoIterator<Item = Self>) -> Self {
        all.into_iter().max().unwrap_or(Self::Good)
    }
}

impl Serialize for Judgement {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Good => serializer.serialize_bool(true),
            Self::Unsure => serializer.serialize_none(),
            Self::Bad => serializer.serialize_bool(false),
        }
    }
}
