//! The few messages that the bridge writes itself.

use bytes::Bytes;
use serde_json::json;

use super::request_id::RequestId;
use crate::json::Scanner;

const METHOD_NOT_FOUND: i32 = -32601;
const INTERNAL_ERROR: i32 = -32603;
/// The id of the bridge's own requests. Their answers are known by their exchanges, so it may repeat.
pub const OWN_ID: &str = "arcaeon-adapter";

/// An error of ours. `declines_probe` is true for `server/discover` at a server of an earlier revision, and gives the code
/// on which clients go on to `initialize`.
pub fn own_error(message: &str, declines_probe: bool) -> Vec<u8> {
    let code = if declines_probe { METHOD_NOT_FOUND } else { INTERNAL_ERROR };
    json!({"code": code, "message": format!("arcaeon-adapter: {message}")}).to_string().into()
}

/// An answer with this error. Without an id it says that a line was refused unread.
pub fn answer_with_error(id: Option<&RequestId>, error: &[u8]) -> Vec<u8> {
    let id: &[u8] = id.map_or(b"null", |id| &id.spelling);
    [br#"{"jsonrpc":"2.0","id":"#, id, br#","error":"#, error, b"}"].concat()
}

/// A `tools/list` in the name of the client that made this `tools/call`. `cursor` is the JSON text of one.
pub fn tools_list_for(call: &[u8], cursor: Option<&[u8]>, scanner: &mut Scanner) -> Bytes {
    let meta = scanner.scan(call).ok().and_then(|call| call.get("params")?.get("_meta"));
    let introduction: Vec<_> = meta
        .into_iter()
        .flat_map(|meta| meta.members())
        .filter(|(key, _)| key.bytes().is_some_and(|key| key.starts_with(b"io.modelcontextprotocol/")))
        .map(|(key, value)| [key.raw(), b":", value.raw()].concat())
        .collect();
    let start = format!(r#"{{"jsonrpc":"2.0","id":"{OWN_ID}","method":"tools/list","params":{{"#);
    let cursor = cursor.map(|cursor| [br#""cursor":"#, cursor, b","].concat()).unwrap_or_default();
    [start.as_bytes(), &cursor, br#""_meta":{"#, &introduction.join(&b','), b"}}}"].concat().into()
}
