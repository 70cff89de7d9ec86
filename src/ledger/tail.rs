//! Reads what a writer must know from the end of a ledger, and no more of it.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};

use crate::format::Key;
use crate::format::chain::{ChainValue, TornRun, content};
use crate::json::{Kind, Scanner, Value, strip_bom};
use crate::os::files;

pub struct Tail {
    /// The chain value of the last line that parses as an object.
    pub chain: ChainValue,
    /// The lines after that one, which an interrupted write left.
    pub torn: TornRun,
    /// The file ends in the middle of a line.
    pub lacks_newline: bool,
}

/// Where the line that holds the byte at `offset` begins, and the chain value that its row must follow.
pub fn line_at(file: &File, mut offset: u64) -> io::Result<(u64, ChainValue)> {
    while offset > 0 {
        let mut block = vec![0; offset.min(64 << 10) as usize];
        offset -= block.len() as u64;
        files::read_at(file, offset, &mut block)?;
        if let Some(at) = memchr::memrchr(b'\n', &block) {
            offset += at as u64 + 1;
            break;
        }
    }
    Ok((offset, read(file, offset)?.chain))
}

/// Reads the tail of the first `len` bytes of `file`.
pub fn read(mut file: &File, len: u64) -> io::Result<Tail> {
    let mut tail = Tail { chain: ChainValue::genesis(), torn: TornRun::default(), lacks_newline: false };
    let mut scanner = Scanner::default();
    // Lines are looked at from the last one back. `window` holds the bytes from offset `start` up to the end of
    // the line whose turn it is, and grows towards the front of the file when it holds no whole line.
    let mut window = Vec::new();
    let mut start = len;
    let mut torn_from = None;
    loop {
        let line_start = match memchr::memrchr(b'\n', &window) {
            Some(at) => at + 1,
            None if start == 0 => 0,
            None => {
                let mut more = vec![0; start.min(window.len().max(4096) as u64) as usize];
                files::read_at(file, start - more.len() as u64, &mut more)?;
                tail.lacks_newline |= start == len && more.last() != Some(&b'\n');
                start -= more.len() as u64;
                more.append(&mut window);
                window = more;
                continue;
            }
        };
        let line = if line_start == 0 { strip_bom(&window) } else { &window[line_start..] };
        if let Some(row) = scanner.scan(line).ok().filter(|row| row.kind() == Kind::Object && row.is_utf8()) {
            tail.chain = row
                .get(Key::Chain.name())
                .and_then(Value::bytes)
                .map_or(tail.chain, |text| ChainValue::new(&text));
            break;
        }
        if content(line).is_some() {
            torn_from = Some(start + (window.len() - line.len()) as u64);
        }
        if line_start == 0 {
            break;
        }
        window.truncate(line_start - 1);
    }
    if let Some(from) = torn_from {
        file.seek(SeekFrom::Start(from))?;
        for line in BufReader::new(file.take(len - from)).split(b'\n') {
            if let Some(line) = content(&line?) {
                tail.torn.push(line);
            }
        }
    }
    Ok(tail)
}
