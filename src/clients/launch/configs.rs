//! Reads an agent's configs strictly: one that cannot be read is never taken for one without an endpoint.

use std::path::Path;

use serde_json::Value;

use super::Refusal;
use crate::clients::document::{Node, Syntax};
use crate::os::{files, text};

/// The text of a file, which is empty if there is none.
pub fn read_text(path: &Path) -> Result<String, Refusal> {
    if path.exists() && !path.is_file() {
        return Err(Refusal::unreadable(path, "it is not a regular file"));
    }
    match std::fs::read(path) {
        Ok(bytes) => Ok(text::decode(&bytes).map_err(|error| Refusal::unreadable(path, error))?.text),
        Err(error) if files::is_absent(&error) => Ok(String::new()),
        Err(error) => Err(Refusal::unreadable(path, error)),
    }
}

/// A config in JSON or TOML. A config that is absent or empty is null.
pub fn read_config(path: &Path) -> Result<Value, Refusal> {
    parse_config(&read_text(path)?, Syntax::of(path), path)
}

pub fn parse_config(text: &str, syntax: Syntax, source: impl AsRef<Path>) -> Result<Value, Refusal> {
    let tree =
        Node::parse(text, syntax).map_err(|error| Refusal::syntax_error(source.as_ref(), error.line))?;
    Ok(tree.to_json(text))
}

/// Sets a member, however deep. Whatever stands on the way to it and is no object is replaced.
pub fn set_member(config: &mut Value, keys: &[&str], value: String) {
    let member = keys.iter().fold(config, |parent, key| {
        if !parent.is_object() {
            *parent = Value::Null;
        }
        &mut parent[key]
    });
    *member = value.into();
}
