//! The encodings in which editors and shells save a text file.

use super::BOM;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Encoding {
    Utf8 { bom: bool },
    Utf16 { big_endian: bool, bom: bool },
}

#[derive(Debug, thiserror::Error)]
#[error("is damaged UTF-16; save it again as UTF-8")]
pub struct BadUtf16;

/// Whether a text that starts with these bytes is UTF-16, with or without a byte order mark.
pub fn is_utf16(start: &[u8]) -> bool {
    matches!(start, [0xff, 0xfe, ..] | [0xfe, 0xff, ..] | [b'{', 0, b'"', ..] | [0, b'{', 0, ..])
}

/// A file's encoding, and its text as UTF-8 without a byte order mark. UTF-8 itself is not checked.
pub fn decode(bytes: &[u8]) -> Result<(Encoding, Vec<u8>), BadUtf16> {
    let (big_endian, bom) = match bytes {
        [0xff, 0xfe, ..] => (false, true),
        [0xfe, 0xff, ..] => (true, true),
        [1..0x80, 0, ..] => (false, false),
        [0, 1..0x80, ..] => (true, false),
        _ => return Ok((Encoding::Utf8 { bom: bytes.starts_with(BOM) }, super::strip_bom(bytes).into())),
    };
    let (pairs, odd) = bytes[if bom { 2 } else { 0 }..].as_chunks();
    let units: Vec<u16> =
        pairs.iter().copied().map(if big_endian { u16::from_be_bytes } else { u16::from_le_bytes }).collect();
    let text = String::from_utf16(&units).ok().filter(|_| odd.is_empty()).ok_or(BadUtf16)?;
    Ok((Encoding::Utf16 { big_endian, bom }, text.into_bytes()))
}

impl Encoding {
    pub fn encode(self, text: &str) -> Vec<u8> {
        let (Self::Utf8 { bom } | Self::Utf16 { bom, .. }) = self;
        let text = [if bom { "\u{feff}" } else { "" }, text].concat();
        match self {
            Self::Utf8 { .. } => text.into_bytes(),
            Self::Utf16 { big_endian, .. } => text
                .encode_utf16()
                .flat_map(if big_endian { u16::to_be_bytes } else { u16::to_le_bytes })
                .collect(),
        }
    }
}
