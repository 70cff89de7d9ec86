//! The kinds of line in an in-flight file.

use std::fs::File;
use std::io::{self, BufRead, BufReader};

use serde::{Deserialize, Serialize};

use crate::format::{Common, FieldSlice, Gaps, OpenRow, ReadPosition, RowId, RowMeta, is_zero, write_object};
use crate::ledger::Progress;
use crate::os::files;

/// The version that is written, and the highest that is read. A new field in any row needs a higher one.
pub const VERSION: u32 = 7;

/// As the file's last line, this says that every call which has reached the server is in the ledger or in this file.
/// Only release 1.1.0 wrote it.
pub const ALL_SAVED: &[u8] = b"{\"all_saved\":true}\n";

/// Who has a session in hand. The file calls this its `keeper`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SessionOwner {
    /// A recorder that holds the file's lock while it lives.
    Process,
    /// A harness whose hooks come and go.
    Harness,
}

impl SessionOwner {
    /// Whether each finished row goes into the in-flight file before it goes into the ledger. A hook does that,
    /// so that the next hook need not read the ledger to learn where the session stands.
    pub fn saves_before_writing(self) -> bool {
        self == Self::Harness
    }
}

/// The first line.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Header {
    inflight: u32,
    #[serde(rename = "keeper")]
    pub owner: SessionOwner,
    pub fail_closed: bool,
    /// Set if the recorder saves each call before it forwards it, without a sync. So a kill loses none, as long as the
    /// machine still has this [boot id](crate::os::host::boot_id).
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub boot: Option<String>,
    pub common: Common,
}

impl Header {
    pub fn new(common: Common, owner: SessionOwner, fail_closed: bool) -> Self {
        Self { inflight: VERSION, owner, fail_closed, boot: None, common }
    }

    pub(super) fn read(file: &File) -> Option<Self> {
        serde_json::from_slice(&BufReader::new(file).split(b'\n').next()?.ok()?).ok()
    }
}

/// A `mark` line: where the session stood at one place in the ledger. The file's last mark is the one in force.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct SavedProgress {
    pub progress: Progress,
    /// The open rows that were written or dropped since the mark before.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub closed: Vec<RowId>,
    #[serde(flatten)]
    pub totals: SessionTotals,
}

/// What a session keeps count of beside its rows.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct SessionTotals {
    pub gaps: Gaps,
    /// Rows that were dropped because too many were waiting.
    pub unlogged: u64,
    /// How many of those no notice has declared yet.
    pub undeclared: u64,
    /// A harness has ended its turn and begun no other. Many never report the end of such a session.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub between_turns: bool,
    /// The length of the session's side file after its last append. If it still has that, it ends with a whole frame.
    #[serde(skip_serializing_if = "is_zero")]
    pub sealed_len: u64,
    /// For a session with a spool: where recovery is to begin reading that.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub spool: Option<ReadPosition>,
    /// Any further members belong to the session's seam. Storage passes them on unread.
    #[serde(flatten)]
    pub seam_state: serde_json::Map<String, serde_json::Value>,
}

/// Writes lines to a file, many to a `write`. After an error it writes nothing more.
pub struct LineWriter<'a> {
    file: &'a File,
    text: Vec<u8>,
    /// The number of bytes written so far, or the first error.
    written: io::Result<u64>,
}

impl<'a> LineWriter<'a> {
    pub(super) fn new(file: &'a File) -> Self {
        Self { file, text: Vec::with_capacity(4096), written: Ok(0) }
    }

    pub(super) fn header(&mut self, header: &Header) {
        self.line(|text| json(header, text));
    }

    /// An open row, with the fields known so far.
    pub fn open(&mut self, row: &OpenRow) {
        self.line(|text| {
            text.extend_from_slice(b"{\"open\":");
            json(&row.id, text);
            with_fields(&row.saved_fields(), text);
        });
    }

    /// A finished row that waits for the ledger, with the number of the session's rows that come before it.
    pub fn row(&mut self, number: u64, (meta, fields): (RowMeta, FieldSlice)) {
        self.line(|text| {
            text.extend_from_slice(b"{\"row\":");
            json(&number, text);
            text.extend_from_slice(b",\"head\":");
            json(&meta, text);
            with_fields(&[fields], text);
        });
    }

    pub fn mark(&mut self, mark: &SavedProgress) {
        self.line(|text| {
            text.extend_from_slice(b"{\"mark\":");
            json(mark, text);
            text.push(b'}');
        });
    }

    fn line(&mut self, write: impl FnOnce(&mut Vec<u8>)) {
        if self.written.is_ok() {
            write(&mut self.text);
            self.text.push(b'\n');
            if self.text.len() >= 64 << 10 {
                self.flush();
            }
        }
    }

    fn flush(&mut self) {
        if let Ok(written) = &mut self.written
            && let Err(error) = files::write_counted(self.file, &self.text, written)
        {
            self.written = Err(error);
        }
        self.text.clear();
    }

    /// The number of bytes that reached the kernel, if all did.
    pub(super) fn finish(mut self) -> io::Result<u64> {
        self.flush();
        self.written
    }
}

fn json(value: &impl Serialize, text: &mut Vec<u8>) {
    serde_json::to_writer(text, value).expect("plain structs with string keys always serialize");
}

fn with_fields(fields: &[FieldSlice], text: &mut Vec<u8>) {
    text.extend_from_slice(b",\"fields\":");
    write_object(fields, text);
    text.push(b'}');
}
