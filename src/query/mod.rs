//! Questions about ledgers: reading many as one, filtering, and summing up.
//!
//! Every reader checks the chain as it goes, and streams. What `report` keeps for each row is only the 16-byte
//! stand-in of an id that may join it to another: a hook's call id, or a task's.

mod activity;
pub mod changes;
mod entry;
mod filter;
mod follow;
pub mod inputs;
mod merge;
mod note;
mod outcomes;
pub mod proof;
pub mod summary;
mod survey;
pub mod tally;
pub mod when;

pub use entry::{Entry, RowTrust};
pub use filter::Filter;
pub use follow::{Follower, Polled};
pub use merge::Merged;
pub use note::Note;
pub use outcomes::Outcomes;
pub use survey::{LedgerReport, Survey};

/// Whether a harness's name for a tool is that of an MCP server's, whose call a proxy may have seen too.
fn is_mcp_tool(name: &str) -> bool {
    name.starts_with("mcp__")
}
