//! Writes a pack: one unbroken run of a log's lines, with all that a stranger needs to check it.
//!
//! The checkpoint is read before the log, and a log only grows. So a live ledger gives as good a pack as any.

mod copy;
mod error;
mod run;

use std::io::{self, BufWriter};
use std::path::Path;

use copy::{Copier, Payloads};
pub use error::PackError;

use crate::evidence::{self, Checkpoint};
use crate::format::expiry::Expiry;
use crate::format::pack::{Manifest, Omission};
use crate::format::time::Period;
use crate::ledger::read::Opener;
use crate::ledger::read::log::{Cursor, Extent, LogReport, Reading};
use crate::ledger::{Location, collected, folder_id, names, pack, sealed};
use crate::os::files;

const README: &str = include_str!("readme.txt");

pub struct Request<'a> {
    pub ledger: &'a Path,
    pub period: Period,
    /// An empty folder.
    pub out: &'a Path,
    /// In place of the ledger's own.
    pub checkpoint: Option<&'a Path>,
    pub with_payloads: bool,
    pub omissions: &'a [Omission],
}

/// What the maker of a pack should know of it.
pub struct Packed {
    /// The files that were read for the period.
    pub log: LogReport,
    pub raw_rows: u64,
    pub has_sealed_payloads: bool,
    /// Sessions whose payloads were asked for, and have no side file.
    pub missing_side_files: u64,
}

/// Writes all of a pack but its page.
pub fn write(request: &Request, opener: &Opener) -> Result<Packed, PackError> {
    let ledger = Location::real_path(request.ledger);
    let newest = read_checkpoint(&ledger, request.checkpoint)?;
    let cosigned = newest.as_ref().filter(|_| request.checkpoint.is_none());
    let cosigned =
        cosigned.and_then(|newest| evidence::last_cosigned(&names::checkpoint_to_read(&ledger), newest));
    let period = request.period.in_whole_seconds();
    let vouched = newest.as_ref().map(|newest| (newest.size, 0));
    let mut log = Cursor::open(&ledger, opener, Reading { vouched, ..Extent::Period(period).into() })?;
    if log.report.is_alone || pack::is_rows(&ledger) {
        return Err(PackError::NotALog);
    }
    let later_segments: Vec<_> = log.early_end().into_iter().flat_map(|(_, segments)| segments).collect();
    let run = run::find(&mut log, period, opener)?;

    let covers_run = |kept: &Checkpoint| kept.size >= run.end && request.checkpoint.is_none();
    let covering = cosigned.clone().filter(covers_run);
    let newest =
        newest.map(|newest| covering.filter(|kept| kept.names_all_signers_of(&newest)).unwrap_or(newest));
    // An earlier checkpoint that covers the run spares reading the log up to the newest.
    let kept = later_segments
        .iter()
        .filter_map(|segment| evidence::read_checkpoint(&names::checkpoint(segment)).ok()?);
    let mut kept = kept.filter(covers_run);
    let checkpoint =
        newest.map(|newest| kept.find(|kept| kept.names_all_signers_of(&newest)).unwrap_or(newest));
    let checkpoint = checkpoint.filter(|checkpoint| checkpoint.size > run.start);

    let rows = request.out.join(pack::ROWS);
    let out = BufWriter::with_capacity(256 << 10, files::private().write(true).create_new(true).open(&rows)?);
    let from_start = Cursor::open(&ledger, opener, Extent::FromLeaf(run.start).into())?;
    let id = log.report.id.clone().ok_or(PackError::Empty)?;
    let payloads = Payloads { tags: request.with_payloads.then(Default::default), ..Payloads::default() };
    let mut copier = Copier::new(out, id, from_start.start.clone(), &run, checkpoint.as_ref(), payloads);
    from_start.search(opener, |line| copier.visit(line))?;
    let (mut manifest, payloads) = copier.finish()?;
    manifest.folder = Some(folder_id(&ledger));
    manifest.machine = collected::machine_of(&ledger);
    manifest.omissions = request.omissions.into();
    manifest.expired = log.report.expired.as_ref().filter(|_| period.since().is_none()).map(|expired| {
        Expiry { segments: *expired.numbers.0.end(), period: Some(expired.period), payloads: 0 }
    });

    let write = |path: &Path, text: String| files::replace(path, text.as_bytes(), None);
    if let Some(checkpoint) = &checkpoint {
        write(&names::checkpoint(&rows), checkpoint.to_string())?;
    }
    if let Some(cosigned) = cosigned.filter(|kept| !covers_run(kept)) {
        write(&names::last_cosigned(&names::checkpoint(&rows)), cosigned.to_string())?;
    }
    let missing_side_files = copy_payloads(&ledger, &rows, &payloads)?;
    write(&request.out.join(pack::MANIFEST), manifest.to_json())?;
    write(&request.out.join(pack::README), readme(&manifest, checkpoint.as_ref()))?;
    pack::write_sums(request.out)?;
    let Payloads { raw_rows, has_sealed: has_sealed_payloads, .. } = payloads;
    Ok(Packed { raw_rows, has_sealed_payloads, missing_side_files, log: log.report })
}

fn read_checkpoint(ledger: &Path, given: Option<&Path>) -> Result<Option<Checkpoint>, PackError> {
    let path = given.map_or_else(|| names::checkpoint_to_read(ledger), Path::to_path_buf);
    let read = match evidence::read_checkpoint(&path) {
        Ok(None) if given.is_some() => Err(evidence::CheckpointError::Io(io::ErrorKind::NotFound.into())),
        read => read,
    };
    read.map_err(|error| PackError::Checkpoint(path, error))
}

/// Returns how many of the sessions have no side file.
fn copy_payloads(ledger: &Path, rows: &Path, payloads: &Payloads) -> io::Result<u64> {
    let mut missing = 0;
    for (session, tags) in payloads.tags.iter().flatten() {
        let [from, to] =
            [ledger, rows].map(|ledger| names::side_file(&names::sealed_folder(ledger), session));
        missing += u64::from(files::if_found(sealed::copy_frames(&from, &to, tags))?.is_none());
    }
    Ok(missing)
}

fn readme(manifest: &Manifest, checkpoint: Option<&Checkpoint>) -> String {
    let covered = checkpoint.map_or(0, |checkpoint| checkpoint.size - manifest.before.tree.size());
    let coverage = match covered {
        0 => "NO CHECKPOINT covers any of them. Ask the owner to run `pin --key`, and to pack again.".into(),
        covered if covered < manifest.lines => format!(
            "NO CHECKPOINT covers those after line {covered}. Ask the owner to run `pin --key`, and to pack again."
        ),
        _ => "The checkpoint covers all of them.".to_owned(),
    };
    README
        .replace("{period}", &manifest.period.to_string())
        .replace("{lines}", &manifest.lines.to_string())
        .replace("{coverage}", &coverage)
}
