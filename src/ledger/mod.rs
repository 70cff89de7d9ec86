//! The ledger file: rows, their chain, the writer, the in-flight file, the reader and the verifier.
//!
//! `docs/ledger-format.md` is the specification. Nothing in a ledger is ever removed or rewritten, and
//! nothing is appended without the lock.

mod append;
mod book;
mod chain;
mod check;
pub mod complete;
mod fields;
pub mod files;
pub mod inflight;
mod key;
pub mod location;
mod parallel;
pub mod recover;
mod render;
mod row;
mod rows;
mod source;
mod tail;
pub mod time;
mod verify;
mod words;
mod writer;

pub use append::{Anchor, Blocked};
pub use book::{Book, End, OpenWork, Reach};
pub use fields::{Fields, Slice};
pub use key::Key;
pub use location::Location;
pub use parallel::walk;
pub use render::Common;
#[cfg(fuzzing)]
pub use render::{Counts, Renderer};
pub use row::Row;
pub use rows::{Gaps, Rows, Ticket};
pub use source::{ReadError, Source};
pub use verify::{Break, BreakKind, Line, Scope, Verdict, Walk};
pub use words::{EndReason, Event, Notice, Seam, Status, Via};

/// What `seam_impl` holds and `--version` prints.
pub const IMPLEMENTATION: &str = concat!("arcaeon-adapter/", env!("CARGO_PKG_VERSION"));
