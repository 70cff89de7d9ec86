//! The one matcher of tool names. A harness puts an MCP server's name in front of a tool's, replaces punctuation, and cuts a long name.

use super::fact::{Id, id};

/// Model APIs allow a tool's name 64 characters, so a harness cuts longer names down to that or one less.
const LONGEST: usize = 63;

pub struct ToolName {
    pub text: String,
    /// The name with `_` for all punctuation. Harnesses replace some of it so, but not all the same.
    plain: String,
    /// Two names that agree end in the same word, unless one was cut.
    last_word: Id,
}

impl ToolName {
    pub fn new(text: &str) -> Self {
        let plain = text.replace(|char: char| !char.is_ascii_alphanumeric(), "_");
        Self { text: text.into(), last_word: id(plain.rsplit('_').next()), plain }
    }

    /// What a harness's name shares with each name that it can stand for. `None` if it may have been cut, and so rules out no tool.
    pub fn key(&self) -> Option<Id> {
        (self.plain.len() < LONGEST).then_some(self.last_word)
    }

    /// The keys of the harnesses' names that can stand for this one.
    pub fn keys_of_others(&self) -> [Option<Id>; 2] {
        [Some(self.last_word), None]
    }

    /// Whether it has the form `mcp__SERVER__TOOL`.
    pub fn has_mcp_form(&self) -> bool {
        self.text.starts_with("mcp__")
    }

    /// Whether a harness whose MCP tools begin with `prefix` can have given one this name.
    pub fn may_be_mcp(&self, prefix: &str) -> bool {
        self.plain.starts_with(prefix) && self.plain.contains('_')
    }

    /// Whether this name can be a harness's for a server's `tool`.
    ///
    /// The server's part is not compared, because the user labels a proxy freely. Either part may itself hold the separator.
    pub fn qualifies(&self, tool: &Self) -> bool {
        let (name, separator) =
            self.plain.strip_prefix("mcp__").map_or((&*self.plain, "_"), |rest| (rest, "__"));
        let server = name.strip_suffix(&tool.plain).and_then(|start| start.strip_suffix(separator));
        self.key().is_none() || server.is_some()
    }

    /// Whether this name, which a model gave, can stand for the one that a recorder saw. A model that has namespaces leaves the server out.
    pub fn can_ask_for(&self, ran: &Self, has_namespace: bool) -> bool {
        self.plain == ran.plain || self.qualifies(ran) || (has_namespace && ran.plain.ends_with(&self.plain))
    }
}
