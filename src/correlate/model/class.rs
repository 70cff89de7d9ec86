//! How an action stands between the model's side and the recorders'.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    /// It was proposed, and seen to run.
    Matched,
    /// The harness denied or rejected it.
    Refused,
    /// The provider ran it.
    Hosted,
    /// It was proposed, and has no result yet.
    Unfinished,
    /// A result went back to the model, and no recorder saw the call.
    Unrecorded,
    /// It ran in a conversation that the gateway saw, and the model never asked for it.
    Unproposed,
}

impl Class {
    pub const ALL: [Self; 6] =
        [Self::Matched, Self::Refused, Self::Hosted, Self::Unfinished, Self::Unrecorded, Self::Unproposed];

    pub fn word(self) -> &'static str {
        match self {
            Self::Matched => "matched",
            Self::Refused => "refused",
            Self::Hosted => "hosted",
            Self::Unfinished => "unfinished",
            Self::Unrecorded => "unrecorded",
            Self::Unproposed => "unproposed",
        }
    }

    pub fn is_finding(self) -> bool {
        matches!(self, Self::Unrecorded | Self::Unproposed)
    }
}
