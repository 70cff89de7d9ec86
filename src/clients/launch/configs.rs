//! Reads an agent's configs strictly: one that cannot be read is never taken for one without an endpoint.

use std::io;
use std::path::Path;

use super::Refusal;
use crate::clients::document::{Node, Syntax};
use crate::os::text;

/// The text of a file, which is empty if there is none.
pub fn read_text(path: &Path) -> Result<String, Refusal> {
    let unreadable = |cause: String| Refusal::Unreadable { source_name: path.display().to_string(), cause };
    if path.exists() && !path.is_file() {
        return Err(unreadable("it is not a regular file".into()));
    }
    match std::fs::read(path) {
        Ok(bytes) => {
            text::decode(&bytes).map(|file| file.text).map_err(|error| unreadable(error.to_string()))
        }
        Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => {
            Ok(String::new())
        }
        Err(error) => Err(unreadable(error.to_string())),
    }
}

/// A config in JSON or TOML. A config that is absent or empty is null.
pub fn read_config(path: &Path) -> Result<serde_json::Value, Refusal> {
    parse_config(&read_text(path)?, Syntax::of(path), &path.display().to_string())
}

pub fn parse_config(text: &str, syntax: Syntax, source_name: &str) -> Result<serde_json::Value, Refusal> {
    Node::parse(text, syntax).map(|tree| tree.to_json(text)).map_err(|error| Refusal::Unreadable {
        source_name: source_name.into(),
        cause: format!("it has a syntax error in line {}", error.line),
    })
}

/// Sets a member, however deep. Whatever stands on the way to it and is no object is replaced.
pub fn set_member(config: &mut serde_json::Value, keys: &[&str], value: String) {
    let member = keys.iter().fold(config, |parent, key| {
        if !parent.is_object() {
            *parent = serde_json::Value::Null;
        }
        &mut parent[key]
    });
    *member = value.into();
}
