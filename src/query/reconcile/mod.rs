//! Sets what a model asked for beside what ran, and gives each action a `Class`.
//!
//! It is the last stage of the timeline, and sees actions whose hook and proxy rows are joined already. `pairs` finds
//! each proposal's results and executions, with the help of `owners`. `watched` says where both sides were being recorded, since only there is a
//! missing row a finding. `plan` classes the actions and merges their entries, and `window` keeps memory bounded.

mod counts;
mod owners;
mod pairs;
mod plan;
mod watched;
mod window;

pub use counts::Reconciliation;
pub use pairs::{is_execution, is_script, names_agree};
pub use window::{Reconciler, Release};
