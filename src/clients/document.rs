//! JSON with comments, and TOML, as one kind of tree that knows where in the text each value stands.

use std::ops::Range;
use std::path::Path;

use jsonc_parser::common::Ranged;
use jsonc_parser::{ParseOptions, ast};

use crate::os::text::line_of;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Syntax {
    Json,
    Toml,
}

impl Syntax {
    pub fn of(path: &Path) -> Self {
        let is_toml = path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("toml"));
        if is_toml { Self::Toml } else { Self::Json }
    }
}

#[derive(Clone, Debug)]
pub struct Node {
    pub span: Range<usize>,
    pub content: Content,
}

#[derive(Clone, Debug)]
pub enum Content {
    Text(String),
    Flag(bool),
    List(Vec<Node>),
    Table {
        members: Vec<Member>,
        /// True for a JSON object and an inline TOML table, and false for a TOML table under a `[header]`.
        has_braces: bool,
    },
    Other,
}

#[derive(Clone, Debug)]
pub struct Member {
    pub name: String,
    pub key: Range<usize>,
    pub value: Node,
}

#[derive(Debug, thiserror::Error)]
#[error("line {line}: {message}")]
pub struct SyntaxError {
    pub line: usize,
    pub message: String,
}

/// Allows comments and trailing commas, and nothing else that is not JSON.
pub fn json_options() -> ParseOptions {
    ParseOptions {
        allow_comments: true,
        allow_trailing_commas: true,
        allow_loose_object_property_names: false,
        allow_missing_commas: false,
        allow_single_quoted_strings: false,
        allow_hexadecimal_numbers: false,
        allow_unary_plus_numbers: false,
        allow_bare_decimal_point_numbers: false,
        allow_non_finite_numbers: false,
        allow_extended_string_escapes: false,
    }
}

impl Node {
    pub fn parse(text: &str, syntax: Syntax) -> Result<Self, SyntaxError> {
        let error = |at, message| SyntaxError { line: line_of(text.as_bytes(), at), message };
        match syntax {
            Syntax::Json => match jsonc_parser::parse_to_ast(text, &Default::default(), &json_options()) {
                Ok(parsed) => {
                    Ok(parsed.value.as_ref().map_or(Self { span: 0..0, content: Content::Other }, from_json))
                }
                Err(found) => Err(error(found.range().start, found.kind().to_string())),
            },
            Syntax::Toml => match toml_edit::Document::parse(text) {
                Ok(parsed) => Ok(from_toml(parsed.as_item())),
                Err(found) => Err(error(found.span().map_or(0, |span| span.start), found.message().into())),
            },
        }
    }

    pub fn members(&self) -> &[Member] {
        if let Content::Table { members, .. } = &self.content { members } else { &[] }
    }

    /// Of duplicates the last wins, as it does in the clients.
    pub fn member(&self, name: &str) -> Option<&Member> {
        self.members().iter().rfind(|member| member.name == name)
    }

    pub fn get(&self, name: &str) -> Option<&Node> {
        self.member(name).map(|member| &member.value)
    }

    /// The node at a path of keys.
    pub fn at(&self, keys: &[&str]) -> Option<&Node> {
        keys.iter().try_fold(self, |node, key| node.get(key))
    }

    pub fn items(&self) -> Option<&[Node]> {
        if let Content::List(items) = &self.content { Some(items) } else { None }
    }

    pub fn text(&self) -> Option<&str> {
        if let Content::Text(text) = &self.content { Some(text) } else { None }
    }

    /// `text` is the file's. A value that JSON cannot hold, such as a date, becomes null.
    pub fn to_json(&self, text: &str) -> serde_json::Value {
        match &self.content {
            Content::Text(text) => text.as_str().into(),
            Content::Flag(flag) => (*flag).into(),
            Content::List(items) => items.iter().map(|item| item.to_json(text)).collect(),
            Content::Table { members, .. } => {
                members.iter().map(|member| (&member.name, member.value.to_json(text))).collect()
            }
            Content::Other => text[self.span.clone()].parse().unwrap_or_default(),
        }
    }

    pub fn flag(&self) -> Option<bool> {
        if let Content::Flag(flag) = self.content { Some(flag) } else { None }
    }
}

fn from_json(value: &ast::Value) -> Node {
    let member = |property: &ast::ObjectProp| Member {
        name: property.name.as_str().into(),
        key: property.name.start()..property.name.end(),
        value: from_json(&property.value),
    };
    let content = match value {
        ast::Value::StringLit(text) => Content::Text(text.value.to_string()),
        ast::Value::BooleanLit(flag) => Content::Flag(flag.value),
        ast::Value::Array(list) => Content::List(list.elements.iter().map(from_json).collect()),
        ast::Value::Object(table) => {
            Content::Table { members: table.properties.iter().map(member).collect(), has_braces: true }
        }
        _ => Content::Other,
    };
    Node { span: value.start()..value.end(), content }
}

fn from_toml(item: &toml_edit::Item) -> Node {
    match item {
        toml_edit::Item::Value(value) => from_toml_value(value),
        toml_edit::Item::Table(table) => {
            Node { span: 0..0, content: Content::Table { members: toml_members(table), has_braces: false } }
        }
        _ => Node { span: 0..0, content: Content::Other },
    }
}

fn toml_members(table: &dyn toml_edit::TableLike) -> Vec<Member> {
    let key = |name| table.key(name).and_then(toml_edit::Key::span).unwrap_or_default();
    table
        .iter()
        .map(|(name, item)| Member { name: name.into(), key: key(name), value: from_toml(item) })
        .collect()
}

fn from_toml_value(value: &toml_edit::Value) -> Node {
    let content = match value {
        toml_edit::Value::String(text) => Content::Text(text.value().clone()),
        toml_edit::Value::Boolean(flag) => Content::Flag(*flag.value()),
        toml_edit::Value::Array(list) => Content::List(list.iter().map(from_toml_value).collect()),
        toml_edit::Value::InlineTable(table) => {
            Content::Table { members: toml_members(table), has_braces: true }
        }
        _ => Content::Other,
    };
    Node { span: value.span().unwrap_or_default(), content }
}

/// Text to put in place of a span.
pub type Splice = (Range<usize>, String);

/// Applies splices that do not overlap.
pub fn spliced(text: &str, mut splices: Vec<Splice>) -> String {
    let mut text = text.to_owned();
    // From the end backwards, so that no splice moves the span of one that is still to come.
    splices.sort_by_key(|(span, _)| std::cmp::Reverse((span.start, span.end)));
    for (span, new) in splices {
        text.replace_range(span, &new);
    }
    text
}

/// `toml_edit` ends each line with a line feed alone.
pub fn with_line_ends_of(old: &str, new: String) -> String {
    if old.contains("\r\n") { new.replace("\r\n", "\n").replace('\n', "\r\n") } else { new }
}
