//! Checks a block of whole lines with no knowledge of the blocks before it, so that any core can do it.

use std::ops::Range;

use crate::format::chain::{ChainValue, Members, chain_digits, content};
use crate::format::{FieldIndex, FieldSpan, Key};
use crate::json::{Canon, Kind, Scanner, Style, Value};

/// Whether a line is linked into the chain, and if not, why.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ChainLink {
    Unparseable,
    NotAnObject,
    /// It has no `chain`, or null.
    Unchained,
    /// Its `chain` is no string.
    NonString,
    Holds,
    Mismatch,
    /// The block's first chained row: its predecessor is in another block.
    Unknown,
}

/// A line that is not blank.
pub struct CheckedLine {
    /// Its place among the block's lines, from zero.
    pub index: u64,
    /// Where it is in the block's text.
    pub span: Range<usize>,
    /// Which of the block's `fields` are its own.
    pub fields: Range<usize>,
    pub keys: FieldIndex,
    pub link: ChainLink,
    pub duplicate_key: bool,
}

/// The findings for one block, in buffers that the next block reuses.
#[derive(Default)]
pub struct Block {
    pub lines: Vec<CheckedLine>,
    pub fields: Vec<FieldSpan>,
    /// The number of lines, blank ones too.
    pub line_count: u64,
    /// The value that the last chained row claims.
    pub last_chain: Option<ChainValue>,
}

#[derive(Default)]
pub struct Checker {
    scanner: Scanner,
    canon: Canon,
    members: Members,
    text: Vec<u8>,
}

impl Checker {
    /// Checks `text`, whose first row follows `previous` if that is known.
    pub fn check(&mut self, text: &[u8], previous: Option<&ChainValue>, block: &mut Block) {
        block.lines.clear();
        block.fields.clear();
        block.line_count = 0;
        block.last_chain = previous.cloned();
        let mut start = 0;
        while start < text.len() {
            let end = memchr::memchr(b'\n', &text[start..]).map_or(text.len(), |at| start + at);
            if let Some(line) = content(&text[start..end]) {
                let first_field = block.fields.len();
                let mut keys = FieldIndex::EMPTY;
                let (link, duplicate_key) = self.line(line, &mut keys, block);
                let span = start..start + line.len();
                let fields = first_field..block.fields.len();
                block.lines.push(CheckedLine {
                    index: block.line_count,
                    span,
                    fields,
                    keys,
                    link,
                    duplicate_key,
                });
            }
            block.line_count += 1;
            start = end + 1;
        }
    }

    /// Checks one line. Returns its link, and true if it has a key twice.
    fn line(&mut self, line: &[u8], keys: &mut FieldIndex, block: &mut Block) -> (ChainLink, bool) {
        let row = match self.scanner.scan(line) {
            Ok(row) if row.kind() == Kind::Object => row,
            Ok(other) if other.is_utf8() => return (ChainLink::NotAnObject, false),
            _ => return (ChainLink::Unparseable, false),
        };
        let (claimed, flat) = index(row, &mut self.members, keys, &mut block.fields);
        self.text.clear();
        if let Some(previous) = &block.last_chain {
            self.text.extend_from_slice(previous.as_bytes());
        }
        let mut duplicate_key = false;
        if flat {
            self.members.write(line, &mut self.text);
        } else {
            let printed =
                self.canon.write_without(row, Some(Key::Chain.name()), Style::Chain, &mut self.text);
            if printed.is_err() || !row.is_utf8() {
                return (ChainLink::Unparseable, false);
            }
            duplicate_key = self.canon.saw_duplicate();
        }
        let Some(claimed) = claimed.and_then(Value::non_null) else {
            return (ChainLink::Unchained, duplicate_key);
        };
        let Some(claimed) = claimed.bytes() else {
            block.last_chain = Some(ChainValue::default());
            return (ChainLink::NonString, duplicate_key);
        };
        let link = match block.last_chain {
            None => ChainLink::Unknown,
            Some(_) if chain_digits(&self.text) == *claimed => ChainLink::Holds,
            Some(_) => ChainLink::Mismatch,
        };
        block.last_chain.get_or_insert_default().set(&claimed);
        (link, duplicate_key)
    }
}

/// Notes in `fields` where a row's known fields stand, and returns its `chain`.
///
/// Also returns true if the row is *flat*: each field is known, not nested, and spelled canonically. Most of a
/// recorder's rows are. `members` can then give the canonical text by sorting the row's own bytes, which is fast.
fn index<'a>(
    row: Value<'a>,
    members: &mut Members,
    keys: &mut FieldIndex,
    fields: &mut Vec<FieldSpan>,
) -> (Option<Value<'a>>, bool) {
    let mut chain = None;
    let mut flat = true;
    members.clear();
    for (name, value) in row.members() {
        let Some(key) = name.bytes().and_then(|name| Key::from_name(&name)) else {
            flat = false;
            continue;
        };
        let span = value.span();
        keys.insert(key, span.clone(), fields);
        flat &= name.is_canonical()
            && value.is_canonical()
            && !matches!(value.kind(), Kind::Array | Kind::Object);
        if key == Key::Chain {
            flat &= chain.replace(value).is_none();
        } else {
            flat &= value.is_spaced_from(name) && members.insert(key, name.span().start..span.end);
        }
    }
    (chain, flat)
}
