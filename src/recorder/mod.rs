//! Records one session: the queue from a seam, the observer thread, and syncing, recovery and pinning.

mod autopin;
pub mod begin;
pub mod flags;
pub mod intake;
mod observer;
pub mod queue;
mod recovery;
mod sync;

pub use autopin::{AutoPin, PATIENCE as PIN_PATIENCE};
pub use begin::{Settings, begin};
pub use observer::Recorder;
