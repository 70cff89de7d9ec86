//! Who made a row: the person that `--authority` names, and the conversation, turn and subagent that a harness names.

use crate::format::{Event, Key, Row};
use crate::protocol::conversation_digest;

/// How many hex digits of a conversation's digest `log` and `report` print.
const SHORT_DIGITS: usize = 8;

#[derive(Clone, Debug, Default)]
pub struct Who {
    pub principal: Option<String>,
    /// The digest of the harness's session id.
    pub conversation: Option<String>,
    pub turn_id: Option<String>,
    pub agent_id: Option<String>,
    pub agent_type: Option<String>,
    pub model: Option<String>,
    pub permission_mode: Option<String>,
}

impl Who {
    pub fn of(row: Row) -> Self {
        let text = |key| row.text(key).map(String::from);
        Self {
            principal: principal(row),
            conversation: text(Key::HarnessSessionDigest),
            turn_id: text(Key::TurnId),
            agent_id: text(Key::AgentId),
            agent_type: text(Key::AgentType),
            // The row of a `model_call` is named after the model that answered, and this is the one that was asked.
            model: if row.evt() == Some(Event::ModelCall) {
                text(Key::Model)
            } else {
                row.model().map(String::from)
            },
            permission_mode: text(Key::PermissionMode),
        }
    }
}

pub fn principal(row: Row) -> Option<String> {
    let authority: serde_json::Value = row.parse(Key::Authority)?;
    authority["principal"].as_str().map(String::from)
}

fn hex_digits(digest: &str) -> &str {
    digest.rsplit(':').next().unwrap_or(digest)
}

/// The short form of a conversation's digest.
pub fn short(conversation: &str) -> &str {
    let digits = hex_digits(conversation);
    digits.get(..SHORT_DIGITS).unwrap_or(digits)
}

/// A conversation as a user names it: by the harness's own session id, by its digest, or by the short form of that.
#[derive(Clone, Debug, PartialEq)]
pub struct ConversationName {
    given: String,
    digest_of_given: String,
}

impl ConversationName {
    pub fn new(given: String) -> Self {
        let digest = conversation_digest(&given).map(|digest| digest.to_string());
        Self { given, digest_of_given: digest.unwrap_or_default() }
    }

    pub fn names(&self, conversation: &str) -> bool {
        conversation == self.digest_of_given
            || conversation == self.given
            || (self.given.len() >= SHORT_DIGITS && hex_digits(conversation).starts_with(&self.given))
    }
}
