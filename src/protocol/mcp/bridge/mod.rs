//! MCP between a stdio client and an HTTP server: what the bridge must know of each message, and how it is recorded.
//!
//! A message is only ever scanned, and passed on as its own bytes. No value is parsed and printed again.

mod incoming;
mod outgoing;
mod own;
mod param_headers;
pub mod probes;
mod record;
mod request_id;
#[cfg(test)]
mod tests;

pub use incoming::Incoming;
pub use outgoing::{Outgoing, Purpose};
pub use own::{answer_with_error, own_error, tools_list_for};
pub use param_headers::ParamHeaders;
pub use record::{BridgeInput, McpBridge};
pub use request_id::{IdKey, RequestId};
