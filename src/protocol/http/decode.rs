//! Decompresses a copy of an HTTP body, piece by piece and in bounded memory.

use std::io::{self, Write};

use flate2::write::{DeflateDecoder, MultiGzDecoder, ZlibDecoder};

use crate::protocol::Unreadable;

/// Input is inflated in pieces of this size, and the limit applies to the output of each. So a long stream of
/// ordinary data never reaches it.
const PIECE: usize = 1024;
/// The limit is never less than this, however small `--max-frame` is.
const LEAST_LIMIT: usize = 4 << 20;

/// A `Content-Encoding`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Coding {
    Identity,
    Gzip,
    Deflate,
    Brotli,
    Zstd,
    Unknown,
}

impl Coding {
    pub fn of(header: Option<&[u8]>) -> Self {
        match header.unwrap_or_default().trim_ascii().to_ascii_lowercase().as_slice() {
            b"" | b"identity" => Self::Identity,
            b"gzip" | b"x-gzip" => Self::Gzip,
            b"deflate" => Self::Deflate,
            b"br" => Self::Brotli,
            b"zstd" => Self::Zstd,
            _ => Self::Unknown,
        }
    }
}

/// Output that refuses to grow past a limit.
struct Capped {
    bytes: Vec<u8>,
    limit: usize,
    overflowed: bool,
}

impl Write for Capped {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.overflowed |= self.bytes.len() + bytes.len() > self.limit;
        if self.overflowed { Err(io::ErrorKind::OutOfMemory.into()) } else { self.bytes.write(bytes) }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// A decompressor that is written to, and writes to a [`Capped`].
trait Inflate: Write + Send {
    fn output(&mut self) -> &mut Capped;
}

macro_rules! inflate {
    ($($decoder:ty),*) => {$(
        impl Inflate for $decoder {
            fn output(&mut self) -> &mut Capped {
                self.get_mut()
            }
        }
    )*};
}
inflate!(
    MultiGzDecoder<Capped>,
    ZlibDecoder<Capped>,
    DeflateDecoder<Capped>,
    brotli_decompressor::DecompressorWriter<Capped>,
    zstd::stream::write::Decoder<'static, Capped>
);

pub struct Decoder {
    coding: Coding,
    limit: usize,
    inflate: Option<Box<dyn Inflate>>,
}

impl Decoder {
    pub fn new(coding: Coding, max_frame: usize) -> Self {
        Self { coding, limit: max_frame.max(LEAST_LIMIT), inflate: None }
    }

    /// Gives `take` the decoded text. That returns how many bytes it has had since the last whole frame, and decoding
    /// stops once those pass the limit: a small body can inflate for a long time.
    pub fn feed(&mut self, bytes: &[u8], take: &mut dyn FnMut(&[u8]) -> usize) -> Result<(), Unreadable> {
        let Some(first) = bytes.first() else { return Ok(()) };
        let output = Capped { bytes: Vec::new(), limit: self.limit, overflowed: false };
        let inflate = match (&mut self.inflate, self.coding) {
            (Some(inflate), _) => inflate,
            (_, Coding::Identity) => {
                take(bytes);
                return Ok(());
            }
            (unstarted, Coding::Zstd) => {
                let decoder = zstd::stream::write::Decoder::new(output).map_err(|_| Unreadable::Unparsed)?;
                unstarted.insert(Box::new(decoder))
            }
            (_, Coding::Unknown) => return Err(Unreadable::Unparsed),
            (unstarted, Coding::Gzip) => unstarted.insert(Box::new(MultiGzDecoder::new(output))),
            (unstarted, Coding::Brotli) => {
                unstarted.insert(Box::new(brotli_decompressor::DecompressorWriter::new(output, 16 << 10)))
            }
            // Servers disagree on whether `deflate` has zlib's header.
            (unstarted, Coding::Deflate) if first & 0x0f == 8 => {
                unstarted.insert(Box::new(ZlibDecoder::new(output)))
            }
            (unstarted, Coding::Deflate) => unstarted.insert(Box::new(DeflateDecoder::new(output))),
        };
        for piece in bytes.chunks(PIECE) {
            let outcome = inflate.write_all(piece).and_then(|()| inflate.flush());
            let output = inflate.output();
            if take(&std::mem::take(&mut output.bytes)) > self.limit || output.overflowed {
                return Err(Unreadable::TooLarge);
            }
            outcome.map_err(|_| Unreadable::Unparsed)?;
        }
        Ok(())
    }
}
