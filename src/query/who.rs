//! How a conversation is named to a user, and by one.

use crate::protocol::conversation_digest;

/// How many hex digits of a conversation's digest `log` and `report` print.
const SHORT_DIGITS: usize = 8;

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

    /// The short id. It does not give away a harness's own id.
    pub fn short(&self) -> &str {
        let is_ours = self.given.contains(':')
            || (self.given.len() == SHORT_DIGITS && hex::decode(&self.given).is_ok());
        short(if is_ours { &self.given } else { &self.digest_of_given })
    }

    /// Each row of the conversation that names it holds one of these texts.
    pub fn texts(&self) -> [String; 2] {
        [hex_digits(&self.digest_of_given).into(), self.given.clone()]
    }

    pub fn names(&self, conversation: &str) -> bool {
        conversation == self.digest_of_given
            || conversation == self.given
            || (self.given.len() >= SHORT_DIGITS && hex_digits(conversation).starts_with(&self.given))
    }
}
