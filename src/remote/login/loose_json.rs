//! Reads the JSON of authorization servers, many of which type its members more loosely than the standards do.

use serde_json::Value;

use crate::json::strip_bom;

/// Null if the body is no JSON.
pub fn parse(body: &[u8]) -> Value {
    serde_json::from_slice(strip_bom(body)).unwrap_or_default()
}

/// A string that is not empty, or a number's digits.
pub fn text(member: &Value) -> Option<String> {
    match member {
        Value::String(text) if !text.is_empty() => Some(text.clone()),
        Value::Number(number) => Some(number.to_string()),
        _ => None,
    }
}

/// The words in a string, or in an array of strings.
pub fn words(member: &Value) -> Vec<String> {
    let items = member.as_array().map_or(std::slice::from_ref(member), Vec::as_slice);
    items.iter().filter_map(Value::as_str).flat_map(str::split_whitespace).map(String::from).collect()
}
