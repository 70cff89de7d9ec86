//! Describes a server's command line for the record: without its secrets, and under a short label.

pub mod label;
pub mod redact;

pub const REDACTED: &str = "<redacted>";
