//! Finds the rows that are one action, and sets what a model asked for beside what ran.
//!
//! [`correlate`] is a pure function of [`Facts`]. It does no I/O, reads no clock, and has no window that is counted in rows,
//! so rows that are not about an action never change that action.
//!
//! Each stage finds one kind of `Link`, and sees those of the stages before it:
//!
//! 1. `ends`: a call and the later rows of its own seam that tell how it ended.
//! 2. `hooks`: a proxy's row of a call, and a hook's.
//! 3. `model`: a call, its proposal and its result at a gateway. This gives each action its [`Class`].
//! 4. `rounds`: the `input_required` rounds of one request.

mod candidates;
mod ends;
mod fact;
mod facts;
mod hooks;
mod links;
mod model;
mod outline;
mod rounds;
mod stages;
pub mod status;
#[cfg(test)]
mod tests;
mod tool_name;

pub use candidates::{HORIZON_MS, TOLERANCE_MS};
pub use fact::{FactId, Mark};
pub use facts::{Facts, Origin, Scope};
pub use hooks::{OpenedArguments, may_be_one_call, may_have_proxy_row};
pub use links::{Basis, Part};
pub use model::{Class, is_script};
pub use outline::{Correlation, Outline};
pub use stages::{Joining, correlate};
