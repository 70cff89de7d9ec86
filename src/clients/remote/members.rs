//! Changes the members of one entry. All else in the file keeps its text, and so do the members that stay the same.

use jsonc_parser::cst::{CstInputValue, CstObject, CstRootNode};
use serde_json::Value;
use toml_edit::{DocumentMut, Item};

use crate::clients::document::{Syntax, json_options, with_line_ends_of};

pub type Members = serde_json::Map<String, Value>;

/// New members are written in this order, and any others after them.
const ORDER: [&str; 7] = ["type", "url", "httpUrl", "serverUrl", "command", "args", "headers"];

/// The text in which the entry at `path` has the members `new` in place of `old`. `None` if there is no such entry.
pub fn edit(text: &str, syntax: Syntax, path: &[String], old: &Members, new: &Members) -> Option<String> {
    let removed: Vec<&str> = old.keys().filter(|key| !new.contains_key(*key)).map(String::as_str).collect();
    let mut set: Vec<_> = new.iter().filter(|(key, value)| old.get(*key) != Some(value)).collect();
    set.sort_by_key(|(key, _)| ORDER.iter().position(|known| known == key).unwrap_or(ORDER.len()));
    match syntax {
        Syntax::Json => edit_json(text, path, &removed, &set),
        Syntax::Toml => edit_toml(text, path, &removed, &set),
    }
}

fn edit_json(text: &str, path: &[String], removed: &[&str], set: &[(&String, &Value)]) -> Option<String> {
    let root = CstRootNode::parse(text, &json_options()).ok()?;
    // Of duplicate keys, a client sees only the last.
    let last = |object: &CstObject, key: &String| {
        object.properties().into_iter().rfind(|member| member.decoded_name().as_ref() == Some(key))
    };
    let entry =
        path.iter().try_fold(root.object_value()?, |object, key| last(&object, key)?.object_value())?;
    let first_removed =
        removed.iter().filter_map(|key| entry.get(key)).map(|member| member.property_index()).min();
    let mut place = first_removed.unwrap_or(entry.properties().len());
    for (key, value) in set {
        if let Some(member) = last(&entry, key) {
            member.set_value(json_input(value));
        } else {
            entry.insert(place, key, json_input(value));
            place += 1;
        }
    }
    for key in removed {
        while let Some(member) = entry.get(key) {
            member.remove();
        }
    }
    Some(root.to_string())
}

fn json_input(value: &Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(flag) => CstInputValue::Bool(*flag),
        Value::Number(number) => CstInputValue::Number(number.to_string()),
        Value::String(text) => CstInputValue::String(text.clone()),
        Value::Array(items) => CstInputValue::Array(items.iter().map(json_input).collect()),
        Value::Object(members) => CstInputValue::Object(
            members.iter().map(|(key, value)| (key.clone(), json_input(value))).collect(),
        ),
    }
}

fn edit_toml(text: &str, path: &[String], removed: &[&str], set: &[(&String, &Value)]) -> Option<String> {
    let mut document: DocumentMut = text.parse().ok()?;
    let entry =
        path.iter().try_fold(document.as_item_mut(), |item, key| item.get_mut(key))?.as_table_like_mut()?;
    // The indentation of the URL, and a comment above it, go to the member that takes its place.
    let replaced = ["url", "command"].into_iter().find(|key| removed.contains(key));
    let decor = replaced.and_then(|key| entry.key(key)).map(|key| key.leaf_decor().clone());
    for key in removed {
        entry.remove(key);
    }
    for (key, value) in set {
        entry.insert(key, Item::Value(toml_value(value)?));
    }
    if let Some((mut key, decor)) = set.first().and_then(|(key, _)| entry.key_mut(key)).zip(decor) {
        *key.leaf_decor_mut() = decor;
    }
    Some(with_line_ends_of(text, document.to_string()))
}

fn toml_value(value: &Value) -> Option<toml_edit::Value> {
    Some(match value {
        Value::Null => return None,
        Value::Bool(flag) => (*flag).into(),
        Value::Number(number) => number.as_i64().map_or(number.as_f64()?.into(), Into::into),
        Value::String(text) => text.into(),
        Value::Array(items) => items.iter().map(toml_value).collect::<Option<_>>()?,
        Value::Object(members) => {
            members.iter().map(|(key, value)| Some((key, toml_value(value)?))).collect::<Option<_>>()?
        }
    })
}
