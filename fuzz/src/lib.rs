//! The product has no library, so its lower layers are compiled here from their sources.
#![allow(dead_code, unused_imports)]

#[path = "../../src/diagnostics.rs"]
pub mod diagnostics;
#[path = "../../src/english.rs"]
pub mod english;
#[path = "../../src/evidence/mod.rs"]
pub mod evidence;
#[path = "../../src/fault.rs"]
pub mod fault;
#[path = "../../src/format/mod.rs"]
pub mod format;
#[path = "../../src/json/mod.rs"]
pub mod json;
#[path = "../../src/ledger/mod.rs"]
pub mod ledger;
#[path = "../../src/net/mod.rs"]
pub mod net;
#[path = "../../src/os/mod.rs"]
pub mod os;
#[path = "../../src/protocol/mod.rs"]
pub mod protocol;
#[path = "../../src/audit/sessions/mod.rs"]
pub mod sessions;

/// The collector without its HTTP side.
#[path = "../../src/collector"]
pub mod collector {
    mod error;
    mod findings;
    mod folder;
    mod hub;
    mod kept_log;
    mod limits;
    mod metrics;
    mod sender;
    mod store;
    mod upkeep;
    mod upload;

    pub use hub::Hub;
}
