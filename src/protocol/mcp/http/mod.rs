//! MCP over Streamable HTTP.

pub mod decode;
pub mod exchanges;
