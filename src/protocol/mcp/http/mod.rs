//! MCP over HTTP: which bytes of an exchange are frames, and what it means for a request when its
//! exchange closes without the answer.

mod exchange;
mod exchanges;
mod legacy;
mod resumption;
#[cfg(test)]
mod tests;
mod traffic;

pub use exchanges::McpHttp;
pub use traffic::{EventId, HttpRequest, Method, ResponseHead};

pub use super::revision::Revision;
pub use super::route::McpSessionId;
