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
    start: u32,
    end: u32,
}

/// For each key: which of a row's spans is its value's. Readers ask for many more fields than a row has.
#[derive(Clone, Debug)]
pub struct FieldIndex {
    slots: [u8; Key::COUNT],
    len: u8,
}

/// No span has this index, since there are fewer keys.
const ABSENT: u8 = u8::MAX;
const _: () = assert!(Key::COUNT < ABSENT as usize);

impl FieldIndex {
    pub const EMPTY: Self = Self { slots: [ABSENT; Key::COUNT], len: 0 };

    /// Notes a field of the row whose spans are the last of `spans`. Of equal keys the last one counts.
    pub fn insert(&mut self, key: Key, span: Range<usize>, spans: &mut Vec<FieldSpan>) {
        let (span, first) = (
            FieldSpan { start: span.start as u32, end: span.end as u32 },
            spans.len() - usize::from(self.len),
        );
        if self.slots[key as usize] == ABSENT {
            (self.slots[key as usize], self.len) = (self.len, self.len + 1);
            spans.push(span);
        } else {
            spans[first + usize::from(self.slots[key as usize])] = span;
        }
    }
}

/// A line that is a JSON object in valid UTF-8. Anybody may have written it, so any field may be missing or
/// of the wrong type, and then reads as `None`.
#[derive(Clone, Copy)]
pub struct Row<'a> {
    pub line: &'a [u8],
    pub fields: &'a [FieldSpan],
    pub index: &'a FieldIndex,
}

/// A row that owns its line.
#[derive(Clone, Debug)]
pub struct OwnedRow {
    line: Box<[u8]>,
    fields: Vec<FieldSpan>,
    index: FieldIndex,
}

impl OwnedRow {
    /// `None` if the line is no JSON object.
    pub fn parse(line: &[u8], scanner: &mut Scanner) -> Option<Self> {
        let object = scanner.scan(line).ok().filter(|value| value.kind() == Kind::Object)?;
        let mut row = Self { line: line.into(), fields: Vec::with_capacity(32), index: FieldIndex::EMPTY };
        for (name, value) in object.members() {
            if let Some(key) = name.bytes().and_then(|name| Key::from_name(&name)) {
                row.index.insert(key, value.span(), &mut row.fields);
            }
        }
        Some(row)
    }

    pub fn get(&self) -> Row<'_> {
        Row { line: &self.line, fields: &self.fields, index: &self.index }
    }

    /// Has a field read as missing.
    pub fn hide(&mut self, key: Key) {
        self.index.slots[key as usize] = ABSENT;
    }
}

impl<'a> Row<'a> {
    /// A field's JSON text.
    pub fn raw(self, key: Key) -> Option<&'a [u8]> {
        let span = self.fields.get(usize::from(self.index.slots[key as usize]))?;
        self.line.get(span.start as usize..span.end as usize)
    }

    /// A string field as it is spelled between its quotes: enough to compare it with a plain word.
    pub fn word(self, key: Key) -> Option<&'a [u8]> {
        self.raw(key)?.strip_prefix(b"\"")?.strip_suffix(b"\"")
    }

    pub fn text(self, key: Key) -> Option<Cow<'a, str>> {
        let word = self.word(key)?;
        if memchr::memchr(b'\\', word).is_some() {
            Some(string::visible(&string::decode(word)).into_owned().into())
        } else {
            Some(string::visible(word))
        }
    }

    /// A field that is an integer from zero up.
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

    pub fn evt(self) -> Option<Event> {
        Event::from_word(self.word(Key::Evt)?)
    }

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
    pub fn is_dated_by_recovery(self) -> bool {
        let Some(reason) = self.word(Key::Reason) else { return false };
        let end = EndReason::from_word(reason.strip_prefix(b"session_ended:").unwrap_or(reason));
        matches!(end, Some(EndReason::RecorderKilled | EndReason::Abandoned | EndReason::HarnessIdle))
    }

    /// The earliest time that the row is about, if that is not its `ts`: when its request began, or the call that it ends.
    pub fn began(self) -> Option<UnixMs> {
        if self.evt() == Some(Event::ToolOutcome) {
            return Some(self.time(Key::Ts)?.saturating_sub_unsigned(self.number(Key::Ms)?));
        }
        self.time(Key::Started)
    }

    /// The sealed payloads that it names.
    pub fn sealed_digests(self) -> impl Iterator<Item = SealedDigest> {
        Key::ALL.iter().filter_map(move |&key| SealedDigest::parse(self.word(key)?))
    }

    /// What the row's session is counted by: its `run`, or else its `session`.
    pub fn session_id(self) -> Option<&'a [u8]> {
        self.word(Key::Run).or_else(|| self.word(Key::Session))
    }
}
