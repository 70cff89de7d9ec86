//! The spool: a client's latest bytes, kept in shared memory until their rows are saved.
//!
//! A relay forwards a call before the observer thread has seen it, so a kill can come in between. The spool outlasts any
//! kill, and recovery observes what is left in it. It never reaches a disk. `docs/formats/inflight.md` is the specification.

mod file;
mod leftover;
mod ring;

pub use file::{Recipe, Spool};
pub use leftover::{Leftover, ObserveUnread, Observed, Unread};
pub(super) use leftover::{find, stale_spools};
