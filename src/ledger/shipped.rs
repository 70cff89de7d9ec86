//! On a machine: how far the collector has acknowledged a ledger.
//!
//! The collector's own answer decides what is sent. This file only tells `prune` what may go, tells `status` how far behind the
//! machine is, and spares sending a side file again. So losing it loses nothing.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufRead, Read};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{names, segments};
use crate::format::shipment::Position;
use crate::format::time::UnixMs;
use crate::os::files::{self, Staged};

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Shipped {
    /// The collector's URL.
    pub collector: String,
    /// The number of the log at the collector, and how far that has it.
    pub acknowledged: Option<(usize, Position)>,
    /// When the collector last had every row.
    pub complete_ms: Option<UnixMs>,
    /// By the id of each open session: how much of its side file the collector has.
    pub side_files: BTreeMap<String, SideFileMark>,
    /// Why the last attempt failed.
    pub failure: Option<ShipFailure>,
    /// Payloads have been removed here because the collector has them.
    pub has_dropped_payloads: bool,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct SideFileMark {
    pub len: u64,
    /// Shows whether the file has been rewritten since.
    pub last_bytes: String,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct ShipFailure {
    pub message: String,
    /// Trying again will not help until someone acts.
    pub is_lasting: bool,
}

impl SideFileMark {
    pub fn holds_in(&self, side_file: &File) -> bool {
        files::bytes_before(side_file, self.len).is_ok_and(|found| found == self.last_bytes)
    }
}

impl Shipped {
    /// `None` if no shipper has run for this ledger.
    pub fn read(ledger: &Path) -> Option<Self> {
        files::read_json(&names::shipped(ledger)).unwrap_or_else(|_| Some(Self::default()))
    }

    /// Saves the state without syncing it. Nothing is written once the ledger's folder is gone.
    pub fn write(&self, ledger: &Path) -> io::Result<()> {
        let path = names::shipped(ledger);
        files::folder(&path).metadata()?;
        let staged = Staged::named(files::staged_name(&path));
        let file = files::create_new(files::private().write(true), staged.path())?;
        files::write_counted(&file, &serde_json::to_vec(self)?, &mut 0)?;
        drop(file);
        files::rename(staged.path(), &path)
    }

    /// The acknowledged position, if the log that is here now has it.
    pub fn position_in(&self, ledger: &Path) -> Option<&Position> {
        let (_, position) = self.acknowledged.as_ref()?;
        let file = files::private().read(true).open(file_of(ledger, position.segment)?).ok()?;
        let mut found = vec![0; position.last_bytes.len() / 2];
        let start = position.offset.checked_sub(found.len() as u64)?;
        segments::text_from(&file, start).ok()?.read_exact(&mut found).ok()?;
        (hex::encode(found) == position.last_bytes).then_some(position)
    }

    /// How many lines of the log the collector has not acknowledged.
    pub fn lines_behind(&self, ledger: &Path) -> io::Result<u64> {
        let Some(active) = files::if_found(files::private().read(true).open(ledger))? else { return Ok(0) };
        let lines_before = |file| segments::opening(file).map_or(0, |opening| opening.before.tree.size());
        let position = self.position_in(ledger);
        let (earlier, offset) = match position {
            Some(position) if position.segment == segments::number(&active) => (0, position.offset),
            Some(position) => (lines_before(&active).saturating_sub(position.through.tree.size()), 0),
            None => {
                let oldest =
                    segments::list(ledger).first().and_then(|&number| segments::find(ledger, number));
                let oldest = oldest.map(File::open).transpose()?;
                (lines_before(&active).saturating_sub(lines_before(oldest.as_ref().unwrap_or(&active))), 0)
            }
        };
        Ok(earlier + segments::text_from(&active, offset)?.split(b'\n').map_while(Result::ok).count() as u64)
    }
}

/// The file that is this segment of a log, be it closed or active.
fn file_of(ledger: &Path, segment: u64) -> Option<PathBuf> {
    let active = segments::number(&files::private().read(true).open(ledger).ok()?);
    if segment == active {
        Some(ledger.into())
    } else {
        segments::find(ledger, segment).filter(|_| segment < active)
    }
}
