//! MCP over Streamable HTTP: which bytes of an exchange are frames, and what it means for a request when its
//! exchange closes without the answer.

mod body;
mod decode;
mod exchanges;
mod resumption;
#[cfg(test)]
mod tests;
mod traffic;

pub use decode::Coding;
pub use exchanges::McpHttp;
pub use traffic::{Closed, ContentType, EventId, HttpRequest, Method, Phase, Traffic};

pub use super::route::{ExchangeId, McpSessionId};
