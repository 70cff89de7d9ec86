//! A reader's view of one row.

use std::borrow::Cow;
use std::ops::Range;

use super::chain::ChainValue;
use super::sealed::SealedDigest;
use super::time::{self, UnixMs};
use super::{EndReason, Event, Key, Status, Via};
use crate::json::{Kind, Scanner, string};

/// Where the value of a known field stands in its line.
#[derive(Clone, Copy, Debug)]
pub struct FieldSpan {
    pub key: Key,
    pub start: u32,
    pub end: u32,
}

/// Rules out most of the keys that a row lacks, without a search. Readers ask for many more fields than a row has.
#[derive(Clone, Copy, Debug)]
pub struct KeyFilter(u64);

impl KeyFilter {
    pub fn of(fields: &[FieldSpan]) -> Self {
        Self(fields.iter().fold(0, |bits, field| bits | Self::bit(field.key)))
    }

    #[inline]
    fn bit(key: Key) -> u64 {
        1 << (key as u32 % u64::BITS)
    }

    #[inline]
    fn may_have(self, key: Key) -> bool {
        self.0 & Self::bit(key) != 0
    }
}

/// A line that is a JSON object in valid UTF-8. Anybody may have written it, so any field may be missing or
/// of the wrong type, and then reads as `None`.
#[derive(Clone, Copy)]
pub struct Row<'a> {
    pub line: &'a [u8],
    pub fields: &'a [FieldSpan],
    pub keys: KeyFilter,
}

/// A row that owns its line.
#[derive(Clone, Debug)]
pub struct OwnedRow {
    line: Box<[u8]>,
    fields: Vec<FieldSpan>,
    keys: KeyFilter,
}

impl OwnedRow {
    /// `None` if the line is no JSON object.
    pub fn parse(line: &[u8], scanner: &mut Scanner) -> Option<Self> {
        let object = scanner.scan(line).ok().filter(|value| value.kind() == Kind::Object)?;
        let mut fields = Vec::with_capacity(32);
        for (name, value) in object.members() {
            let (key, span) = (name.bytes().and_then(|name| Key::from_name(&name)), value.span());
            fields.extend(key.map(|key| FieldSpan { key, start: span.start as u32, end: span.end as u32 }));
        }
        // Of equal keys the last one counts, and `Row` takes the first in this list.
        fields.reverse();
        Some(Self { line: line.into(), keys: KeyFilter::of(&fields), fields })
    }

    #[inline]
    pub fn get(&self) -> Row<'_> {
        Row { line: &self.line, fields: &self.fields, keys: self.keys }
    }

    /// Has the fields that `is_kept` refuses read as missing.
    pub fn retain(&mut self, is_kept: impl Fn(Key) -> bool) {
        self.fields.retain(|field| is_kept(field.key));
    }
}

impl<'a> Row<'a> {
    /// A field's JSON text.
    #[inline]
    pub fn raw(self, key: Key) -> Option<&'a [u8]> {
        self.line.get(self.span(key)?)
    }

    /// Where in the line that text stands.
    #[inline]
    pub fn span(self, key: Key) -> Option<Range<usize>> {
        if !self.keys.may_have(key) {
            return None;
        }
        let field = self.fields.iter().find(|field| field.key == key)?;
        Some(field.start as usize..field.end as usize)
    }

    /// A string field as it is spelled between its quotes: enough to compare it with a plain word.
    #[inline]
    pub fn word(self, key: Key) -> Option<&'a [u8]> {
        self.raw(key)?.strip_prefix(b"\"")?.strip_suffix(b"\"")
    }

    #[inline]
    pub fn text(self, key: Key) -> Option<Cow<'a, str>> {
        let word = self.word(key)?;
        // A test that never stops early checks many bytes at once.
        if word.iter().fold(false, |has_escape, &byte| has_escape | (byte == b'\\')) {
            Some(string::visible(&string::decode(word)).into_owned().into())
        } else {
            Some(string::visible(word))
        }
    }

    /// A field that is an integer from zero up.
    #[inline]
    pub fn number(self, key: Key) -> Option<u64> {
        self.raw(key)?.iter().try_fold(0u64, |number, &digit| {
            number.checked_mul(10)?.checked_add(digit.is_ascii_digit().then(|| digit - b'0')?.into())
        })
    }

    pub fn flag(self, key: Key) -> Option<bool> {
        self.parse(key)
    }

    pub fn parse<T: serde::de::DeserializeOwned>(self, key: Key) -> Option<T> {
        serde_json::from_slice(self.raw(key)?).ok()
    }

    pub fn time(self, key: Key) -> Option<UnixMs> {
        time::parse(self.word(key)?)
    }

    pub fn chain_value(self, key: Key) -> Option<ChainValue> {
        self.text(key).map(|text| ChainValue::new(text.as_bytes()))
    }

    #[inline]
    pub fn evt(self) -> Option<Event> {
        Event::from_word(self.word(Key::Evt)?)
    }

    #[inline]
    pub fn status(self) -> Option<Status> {
        Status::from_word(self.word(Key::Status)?)
    }

    /// The model that answered: the one that was asked, unless the provider turned to another.
    pub fn model(self) -> Option<Cow<'a, str>> {
        self.text(Key::FallbackModel).or_else(|| self.text(Key::Model))
    }

    /// The person that `--authority` names.
    pub fn principal(self) -> Option<String> {
        self.parse::<serde_json::Value>(Key::Authority)?["principal"].as_str().map(String::from)
    }

    pub fn via(self) -> Option<Via> {
        Via::from_word(self.word(Key::Via)?)
    }

    /// Whether recovery made the row up, for a session whose owner was gone. Its `ts` is then the time of the recovery.
    #[inline]
    pub fn is_dated_by_recovery(self) -> bool {
        let Some(reason) = self.word(Key::Reason) else { return false };
        let end = EndReason::from_word(reason.strip_prefix(b"session_ended:").unwrap_or(reason));
        matches!(end, Some(EndReason::RecorderKilled | EndReason::Abandoned | EndReason::HarnessIdle))
    }

    /// The earliest time that the row is about, if that is not its `ts`: when its request began, or the call that it ends.
    #[inline]
    pub fn began(self) -> Option<UnixMs> {
        if self.evt() == Some(Event::ToolOutcome) {
            return Some(self.time(Key::Ts)?.saturating_sub_unsigned(self.number(Key::Ms)?));
        }
        self.time(Key::Started)
    }

    /// The sealed payloads that it names.
    pub fn sealed_digests(self) -> impl Iterator<Item = SealedDigest> {
        self.fields.iter().filter_map(move |field| SealedDigest::parse(self.word(field.key)?))
    }

    /// What the row's session is counted by: its `run`, or else its `session`.
    #[inline]
    pub fn session_id(self) -> Option<&'a [u8]> {
        self.word(Key::Run).or_else(|| self.word(Key::Session))
    }
}
