//! Cuts a ledger, plain or gzipped, into blocks of whole lines.

use std::io::{self, Read};
use std::path::PathBuf;
use std::sync::LazyLock;

use crate::format::segment::FirstLine;
use crate::json::BOM;
use crate::ledger::inflight::OpenSession;
use crate::ledger::location::GZIP;
use crate::ledger::pack::UnusableManifest;
use crate::ledger::segments;
use crate::os::text::FileEncoding;

/// The longest line that is read, in MiB. It is twice what `--raw` can write at the default `--max-frame`.
const MAX_LINE_MIB: usize = 256;
/// The environment variable that raises that limit, for a ledger that was recorded with a larger `--max-frame`.
const MAX_LINE_VARIABLE: &str = "ARCAEON_MAX_LINE";

/// A row's fields are found by offsets of 32 bits, so no line can have 4 GiB.
static MAX_LINE: LazyLock<usize> = LazyLock::new(|| {
    let given = std::env::var(MAX_LINE_VARIABLE).ok().and_then(|mib| mib.parse().ok());
    given.unwrap_or(MAX_LINE_MIB).clamp(1, 4095) << 20
});

#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    #[error("there is no such file; check the path")]
    Missing,
    #[error("it is saved as UTF-16, and a ledger is UTF-8; convert it, as with `iconv -f UTF-16 -t UTF-8`")]
    Utf16,
    #[error(
        "it has a line of over {} MiB; if it is a ledger with frames that large, set {MAX_LINE_VARIABLE} to more MiB",
        *MAX_LINE >> 20
    )]
    LongLine,
    #[error("it cannot be read: {0}")]
    Io(#[from] io::Error),
    #[error("the pack.json beside it cannot be used: {0}")]
    Manifest(#[from] UnusableManifest),
    #[error("it was removed or changed while the log was being read; run this again")]
    Vanished,
    #[error("{}: {}", .0.display(), .1)]
    InSegment(PathBuf, Box<ReadError>),
}

pub struct Source {
    reader: Box<dyn Read + Send>,
    /// What has been read and not passed on yet.
    carry: Vec<u8>,
    /// The size of the file, if it has one.
    pub len: Option<u64>,
    /// Where the first block begins in the file. `None` for a pipe, and for a gzipped file.
    pub(super) offset: Option<u64>,
    /// The sessions that had an in-flight file when the file had that size.
    pub open_sessions: Vec<OpenSession>,
}

impl Source {
    pub fn from_reader(reader: impl Read + Send + 'static) -> Result<Self, ReadError> {
        Self::starting_at(None, reader)
    }

    /// `offset` is where `reader` stands in its file, if it reads one.
    pub(super) fn starting_at(
        mut offset: Option<u64>,
        reader: impl Read + Send + 'static,
    ) -> Result<Self, ReadError> {
        let mut reader: Box<dyn Read + Send> = Box::new(reader);
        let mut carry = first_bytes(&mut reader)?;
        if carry.starts_with(GZIP) {
            reader = Box::new(flate2::read::MultiGzDecoder::new(io::Cursor::new(carry).chain(reader)));
            carry = first_bytes(&mut reader)?;
            offset = None;
        }
        if FileEncoding::of(&carry).is_utf16() {
            return Err(ReadError::Utf16);
        }
        if carry == BOM {
            carry.clear();
            offset = offset.map(|offset| offset + BOM.len() as u64);
        }
        Ok(Self { reader, carry, len: None, offset, open_sessions: Vec::new() })
    }

    /// Has damaged gzip data count as the file's end, for a reader that knows how the file must end.
    pub(super) fn ending_at_damage(self) -> Self {
        Self { reader: Box::new(UpToDamage(Some(self.reader))), ..self }
    }

    /// Looks at the first line, before any block is read. `None` if there is none.
    pub fn first_line(&mut self) -> Result<Option<FirstLine>, ReadError> {
        Ok(segments::read_first_line(&mut self.reader, &mut self.carry)?)
    }

    /// Reads the next whole lines, about `size` bytes of them, into `buffer`. Empty at the end.
    pub fn next_block<'a>(&mut self, buffer: &'a mut Vec<u8>, size: usize) -> Result<&'a [u8], ReadError> {
        let mut filled = self.carry.len();
        buffer.resize(buffer.len().max(filled + size), 0);
        buffer[..filled].copy_from_slice(&self.carry);
        self.carry.clear();
        loop {
            if filled > *MAX_LINE {
                return Err(ReadError::LongLine);
            }
            buffer.resize(buffer.len().max(filled + size), 0);
            let read = match self.reader.read(&mut buffer[filled..filled + size]) {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
                Ok(0) => return Ok(&buffer[..filled]),
                read => read?,
            };
            let line_end = memchr::memrchr(b'\n', &buffer[filled..filled + read]).map(|at| filled + at + 1);
            filled += read;
            if let Some(end) = line_end {
                self.carry.extend_from_slice(&buffer[end..filled]);
                return Ok(&buffer[..end]);
            }
        }
    }
}

impl ReadError {
    pub(super) fn is_damaged_gzip(&self) -> bool {
        matches!(self, Self::Io(error) if is_damage(error))
    }
}

fn is_damage(error: &io::Error) -> bool {
    matches!(
        error.kind(),
        io::ErrorKind::UnexpectedEof | io::ErrorKind::InvalidInput | io::ErrorKind::InvalidData
    )
}

/// `None` once it has met damage.
struct UpToDamage(Option<Box<dyn Read + Send>>);

impl Read for UpToDamage {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self.0.as_mut().map_or(Ok(0), |reader| reader.read(buffer)) {
            Err(error) if is_damage(&error) => {
                self.0 = None;
                Ok(0)
            }
            read => read,
        }
    }
}

/// Reads enough bytes to tell gzip and each byte order mark.
fn first_bytes(reader: &mut dyn Read) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    reader.take(BOM.len() as u64).read_to_end(&mut bytes)?;
    Ok(bytes)
}
