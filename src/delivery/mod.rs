//! What leaves the machine: the requests that carry it, and the bookmarks that say how far it has got.

pub mod bookmark;
pub mod otel_variables;
#[cfg(feature = "network")]
pub mod otlp;
