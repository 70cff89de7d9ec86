//! The names of all the files that stand beside a ledger or a key.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use crate::os::files::{TEMPORARY, sidecar};

/// How the name of a hook session begins.
pub const HOOK_PREFIX: &str = "hook-";
const LOCK: &str = "lock";
const INFLIGHT: &str = "inflight";
const CHECKPOINT: &str = "checkpoint";
const EDGE: &str = "edge";
const STATE: &str = "state";
const SEALED: &str = "sealed";
pub(super) const MISSED: &str = "missed";
const FRAMES: &str = "frames";
const SEGMENT: &str = "segment-";
const GZIPPED: &str = "gz";
/// The extensions of the files that stand beside a ledger and hold none of its rows.
const SIDECARS: &[&str] = &[LOCK, INFLIGHT, TEMPORARY, CHECKPOINT, EDGE, STATE, SEALED, MISSED];

fn beside(path: &Path, extension: &str) -> PathBuf {
    sidecar(path, &format!(".{extension}"))
}

/// The file that is locked while `guarded` is being changed.
pub fn lock(guarded: &Path) -> PathBuf {
    beside(guarded, LOCK)
}

/// The in-flight file of the session called `name`, which has no dot in it.
pub fn inflight(ledger: &Path, name: &str) -> PathBuf {
    beside(ledger, &format!("{name}.{INFLIGHT}"))
}

/// The session's name, if `file_name` is that of one of this ledger's in-flight files.
pub fn inflight_session<'a>(ledger: &Path, file_name: &'a OsStr) -> Option<&'a str> {
    let rest = file_name.as_encoded_bytes().strip_prefix(ledger.file_name()?.as_encoded_bytes())?;
    let (name, extension) = std::str::from_utf8(rest).ok()?.strip_prefix('.')?.split_once('.')?;
    (extension == INFLIGHT && is_session_name(name)).then_some(name)
}

/// Whether we could have given a session this name: a UUID, or [`HOOK_PREFIX`] and 32 hex digits. A sync tool adds to the name
/// of each copy that it makes, and such a copy must not be taken for a session of its own.
fn is_session_name(name: &str) -> bool {
    let (id, len) = name.strip_prefix(HOOK_PREFIX).map_or((name, 36), |digits| (digits, 32));
    id.len() == len && uuid::Uuid::try_parse(id).is_ok()
}

/// The ledger and the session's name, if `path` is that of an in-flight file.
pub fn split_inflight(path: &Path) -> Option<(PathBuf, &str)> {
    let stem =
        Path::new(path.file_stem().filter(|_| path.extension().is_some_and(|found| found == INFLIGHT))?);
    let name = stem.extension()?.to_str().filter(|name| is_session_name(name))?;
    Some((path.with_file_name(stem.file_stem()?), name))
}

/// The ledger that `path` is a rotated file of, going by its name: `a.jsonl` for `a.jsonl.1`, `a.jsonl-20260301.gz` or
/// `a-20260301.jsonl`.
pub fn rotated_from(path: &Path) -> Option<PathBuf> {
    let (stem, suffix) = path.file_name()?.to_str()?.rsplit_once(".jsonl")?;
    let is_date = |text: &str| text.len() >= 8 && text.bytes().all(|byte| byte.is_ascii_digit());
    let undated = stem.rsplit_once('-').filter(|(_, date)| is_date(date)).map(|(undated, _)| undated);
    let stem = undated.or(suffix.starts_with(['.', '-']).then_some(stem))?;
    Some(path.with_file_name(format!("{stem}.jsonl")))
}

/// A closed segment, as `rotate` names it.
pub fn segment(ledger: &Path, number: u64) -> PathBuf {
    beside(ledger, &format!("{SEGMENT}{number:06}"))
}

pub fn gzipped(path: &Path) -> PathBuf {
    beside(path, GZIPPED)
}

/// The ledger and the segment's number, if `path` is that of a closed segment, plain or gzipped.
pub fn split_segment(path: &Path) -> Option<(PathBuf, u64)> {
    let plain = if path.extension()? == GZIPPED { &path.with_extension("") } else { path };
    let number = plain.extension()?.to_str()?.strip_prefix(SEGMENT)?.parse::<u32>().ok()?.into();
    let ledger = plain.with_extension("");
    (number > 0 && segment(&ledger, number) == plain).then_some((ledger, number))
}

/// The active path of the log that `file` is one of.
pub fn ledger_of(file: &Path) -> PathBuf {
    split_segment(file).map_or_else(|| file.into(), |(ledger, _)| ledger)
}

/// The next active file, until a rotation renames it into place.
pub fn next_segment(ledger: &Path) -> PathBuf {
    temporary(&beside(ledger, "next"))
}

/// Held by the one process that is rotating or pruning a ledger.
pub fn rotation_lock(ledger: &Path) -> PathBuf {
    lock(&beside(ledger, "rotation"))
}

/// How far `--rotate` has read a file that is too large to close at one go.
pub fn rotation_bookmark(ledger: &Path) -> PathBuf {
    beside(&beside(ledger, "rotation"), STATE)
}

/// How much of a ledger each witness has seen, for `prune`.
pub fn witnessed(ledger: &Path) -> PathBuf {
    beside(&beside(ledger, "witnesses"), STATE)
}

/// Proofs that lead from a checkpoint among pruned segments to those that are left.
pub fn consistency_proofs(ledger: &Path) -> PathBuf {
    beside(&beside(ledger, "bridges"), STATE)
}

/// How far a ledger's collector has acknowledged it.
pub fn shipped(ledger: &Path) -> PathBuf {
    beside(&beside(ledger, "shipped"), STATE)
}

/// Held by the ledger's background shipper.
pub fn shipper_lock(ledger: &Path) -> PathBuf {
    lock(&beside(ledger, "shipper"))
}

/// At a collector: whose log a ledger is.
pub fn collected(ledger: &Path) -> PathBuf {
    beside(&beside(ledger, "collected"), STATE)
}

/// At a collector: how far a ledger had come when it was last signed.
pub fn received(ledger: &Path) -> PathBuf {
    beside(&beside(ledger, "received"), STATE)
}

/// At a collector: the sessions and the calls that have begun, and have not ended in the ledger.
pub fn begun(ledger: &Path) -> PathBuf {
    beside(&beside(ledger, "begun"), STATE)
}

/// The ledger, if `path` is that of its checkpoint.
pub fn ledger_of_checkpoint(path: &Path) -> Option<PathBuf> {
    path.extension().is_some_and(|extension| extension == CHECKPOINT).then(|| path.with_extension(""))
}

/// The new text of `path`, before it is renamed into place.
pub fn temporary(path: &Path) -> PathBuf {
    beside(path, TEMPORARY)
}

pub fn checkpoint(ledger: &Path) -> PathBuf {
    beside(ledger, CHECKPOINT)
}

/// The checkpoint that readers use. A ledger that has been gzipped in place keeps the checkpoint of its old name.
pub fn checkpoint_to_read(ledger: &Path) -> PathBuf {
    let own = checkpoint(ledger);
    let plain = ledger.with_extension("");
    let is_gzipped = ledger.extension().is_some_and(|extension| extension == GZIPPED);
    if is_gzipped && !own.exists() && !plain.exists() { checkpoint(&plain) } else { own }
}

/// The last checkpoint that had the quorum of witnesses, given the path of the newest: `<ledger>.cosigned.state`.
pub fn last_cosigned(checkpoint: &Path) -> PathBuf {
    beside(&checkpoint.with_extension("cosigned"), STATE)
}

/// How far `--auto-pin` has read a ledger that it pins without a key.
pub fn edge(ledger: &Path) -> PathBuf {
    beside(ledger, EDGE)
}

/// The folder of a ledger's sealed payloads.
pub fn sealed_folder(ledger: &Path) -> PathBuf {
    beside(ledger, SEALED)
}

/// The ledger, if `path` is that of its folder of sealed payloads.
pub fn ledger_of_sealed_folder(path: &Path) -> Option<PathBuf> {
    path.extension().is_some_and(|extension| extension == SEALED).then(|| path.with_extension(""))
}

/// The side file of a session, in a folder of sealed payloads. The id must be safe as a file's name.
pub fn side_file(sealed_folder: &Path, session_id: &str) -> PathBuf {
    sealed_folder.join(format!("{session_id}.{FRAMES}"))
}

/// The session's id, if `path` is that of a side file.
pub fn session_of_side_file(path: &Path) -> Option<&str> {
    path.file_stem().filter(|_| path.extension().is_some_and(|extension| extension == FRAMES))?.to_str()
}

/// Recorders share this lock while they append to a side file of the folder. `erase` takes it alone, to replace one.
pub fn append_lock(sealed_folder: &Path) -> PathBuf {
    lock(&sealed_folder.join("append"))
}

/// Held by the one `erase` that is at work in the folder.
pub fn erase_lock(sealed_folder: &Path) -> PathBuf {
    lock(&sealed_folder.join("erase"))
}

/// The last segment whose payloads `prune` has finished removing from the folder.
pub fn payloads_pruned(sealed_folder: &Path) -> PathBuf {
    beside(&sealed_folder.join("pruned"), STATE)
}

/// What a key last signed.
pub fn key_state(key: &Path) -> PathBuf {
    beside(key, STATE)
}

/// Whether `path` is named like any of the files above, and so is no ledger.
pub fn is_sidecar(path: &Path) -> bool {
    path.extension().is_some_and(|extension| SIDECARS.iter().any(|known| extension == *known))
}

/// Whether `path` is a sidecar's name with more behind it, as editors and sync tools name their copies: `a.jsonl.lock~`, or
/// `a.jsonl.checkpoint.conflict1`.
pub fn is_copy_of_sidecar(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let Some((_, suffixes)) = name.rsplit_once(".jsonl") else { return false };
    let words =
        suffixes.split('.').skip(1).filter_map(|part| part.split(|char: char| !char.is_alphabetic()).next());
    words.into_iter().any(|word| SIDECARS.contains(&word))
}
