//! The attributes of a span, each of which is left out if it has no value.

use serde_json::{Value, json};

pub fn text(key: &str, value: Option<&str>) -> Option<Value> {
    Some(json!({"key": key, "value": {"stringValue": value?}}))
}

pub fn integer(key: &str, value: Option<u64>) -> Option<Value> {
    Some(json!({"key": key, "value": {"intValue": value?.min(i64::MAX as u64).to_string()}}))
}

pub fn boolean(key: &str, value: Option<bool>) -> Option<Value> {
    value.map(|value| json!({"key": key, "value": {"boolValue": value}}))
}
