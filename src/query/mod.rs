//! Questions about ledgers. Nothing here prints, or knows a format of output.
//!
//! Every reading command takes three steps:
//!
//! 1. **Scan.** A `Cursor` checks each line, `audit/` judges it, and a `Scan` keeps a small `Fact` of it and where it stands.
//! 2. **Correlate.** `correlate/` finds the facts that are one action. The result is a [`Timeline`].
//! 3. **Present.** A [`Search`] picks actions by their facts, reads their rows again on all cores, and hands over each [`Action`].
//!
//! A [`Record`] does that once, and a [`Follower`] again whenever a ledger grows.

mod action;
pub mod changes;
pub mod conversations;
pub mod erasure;
mod error;
mod filter;
pub mod fleet;
mod follower;
pub mod last_seen;
pub mod ledger_health;
pub mod live;
mod locate;
pub mod lookup;
mod note;
pub mod payloads;
mod pending;
pub mod prompts;
pub mod proof;
pub mod recap;
pub mod reconciliation;
mod record;
mod row_store;
mod scan;
mod search;
pub mod source_row;
pub mod status;
pub mod story;
pub mod summary;
mod timeline;
pub mod tokens;
pub mod uninstall;
pub mod when;
pub mod who;
pub mod why;

pub use action::Action;
pub use error::RecordError;
pub use filter::Filter;
pub use follower::{Follower, Notice};
pub use note::Note;
pub use record::{DAY_MS, Record};
pub use search::{DigestsOnly, FileCalls, Search};
pub use source_row::RowTrust;
pub use timeline::Timeline;
