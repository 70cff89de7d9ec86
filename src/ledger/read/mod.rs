//! Reads ledgers, and judges their chains. It changes no file.

mod check;
mod contents;
mod judgement;
mod line_id;
mod listing;
pub mod log;
mod open;
mod parallel;
pub mod search;
mod source;
mod verify;

pub use contents::{Contents, declared_expiry};
pub use judgement::Judgement;
pub use line_id::LineId;
pub use listing::Listing;
pub use open::{FileHash, Opener};
pub use parallel::walk;
pub use source::{ReadError, Source};
pub use verify::{Break, BreakKind, ChainVerdict, ChainWalk, Line, VerifiedScope};
