//! Which version of the in-flight file a row needs.
//!
//! An older release drops what it does not know when it recovers a row, and leaves a file of a higher version alone. So
//! a file has the lowest version that holds its rows: older recorders can then still recover all that they understand.

use crate::format::{FieldSlice, Key};

pub const FIRST: u32 = 1;
/// The highest version that this release reads.
pub const LATEST: u32 = 7;
/// The first version that knows sealed payloads.
pub const SEALED: u32 = 3;
/// The first version that knows the model gateway.
pub const GATEWAY: u32 = 5;
/// The first version that knows the spool.
pub const SPOOL: u32 = 7;

/// Every new kind of row has a new field, so the fields alone decide.
pub fn needed_for(fields: FieldSlice) -> u32 {
    match fields.map(|field| field.key).max() {
        Some(key) if key > Key::SettingsFiles => 7,
        Some(key) if key >= Key::Bridge => 6,
        Some(key) if key >= Key::Api => GATEWAY,
        Some(key) if key >= Key::PolicyPins => 4,
        Some(key) if key >= Key::SealedTo => SEALED,
        Some(key) if key >= Key::TurnId => 2,
        _ => FIRST,
    }
}
