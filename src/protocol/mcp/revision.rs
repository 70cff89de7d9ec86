//! MCP's revisions, and when a request's row must name its own.

use crate::format::{Fields, Key};
use crate::json::Value;

/// A revision's date, such as `2025-11-25`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Revision([u8; 10]);

impl Revision {
    pub fn parse(text: &[u8]) -> Option<Self> {
        let is_date = text.iter().all(|&byte| byte.is_ascii_digit() || byte == b'-');
        text.try_into().ok().filter(|_| is_date).map(Self)
    }

    pub fn of(value: Value) -> Option<Self> {
        Self::parse(&value.bytes()?)
    }
}

/// The revisions that a session's `mcp_initialize` rows have named.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Announced {
    #[default]
    Nothing,
    One(Revision),
    Several,
}

impl Announced {
    pub fn add(&mut self, revision: Revision) {
        *self = if [Self::Nothing, Self::One(revision)].contains(self) {
            Self::One(revision)
        } else {
            Self::Several
        };
    }

    /// Adds a request's own revision to its row, unless a reader can tell it from the session's handshakes.
    pub fn add_own(self, own: Option<Revision>, fields: &mut Fields) {
        if let Some(own) = own.filter(|&own| self != Self::One(own)) {
            fields.bytes(Key::ProtocolVersion, &own.0);
        }
    }
}
