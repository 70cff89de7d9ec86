//! The messages with which the bridge finds out, under its own name, whether a server takes it.

use bytes::Bytes;
use serde_json::json;

use super::own::OWN_ID;
use crate::protocol::mcp::identity::{CLIENT_INFO, VERSION};

fn request(method: &str, params: serde_json::Value) -> Bytes {
    json!({"jsonrpc": "2.0", "id": OWN_ID, "method": method, "params": params}).to_string().into()
}

fn client_info() -> serde_json::Value {
    json!({"name": "arcaeon-adapter", "version": env!("CARGO_PKG_VERSION")})
}

pub fn initialize() -> Bytes {
    request(
        "initialize",
        json!({"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": client_info()}),
    )
}

pub fn initialized() -> Bytes {
    Bytes::from_static(br#"{"jsonrpc":"2.0","method":"notifications/initialized"}"#)
}

pub fn list_tools() -> Bytes {
    request("tools/list", json!({}))
}

/// For a server that has no handshake.
pub fn stateless(method: &str) -> Bytes {
    let capabilities = "io.modelcontextprotocol/clientCapabilities";
    request(method, json!({"_meta": {VERSION: "2026-07-28", CLIENT_INFO: client_info(), capabilities: {}}}))
}
