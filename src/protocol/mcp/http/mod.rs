//! MCP over HTTP: which bytes of an exchange are frames, and what it means for a request when its
//! exchange closes without the answer.

mod body;
mod decode;
mod exchange;
mod exchanges;
mod legacy;
mod resumption;
#[cfg(test)]
mod tests;
mod traffic;

pub use decode::Coding;
pub use exchanges::McpHttp;
pub use traffic::{Closed, ContentType, EventId, HttpRequest, Method, Phase, ResponseHead, Traffic};

pub use super::revision::Revision;
pub use super::route::{ExchangeId, McpSessionId};
