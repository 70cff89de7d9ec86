//! Writes a pack of a collector's folder: one pack of its whole roster, and one of each log that can have rows of the period.

use std::path::{Path, PathBuf};

use super::pack::{self, PackError, Request};
use crate::format::pack::Omission;
use crate::format::time::Period;
use crate::ledger::fleet::FleetFolder;
use crate::ledger::pack::README;
use crate::ledger::read::Opener;
use crate::ledger::roster_file::RosterFile;
use crate::os::{clock, files};

const README_TEXT: &str = "\
This is what a collector held of a fleet's agents, for the period from {period}.

roster/ has the collector's own log. It names each machine that had enrolled, so none can be left out unseen.
machines/ has a pack of each log, with a README.txt that says how to check it without this program.

Get the collector's verifier key from its owner, never from this folder, and run:

    arcaeon-adapter verify --complete . --vkey KEY
";

#[derive(Default)]
pub struct PackedFleet {
    pub logs: u64,
    pub raw_rows: u64,
    /// The logs that could not be packed. The roster shows that they are missing.
    pub failures: Vec<(PathBuf, PackError)>,
}

/// Writes all but the page into the empty folder `out`. `omissions` gives what a log is known to lack.
pub fn write(
    folder: &FleetFolder,
    period: Period,
    (out, with_payloads): (&Path, bool),
    omissions: impl Fn(&Path) -> Vec<Omission>,
) -> Result<PackedFleet, PackError> {
    let (packed, made) = (FleetFolder { root: out.into(), is_pack: true }, clock::now());
    let write_one = |ledger: &Path, rows: &Path, period| {
        let out = files::folder(rows);
        files::make_folders(out)?;
        let request =
            Request { ledger, period, out, checkpoint: None, with_payloads, omissions: &omissions(ledger) };
        pack::write(&request, &Opener::default()).inspect_err(|_| drop(std::fs::remove_dir_all(out)))
    };
    // The roster comes first. Each log then has at least the rows that it names.
    write_one(&folder.roster(), &packed.roster(), Period::ALL)?;
    files::make_folders(&packed.machines())?;
    let mut outcome = PackedFleet::default();
    for machine in RosterFile::read(&packed)?.roster.machines() {
        for log in machine.logs.iter().filter(|log| machine.may_hold(log, period) && !log.is_pruned_whole()) {
            let [ledger, rows] = [folder, &packed].map(|folder| folder.log(&machine.name, log.start.log));
            match write_one(&ledger, &rows, period) {
                Ok(one) => {
                    (outcome.logs, outcome.raw_rows) = (outcome.logs + 1, outcome.raw_rows + one.raw_rows)
                }
                Err(error @ PackError::Io(_)) => return Err(error),
                Err(error) => outcome.failures.push((ledger, error)),
            }
        }
    }
    files::replace(&out.join(README), README_TEXT.replace("{period}", &period.to_string()).as_bytes(), None)?;
    packed.write_pack_manifest(period, made)?;
    Ok(outcome)
}
