//! Judges ledgers: their chains, their sessions and their evidence. `run` reads them, and `verdict` sums up what it found.

pub mod copies;
pub mod coverage;
mod dates;
pub mod fleet;
pub mod inputs;
mod ledger_report;
pub mod losses;
pub mod omissions;
pub mod pack;
mod pack_set;
mod run;
pub mod sessions;
pub mod verdict;

pub use ledger_report::{Disagreements, LedgerReport};
pub use run::{Audit, Audited, Stray};
