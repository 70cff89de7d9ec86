//! How good or bad a verdict, or a part of it, is.

use serde::Serialize;

use crate::ledger::read::Judgement;

/// How something is shown, from best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Tone {
    Good,
    /// Less than the best, but no cause for alarm.
    Calm,
    Unsure,
    Bad,
}

impl Tone {
    pub fn judgement(self) -> Judgement {
        match self {
            Self::Good | Self::Calm => Judgement::Good,
            Self::Unsure => Judgement::Unsure,
            Self::Bad => Judgement::Bad,
        }
    }
}

impl From<Judgement> for Tone {
    fn from(judgement: Judgement) -> Self {
        match judgement {
            Judgement::Good => Self::Good,
            Judgement::Unsure => Self::Unsure,
            Judgement::Bad => Self::Bad,
        }
    }
}
