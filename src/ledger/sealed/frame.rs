//! One frame: its length, and a finished age file that holds some records.
//!
//! The first stanza of the age header is ours. It lists the frame's payloads, so that a reader finds one without
//! opening the others. Other programs skip it, as they do any stanza that they do not know.

use std::collections::HashSet;
use std::io::{self, Read, Write};

use age_core::format::{FileKey, Stanza};
use serde::{Deserialize, Serialize};

use super::keys::{Identities, Recipients};
use crate::format::sealed::Tag;

/// The size of the big-endian length that stands before each age file.
pub const PREFIX_SIZE: usize = 8;
/// How each frame's age file begins.
pub const START: &[u8] = b"age-encryption.org/v1\n-> arcaeon-index ";
const INDEX_STANZA: &str = "arcaeon-index";
/// The most payloads in one frame.
pub const MOST_PAYLOADS: usize = 256;
/// A frame's index ends within this many bytes of its beginning.
pub const HEAD_SIZE: usize = PREFIX_SIZE + START.len() + MOST_PAYLOADS * "-0123456789abcdef,".len();

/// A payload in a frame's index.
#[derive(Clone, Copy)]
pub struct Listed {
    pub tag: Tag,
    pub is_erased: bool,
}

/// The first line of what a frame encrypts. `erase` seals the rest again to the same keys.
#[derive(Serialize, Deserialize)]
struct FirstLine {
    recipients: Vec<String>,
}

/// Makes the stanzas of a frame: the index, and then one for each recipient.
struct Header<'a> {
    index: &'a [Listed],
    recipients: &'a Recipients,
}

impl age::Recipient for Header<'_> {
    fn wrap_file_key(&self, key: &FileKey) -> Result<(Vec<Stanza>, HashSet<String>), age::EncryptError> {
        let spell =
            |listed: &Listed| format!("{}{:016x}", if listed.is_erased { "-" } else { "" }, listed.tag);
        let list = self.index.iter().map(spell).collect::<Vec<_>>().join(",");
        let mut stanzas = vec![Stanza { tag: INDEX_STANZA.into(), args: vec![list], body: Vec::new() }];
        for recipient in &self.recipients.keys {
            stanzas.extend(recipient.wrap_file_key(key)?.0);
        }
        // Labels keep classic and post-quantum recipients apart, which `Recipients::parse` has done already.
        Ok((stanzas, HashSet::new()))
    }
}

/// Appends a frame to `out`. `records` is their text, and `index` must not be empty.
pub fn write(index: &[Listed], records: &[u8], recipients: &Recipients, out: &mut Vec<u8>) -> io::Result<()> {
    let start = out.len();
    out.extend_from_slice(&[0; PREFIX_SIZE]);
    let header: &dyn age::Recipient = &Header { index, recipients };
    let encryptor = age::Encryptor::with_recipients([header].into_iter()).map_err(io::Error::other)?;
    let mut stream = encryptor.wrap_output(&mut *out)?;
    serde_json::to_writer(&mut stream, &FirstLine { recipients: recipients.texts.clone() })?;
    stream.write_all(b"\n")?;
    stream.write_all(records)?;
    stream.finish()?;
    let len = (out.len() - start - PREFIX_SIZE) as u64;
    out[start..start + PREFIX_SIZE].copy_from_slice(&len.to_be_bytes());
    Ok(())
}

/// The size and the index's text of the frame that begins with `head`, if one does.
pub fn parse_head(head: &[u8]) -> Option<(u64, &str)> {
    let (prefix, rest) = head.split_first_chunk::<PREFIX_SIZE>()?;
    let rest = rest.strip_prefix(START)?;
    let index = std::str::from_utf8(&rest[..memchr::memchr(b'\n', rest)?]).ok()?;
    Some((u64::from_be_bytes(*prefix).checked_add(PREFIX_SIZE as u64)?, index))
}

pub fn parse_index(text: &str) -> impl Iterator<Item = Listed> {
    text.split(',').filter_map(|word| {
        let tag = Tag::from_str_radix(word.trim_start_matches('-'), 16).ok()?;
        Some(Listed { tag, is_erased: word.starts_with('-') })
    })
}

/// What a frame encrypts.
pub struct Plaintext {
    pub recipients: Vec<String>,
    pub records: Vec<u8>,
}

#[derive(Clone, Copy, Debug)]
pub enum OpenError {
    WrongKey,
    Damaged,
}

/// Decrypts a whole frame, given with its length.
pub fn open(frame: &[u8], identities: &Identities) -> Result<Plaintext, OpenError> {
    let keys = identities.0.iter().map(|key| key.as_ref() as &dyn age::Identity);
    let decryptor = age::Decryptor::new_buffered(frame.get(PREFIX_SIZE..).unwrap_or_default());
    let mut stream =
        decryptor.and_then(|decryptor| decryptor.decrypt(keys)).map_err(|error| match error {
            age::DecryptError::NoMatchingKeys => OpenError::WrongKey,
            _ => OpenError::Damaged,
        })?;
    let mut text = Vec::with_capacity(frame.len());
    stream.read_to_end(&mut text).map_err(|_| OpenError::Damaged)?;
    let first_end = memchr::memchr(b'\n', &text).ok_or(OpenError::Damaged)?;
    let FirstLine { recipients } =
        serde_json::from_slice(&text[..first_end]).map_err(|_| OpenError::Damaged)?;
    text.drain(..=first_end);
    Ok(Plaintext { recipients, records: text })
}
