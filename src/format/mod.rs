//! The ledger's format: field names, values, rows and the chain. Nothing here does I/O or reads a clock.
//!
//! `docs/ledger-format.md` is the specification.

pub mod chain;
mod fields;
mod finished;
mod key;
mod render;
mod row;
pub mod time;
mod words;

pub use fields::{FieldSlice, Fields};
pub use finished::{Gaps, RowHead, RowId, Rows};
pub use key::Key;
pub use render::{Common, Counts, Renderer};
pub use row::{FieldSpan, Row};
pub use words::{EndReason, Event, Notice, Seam, Status, Via};

/// What `seam_impl` holds and `--version` prints.
pub const IMPLEMENTATION: &str = concat!("arcaeon-adapter/", env!("CARGO_PKG_VERSION"));
