//! At a collector: adds what a machine has shipped to the copy of its log. Nothing that is there is ever changed.
//!
//! All that comes in is untrusted. `intake` works out what a shipment would change, and `log` and `side_files` put it on disk.

mod intake;
mod log;
mod side_files;

pub use intake::{Intake, Received, start_of};
pub use log::ReceivingLog;
