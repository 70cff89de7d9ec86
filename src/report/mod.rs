//! Reading ledgers: queries, summaries, the terminal, HTML and exports.
//!
//! Every reader checks the chain as it goes and streams, so its memory does not grow with a ledger's length.

mod activity;
mod changes;
pub mod csv;
mod entry;
mod filter;
mod follow;
pub mod html;
pub mod inputs;
mod merge;
pub mod otlp;
mod outcomes;
mod progress;
pub mod summary;
mod survey;
mod tally;
pub mod text;
pub mod timeline;
pub mod when;

pub use entry::{Entry, Standing};
pub use filter::Filter;
pub use follow::Follower;
pub use merge::Merged;
pub use outcomes::Outcomes;
pub use progress::Progress;
pub use survey::{Examined, Survey};
