//! What the hooks of an agent's harness report.

pub mod event;
