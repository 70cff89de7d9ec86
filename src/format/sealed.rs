//! A sealed payload: the digest that its row holds, and the record that opens that digest.
//!
//! `docs/formats/sealed.md` is the specification.

use std::fmt;

use hmac::{Hmac, KeyInit, Mac};
use serde::Deserialize;
use sha2::Sha256;

use crate::json::{Canon, Digest, Scanner, write_hex};

/// Random, and different for each payload.
pub type PayloadKey = [u8; 32];

/// The first eight bytes of a sealed digest. A frame lists its payloads by these.
pub type Tag = u64;

/// The HMAC of a payload's plain digest. Without the payload's key it confirms no guess.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct SealedDigest(Digest);

impl SealedDigest {
    /// What stands before the plain digest's recipe.
    pub const PREFIX: &str = "hmac-";

    pub fn new(key: &PayloadKey, plain: Digest) -> Self {
        let mut text = Vec::with_capacity(96);
        plain.write(&mut text);
        let hmac = Hmac::<Sha256>::new_from_slice(key).expect("HMAC takes a key of any length");
        let value = hmac.chain_update(text).finalize().into_bytes().into();
        Self(match plain {
            Digest::Json(_) => Digest::Json(value),
            Digest::Bytes(_) => Digest::Bytes(value),
        })
    }

    /// Reads the text that `Display` gives.
    pub fn parse(text: &[u8]) -> Option<Self> {
        Digest::parse(text.strip_prefix(Self::PREFIX.as_bytes())?).map(Self)
    }

    pub fn tag(&self) -> Tag {
        Tag::from_be_bytes(std::array::from_fn(|index| self.0.hash()[index]))
    }

    /// Appends the digest as a JSON string.
    pub fn write_quoted(&self, out: &mut Vec<u8>) {
        out.push(b'"');
        out.extend_from_slice(Self::PREFIX.as_bytes());
        self.0.write(out);
        out.push(b'"');
    }
}

impl fmt::Display for SealedDigest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", Self::PREFIX, self.0)
    }
}

/// A payload with its key. As text it is a line of JSON, then the payload's bytes and an LF.
#[derive(Clone, Copy)]
pub struct Record<'a> {
    /// What the record claims to open. Anybody can seal a record, so only [`Record::opens`] shows that it does.
    pub digest: SealedDigest,
    pub key: PayloadKey,
    /// One JSON value, exactly as it was on the wire.
    pub payload: &'a [u8],
}

#[derive(Deserialize)]
struct RecordHead {
    digest: String,
    key: String,
    length: usize,
}

impl<'a> Record<'a> {
    pub fn write(&self, out: &mut Vec<u8>) {
        let mut key = [0; 64];
        write_hex(&self.key, &mut key);
        out.extend_from_slice(b"{\"digest\":");
        self.digest.write_quoted(out);
        out.extend_from_slice(b",\"key\":\"");
        out.extend_from_slice(&key);
        out.extend_from_slice(b"\",\"length\":");
        out.extend_from_slice(itoa::Buffer::new().format(self.payload.len()).as_bytes());
        out.extend_from_slice(b"}\n");
        out.extend_from_slice(self.payload);
        out.push(b'\n');
    }

    /// `None` unless all of `text` is records.
    pub fn parse_all(mut text: &'a [u8]) -> Option<Vec<Self>> {
        let mut records = Vec::new();
        while !text.is_empty() {
            let (head, rest) = text.split_at(memchr::memchr(b'\n', text)? + 1);
            let head: RecordHead = serde_json::from_slice(head).ok()?;
            let (payload, rest) = rest.split_at_checked(head.length)?;
            text = rest.strip_prefix(b"\n")?;
            let digest = SealedDigest::parse(head.digest.as_bytes())?;
            records.push(Self { digest, key: hex::decode(head.key).ok()?.try_into().ok()?, payload });
        }
        Some(records)
    }

    /// The payload's plain digest, if the payload and the key really give the sealed one.
    pub fn opens(&self) -> Option<Digest> {
        let plain = Canon::default().digest(Scanner::default().scan(self.payload).ok()?);
        (SealedDigest::new(&self.key, plain) == self.digest).then_some(plain)
    }
}

/// Records that have yet to be encrypted and stored.
#[derive(Default)]
pub struct Records {
    text: Vec<u8>,
    /// Each one's tag, and the length of its text.
    lengths: Vec<(Tag, usize)>,
}

impl Records {
    pub fn push(&mut self, record: Record) {
        let start = self.text.len();
        record.write(&mut self.text);
        self.lengths.push((record.digest.tag(), self.text.len() - start));
    }

    pub fn text(&self) -> &[u8] {
        &self.text
    }

    pub fn lengths(&self) -> &[(Tag, usize)] {
        &self.lengths
    }

    /// Empties the records, and gives back the memory that a very large payload left behind.
    pub fn clear(&mut self) {
        self.text.clear();
        self.text.shrink_to(8 << 20);
        self.lengths.clear();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn record(payload: &[u8]) -> Record<'_> {
        let plain = Canon::default().digest(Scanner::default().scan(payload).unwrap());
        Record { digest: SealedDigest::new(&[7; 32], plain), key: [7; 32], payload }
    }

    /// The value is from Python's `hmac`.
    #[test]
    fn the_recipe_is_frozen() {
        assert_eq!(
            record(br#"{"b": 2, "a": 1}"#).digest.to_string(),
            "hmac-sha256:json-c14n:v1:0735f6ec3b2212c1fc0f318e5a6c32354b0f029d58a0b1adc9e5e235d4919a95"
        );
    }

    #[test]
    fn records_are_read_back_whole_or_not_at_all() {
        let payloads: [&[u8]; 2] = [b"{\n\"a\": 1\n}", b"\"\xff\""];
        let mut text = Vec::new();
        record(payloads[0]).write(&mut text);
        let first_end = text.len();
        record(payloads[1]).write(&mut text);
        let read = Record::parse_all(&text).unwrap();
        assert_eq!(read.iter().map(|record| record.payload).collect::<Vec<_>>(), payloads);
        assert_eq!(read[1].opens(), Some(Digest::of_bytes(payloads[1])));
        assert_eq!(Record { payload: b"{\"a\": 2}", ..read[0] }.opens(), None);
        for end in (1..text.len()).filter(|&end| end != first_end) {
            assert!(Record::parse_all(&text[..end]).is_none(), "{end}");
        }
    }
}
