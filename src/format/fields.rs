//! Fields on their way into a row.
//!
//! Each value is held as its spaced canonical text, so the same bytes serve the line and the chain. Whatever
//! is put in, what comes out is strict JSON in valid UTF-8 that Python can read back.

use std::borrow::Cow;

use super::Key;
use crate::json::{Canon, Digest, Scanner, Style, Value, string};

/// A list of fields in one buffer: for each, a header and then the value.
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

/// A header is a byte that is 1 if the field is repaired, two bytes of key, and the length of the value.
const HEADER: usize = LENGTH_AT + size_of::<usize>();
const LENGTH_AT: usize = 3;

impl Fields {
    /// The size in bytes, which is also the position of the next field.
    pub fn size(&self) -> usize {
        self.0.len()
    }

    pub fn with_capacity(bytes: usize) -> Self {
        Self(Vec::with_capacity(bytes))
    }

    /// Puts `earlier` in front of these fields.
    pub fn prepend(&mut self, earlier: FieldSlice) {
        self.0.reserve_exact(earlier.0.len());
        self.0.splice(..0, earlier.0.iter().copied());
    }

    /// Drops the fields before `position`, and gives back memory that a burst of rows left behind.
    pub fn drop_before(&mut self, position: usize) {
        self.0.drain(..position);
        self.0.shrink_to((self.0.len() * 2).max(2 << 20));
    }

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
    pub fn between(&self, start: usize, end: usize) -> FieldSlice<'_> {
        FieldSlice(&self.0[start..end])
    }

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
        let mut header = [0; HEADER];
        header[0] = repaired.into();
        header[1..LENGTH_AT].copy_from_slice(&(key as u16).to_ne_bytes());
        self.0.extend_from_slice(&header);
        write(&mut self.0);
        let len = self.0.len() - at - HEADER;
        self.0[at + LENGTH_AT..at + HEADER].copy_from_slice(&len.to_ne_bytes());
        self
    }

    pub fn text(&mut self, key: Key, text: &str) -> &mut Self {
        self.with(key, |out| string::quote(text, out))
    }

    /// Adds bytes as a string. Any that are not valid UTF-8 are spelled out, and the field counts as repaired.
    pub fn bytes(&mut self, key: Key, bytes: &[u8]) -> &mut Self {
        let text = string::visible(bytes);
        self.put(key, matches!(text, Cow::Owned(_)), |out| string::quote(&text, out))
    }

    /// Adds `value` if it is a string.
    pub fn string(&mut self, key: Key, value: Option<Value>) -> &mut Self {
        match value.and_then(Value::bytes) {
            Some(bytes) => self.bytes(key, &bytes),
            None => self,
        }
    }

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

    /// Adds the field as `true`, or else leaves it out.
    pub fn flag_if(&mut self, key: Key, is_set: bool) -> &mut Self {
        if is_set { self.flag(key, true) } else { self }
    }

    pub fn optional_text(&mut self, key: Key, text: &Option<String>) -> &mut Self {
        if let Some(text) = text { self.text(key, text) } else { self }
    }

    pub fn optional_number(&mut self, key: Key, number: Option<impl itoa::Integer>) -> &mut Self {
        if let Some(number) = number { self.number(key, number) } else { self }
    }

    pub fn digest(&mut self, key: Key, digest: &Digest) -> &mut Self {
        self.with(key, |out| {
            out.push(b'"');
            digest.write(out);
            out.push(b'"');
        })
    }

    /// Adds a value from the wire, unless it is null. If it has no canonical text, or is too deep or long for
    /// Python to read, its wire text is added as a string, and the field counts as repaired.
    pub fn embed(&mut self, key: Key, value: Option<Value>, canon: &mut Canon) -> &mut Self {
        let Some(value) = value.and_then(Value::non_null) else { return self };
        let at = self.0.len();
        let mut fits = true;
        self.with(key, |out| fits = canon.write(value, Style::Embedded, out).is_ok());
        if !fits {
            self.0.truncate(at);
            self.put(key, true, |out| string::quote(&string::visible(value.raw()), out));
        }
        self
    }

    /// Adds an array or an object of our own making. `repaired` says that text in it had to be spelled out.
    pub fn json(&mut self, key: Key, value: &serde_json::Value, repaired: bool) -> &mut Self {
        let text = value.to_string();
        let (mut scanner, mut canon) = (Scanner::default(), Canon::default());
        self.embed_marked(key, scanner.scan(text.as_bytes()).ok(), repaired, &mut canon);
        self
    }

    /// Reads back an object that [`write_object`] wrote. Of equal keys the first wins.
    pub fn from_object(object: Value, canon: &mut Canon) -> Self {
        let repairs = object.get(Key::RecordRepair.name());
        let mut fields = Self::default();
        let mut seen = [false; Key::COUNT];
        // This list is not kept as a field. It is made again from the fields' own marks.
        seen[Key::RecordRepair as usize] = true;
        for (name, value) in object.members() {
            let Some(key) = name.bytes().and_then(|name| Key::from_name(&name)) else { continue };
            if !std::mem::replace(&mut seen[key as usize], true) {
                let repaired = repairs.is_some_and(|list| list.elements().any(|name| name.is(key.name())));
                fields.embed_marked(key, Some(value), repaired, canon);
            }
        }
        fields
    }

    /// Like [`Fields::embed`], for a value that may have been repaired already.
    fn embed_marked(&mut self, key: Key, value: Option<Value>, repaired: bool, canon: &mut Canon) {
        let at = self.0.len();
        self.embed(key, value, canon);
        if let Some(mark) = self.0.get_mut(at) {
            *mark |= u8::from(repaired);
        }
    }
}

impl<'a> Iterator for FieldSlice<'a> {
    type Item = Field<'a>;

    #[inline(always)]
    fn next(&mut self) -> Option<Field<'a>> {
        let (&[repaired, key_0, key_1, len @ ..], rest) = self.0.split_first_chunk::<HEADER>()?;
        let (value, rest) = rest.split_at(usize::from_ne_bytes(len));
        self.0 = rest;
        let key = Key::ALL[usize::from(u16::from_ne_bytes([key_0, key_1]))];
        Some(Field { key, value, repaired: repaired != 0 })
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
