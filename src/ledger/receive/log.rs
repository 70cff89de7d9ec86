//! A collected log, in the hands of the collector that appends to it.
//!
//! Rows are on disk before they are acknowledged. The state beside them is saved only now and then, so opening a log reads the rows
//! that came after it.

use std::fs::File;
use std::io::{self, BufReader, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::intake::{Intake, Received, start_of};
use super::side_files::ReceivedPayloads;
use crate::format::MachineName;
use crate::format::roster::Log;
use crate::format::segment::FIRST_LINE_LIMIT;
use crate::format::shipment::Position;
use crate::format::time::UnixMs;
use crate::ledger::begun::Begun;
use crate::ledger::collected::Label;
use crate::ledger::fleet::FleetFolder;
use crate::ledger::write::rotate::switch_files;
use crate::ledger::{names, segments};
use crate::os::{clock, files};

/// A reader holds the ledger's lock only while it takes the file's length.
const LOCK_TIMEOUT: Duration = Duration::from_secs(5);
const BLOCK_SIZE: usize = 1 << 20;

pub struct ReceivingLog {
    pub path: PathBuf,
    pub received: Received,
    pub begun: Begun,
    pub payloads: ReceivedPayloads,
}

impl Received {
    /// How far a collected log had come when it was last signed.
    pub fn saved(ledger: &Path) -> Option<Self> {
        files::read_json(&names::received(ledger)).ok()?
    }

    /// When the collector had all of a machine's log, as far as that has been saved.
    pub fn complete_until(folder: &FleetFolder, machine: &MachineName, log: &Log) -> Option<UnixMs> {
        Self::saved(&folder.log(machine, log.start.log))?.complete_until_ms
    }
}

impl ReceivingLog {
    /// Makes the files of a log that begins with `rows`.
    pub fn create(path: PathBuf, label: &Label, rows: &[u8]) -> io::Result<()> {
        label.write(&path)?;
        files::sync_name(files::folder(&path));
        files::open_lock(&names::lock(&path))?;
        let staged = files::Staged::write(&path, rows, None)?;
        // Unlike a rename, a link cannot replace a file that is there.
        files::link(staged.path(), &path)?;
        files::sync_name(&path);
        Ok(())
    }

    /// `None` if the log is gone, or has less than was acknowledged. Nothing more can be added to it then.
    pub fn open(path: PathBuf) -> io::Result<Option<Self>> {
        let Some(file) = files::if_found(files::private().read(true).write(true).open(&path))? else {
            return Ok(None);
        };
        let _lock = lock(&path)?;
        segments::undo_unfinished_rotation(&path, &file)?;
        let Some(received) = resume(&file, Received::saved(&path))? else {
            return Ok(None);
        };
        let begun = Begun::read(&path)?;
        let mut intake = Intake::new(received, begun.clone());
        let mut reader = BufReader::new(&file);
        reader.seek(SeekFrom::Start(intake.received.position.offset))?;
        while let rows @ [_, ..] = &files::whole_lines(&mut reader, BLOCK_SIZE)?[..] {
            intake.add_rows(rows, clock::now());
        }
        // Half a line is what a kill left of a write that was never acknowledged.
        if file.metadata()?.len() > intake.received.position.offset {
            file.set_len(intake.received.position.offset)?;
        }
        files::sync(&file)?;
        if intake.begun != begun {
            intake.begun.write(&path)?;
        }
        Ok(Some(Self { path, received: intake.received, begun: intake.begun, payloads: Default::default() }))
    }

    pub fn position(&self) -> &Position {
        &self.received.position
    }

    /// Stores the rows that `intake` was made of. All is on disk on return. After an error, the log must be opened again.
    pub fn append(&mut self, rows: &[u8], intake: Intake) -> io::Result<()> {
        let has_other_calls = intake.begun != self.begun;
        // Readers take the rows and the begun calls under this lock, so they never find one call in both.
        let _lock = (has_other_calls || !rows.is_empty()).then(|| lock(&self.path)).transpose()?;
        if intake.received.position.segment != self.position().segment {
            let closed = names::segment(&self.path, self.position().segment);
            switch_files(&self.path, &closed, rows).map_err(io::Error::other)?;
        } else if !rows.is_empty() {
            self.append_rows(rows)?;
        }
        if has_other_calls {
            intake.begun.write(&self.path)?;
        }
        (self.received, self.begun) = (intake.received, intake.begun);
        Ok(())
    }

    fn append_rows(&self, rows: &[u8]) -> io::Result<()> {
        let mut file = files::private().write(true).open(&self.path)?;
        let len = self.position().offset;
        if file.seek(SeekFrom::End(0))? != len {
            return Err(io::Error::other("another program has changed the log"));
        }
        let written = files::write_counted(&file, rows, &mut 0).and_then(|()| files::sync(&file));
        written.inspect_err(|_| drop(file.set_len(len)))
    }

    pub fn save(&self) -> io::Result<()> {
        files::replace_json(&names::received(&self.path), &self.received)
    }
}

/// Keeps readers and `prune` off a log until the result is dropped.
fn lock(ledger: &Path) -> io::Result<File> {
    let lock = files::take_lock(&names::lock(ledger), LOCK_TIMEOUT)?;
    lock.ok_or_else(|| io::Error::new(io::ErrorKind::TimedOut, "another process keeps the log locked"))
}

/// Where to go on reading the active file. `None` if that file has lost rows that `saved` counts.
fn resume(mut file: &File, saved: Option<Received>) -> io::Result<Option<Received>> {
    file.rewind()?;
    let Ok(start) = start_of(&files::whole_lines(&mut BufReader::new(file), FIRST_LINE_LIMIT)?) else {
        return Ok(None);
    };
    let Some(saved) = saved else { return Ok(Some(Received::at(start))) };
    if saved.position.segment < start.segment {
        return Ok(Some(Received { position: start, segment_period: None, ends_torn: false, ..saved }));
    }
    let found = files::bytes_before(file, saved.position.offset);
    Ok(found.is_ok_and(|found| found == saved.position.last_bytes).then_some(saved))
}
