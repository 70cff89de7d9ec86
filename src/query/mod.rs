//! Questions about ledgers: reading many as one, joining their rows into actions, filtering, and summing up.
//!
//! Every reader checks the chain as it goes, and streams. Nothing here prints, or knows a format of output.
//!
//! | Command | Reads with | Then |
//! |---|---|---|
//! | `verify` | `audit`: file after file, on all cores | `verdict` |
//! | `report` | `audit` | `verdict`, and `summary`, whose `tally` counts what the `join` yields |
//! | `log`, `export`, `show`, `reconcile` | `stream`, `merge` or `follow`: all files at once, by time | `timeline`, which orders what the `join` yields and has it pass `reconcile`, and `filter` |
//! | `watch` | `live`: the ends of the files, and their in-flight files | The same |

pub mod class;
pub mod coverage;
mod entry;
pub mod erasure;
mod filter;
mod follow;
mod join;
pub mod live;
pub mod lookup;
mod merge;
pub mod model_side;
mod note;
pub mod payloads;
pub mod prompts;
pub mod proof;
pub mod reconcile;
mod rounds;
mod sieve;
pub mod source_row;
mod startup;
mod status;
mod stream;
pub mod summary;
mod timeline;
mod waiting;
pub mod when;
pub mod who;

pub use entry::Entry;
pub use filter::Filter;
pub use follow::{Follower, Polled};
pub use merge::{Checked, Merged};
pub use note::Note;
pub use source_row::RowTrust;
pub use startup::StartupFolder;
pub use stream::{Arrival, stream};
pub use timeline::{RoundsAs, Timeline};
