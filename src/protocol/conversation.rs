//! The name that a conversation has in rows.

use crate::json::{Canon, Digest, Scanner};

/// The digest that a hook gives this session id of a harness.
pub fn conversation_digest(session_id: &str) -> Option<Digest> {
    let json = serde_json::json!(session_id).to_string();
    Some(Canon::default().digest(Scanner::default().scan(json.as_bytes()).ok()?))
}
