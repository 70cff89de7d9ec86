//! Reads a collector's roster, and appends to it. The collector and other commands may do both at once.

use std::io::{self, BufRead, BufReader, Seek, SeekFrom};
use std::path::PathBuf;

use super::fleet::FleetFolder;
use super::location::Location;
use super::write::{Blocked, append_standalone};
use crate::format::roster::Roster;
use crate::format::roster_entry::RosterEntry;
use crate::format::{MachineName, OwnedRow, Rows};
use crate::json::{Scanner, strip_bom};
use crate::os::{clock, files};

/// A roster, as far as it has been read. Its chain is left to `verify`, and to the check before each signing.
pub struct RosterFile {
    path: PathBuf,
    pub roster: Roster,
    offset: u64,
    /// The lines so far that are not blank.
    lines: u64,
    /// Rows after this many lines cannot let a machine owe less.
    trusted_lines: u64,
}

impl RosterFile {
    pub fn read(folder: &FleetFolder) -> io::Result<Self> {
        Self::read_with(folder, Roster::default(), u64::MAX)
    }

    /// Reads all that an auditor needs. A checkpoint covers the first `trusted_lines` lines.
    pub fn read_for_audit(folder: &FleetFolder, trusted_lines: u64) -> io::Result<Self> {
        let mut roster = Roster::default();
        roster.keeps_all_heads = true;
        Self::read_with(folder, roster, trusted_lines)
    }

    fn read_with(folder: &FleetFolder, roster: Roster, trusted_lines: u64) -> io::Result<Self> {
        let mut file = Self { path: folder.roster(), roster, offset: 0, lines: 0, trusted_lines };
        file.read_on().map(|()| file)
    }

    pub fn has_grown(&self) -> bool {
        self.path.metadata().is_ok_and(|file| file.len() > self.offset)
    }

    /// Takes the rows that have been appended since the last reading.
    pub fn read_on(&mut self) -> io::Result<()> {
        let mut reader = BufReader::new(files::private().read(true).open(&self.path)?);
        reader.seek(SeekFrom::Start(self.offset))?;
        let (mut line, mut scanner) = (Vec::new(), Scanner::default());
        while reader.read_until(b'\n', &mut line)? > 0 {
            let text = strip_bom(&line).trim_ascii();
            let row = OwnedRow::parse(text, &mut scanner);
            // A last line that lacks only its LF is a row already. Any other without one is still being written, or is torn.
            if row.is_none() && !line.ends_with(b"\n") {
                break;
            }
            self.lines += u64::from(!text.is_empty());
            row.iter().for_each(|row| self.roster.add(row.get(), self.lines <= self.trusted_lines));
            self.offset += line.len() as u64;
            line.clear();
        }
        Ok(())
    }
}

/// Appends entries, each with its machine if it has one. They are on disk on return.
pub fn append<'a>(
    folder: &FleetFolder,
    entries: impl IntoIterator<Item = (Option<&'a MachineName>, RosterEntry)>,
) -> io::Result<()> {
    let mut rows = Rows::default();
    entries.into_iter().for_each(|(machine, entry)| entry.add_row(machine, clock::now(), &mut rows));
    if rows.is_empty() { Ok(()) } else { append_rows(folder, &rows) }
}

/// Declares half a line that a full disk or a power cut has left at the roster's end, if there is one.
pub fn declare_torn_line(folder: &FleetFolder) -> io::Result<()> {
    append_rows(folder, &Rows::default())
}

fn append_rows(folder: &FleetFolder, rows: &Rows) -> io::Result<()> {
    append_standalone(&Location::new(&folder.roster()), rows).map_err(|blocked| match blocked {
        Blocked::Io(error) => error,
        other => io::Error::other(other),
    })
}
