//! Sets what a model asked for beside what ran, and gives each action a [`Class`].
//!
//! `proposals` gathers each proposal with its results, and `ties` finds the calls that ran because of it, with the help of
//! `owners`. `watched` says where both sides were being recorded, since only there is a missing row a finding. `compare`
//! classes the actions.

mod class;
mod compare;
mod owners;
mod proposals;
mod ties;
mod watched;

pub use class::Class;
pub use compare::{Comparison, compare};
pub use proposals::is_script;
