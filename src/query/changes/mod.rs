//! What `--changes` has recorded: of one action, of a conversation, and of one file or commit.

mod of_action;
mod of_conversation;
mod subject;

pub use of_action::Changes;
pub use of_conversation::ConversationChanges;
pub use subject::{BlindSpot, FileSubject, Subject};
