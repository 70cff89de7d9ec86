//! Records one session: the queue from a seam, the observer thread, and syncing, recovery, rotation and pinning.

mod autopin;
mod autorotate;
mod begin;
pub mod defaults;
pub mod flags;
mod observer;
pub mod place;
mod policy_pins;
pub mod queue;
mod recovery;
mod seal;
mod settings;
mod shipper;
mod sync;
mod trouble;
mod unread;

pub use autopin::{AutoPin, PIN_TIMEOUT};
pub use autorotate::size as parse_size;
pub use begin::{AfterKill, NewSession};
pub use observer::Recorder;
pub use seal::{Unstored, store_sealed};
pub use settings::{ChosenLedger, Settings, UnusableLedger};
pub use shipper::start_shipper;
pub use unread::{observe_unread, preview};
