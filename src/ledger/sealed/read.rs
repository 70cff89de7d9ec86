//! Finds the payload that a sealed digest names, opens it, and checks it against that digest.

use std::collections::{HashMap, VecDeque};
use std::fs::{self, File};
use std::io;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::file::{next_frame, read_range};
use super::frame::{self, OpenError};
use super::keys::Identities;
use crate::format::sealed::{PayloadKey, Record, SealedDigest, Tag};
use crate::json::Digest;
use crate::ledger::{Location, names};
use crate::os::files;

/// How many side files stay open.
const OPEN_FILES: usize = 64;
/// How many side files, and how many of their payloads, stay indexed. To index a file again for each of its rows would take
/// quadratic time.
const INDEXED_FILES: usize = 4096;
const INDEXED_PAYLOADS: usize = 500_000;
/// How many bytes of opened payloads are kept, beside those of the latest frame. A row's neighbours share its frames.
const CACHED_BYTES: usize = 2 << 20;

/// Why a sealed payload cannot be read.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Unopened {
    #[error("sealed; give --identity FILE to open it")]
    NoIdentity,
    #[error("erased")]
    Erased,
    #[error("expired")]
    Expired,
    #[error("removed here once it was shipped, as keep-payloads says; read it at the collector")]
    Shipped,
    #[error("not in this pack: it was made without --payloads, or after they had expired")]
    NotInPack,
    #[error("sealed to another key; give the identity of a recipient that --seal was given")]
    WrongKey,
    #[error("its side file is missing: {}; keep that folder with the ledger", .0.display())]
    NoSideFile(PathBuf),
    #[error("not in its side file, {}: it was cut out, or could not be stored, which verify would report", .0.display())]
    NotInSideFile(PathBuf),
    #[error("its side file cannot be read: {0}")]
    Unreadable(String),
    #[error("ALTERED: what {} holds does not match the row; restore that file from a backup", .0.display())]
    Altered(PathBuf),
}

/// A payload that matches its sealed digest.
#[derive(Clone)]
pub struct Opened {
    pub digest: SealedDigest,
    pub plain_digest: Digest,
    pub key: PayloadKey,
    pub payload: Vec<u8>,
}

impl Opened {
    fn of(record: &Record) -> Option<Self> {
        let Record { digest, key, payload } = *record;
        Some(Self { digest, plain_digest: record.opens()?, key, payload: payload.into() })
    }
}

/// The side files of any number of ledgers.
#[derive(Default)]
pub struct SideFiles {
    pub identities: Identities,
    /// The most recently used is last.
    open: Vec<SideFile>,
    /// The indexes of side files that have been closed. The most recently closed is last.
    closed: VecDeque<ClosedSideFile>,
    /// The payloads of the frames that were opened last, and their tags in that order.
    cached: HashMap<Tag, Opened>,
    cache_order: VecDeque<Tag>,
    cached_bytes: usize,
    /// By a ledger's folder: the folders of sealed payloads in it.
    sealed_folders: HashMap<PathBuf, Vec<PathBuf>>,
}

struct SideFile {
    session_id: String,
    ledger: PathBuf,
    path: PathBuf,
    file: File,
    index: Index,
}

struct ClosedSideFile {
    path: PathBuf,
    /// The index holds only while the file has this length and this time of its last change.
    version: (u64, SystemTime),
    index: Index,
}

fn version_of(file: &File) -> Option<(u64, SystemTime)> {
    let metadata = file.metadata().ok()?;
    Some((metadata.len(), metadata.modified().ok()?))
}

#[derive(Default)]
struct Index {
    /// The frames that have been found so far.
    frames: Vec<Range<u64>>,
    /// Those among them whose index has not been read, by their number.
    unindexed: VecDeque<u32>,
    /// For each payload of the others: the number of its frame, or `None` if it is erased.
    places: HashMap<Tag, Option<u32>>,
}

impl SideFile {
    /// Reads the frames' indexes until the tag is found, or else all of them.
    fn index_until(&mut self, tag: Option<Tag>) -> io::Result<()> {
        let is_wanting = |side: &Self| tag.is_none_or(|tag| !side.index.places.contains_key(&tag));
        if is_wanting(self) {
            self.find_new_frames()?;
        }
        while is_wanting(self) && !self.index.unindexed.is_empty() {
            // `log` reads a session from its start, and `watch` from its end.
            for number in
                [self.index.unindexed.pop_front(), self.index.unindexed.pop_back()].into_iter().flatten()
            {
                let Range { start, end } = self.index.frames[number as usize];
                let Some(found) = next_frame(&self.file, start, end)? else { continue };
                self.index
                    .places
                    .extend(found.index().map(|listed| (listed.tag, (!listed.is_erased).then_some(number))));
            }
        }
        Ok(())
    }

    fn find_new_frames(&mut self) -> io::Result<()> {
        let len = self.file.metadata()?.len();
        while let Some(found) =
            next_frame(&self.file, self.index.frames.last().map_or(0, |last| last.end), len)?
        {
            self.index.unindexed.push_back(u32::try_from(self.index.frames.len()).map_err(io::Error::other)?);
            self.index.frames.push(found.range);
        }
        Ok(())
    }

    fn frame_of(&mut self, tag: Tag) -> Result<Range<u64>, Unopened> {
        self.index_until(Some(tag)).map_err(|error| self.unreadable(error))?;
        let place = self.index.places.get(&tag).ok_or_else(|| Unopened::NotInSideFile(self.path.clone()))?;
        Ok(self.index.frames[place.ok_or(Unopened::Erased)? as usize].clone())
    }

    fn unreadable(&self, error: io::Error) -> Unopened {
        Unopened::Unreadable(format!("{}: {error}", self.path.display()))
    }
}

impl SideFiles {
    pub fn new(identities: Identities) -> Self {
        Self { identities, ..Self::default() }
    }

    /// The payload of a row of this session, which was read from `ledger`.
    pub fn open(
        &mut self,
        ledger: &Path,
        session_id: &str,
        digest: SealedDigest,
    ) -> Result<Opened, Unopened> {
        let opened = self.open_by_tag(ledger, session_id, digest.tag())?;
        if opened.digest == digest {
            Ok(opened)
        } else {
            Err(Unopened::Altered(self.path(ledger, session_id)?))
        }
    }

    pub fn open_by_tag(&mut self, ledger: &Path, session_id: &str, tag: Tag) -> Result<Opened, Unopened> {
        let has_identity = !self.identities.is_empty();
        let found = self.side_file(ledger, session_id).and_then(|side| Ok((side.frame_of(tag)?, side)));
        let (range, side) = match found {
            Err(Unopened::Erased) => return Err(Unopened::Erased),
            // Somebody without a key may well have been given the ledger alone.
            _ if !has_identity => return Err(Unopened::NoIdentity),
            found => found?,
        };
        let altered = Unopened::Altered(side.path.clone());
        if let (false, Some(side)) = (self.cached.contains_key(&tag), self.open.last()) {
            let frame = read_range(&side.file, &range).map_err(|error| side.unreadable(error))?;
            let plaintext = frame::open(&frame, &self.identities).map_err(|error| match error {
                OpenError::WrongKey => Unopened::WrongKey,
                OpenError::Damaged => altered.clone(),
            })?;
            self.cache(&Record::parse_all(&plaintext.records).unwrap_or_default());
        }
        self.cached.get(&tag).cloned().ok_or(altered)
    }

    /// The tags of all that a session's side file still holds.
    pub fn tags(&mut self, ledger: &Path, session_id: &str) -> Result<Vec<Tag>, Unopened> {
        let side = self.side_file(ledger, session_id)?;
        side.index_until(None).map_err(|error| side.unreadable(error))?;
        let mut places: Vec<_> =
            side.index.places.iter().filter_map(|(&tag, &frame)| Some((frame?, tag))).collect();
        places.sort_unstable();
        Ok(places.into_iter().map(|(_, tag)| tag).collect())
    }

    pub fn path(&mut self, ledger: &Path, session_id: &str) -> Result<PathBuf, Unopened> {
        Ok(self.side_file(ledger, session_id)?.path.clone())
    }

    fn cache(&mut self, records: &[Record]) {
        while self.cached_bytes > CACHED_BYTES
            && let Some(oldest) = self.cache_order.pop_front()
        {
            self.cached_bytes -= self.cached.remove(&oldest).as_ref().map_or(0, cached_size);
        }
        for opened in records.iter().filter_map(Opened::of) {
            let tag = opened.digest.tag();
            if !self.cached.contains_key(&tag) {
                self.cached_bytes += cached_size(&opened);
                self.cache_order.push_back(tag);
                self.cached.insert(tag, opened);
            }
        }
    }

    fn side_file(&mut self, ledger: &Path, session_id: &str) -> Result<&mut SideFile, Unopened> {
        let known = self.open.iter().rposition(|side| side.session_id == session_id && side.ledger == ledger);
        // A reader that runs for long must not go on with a file that `erase` has replaced.
        let known =
            known.map(|at| self.open.remove(at)).filter(|side| files::still_named(&side.file, &side.path));
        let side = known.map_or_else(|| self.find(ledger, session_id), Ok)?;
        if self.open.len() == OPEN_FILES {
            self.close_oldest();
        }
        let last = self.open.len();
        self.open.push(side);
        Ok(&mut self.open[last])
    }

    fn close_oldest(&mut self) {
        let SideFile { path, file, index, .. } = self.open.remove(0);
        self.closed.extend(version_of(&file).map(|version| ClosedSideFile { path, version, index }));
        let mut payloads: usize = self.closed.iter().map(|closed| closed.index.places.len()).sum();
        while payloads > INDEXED_PAYLOADS || self.closed.len() > INDEXED_FILES {
            payloads -= self.closed.pop_front().map_or(0, |oldest| oldest.index.places.len());
        }
    }

    /// A ledger that was rotated, gzipped or renamed has left its side files under its old name. So if its own folder of
    /// them lacks the session, the others beside it are tried.
    fn find(&mut self, ledger: &Path, session_id: &str) -> Result<SideFile, Unopened> {
        let real = Location::new(ledger).path;
        let own = names::sealed_folder(&real);
        // The id comes from a row, and must not lead out of the folder.
        let Ok(id) = uuid::Uuid::try_parse(session_id).map(|id| id.to_string()) else {
            return Err(Unopened::NoSideFile(own));
        };
        let others = self.sealed_folders.entry(files::folder(&real).into()).or_insert_with_key(|folder| {
            let paths = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
            paths.filter(|path| names::ledger_of_sealed_folder(path).is_some()).collect()
        });
        for path in [&own].into_iter().chain(&*others).map(|folder| names::side_file(folder, &id)) {
            match files::private().read(true).open(&path) {
                Ok(file) => {
                    let closed = self.closed.iter().rposition(|closed| closed.path.as_os_str() == path);
                    let closed = closed.and_then(|at| self.closed.remove(at));
                    let unchanged = closed.filter(|closed| Some(closed.version) == version_of(&file));
                    let index = unchanged.map(|closed| closed.index).unwrap_or_default();
                    return Ok(SideFile {
                        session_id: session_id.into(),
                        ledger: ledger.into(),
                        path,
                        file,
                        index,
                    });
                }
                Err(error) if error.kind() != io::ErrorKind::NotFound && path.starts_with(&own) => {
                    return Err(Unopened::Unreadable(format!("{}: {error}", path.display())));
                }
                Err(_) => {}
            }
        }
        Err(Unopened::NoSideFile(names::side_file(&own, &id)))
    }
}

/// The sessions that have a side file in a ledger's own folder of them.
pub fn sessions_of(ledger: &Path) -> Vec<String> {
    let entries =
        fs::read_dir(names::sealed_folder(&Location::new(ledger).path)).into_iter().flatten().flatten();
    entries.filter_map(|entry| names::session_of_side_file(&entry.path()).map(String::from)).collect()
}

fn cached_size(opened: &Opened) -> usize {
    size_of::<Opened>() + opened.payload.len()
}
