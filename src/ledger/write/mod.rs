//! Gets a session's rows into the ledger, each exactly once, through kills, full disks and rotation.

mod abandoned;
mod declare;
mod end;
mod locked;
#[cfg(test)]
mod model_test;
mod preview;
pub mod recover;
pub mod rotate;
mod session_log;
mod standalone;
mod writer;

pub use end::End;
pub use locked::Blocked;
pub use preview::preview;
pub use session_log::{CommitResult, SessionLog};
pub use standalone::{acknowledge_loss, append_standalone};
