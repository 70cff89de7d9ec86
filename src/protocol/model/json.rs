//! Reads members of a model API's JSON, where any may be absent, null, empty or of another type.

use crate::json::{Kind, Value, string};

/// Longer ids and names are left out of rows, so that no payload gets into one that way.
pub const LONGEST_NAME: usize = 512;

/// The value at the end of a path of keys, unless it is null.
pub fn at<'a>(object: Value<'a>, path: &[&str]) -> Option<Value<'a>> {
    path.iter().try_fold(object, |value, key| value.get(key))?.non_null()
}

/// An id or a name: a string that is neither empty nor very long.
pub fn name(object: Value, path: &[&str]) -> Option<String> {
    let bytes = at(object, path).filter(|value| value.raw().len() <= LONGEST_NAME)?.bytes()?;
    (!bytes.is_empty()).then(|| string::visible(&bytes).into())
}

pub fn is(object: Value, key: &str, word: &str) -> bool {
    object.get(key).is_some_and(|value| value.is(word))
}

pub fn count(object: Value, path: &[&str]) -> Option<u64> {
    u64::try_from(at(object, path)?.integer()?).ok()
}

/// `None` if none of the counts is known.
pub fn sum(counts: impl IntoIterator<Item = Option<u64>>) -> Option<u64> {
    counts.into_iter().flatten().reduce(u64::saturating_add)
}

pub fn elements<'a>(object: Value<'a>, key: &str) -> impl Iterator<Item = Value<'a>> + use<'a> {
    object.get(key).into_iter().flat_map(Value::elements)
}

/// The texts of a message's `content`, which is one string or a list of parts.
pub fn texts(content: Value) -> impl Iterator<Item = Value> {
    let parts = content.elements().filter_map(|part| part.get("text"));
    parts.chain([content]).filter(|text| text.kind() == Kind::String)
}

/// The text of an object with those of these members that `object` has.
pub fn pick(object: Value, keys: &[&str]) -> Vec<u8> {
    let member = |key: &&str| Some([b"\"", key.as_bytes(), b"\":", at(object, &[key])?.raw()].concat());
    [b"{", &keys.iter().filter_map(member).collect::<Vec<_>>().join(&b',')[..], b"}"].concat()
}
