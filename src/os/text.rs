//! Text files as editors and shells save them: UTF-8, or UTF-16 with a byte order mark.
//!
//! This is the one place where the bytes of a config, payload, key, policy, checkpoint or proof become text.

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};

pub struct TextFile {
    /// Without the byte order mark.
    pub text: String,
    /// Where the file's first invalid UTF-8 is. `text` has U+FFFD for it, and so is not all that the file holds.
    pub invalid_utf8_at: Option<usize>,
    pub encoding: FileEncoding,
}

/// How a file was saved, so that it can be saved in the same way again.
#[derive(Clone, Copy)]
pub struct FileEncoding {
    /// The encoding that its byte order mark names. Without a mark it is UTF-8.
    marked: Option<&'static Encoding>,
}

#[derive(Debug, thiserror::Error)]
#[error("is damaged UTF-16; save it again as UTF-8")]
pub struct BadUtf16;

pub fn decode(bytes: &[u8]) -> Result<TextFile, BadUtf16> {
    let (text, encoding, is_damaged) = UTF_8.decode(bytes);
    if is_damaged && encoding != UTF_8 {
        return Err(BadUtf16);
    }
    Ok(TextFile {
        text: text.into_owned(),
        invalid_utf8_at: is_damaged.then(|| Encoding::utf8_valid_up_to(bytes)),
        encoding: FileEncoding::of(bytes),
    })
}

impl FileEncoding {
    /// The encoding of a file that starts with these bytes. Three are enough.
    pub fn of(start: &[u8]) -> Self {
        Self { marked: Encoding::for_bom(start).map(|(encoding, _)| encoding) }
    }

    pub fn is_utf16(self) -> bool {
        self.marked.is_some_and(|encoding| encoding != UTF_8)
    }

    /// `encoding_rs` only reads UTF-16, so the standard library writes it.
    pub fn encode(self, text: &str) -> Vec<u8> {
        let Some(encoding) = self.marked else { return text.into() };
        let text = format!("\u{feff}{text}");
        if encoding == UTF_16LE {
            text.encode_utf16().flat_map(u16::to_le_bytes).collect()
        } else if encoding == UTF_16BE {
            text.encode_utf16().flat_map(u16::to_be_bytes).collect()
        } else {
            text.into_bytes()
        }
    }
}

/// The number, from 1, of the line that holds the byte at `at`.
pub fn line_of(text: &[u8], at: usize) -> usize {
    1 + text.iter().take(at).filter(|&&byte| byte == b'\n').count()
}
