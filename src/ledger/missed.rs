//! Markers of what could not be recorded. The next recorder that can write the ledger declares them there.
//!
//! A marker is an empty file whose name says it all, so it can be made on a full disk. It stands beside the ledger, or else
//! in the user's notes folder, or else in shared memory. `docs/formats/inflight.md` gives the name.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;

use super::elsewhere;
use super::names::MISSED;
use crate::format::Seam;
use crate::format::time::{Period, UnixMs};
use crate::json::Digest;
use crate::os::{clock, files, ownership, shared_memory};

/// A longer `server` is cut, so that the marker's name fits any file system.
const LONGEST_SERVER: usize = 48;
const DIVERTED: &str = "diverted";

/// Whose rows are missing.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct MarkerOrigin {
    pub seam: Seam,
    pub server: String,
    pub conversation: Option<Digest>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Missed {
    /// This many rows were written nowhere.
    Rows(u64),
    /// Sessions went to the default ledger instead.
    Diverted,
}

/// Tells two markers of one source apart. Markers with the same id are one, as for the two events of one call.
pub type MarkerId = u64;

impl MarkerOrigin {
    /// Leaves a marker for `ledger`, and returns its path. `None` if no place takes it.
    pub fn leave_marker(&self, ledger: &Path, missed: Missed, id: MarkerId) -> Option<PathBuf> {
        self.create_marker(ledger, missed, id).map(|(path, _)| path)
    }

    /// Leaves a marker that is not declared while this process holds it, and that it may yet withdraw.
    pub fn hold_marker(&self, ledger: &Path, rows: u64) -> Option<HeldMarker> {
        let (path, file) = self.create_marker(ledger, Missed::Rows(rows), rand::random())?;
        let _ = file.try_lock();
        Some(HeldMarker { path, _lock: file })
    }

    fn create_marker(&self, ledger: &Path, missed: Missed, id: MarkerId) -> Option<(PathBuf, File)> {
        let suffix = self.suffix(missed, id);
        let create = |stem: PathBuf| {
            let path = files::sidecar(&stem, &suffix);
            files::open_or_create(files::private().write(true), &path).ok().map(|file| (path, file))
        };
        // A path that a session was diverted from may be anywhere, and is not ours to litter.
        let beside = || create(Some(ledger.into()).filter(|_| missed != Missed::Diverted)?);
        let in_notes = || {
            let folder = elsewhere::notes_folder()?;
            let _ = elsewhere::make_notes_folder(&folder);
            create(folder.join(elsewhere::stem(ledger)))
        };
        beside().or_else(in_notes).or_else(|| create(shared_memory::folder()?.join(elsewhere::stem(ledger))))
    }

    fn suffix(&self, missed: Missed, id: MarkerId) -> String {
        let server = URL_SAFE_NO_PAD.encode(&self.server.as_bytes()[..self.server.len().min(LONGEST_SERVER)]);
        let conversation = self.conversation.map(|digest| hex::encode(digest.hash())).unwrap_or_default();
        let missed = match missed {
            Missed::Rows(count) => count.to_string(),
            Missed::Diverted => DIVERTED.into(),
        };
        format!(".{},{server},{conversation},{missed},{id:016x}.{MISSED}", self.seam.word())
    }
}

/// Dropping it leaves the marker to be declared.
pub struct HeldMarker {
    path: PathBuf,
    _lock: File,
}

impl HeldMarker {
    pub fn withdraw(self) {
        let _ = fs::remove_file(&self.path);
    }
}

/// A marker that was found.
#[derive(Clone, Debug)]
pub struct Marker {
    pub path: PathBuf,
    /// The start of the marker's path, which names its ledger: the ledger's path, or a folder with the ledger's [`elsewhere::stem`].
    stem: PathBuf,
    pub source: MarkerOrigin,
    pub missed: Missed,
    pub time: UnixMs,
}

impl Marker {
    /// `None` if `path` is not that of a marker.
    pub fn at(path: &Path) -> Option<Self> {
        path.extension().filter(|extension| *extension == MISSED)?;
        let named = path.with_extension("");
        let parts: Vec<_> = named.extension()?.to_str()?.split(',').collect();
        let [seam, server, conversation, missed, id] = parts[..] else { return None };
        <[u8; 8]>::try_from(hex::decode(id).ok()?).ok()?;
        let source = MarkerOrigin {
            seam: Seam::from_word(seam.as_bytes())?,
            server: String::from_utf8_lossy(&URL_SAFE_NO_PAD.decode(server).ok()?).into(),
            conversation: hex::decode(conversation).ok()?.try_into().ok().map(Digest::Json),
        };
        let missed = if missed == DIVERTED { Missed::Diverted } else { Missed::Rows(missed.parse().ok()?) };
        let time = clock::of(path.symlink_metadata().ok()?.modified().ok()?);
        Some(Self { path: path.into(), stem: named.with_extension(""), source, missed, time })
    }

    /// Whether a running recorder holds it, and may yet save its rows.
    pub(super) fn is_held(&self) -> bool {
        let file = files::private().read(true).open(&self.path);
        file.is_ok_and(|file| matches!(file.try_lock_shared(), Err(fs::TryLockError::WouldBlock)))
    }
}

/// The markers in some folders of ledgers, and in the places that all ledgers share.
#[derive(Default)]
pub struct Markers(Vec<Marker>);

impl Markers {
    /// `beside` has all that those folders hold.
    pub fn find<'a>(beside: impl IntoIterator<Item = &'a PathBuf>) -> Self {
        Self::among(beside, &shared_memory::list())
    }

    /// As [`Markers::find`], for a caller that has listed shared memory already.
    pub fn among<'a>(beside: impl IntoIterator<Item = &'a PathBuf>, in_memory: &[PathBuf]) -> Self {
        let in_notes = elsewhere::notes_folder().map(|folder| files::list(&folder));
        let away = in_notes.iter().flatten().chain(in_memory).filter_map(|path| Marker::at(path));
        // Any user can put a file into shared memory.
        let is_own =
            |marker: &Marker| marker.path.symlink_metadata().is_ok_and(|file| ownership::is_own(&file));
        Self(beside.into_iter().filter_map(|path| Marker::at(path)).chain(away.filter(is_own)).collect())
    }

    /// The markers of the ledger at this absolute path.
    pub fn of(&self, ledger: &Path) -> Vec<Marker> {
        let stem = std::cell::LazyCell::new(|| elsewhere::stem(ledger));
        let is_for_it = |marker: &&Marker| marker.stem == ledger || marker.stem.ends_with(&*stem);
        self.0.iter().filter(is_for_it).cloned().collect()
    }
}

/// All that one source has missed.
#[derive(Clone, Debug)]
pub struct Total {
    pub source: MarkerOrigin,
    pub rows: u64,
    pub is_diverted: bool,
    pub period: Period,
    pub markers: Vec<PathBuf>,
}

pub fn totals(mut markers: Vec<Marker>) -> Vec<Total> {
    markers.sort_by(|one, other| (&one.source, one.time).cmp(&(&other.source, other.time)));
    let rows = |marker: &Marker| if let Missed::Rows(count) = marker.missed { count } else { 0 };
    let total = |markers: &[Marker]| Total {
        source: markers[0].source.clone(),
        rows: markers.iter().map(rows).fold(0, u64::saturating_add),
        is_diverted: markers.iter().any(|marker| marker.missed == Missed::Diverted),
        period: Period::whole_seconds(markers[0].time, markers[markers.len() - 1].time),
        markers: markers.iter().map(|marker| marker.path.clone()).collect(),
    };
    markers.chunk_by(|one, next| one.source == next.source).map(total).collect()
}
