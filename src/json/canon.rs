//! Canonical text: what Python's `json.dumps(v, sort_keys=True, ensure_ascii=False)` prints.
//!
//! The index is walked with an explicit stack. Spans that are canonical already are copied whole, and long
//! ones go to the hash from where they lie.

use std::cmp::Ordering;

use sha2::{Digest as _, Sha256};

use super::value::{ESCAPED, INVALID, Kind, Node, REWRITE, Value};
use super::{Digest, number, string};
use crate::fault::Fault;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Style {
    /// The digest recipe: separators `,` and `:`.
    Compact,
    /// A value that goes into a row: spaced, and refused if Python could not read it back.
    Embedded,
    /// The chain recipe, for a row from any writer: spaced, with `NaN`, `Infinity` and lone surrogates let through.
    Chain,
}

/// The value has no text in the style asked for.
#[derive(Debug, PartialEq, Eq)]
pub struct NoText;

const MAX_EMBEDDED_DEPTH: usize = 200;
const MAX_EMBEDDED_DIGITS: usize = 4000;
/// Text is gathered up to this size before it is hashed; a longer span is hashed in place.
const HASH_BATCH: usize = 8 << 10;

/// Prints one value after another, reusing its buffers.
#[derive(Default)]
pub struct Canon {
    printer: Printer,
    buffer: Vec<u8>,
}

#[derive(Default)]
struct Printer {
    stack: Vec<Open>,
    /// The members still to print of every open object, the next one last.
    members: Vec<Member>,
    /// The decoded keys of the object being sorted, if any of them has an escape.
    decoded: Vec<(Vec<u8>, u32)>,
    saw_duplicate: bool,
    /// A defect for `selftest`: members are printed as they came.
    leaves_keys_unsorted: bool,
}

/// A container that has been begun and not yet closed.
#[derive(Clone, Copy)]
enum Open {
    /// The node of the next element to print, and the first node after the array.
    Array { next: u32, end: u32 },
    /// The object's members are those from `floor` up in `Printer::members`.
    Object { floor: u32 },
}

#[derive(Clone, Copy)]
struct Member {
    /// The key's first eight bytes, which settle nearly every comparison.
    prefix: u64,
    key: u32,
}

struct Out<'a> {
    text: &'a mut Vec<u8>,
    /// Set if only a digest is wanted. `text` is then a buffer that is emptied into the hash as it fills.
    hash: Option<&'a mut Sha256>,
    /// The number of bytes that the hash has had.
    hashed: u64,
    style: Style,
}

impl Canon {
    pub fn with_fault(fault: Option<Fault>) -> Self {
        let printer =
            Printer { leaves_keys_unsorted: fault == Some(Fault::UnsortedKeys), ..Printer::default() };
        Self { printer, buffer: Vec::new() }
    }

    /// The digest of the canonical text, or of the wire bytes if the value has none.
    pub fn digest(&mut self, value: Value) -> Digest {
        self.measure(value).0
    }

    /// The digest, and the length of the text that it covers.
    pub fn measure(&mut self, value: Value) -> (Digest, u64) {
        let raw = value.raw();
        if value.is_canonical() {
            return (Digest::Json(Sha256::digest(raw).into()), raw.len() as u64);
        }
        let mut hash = Sha256::new();
        self.buffer.clear();
        let mut out = Out { text: &mut self.buffer, hash: Some(&mut hash), hashed: 0, style: Style::Compact };
        if self.printer.print(value, None, &mut out).is_err() {
            return (Digest::of_bytes(raw), raw.len() as u64);
        }
        out.drain(&[]);
        let len = out.hashed;
        (Digest::Json(hash.finalize().into()), len)
    }

    /// Appends the canonical text, or leaves `text` as it was.
    pub fn write(&mut self, value: Value, style: Style, text: &mut Vec<u8>) -> Result<(), NoText> {
        self.write_without(value, None, style, text)
    }

    /// Appends the canonical text, leaving out the outermost object's member called `omit`.
    pub fn write_without(
        &mut self,
        value: Value,
        omit: Option<&str>,
        style: Style,
        text: &mut Vec<u8>,
    ) -> Result<(), NoText> {
        let len = text.len();
        let printed = self.printer.print(value, omit, &mut Out { text, hash: None, hashed: 0, style });
        printed.inspect_err(|_| text.truncate(len))
    }

    /// Whether the value last written in a spaced style held the same key twice.
    pub fn saw_duplicate(&self) -> bool {
        self.printer.saw_duplicate
    }
}

impl Printer {
    fn print(&mut self, root: Value, mut omit: Option<&str>, out: &mut Out) -> Result<(), NoText> {
        let text = root.text;
        let nodes = root.nodes;
        let compact = out.style == Style::Compact;
        self.stack.clear();
        self.members.clear();
        self.saw_duplicate = false;
        let mut index = root.index;
        loop {
            let node = &nodes[index];
            let mut first = false;
            if matches!(node.kind, Kind::Array | Kind::Object) && !(compact && node.flags & REWRITE == 0) {
                self.enter(root.at(index), omit.take(), out)?;
                first = true;
            } else {
                out.leaf(text, node)?;
            }
            // Find the next value that needs the outer loop, closing each container that has none left.
            index = loop {
                let (next, key) = match self.stack.last_mut() {
                    None => return Ok(()),
                    Some(Open::Array { next, end }) if *next < *end => {
                        (std::mem::replace(next, nodes[*next as usize].next) as usize, None)
                    }
                    Some(Open::Object { floor }) if self.members.len() > *floor as usize => {
                        let key = self.members.pop().map_or(0, |member| member.key as usize);
                        (key + 1, Some(&nodes[key]))
                    }
                    Some(open) => {
                        out.text.push(if matches!(open, Open::Array { .. }) { b']' } else { b'}' });
                        self.stack.pop();
                        first = false;
                        continue;
                    }
                };
                if !std::mem::take(&mut first) {
                    out.separator(b',');
                }
                let Some(key) = key else { break next };
                let value = &nodes[next];
                // A member that is canonical on the wire, from its key to its value, is copied in one piece.
                if compact && (key.flags | value.flags) & REWRITE == 0 && key.end + 1 == value.start {
                    out.copy(&text[key.start as usize..value.end as usize]);
                    continue;
                }
                out.leaf(text, key)?;
                out.separator(b':');
                break next;
            };
        }
    }

    #[inline(always)]
    fn enter(&mut self, container: Value, omit: Option<&str>, out: &mut Out) -> Result<(), NoText> {
        if out.style == Style::Embedded && self.stack.len() >= MAX_EMBEDDED_DEPTH {
            return Err(NoText);
        }
        if container.kind() == Kind::Array {
            out.text.push(b'[');
            self.stack.push(Open::Array { next: container.index as u32 + 1, end: container.node().next });
            return Ok(());
        }
        out.text.push(b'{');
        let floor = self.members.len();
        self.stack.push(Open::Object { floor: floor as u32 });
        self.sort_members(container);
        if let Some(omit) = omit {
            self.members.retain(|member| !container.at(member.key as usize).is(omit));
        }
        Ok(())
    }

    /// Stacks an object's members so that they pop in key order, keeping the last of equal keys.
    #[inline(always)]
    fn sort_members(&mut self, object: Value) {
        let floor = self.members.len();
        let mut flags = 0;
        for (key, _) in object.members() {
            flags |= key.node().flags;
            self.members.push(Member { prefix: prefix(object.text, key.node()), key: key.index as u32 });
        }
        let members = &mut self.members[floor..];
        if self.leaves_keys_unsorted {
            return members.reverse();
        }
        if flags & ESCAPED == 0 {
            members.sort_unstable_by_key(|member| std::cmp::Reverse(member.prefix));
            if members.windows(2).all(|pair| pair[0].prefix != pair[1].prefix) {
                return;
            }
            let name = |member: &Member| &object.text[object.nodes[member.key as usize].inner()];
            members.sort_unstable_by(|a, b| b.prefix.cmp(&a.prefix).then_with(|| name(b).cmp(name(a))));
            if members.windows(2).all(|pair| name(&pair[0]).cmp(name(&pair[1])) != Ordering::Equal) {
                return;
            }
        }
        // Some key has an escape or comes twice, so the keys must be compared by their decoded text.
        self.members.truncate(floor);
        self.sort_decoded(object);
    }

    #[cold]
    fn sort_decoded(&mut self, object: Value) {
        let keys =
            object.members().filter_map(|(key, _)| Some((key.bytes()?.into_owned(), key.index as u32)));
        self.decoded.extend(keys);
        self.decoded.sort_unstable_by(|a, b| b.cmp(a));
        let count = self.decoded.len();
        self.decoded.dedup_by(|a, b| a.0 == b.0);
        self.saw_duplicate |= self.decoded.len() < count;
        self.members.extend(self.decoded.drain(..).map(|(_, key)| Member { prefix: 0, key }));
    }
}

/// A key's first eight bytes as a number, padded with zeros.
#[inline(always)]
fn prefix(text: &[u8], key: &Node) -> u64 {
    let inner = key.inner();
    let word = text[inner.start..].first_chunk().copied().unwrap_or_else(|| {
        let mut padded = [0; 8];
        padded[..inner.len()].copy_from_slice(&text[inner.clone()]);
        padded
    });
    u64::from_be_bytes(word) & !u64::MAX.checked_shr(8 * inner.len().min(8) as u32).unwrap_or(0)
}

impl Out<'_> {
    #[inline(always)]
    fn separator(&mut self, mark: u8) {
        self.text.push(mark);
        if self.style != Style::Compact {
            self.text.push(b' ');
        }
    }

    #[inline(always)]
    fn copy(&mut self, span: &[u8]) {
        if self.text.len() + span.len() < HASH_BATCH {
            self.text.extend_from_slice(span);
        } else {
            self.drain(span);
        }
    }

    /// Appends `span`, and hashes all that is gathered if there is a hash.
    fn drain(&mut self, span: &[u8]) {
        let Some(hash) = &mut self.hash else { return self.text.extend_from_slice(span) };
        hash.update(&*self.text);
        hash.update(span);
        self.hashed += (self.text.len() + span.len()) as u64;
        self.text.clear();
    }

    /// Prints a scalar, or a container that is canonical already.
    #[inline(always)]
    fn leaf(&mut self, text: &[u8], node: &Node) -> Result<(), NoText> {
        let raw = &text[node.span()];
        if node.flags & REWRITE != 0 {
            return self.rewrite(raw, node);
        }
        let digits = || raw.len() - usize::from(raw[0] == b'-');
        if self.style == Style::Embedded && node.kind == Kind::Integer && digits() > MAX_EMBEDDED_DIGITS {
            return Err(NoText);
        }
        self.copy(raw);
        Ok(())
    }

    fn rewrite(&mut self, raw: &[u8], node: &Node) -> Result<(), NoText> {
        match node.kind {
            Kind::String if node.flags & INVALID != 0 => return Err(NoText),
            Kind::String => self.respell(raw)?,
            // The only integer that is not canonical is `-0`.
            Kind::Integer => self.text.push(b'0'),
            _ => {
                let value = number::parse(raw);
                if !value.is_finite() && self.style != Style::Chain {
                    return Err(NoText);
                }
                number::write_float(value, self.text);
            }
        }
        // Copying nothing still hashes the buffer if it has filled.
        self.copy(&[]);
        Ok(())
    }

    /// Copies a string, spelling again those escapes that Python would not have written.
    fn respell(&mut self, raw: &[u8]) -> Result<(), NoText> {
        let mut copied = 0;
        let mut at = super::search::next_special(raw, 1, &mut false);
        while let Some(&letter) = raw.get(at + 1) {
            if string::KEPT_ESCAPE[usize::from(letter)] {
                at += 2;
            } else {
                let (point, len) = string::escape(&raw[at..]);
                if char::from_u32(point).is_none() && self.style != Style::Chain {
                    return Err(NoText);
                }
                self.copy(&raw[copied..at]);
                string::push_canonical(point, self.text);
                at += len;
                copied = at;
            }
            at = super::search::next_special(raw, at, &mut false);
        }
        self.copy(&raw[copied..]);
        Ok(())
    }
}
