//! What leaves the machine: the requests that carry it, and the bookmarks that say how far it has got.

pub mod bookmark;
mod otel_variables;
#[cfg_attr(not(feature = "network"), path = "no_receiver.rs")]
pub mod otlp;
pub mod request;
