//! One pass over JSON text that checks it, indexes it, and notes which spans are canonical already.

use super::search::next_special;
use super::value::{ESCAPED, INVALID, Kind, Node, REWRITE, Value};
use super::{number, string};

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ScanError {
    #[error("not valid JSON at byte {0}")]
    Syntax(usize),
    #[error("too large to index")]
    TooLarge,
}

/// An index of more nodes than this is freed, not reused.
const KEPT_NODES: usize = 1 << 20;

/// Scans one text after another, reusing its index.
pub struct Scanner {
    nodes: Vec<Node>,
    max_nodes: usize,
}

impl Default for Scanner {
    fn default() -> Self {
        Self::with_limit(u32::MAX as usize)
    }
}

#[inline(always)]
pub fn is_space(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t' | b'\n' | b'\r')
}

impl Scanner {
    /// A scanner that refuses a text of more than `max_nodes` values and keys, at 16 bytes each.
    pub fn with_limit(max_nodes: usize) -> Self {
        Self { nodes: Vec::new(), max_nodes }
    }

    /// Scans a text that holds one value and nothing else but white space.
    pub fn scan<'a>(&'a mut self, text: &'a [u8]) -> Result<Value<'a>, ScanError> {
        let value = self.scan_first(text)?;
        let end = value.span().end;
        match text[end..].iter().position(|&byte| !is_space(byte)) {
            Some(extra) => Err(ScanError::Syntax(end + extra)),
            None => Ok(value),
        }
    }

    /// Scans the first value of `text` and ignores what follows it.
    pub fn scan_first<'a>(&'a mut self, text: &'a [u8]) -> Result<Value<'a>, ScanError> {
        if u32::try_from(text.len()).is_err() {
            return Err(ScanError::TooLarge);
        }
        if self.nodes.capacity() > KEPT_NODES {
            self.nodes = Vec::new();
        }
        self.nodes.clear();
        Pass { text, at: 0, flags: 0, nodes: &mut self.nodes }.run(self.max_nodes)?;
        Ok(Value { text, nodes: &self.nodes, index: 0 })
    }
}

struct Pass<'a> {
    text: &'a [u8],
    at: usize,
    /// The flags gathered so far for the innermost open container.
    flags: u8,
    nodes: &'a mut Vec<Node>,
}

/// Stands for "no container" and "no key yet".
const NONE: u32 = u32::MAX;

impl Pass<'_> {
    /// Scans one value, however deep. `open` is the index of the innermost open container, and `last_key` that of its
    /// latest key.
    ///
    /// Nesting needs no stack. A container's `next`, `end` and `flags` are not known until it closes, so until then
    /// they save the outer container's `open`, `last_key` and flags.
    #[inline(always)]
    fn run(mut self, max_nodes: usize) -> Result<(), ScanError> {
        let mut open = NONE;
        let mut last_key = NONE;
        let mut in_object = false;
        loop {
            if self.nodes.len() >= max_nodes {
                return Err(ScanError::TooLarge);
            }
            if in_object {
                last_key = self.key(last_key)?;
            }
            match self.peek()? {
                b'"' => self.string()?,
                bracket @ (b'{' | b'[') => {
                    in_object = bracket == b'{';
                    let kind = if in_object { Kind::Object } else { Kind::Array };
                    let node =
                        Node { start: self.at as u32, end: last_key, next: open, kind, flags: self.flags };
                    open = self.nodes.len() as u32;
                    last_key = NONE;
                    self.flags = 0;
                    self.nodes.push(node);
                    self.at += 1;
                    if self.peek()? != closer(in_object) {
                        continue;
                    }
                }
                first => self.atom(first)?,
            }
            // A value has ended. Close containers until a comma announces the next one.
            loop {
                if open == NONE {
                    return Ok(());
                }
                let byte = self.peek()?;
                self.at += 1;
                if byte == b',' {
                    break;
                }
                if byte != closer(in_object) {
                    return Err(ScanError::Syntax(self.at - 1));
                }
                let next = self.nodes.len() as u32;
                let node = &mut self.nodes[open as usize];
                let outer = *node;
                node.end = self.at as u32;
                node.next = next;
                node.flags = self.flags;
                open = outer.next;
                last_key = outer.end;
                self.flags |= outer.flags;
                in_object = self.nodes.get(open as usize).is_some_and(|node| node.kind == Kind::Object);
            }
        }
    }

    /// Skips white space, which canonical text has none of, and returns the next byte without taking it.
    #[inline(always)]
    fn peek(&mut self) -> Result<u8, ScanError> {
        loop {
            match self.text.get(self.at) {
                Some(&byte) if byte > b' ' => return Ok(byte),
                Some(&byte) if is_space(byte) => {
                    self.at += 1;
                    self.flags = REWRITE;
                }
                _ => return Err(ScanError::Syntax(self.at)),
            }
        }
    }

    #[inline(always)]
    fn push(&mut self, kind: Kind, end: usize, flags: u8) {
        let next = self.nodes.len() as u32 + 1;
        self.nodes.push(Node { start: self.at as u32, end: end as u32, next, kind, flags });
        self.flags |= flags & REWRITE;
        self.at = end;
    }

    /// Scans a key and its colon, and returns the key's index.
    #[inline(always)]
    fn key(&mut self, previous: u32) -> Result<u32, ScanError> {
        if self.peek()? != b'"' {
            return Err(ScanError::Syntax(self.at));
        }
        let index = self.nodes.len();
        self.string()?;
        // An object is canonical only if its keys ascend. Keys with escapes are not compared here, but sorted later.
        if self.flags == 0 && previous != NONE {
            let before = &self.nodes[previous as usize];
            let key = &self.nodes[index];
            let plain = (before.flags | key.flags) & ESCAPED == 0;
            if !(plain && self.text[before.inner()].iter().lt(&self.text[key.inner()])) {
                self.flags = REWRITE;
            }
        }
        if self.peek()? != b':' {
            return Err(ScanError::Syntax(self.at));
        }
        self.at += 1;
        Ok(index as u32)
    }

    #[inline(always)]
    fn string(&mut self) -> Result<(), ScanError> {
        let mut wide = false;
        let stop = next_special(self.text, self.at + 1, &mut wide);
        if !wide && self.text.get(stop) == Some(&b'"') {
            self.push(Kind::String, stop + 1, 0);
        } else {
            let (end, flags) = finish_string(self.text, self.at, stop, wide)?;
            self.push(Kind::String, end, flags);
        }
        Ok(())
    }

    /// Scans a number or a bare word.
    #[inline(always)]
    fn atom(&mut self, first: u8) -> Result<(), ScanError> {
        let rest = &self.text[self.at..];
        let (kind, len, canonical) = match first {
            b't' if rest.starts_with(b"true") => (Kind::True, 4, true),
            b'f' if rest.starts_with(b"false") => (Kind::False, 5, true),
            b'n' if rest.starts_with(b"null") => (Kind::Null, 4, true),
            _ => number::scan(rest).ok_or(ScanError::Syntax(self.at))?,
        };
        self.push(kind, self.at + len, if canonical { 0 } else { REWRITE });
        Ok(())
    }
}

#[inline(always)]
fn closer(object: bool) -> u8 {
    if object { b'}' } else { b']' }
}

/// The slow path for a string with escapes or bytes outside ASCII (`wide`). Scans on from `at` in the string that
/// opens at `start`, and returns its end and flags.
fn finish_string(text: &[u8], start: usize, mut at: usize, mut wide: bool) -> Result<(usize, u8), ScanError> {
    let mut flags = 0;
    loop {
        match text.get(at..) {
            Some([b'"', ..]) => break,
            Some([b'\\', letter, ..]) if string::KEPT_ESCAPE[usize::from(*letter)] => {
                at += 2;
                flags |= ESCAPED;
            }
            Some([b'\\', b'/', ..]) => {
                at += 2;
                flags |= ESCAPED | REWRITE;
            }
            Some([b'\\', b'u', digits @ ..]) if string::code_unit(digits).is_some() => {
                at += 6;
                flags |= ESCAPED | REWRITE;
            }
            _ => return Err(ScanError::Syntax(at)),
        }
        at = next_special(text, at, &mut wide);
    }
    if wide && std::str::from_utf8(&text[start..at]).is_err() {
        flags |= INVALID | REWRITE;
    }
    Ok((at + 1, flags))
}
