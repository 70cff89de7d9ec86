//! Strings: decoding escapes, spelling them as Python does, and showing bytes that are not text.

use std::borrow::Cow;
use std::fmt::Write;

use super::search::next_special;

/// The letters after a backslash that the canonical text spells the same way.
pub(super) const KEPT_ESCAPE: [bool; 256] = {
    let mut table = [false; 256];
    let letters = b"\"\\bfnrt";
    let mut index = 0;
    while index < letters.len() {
        table[letters[index] as usize] = true;
        index += 1;
    }
    table
};

/// The value of the four hex digits that `digits` starts with.
pub(super) fn code_unit(digits: &[u8]) -> Option<u32> {
    digits.get(..4)?.iter().try_fold(0, |unit, &digit| Some(unit << 4 | char::from(digit).to_digit(16)?))
}

/// The code point and length of the escape that `text` starts with. A surrogate pair is one escape.
pub(super) fn escape(text: &[u8]) -> (u32, usize) {
    let byte = match text.get(1) {
        Some(b'u') => {
            let unit = code_unit(&text[2..]).unwrap_or(0xfffd);
            let low = text.get(6..).and_then(|rest| code_unit(rest.strip_prefix(b"\\u")?));
            return match (unit, low) {
                (0xd800..0xdc00, Some(low @ 0xdc00..0xe000)) => {
                    (0x10000 + ((unit - 0xd800) << 10) + (low - 0xdc00), 12)
                }
                _ => (unit, text.len().min(6)),
            };
        }
        Some(b'b') => 8,
        Some(b'f') => 12,
        Some(b'n') => b'\n',
        Some(b'r') => b'\r',
        Some(b't') => b'\t',
        Some(&other) => other,
        None => return (u32::from(b'\\'), 1),
    };
    (u32::from(byte), 2)
}

/// Appends a code point as UTF-8, or a surrogate in the three-byte generalized form.
fn push_code_point(point: u32, out: &mut Vec<u8>) {
    match char::from_u32(point) {
        Some(char) => out.extend_from_slice(char.encode_utf8(&mut [0; 4]).as_bytes()),
        None => out.extend_from_slice(&[0xed, 0x80 | (point >> 6 & 0x3f) as u8, 0x80 | (point & 0x3f) as u8]),
    }
}

/// Decodes the text between a string's quotes.
pub fn decode(mut inner: &[u8]) -> Vec<u8> {
    let mut out = Vec::with_capacity(inner.len());
    while let Some(at) = memchr::memchr(b'\\', inner) {
        let (point, len) = escape(&inner[at..]);
        out.extend_from_slice(&inner[..at]);
        push_code_point(point, &mut out);
        inner = &inner[at + len..];
    }
    out.extend_from_slice(inner);
    out
}

/// Appends a code point as it stands inside a canonical string.
pub(super) fn push_canonical(point: u32, out: &mut Vec<u8>) {
    let letter = match point {
        0x22 | 0x5c => point as u8,
        8 => b'b',
        9 => b't',
        10 => b'n',
        12 => b'f',
        13 => b'r',
        0..0x20 => {
            out.extend_from_slice(b"\\u00");
            return out.extend_from_slice(hex::encode([point as u8]).as_bytes());
        }
        _ => return push_code_point(point, out),
    };
    out.extend_from_slice(&[b'\\', letter]);
}

/// Appends `text` as a canonical JSON string.
pub fn quote(text: &str, out: &mut Vec<u8>) {
    let bytes = text.as_bytes();
    let mut from = 0;
    out.push(b'"');
    loop {
        let at = next_special(bytes, from, &mut false);
        out.extend_from_slice(&bytes[from..at]);
        let Some(&byte) = bytes.get(at) else { break };
        push_canonical(u32::from(byte), out);
        from = at + 1;
    }
    out.push(b'"');
}

/// `bytes` as text, with a lone surrogate spelled `\ud83d` and any other invalid byte `\xff`.
/// The result is borrowed exactly when nothing had to be spelled out.
pub fn visible(mut bytes: &[u8]) -> Cow<'_, str> {
    if let Ok(text) = std::str::from_utf8(bytes) {
        return text.into();
    }
    let mut out = String::new();
    while let Some(chunk) = bytes.utf8_chunks().next() {
        out.push_str(chunk.valid());
        bytes = match &bytes[chunk.valid().len()..] {
            [0xed, high @ 0xa0..=0xbf, low @ 0x80..=0xbf, rest @ ..] => {
                let _ =
                    write!(out, "\\u{:04x}", 0xd000 | u32::from(high & 0x3f) << 6 | u32::from(low & 0x3f));
                rest
            }
            [byte, rest @ ..] => {
                let _ = write!(out, "\\x{byte:02x}");
                rest
            }
            [] => break,
        };
    }
    out.into()
}
