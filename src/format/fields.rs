//! Fields on their way into a row.
//!
//! Each value is held as its spaced canonical text, so the same bytes serve the line and the chain. Whatever
//! is put in, what comes out is strict JSON in valid UTF-8 that Python can read back.

use std::borrow::Cow;

use super::Key;
use crate::json::{Canon, Digest, Scanner, Style, Value, string};

/// A list of fields in one buffer: for each, a tag byte, the value's length, and the value.
#[derive(Clone, Debug, Default)]
pub struct Fields(Vec<u8>);

/// A run of whole fields in a [`Fields`].
#[derive(Clone, Copy)]
pub struct FieldSlice<'a>(&'a [u8]);

pub struct Field<'a> {
    pub key: Key,
    pub value: &'a [u8],
    /// The value is a visible stand-in for something that JSON cannot hold.
    pub repaired: bool,
}

const REPAIRED: u8 = 0x80;
const HEADER: usize = 1 + size_of::<usize>();

impl Fields {
    /// The size in bytes, which is also the position of the next field.
    #[inline]
    pub fn size(&self) -> usize {
        self.0.len()
    }

    #[inline]
    pub fn with_capacity(bytes: usize) -> Self {
        Self(Vec::with_capacity(bytes))
    }

    /// Drops the fields before `position`, and memory that a burst left behind.
    pub fn drop_before(&mut self, position: usize) {
        self.0.drain(..position);
        self.0.shrink_to((self.0.len() * 2).max(2 << 20));
    }

    #[inline]
    pub fn all(&self) -> FieldSlice<'_> {
        FieldSlice(&self.0)
    }

    /// Removes the fields after the one with this key, and returns them.
    pub fn split_after(&mut self, key: Key) -> Self {
        let mut rest = self.all();
        rest.find(|field| field.key == key);
        let position = self.size() - rest.0.len();
        Self(self.0.split_off(position))
    }

    /// The fields between two positions that [`Fields::size`] gave.
    #[inline]
    pub fn between(&self, start: usize, end: usize) -> FieldSlice<'_> {
        FieldSlice(&self.0[start..end])
    }

    #[inline]
    pub fn extend(&mut self, fields: FieldSlice) -> &mut Self {
        self.0.extend_from_slice(fields.0);
        self
    }

    /// Adds the field that `from` has under this key, if any.
    pub fn copy(&mut self, from: &Fields, key: Key) -> &mut Self {
        match from.all().find(|field| field.key == key) {
            Some(field) => self.put(key, field.repaired, |out| out.extend_from_slice(field.value)),
            None => self,
        }
    }

    /// Adds a field whose canonical text `write` appends.
    #[inline(always)]
    pub fn with(&mut self, key: Key, write: impl FnOnce(&mut Vec<u8>)) -> &mut Self {
        self.put(key, false, write)
    }

    #[inline(always)]
    fn put(&mut self, key: Key, repaired: bool, write: impl FnOnce(&mut Vec<u8>)) -> &mut Self {
        let at = self.0.len();
        self.0.extend_from_slice(&[key as u8 | if repaired { REPAIRED } else { 0 }; HEADER]);
        write(&mut self.0);
        let len = self.0.len() - at - HEADER;
        self.0[at + 1..at + HEADER].copy_from_slice(&len.to_ne_bytes());
        self
    }

    #[inline]
    pub fn text(&mut self, key: Key, text: &str) -> &mut Self {
        self.with(key, |out| string::quote(text, out))
    }

    /// Adds bytes that should be text and may not be.
    #[inline]
    pub fn bytes(&mut self, key: Key, bytes: &[u8]) -> &mut Self {
        let text = string::visible(bytes);
        self.put(key, matches!(text, Cow::Owned(_)), |out| string::quote(&text, out))
    }

    /// Adds `value` if it is a string.
    #[inline]
    pub fn string(&mut self, key: Key, value: Option<Value>) -> &mut Self {
        match value.and_then(Value::bytes) {
            Some(bytes) => self.bytes(key, &bytes),
            None => self,
        }
    }

    #[inline]
    pub fn number(&mut self, key: Key, number: impl itoa::Integer) -> &mut Self {
        self.with(key, |out| out.extend_from_slice(itoa::Buffer::new().format(number).as_bytes()))
    }

    /// Adds a count unless it is zero.
    pub fn count(&mut self, key: Key, count: u64) -> &mut Self {
        if count == 0 { self } else { self.number(key, count) }
    }

    pub fn flag(&mut self, key: Key, flag: bool) -> &mut Self {
        self.with(key, |out| out.extend_from_slice(if flag { b"true" } else { b"false" }))
    }

    #[inline]
    pub fn digest(&mut self, key: Key, digest: &Digest) -> &mut Self {
        self.with(key, |out| {
            out.push(b'"');
            digest.write(out);
            out.push(b'"');
        })
    }

    /// Adds a value from the wire unless it is null; if a row cannot hold it, its wire text as a string.
    pub fn embed(&mut self, key: Key, value: Option<Value>, canon: &mut Canon) -> &mut Self {
        let Some(value) = value.and_then(Value::non_null) else { return self };
        let (at, mut fits) = (self.0.len(), true);
        self.with(key, |out| fits = canon.write(value, Style::Embedded, out).is_ok());
        if !fits {
            self.0.truncate(at);
            self.put(key, true, |out| string::quote(&string::visible(value.raw()), out));
        }
        self
    }

    /// Adds a structure of our own making.
    pub fn json(&mut self, key: Key, value: &serde_json::Value, repaired: bool) -> &mut Self {
        let (text, at) = (value.to_string(), self.0.len());
        self.embed(key, Scanner::default().scan(text.as_bytes()).ok(), &mut Canon::default());
        if let Some(tag) = self.0.get_mut(at).filter(|_| repaired) {
            *tag |= REPAIRED;
        }
        self
    }

    /// Reads back an object that [`write_object`] wrote.
    pub fn from_object(object: Value, canon: &mut Canon) -> Self {
        let repairs = object.get(Key::RecordRepair.name());
        let (mut fields, mut seen) = (Self::default(), [false; Key::COUNT]);
        seen[Key::RecordRepair as usize] = true;
        for (name, value) in object.members() {
            let Some(key) = name.bytes().and_then(|name| Key::from_name(&name)) else { continue };
            let at = fields.size();
            if !std::mem::replace(&mut seen[key as usize], true) {
                fields.embed(key, Some(value), canon);
            }
            let repaired = repairs.is_some_and(|list| list.elements().any(|name| name.is(key.name())));
            if let Some(tag) = fields.0.get_mut(at).filter(|_| repaired) {
                *tag |= REPAIRED;
            }
        }
        fields
    }
}

impl<'a> Iterator for FieldSlice<'a> {
    type Item = Field<'a>;

    #[inline(always)]
    fn next(&mut self) -> Option<Field<'a>> {
        let ([tag, len @ ..], rest) = self.0.split_first_chunk::<HEADER>()?;
        let (value, rest) = rest.split_at(usize::from_ne_bytes(*len));
        self.0 = rest;
        Some(Field { key: Key::ALL[usize::from(tag & !REPAIRED)], value, repaired: tag & REPAIRED != 0 })
    }
}

impl<'a> FieldSlice<'a> {
    /// A field's JSON text.
    pub fn get(mut self, key: Key) -> Option<&'a [u8]> {
        self.find(|field| field.key == key).map(|field| field.value)
    }

    /// A string field's text between its quotes, still escaped.
    pub fn word(self, key: Key) -> Option<&'a [u8]> {
        self.get(key)?.strip_prefix(b"\"")?.strip_suffix(b"\"")
    }
}

/// The value of `record_repair`: the names of the repaired fields. `None` if there are none.
pub fn repairs<'a>(fields: impl Iterator<Item = Field<'a>>) -> Option<Vec<u8>> {
    let names: Vec<_> = fields.filter(|field| field.repaired).map(|field| field.key.name()).collect();
    (!names.is_empty()).then(|| format!("[\"{}\"]", names.join("\", \"")).into_bytes())
}

/// Appends the fields of all `parts` as one JSON object.
pub fn write_object(parts: &[FieldSlice], out: &mut Vec<u8>) {
    let fields = || parts.iter().copied().flatten();
    out.push(b'{');
    for (index, field) in fields().enumerate() {
        let label = field.key.label();
        out.extend_from_slice(if index == 0 { &label[", ".len()..] } else { label });
        out.extend_from_slice(field.value);
    }
    if let Some(names) = repairs(fields()) {
        out.extend_from_slice(Key::RecordRepair.label());
        out.extend_from_slice(&names);
    }
    out.push(b'}');
}
