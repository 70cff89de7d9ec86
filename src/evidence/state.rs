//! What pinning remembers: how far it has read and, beside a key, what that key last signed.
//!
//! Each new checkpoint is built on the remembered right edge of the one before, so a key cannot sign two
//! that no consistency proof joins.

use std::collections::BTreeMap;
use std::io;
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::format::merkle::Edge;
use crate::format::segment::{Opening, Prefix};
use crate::ledger::read::log::{Cursor, Extent};
use crate::ledger::read::{Opener, ReadError};
use crate::ledger::{Anchor, segments};
use crate::os::files;

const VERSION: u32 = 1;

/// A place in a log, with all that is needed to go on reading from there.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Position {
    pub rows: u64,
    /// The last row before this place, in the file that was active then.
    pub anchor: Anchor,
    #[serde(flatten)]
    pub tree: Edge,
}

impl Position {
    /// Whether the active file still has the same last row at this place, or has been rotated since.
    pub fn is_in(&self, ledger: &Path) -> bool {
        let begins_later = |opening: Opening| opening.before.tree.size() >= self.tree.size();
        std::fs::File::open(ledger).is_ok_and(|file| {
            self.anchor.holds_in(&file) || segments::opening(&file).is_some_and(begins_later)
        })
    }
}

/// Opens a log at `known` if that place is still in the active file, and otherwise at the file that holds `leaf`.
pub fn open_log(ledger: &Path, known: Option<&Position>, leaf: u64) -> Result<Cursor, ReadError> {
    let at_known = known.and_then(|known| {
        Cursor::open_after(ledger, &known.anchor, Prefix { tree: known.tree.clone(), rows: known.rows })
    });
    at_known.map_or_else(|| Cursor::open(ledger, &Opener::default(), Extent::FromLeaf(leaf).into()), Ok)
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PinState {
    version: u32,
    /// The verifier key of the key that signed `position`, if any.
    pub vkey: Option<String>,
    pub position: Position,
    /// What each witness, by its key, last cosigned.
    pub witnesses: BTreeMap<String, Position>,
}

impl PinState {
    pub fn new(vkey: Option<String>, position: Position, witnesses: BTreeMap<String, Position>) -> Self {
        Self { version: VERSION, vkey, position, witnesses }
    }

    /// `None` if there is no file.
    pub fn read(path: &Path) -> io::Result<Option<Self>> {
        let Some(bytes) = files::if_found(std::fs::read(path))? else { return Ok(None) };
        let state = serde_json::from_slice(&bytes).ok().filter(|state: &Self| state.version <= VERSION);
        state.map(Some).ok_or_else(|| io::Error::other("it is damaged, or from a newer release"))
    }

    /// Replaces the file atomically, and fsyncs it.
    pub fn write(&self, path: &Path) -> io::Result<()> {
        files::replace(path, format!("{}\n", serde_json::json!(self)).as_bytes(), None)
    }
}
