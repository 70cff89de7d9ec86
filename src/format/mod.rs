//! The ledger's format: field names, values, rows and the chain. Nothing here does I/O or reads a clock.
//!
//! `docs/formats/ledger.md` is the specification.

mod age;
mod builder;
pub mod chain;
pub mod changes;
pub mod expiry;
mod fields;
mod finished;
mod gaps;
mod key;
mod lost_rows;
mod machine_name;
pub mod merkle;
mod open;
pub mod pack;
mod place;
mod read_position;
mod reason;
mod render;
pub mod roster;
pub mod roster_entry;
mod row;
mod row_id;
pub mod sealed;
pub mod segment;
pub mod shipment;
pub mod time;
mod words;

pub use age::Age;
pub use builder::RowBuilder;
pub use chain::ChainValue;
pub use fields::{FieldSlice, Fields, write_object};
pub use finished::{RowMeta, Rows};
pub use gaps::{Gaps, is_zero};
pub use key::Key;
pub use lost_rows::LostRows;
pub use machine_name::MachineName;
pub use open::{OpenRow, OpenRows, Slot};
pub use place::{LONGEST_PATH, Place};
pub use read_position::ReadPosition;
pub use reason::Reason;
pub use render::{Common, Counts, Renderer};
pub use row::{FieldIndex, FieldSpan, OwnedRow, Row};
pub use row_id::RowId;
pub use words::{Api, Change, Compared, EndReason, Event, Notice, PruneScope, Seam, Status, Via};

/// What `seam_impl` holds and `--version` prints.
pub const IMPLEMENTATION: &str = concat!("arcaeon-adapter/", env!("CARGO_PKG_VERSION"));
