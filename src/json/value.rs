//! The flat index that the scanner builds, and a borrowed view of one value in it.

use std::borrow::Cow;
use std::ops::Range;

use super::string;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Null,
    False,
    True,
    Integer,
    /// Any other number, and the words `NaN`, `Infinity` and `-Infinity`.
    Float,
    String,
    Array,
    Object,
}

/// The span is not its own compact canonical text.
pub(super) const REWRITE: u8 = 1;
/// A string that holds a backslash.
pub(super) const ESCAPED: u8 = 2;
/// A string that is not valid UTF-8.
pub(super) const INVALID: u8 = 4;

/// One value or key. A container's node is followed by those of its contents: for an object, key and value in turn.
#[derive(Clone, Copy, Debug)]
pub(super) struct Node {
    pub start: u32,
    pub end: u32,
    /// The index of the first node that is not part of this one.
    pub next: u32,
    pub kind: Kind,
    pub flags: u8,
}

impl Node {
    #[inline(always)]
    pub fn span(&self) -> Range<usize> {
        self.start as usize..self.end as usize
    }

    /// A string's span without its quotes.
    #[inline(always)]
    pub fn inner(&self) -> Range<usize> {
        self.start as usize + 1..self.end as usize - 1
    }
}

#[derive(Clone, Copy)]
pub struct Value<'a> {
    pub(super) text: &'a [u8],
    pub(super) nodes: &'a [Node],
    pub(super) index: usize,
}

impl<'a> Value<'a> {
    pub const EMPTY_OBJECT: Value<'static> = Value {
        text: b"{}",
        nodes: &[Node { start: 0, end: 2, next: 1, kind: Kind::Object, flags: 0 }],
        index: 0,
    };

    #[inline(always)]
    pub(super) fn node(self) -> &'a Node {
        &self.nodes[self.index]
    }

    #[inline(always)]
    pub(super) fn at(self, index: usize) -> Self {
        Self { index, ..self }
    }

    pub fn kind(self) -> Kind {
        self.node().kind
    }

    /// Where the value stands in the scanned text.
    pub fn span(self) -> Range<usize> {
        self.node().span()
    }

    /// The value's exact bytes on the wire.
    pub fn raw(self) -> &'a [u8] {
        &self.text[self.span()]
    }

    /// Whether every string in the value is valid UTF-8.
    pub fn is_utf8(self) -> bool {
        self.node().flags & REWRITE == 0 || std::str::from_utf8(self.raw()).is_ok()
    }

    /// Whether the wire bytes are the compact canonical text already.
    pub fn is_canonical(self) -> bool {
        self.node().flags & REWRITE == 0
    }

    /// Whether the text between `key` and this value is exactly a colon and one space.
    pub fn is_spaced_from(self, key: Self) -> bool {
        self.text[key.span().end..self.span().start] == *b": "
    }

    /// A string's decoded bytes. Invalid UTF-8 stays as it is, and a lone surrogate takes three bytes.
    pub fn bytes(self) -> Option<Cow<'a, [u8]>> {
        let node = self.node();
        if node.kind != Kind::String {
            return None;
        }
        let inner = &self.text[node.inner()];
        Some(if node.flags & ESCAPED == 0 { inner.into() } else { string::decode(inner).into() })
    }

    /// Whether this is the string `text`, however it is spelled.
    pub fn is(self, text: &str) -> bool {
        self.bytes().is_some_and(|bytes| *bytes == *text.as_bytes())
    }

    /// The value, if it is an integer that fits in an `i64`.
    pub fn integer(self) -> Option<i64> {
        (self.kind() == Kind::Integer).then(|| std::str::from_utf8(self.raw()).ok()?.parse().ok())?
    }

    /// `None` for `null`.
    pub fn non_null(self) -> Option<Self> {
        (self.kind() != Kind::Null).then_some(self)
    }

    /// `None` for a value of another kind.
    pub fn of_kind(self, kind: Kind) -> Option<Self> {
        (self.kind() == kind).then_some(self)
    }

    /// An array's elements; nothing for any other value.
    pub fn elements(self) -> impl Iterator<Item = Self> {
        let (mut at, end) = self.contents(Kind::Array);
        std::iter::from_fn(move || {
            let element = (at < end).then(|| self.at(at))?;
            at = element.node().next as usize;
            Some(element)
        })
    }

    /// An object's keys and values in wire order; nothing for any other value.
    pub fn members(self) -> impl Iterator<Item = (Self, Self)> {
        let (mut at, end) = self.contents(Kind::Object);
        std::iter::from_fn(move || {
            let member = (at < end).then(|| (self.at(at), self.at(at + 1)))?;
            at = member.1.node().next as usize;
            Some(member)
        })
    }

    /// The member called `key`. Of duplicates the last wins.
    pub fn get(self, key: &str) -> Option<Self> {
        self.members().filter(|(name, _)| name.is(key)).last().map(|(_, value)| value)
    }

    /// Whether the member called `key` is `true`.
    pub fn has_true(self, key: &str) -> bool {
        self.get(key).is_some_and(|value| value.kind() == Kind::True)
    }

    /// The first key that an object holds twice, taking objects in the order in which they close.
    pub fn duplicate_key(self) -> Option<Vec<u8>> {
        let repeated = |object: Self| {
            let mut seen = std::collections::HashSet::new();
            let mut keys = object.members().filter_map(|(key, _)| key.bytes());
            Some((object.node().end, keys.find(|key| !seen.insert(key.clone()))?))
        };
        let all = (self.index..self.node().next as usize).map(|index| self.at(index));
        all.filter_map(repeated).min_by_key(|(end, _)| *end).map(|(_, key)| key.into_owned())
    }

    /// The first node inside this container and the first after it. The range is empty for a value of another kind.
    #[inline(always)]
    fn contents(self, kind: Kind) -> (usize, usize) {
        let node = self.node();
        (self.index + 1, if node.kind == kind { node.next as usize } else { 0 })
    }
}
