//! Gets a session's rows into the ledger, each exactly once, through kills, full disks and rotation.

mod locked;
pub mod recover;
mod session_log;
mod tail;
mod writer;

pub use locked::Blocked;
pub use session_log::{CommitResult, End, SessionLog};
