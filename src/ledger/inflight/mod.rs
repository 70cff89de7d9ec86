//! The in-flight file: what a session still owes the ledger, kept where `kill -9` cannot take it.
//!
//! One stands beside the ledger for each open session. Only the holder of its lock may write that session's
//! rows. `docs/formats/inflight.md` is the specification.

mod file;
mod find;
mod lines;
mod replay;
mod writer;

pub(super) use file::InflightFile;
pub(super) use find::idle_time;
pub use find::{Found, Liveness, OpenSession, find, find_among, hook_name, open_sessions, shipped_sessions};
pub use lines::{Header, SessionOwner};
pub(super) use lines::{SavedProgress, SessionTotals};
pub use replay::ReplayError;
pub(super) use replay::SavedSession;
pub use writer::SaveError;
pub(super) use writer::{InflightWriter, Snapshot};
