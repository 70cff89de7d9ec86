//! What leaves the machine: spans for a tracing system, with the bookmarks that say how far they have got, and rows for a collector.

pub mod bookmark;
mod otel_variables;
#[cfg_attr(not(feature = "network"), path = "no_receiver.rs")]
pub mod otlp;
pub mod request;
pub mod shipping;
