//! The settings files: defaults for the recording flags. A flag beats the user's file, which beats the system's.
//! Neither beats a key that the system's file has `locked`.
//!
//! A key is a flag's name, and its value is checked by that flag's own parser, so the two cannot drift apart. A mistake never
//! stops a recorder: that key is left out, and so is any `raw`, since the mistake may be in a `seal` that was to replace it.
//! If a file seems to have meant a `seal`, digests are sealed all the same, and their payloads dropped.

mod file;
mod in_force;
mod locks;
mod other;

pub use file::Setting;
pub use in_force::{Defaults, default_ledger};
pub use other::{Shipping, collector_url};
