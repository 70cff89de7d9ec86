//! Works out which payloads `erase` is to remove.
//!
//! Other readers join the rows of one call by their best guess. A wrong guess here would destroy another call's payloads, so
//! `erase` has the seams' accounts of a call apart (`accounts`, `mixups`), and finds all that each may belong with, by ids and by the
//! opened arguments (`partners`, and `threads` for a gateway that names no conversation). `choice` takes an account only if
//! the filters (`matches`) accept it in each of those cases. `plan` then lists its payloads.

mod accounts;
mod choice;
mod matches;
mod mixups;
mod partners;
mod plan;
mod planning;
mod threads;

pub use plan::ErasurePlan;
pub use planning::plan;
