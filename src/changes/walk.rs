//! Brings a snapshot up to date by `lstat` alone, on all cores, and says which files look different.

use std::collections::BTreeMap;
use std::fs::{self, DirEntry};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Instant;

use rayon::prelude::*;

use super::delta::Difference;
use super::ignore_rules::IgnoreRules;
use super::snapshot::{FileState, Folder, Known, TreePath};
use crate::format::changes::Commit;
use crate::format::time::UnixMs;
use crate::os::files;
use crate::os::git::{IGNORE_FILE, WorkTree};
use crate::os::stamp::{self, Shape, Stamp};

/// A folder below this many others is not read, which keeps the recursion within a thread's stack.
const DEEPEST: usize = 64;
/// How long a file system's clock may stand still: one that has fractions of a second, and one that has none.
const FINE_TICK_MS: i64 = 20;
const COARSE_TICK_MS: i64 = 2000;

/// The walk has run out of time, or has met too many entries. The snapshot is then of no use.
#[derive(Debug)]
pub struct CutShort;

pub struct Walk<'a> {
    pub root: &'a Path,
    /// The recorder's own files and folders. Each stands also for whatever is named like it with a dot and more.
    pub own_paths: &'a [PathBuf],
    pub last_scan: UnixMs,
    pub began: UnixMs,
    pub deadline: Instant,
    pub most_entries: usize,
    pub entries: AtomicUsize,
}

#[derive(Default)]
pub struct Sightings {
    /// The files with a new stamp, and those that were racy. Their contents may yet show that they are the same.
    pub files: Vec<(TreePath, Difference)>,
    /// The racy files that are seen for the first time. The next scan needs their hashes.
    pub new_and_racy: Vec<(TreePath, Stamp)>,
    pub commits: Vec<Commit>,
    pub unread: Vec<TreePath>,
}

impl Sightings {
    fn join(mut self, mut other: Self) -> Self {
        if self.files.len() < other.files.len() {
            std::mem::swap(&mut self.files, &mut other.files);
        }
        self.files.append(&mut other.files);
        self.new_and_racy.append(&mut other.new_and_racy);
        self.commits.append(&mut other.commits);
        self.unread.append(&mut other.unread);
        self
    }

    fn add_deleted(&mut self, path: TreePath, folder: Folder) {
        if folder.known != Known::Whole {
            return self.files.push((path, Difference::new(Some(FileState::unhashed(Stamp::FOLDER)), None)));
        }
        if folder.head.is_some() {
            self.add_deleted([&path[..], b".git/"].concat(), Folder::default());
        }
        for (name, state) in folder.files {
            self.files.push(([&path[..], &name].concat(), Difference::new(Some(state), None)));
        }
        for (name, below) in folder.folders.into_iter().filter(|(name, _)| name != b".git") {
            self.add_deleted([&path[..], &name, b"/"].concat(), below);
        }
    }
}

/// The names in a folder, with their stamps.
type Listing = Vec<(Vec<u8>, Stamp)>;

/// A folder that is being visited.
struct Position {
    real: PathBuf,
    path: TreePath,
    depth: usize,
    /// The folder was not there at the last scan.
    is_new: bool,
    /// The snapshot did not know a folder above this one, so what is found here is no change.
    is_first_look: bool,
}

impl Walk<'_> {
    pub fn whole_tree(&self, snapshot: &mut Folder) -> Result<Sightings, CutShort> {
        let root = Position {
            real: self.root.into(),
            path: Vec::new(),
            depth: 0,
            is_new: false,
            is_first_look: false,
        };
        self.visit(snapshot, &root, None)
    }

    /// Looks at one file alone. `is_after` says that it was looked at before, which matters where scans do not go.
    pub fn one_file(&self, snapshot: &mut Folder, path: &[u8], is_after: bool, found: &mut Sightings) {
        let names = Vec::from_iter(path.split(|&byte| byte == b'/'));
        let stamp = Stamp::at(&self.root.join(stamp::path_of(path)));
        let (Some((&name, above)), Ok(stamp), true) = (names.split_last(), stamp, names.len() <= DEEPEST)
        else {
            return found.unread.push(path.into());
        };
        let (mut folder, mut real) = (snapshot, self.root.to_path_buf());
        let mut is_scanned = folder.known == Known::Whole;
        for &name in above {
            is_scanned &= !self.leaves_out(&real, name);
            real.push(stamp::path_of(name));
            folder = folder.folders.entry(name.into()).or_insert_with(Folder::absent);
            is_scanned &= folder.known == Known::Whole;
            // A new file changes the stamp of its ignored folder, which the next scan must not report again.
            if let (Known::Ignored(known), Ok(Some(now)), true) =
                (&mut folder.known, Stamp::at(&real), is_after)
            {
                *known = now;
            }
        }
        let is_first_look = !(is_after || (is_scanned && !self.leaves_out(&real, name)));
        let before = folder.files.remove(name);
        match stamp.filter(|stamp| stamp.shape != Shape::Folder) {
            Some(stamp) => {
                let state = self.compare(|| path.into(), before, stamp, is_first_look, found);
                folder.files.insert(name.into(), state);
            }
            None if is_first_look => {}
            None => found.files.push((path.into(), Difference::new(before, None))),
        }
    }

    fn visit(
        &self,
        folder: &mut Folder,
        at: &Position,
        outer: Option<&IgnoreRules>,
    ) -> Result<Sightings, CutShort> {
        let mut found = Sightings::default();
        let listed = self.list(at)?;
        let has = |name: &str| listed.iter().flatten().any(|(own, _)| own == name.as_bytes());
        let repository = has(".git").then(|| WorkTree::at(&at.real)).flatten();
        let is_other_tree = at.depth > 0 && repository.as_ref().is_some_and(WorkTree::is_linked);
        let has_rules = has(IGNORE_FILE);
        let is_known = folder.known == Known::Whole && !at.is_first_look;
        let is_unread = if is_other_tree { is_known && !at.is_new } else { listed.is_err() || !is_known };
        if is_unread && !at.is_first_look {
            found.unread.push(at.path.clone());
        }
        let (Ok(listed), false) = (listed, is_other_tree) else {
            if at.is_new && is_known {
                found
                    .files
                    .push((at.path.clone(), Difference::new(None, Some(FileState::unhashed(Stamp::FOLDER)))));
            }
            folder.forget(if is_other_tree { Known::OtherWorkTree } else { Known::Nothing });
            return Ok(found);
        };
        // A repository that was moved or copied here brings a reflog of older commits.
        let since = if folder.head.is_none() { self.last_scan } else { UnixMs::MIN };
        let git_folder = || [&at.path[..], b".git/"].concat();
        match repository
            .as_ref()
            .map(|tree| folder.head.get_or_insert_default().advance(tree, &at.path, since))
        {
            Some(Some(commits)) if is_known => found.commits = commits,
            Some(None) if is_known => found.unread.push(git_folder()),
            None if folder.head.take().is_some() && is_known => {
                found.add_deleted(git_folder(), Folder::default())
            }
            _ => {}
        }
        let own_rules = match (&repository, outer) {
            (Some(tree), _) => Some(IgnoreRules::of_repository(tree, at.path.len())),
            (None, Some(outer)) if has_rules => Some(outer.with_those_of(&at.real, at.path.len())),
            _ => None,
        };
        let rules = own_rules.as_ref().or(outer);
        let mut below = self.take_in(folder, listed, at, is_known, &mut found);
        let visit_one = |(_, position, folder): &mut (Vec<u8>, Position, Folder)| {
            self.visit_below(folder, position, rules)
        };
        let found_below = below
            .par_iter_mut()
            .map(visit_one)
            .try_reduce(Sightings::default, |one, other| Ok(one.join(other)))?;
        folder.folders.extend(below.into_iter().map(|(name, _, folder)| (name, folder)));
        Ok(found.join(found_below))
    }

    /// Compares the files of a folder, and takes out the folders in it, which have yet to be visited.
    fn take_in(
        &self,
        folder: &mut Folder,
        listed: Listing,
        at: &Position,
        is_known: bool,
        found: &mut Sightings,
    ) -> Vec<(Vec<u8>, Position, Folder)> {
        let (mut files, mut below) = (Vec::with_capacity(listed.len()), Vec::new());
        for (name, stamp) in listed.into_iter().filter(|(name, _)| !self.leaves_out(&at.real, name)) {
            if stamp.shape == Shape::Folder {
                let known = folder.folders.remove(&name);
                let position = Position {
                    real: at.real.join(stamp::path_of(&name)),
                    path: [&at.path[..], &name, b"/"].concat(),
                    depth: at.depth + 1,
                    is_new: known.is_none(),
                    is_first_look: !is_known,
                };
                below.push((name, position, known.unwrap_or_else(Folder::absent)));
            } else {
                let path = || [&at.path[..], &name].concat();
                let state = self.compare(path, folder.files.remove(&name), stamp, !is_known, found);
                files.push((name, state));
            }
        }
        // What the listing lacks is gone, but for the names that it leaves out, where an edit may have named a file.
        let mut gone = Folder::absent();
        (folder.files, gone.files) = self.split_left_out(&at.real, std::mem::take(&mut folder.files));
        (folder.folders, gone.folders) = self.split_left_out(&at.real, std::mem::take(&mut folder.folders));
        if is_known {
            found.add_deleted(at.path.clone(), gone);
        }
        folder.files.append(&mut BTreeMap::from_iter(files));
        folder.known = Known::Whole;
        below
    }

    fn visit_below(
        &self,
        folder: &mut Folder,
        at: &Position,
        rules: Option<&IgnoreRules>,
    ) -> Result<Sightings, CutShort> {
        if !rules.is_some_and(|rules| rules.ignores_folder(&at.path[..at.path.len() - 1])) {
            return self.visit(folder, at, rules);
        }
        let Ok(Some(stamp)) = Stamp::at(&at.real) else { return Ok(Sightings::default()) };
        let mut found = Sightings::default();
        let whole_folder = |before: Option<Stamp>| {
            (
                at.path.clone(),
                Difference::new(before.map(FileState::unhashed), Some(FileState::unhashed(stamp))),
            )
        };
        match folder.known {
            _ if at.is_first_look => {}
            _ if at.is_new => found.files.push(whole_folder(None)),
            // A folder that has just come to be ignored is compared once more, so that a new rule hides no change.
            Known::Whole => found = self.visit(folder, at, rules)?,
            Known::Ignored(before) if before != stamp => found.files.push(whole_folder(Some(before))),
            _ => {}
        }
        folder.forget(Known::Ignored(stamp));
        Ok(found)
    }

    /// The state to keep of a file that has this stamp now.
    fn compare(
        &self,
        path: impl FnOnce() -> TreePath,
        before: Option<FileState>,
        stamp: Stamp,
        is_first_look: bool,
        found: &mut Sightings,
    ) -> FileState {
        let tick = if stamp.changed_ns % 1_000_000_000 == 0 { COARSE_TICK_MS } else { FINE_TICK_MS };
        let now = FileState { stamp, hash: None, is_racy: stamp.changed_ns / 1_000_000 + tick >= self.began };
        match before {
            Some(before) if before.stamp == stamp && !before.is_racy => return before,
            _ if is_first_look => found.new_and_racy.extend(now.is_racy.then(|| (path(), stamp))),
            before => found.files.push((path(), Difference::new(before, Some(now.clone())))),
        }
        now
    }

    /// Lists a folder. What vanishes meanwhile is left out, and a folder that has vanished is empty.
    fn list(&self, at: &Position) -> Result<io::Result<Listing>, CutShort> {
        let in_time = || if Instant::now() < self.deadline { Ok(()) } else { Err(io::ErrorKind::TimedOut) };
        let counted =
            |entry: io::Result<DirEntry>| match self.entries.fetch_add(1, Relaxed) < self.most_entries {
                true => in_time().map_err(io::Error::from).and(entry),
                false => Err(io::ErrorKind::QuotaExceeded.into()),
            };
        let stamped = |entry: DirEntry| -> io::Result<_> {
            in_time()?;
            let stamp = if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                Some(Stamp::FOLDER)
            } else {
                files::if_found(entry.metadata())?.as_ref().map(Stamp::of)
            };
            Ok(stamp.map(|stamp| (entry.file_name().into_encoded_bytes(), stamp)))
        };
        let entries = match fs::read_dir(&at.real) {
            _ if at.depth > DEEPEST => Err(io::ErrorKind::InvalidFilename.into()),
            entries => entries.and_then(|entries| entries.map(counted).collect::<io::Result<Vec<_>>>()),
        };
        let listed = match entries {
            Err(error) if files::is_absent(&error) => Ok(Vec::new()),
            Err(error) => Err(error),
            Ok(entries) => entries
                .into_par_iter()
                .with_min_len(256)
                .filter_map(|entry| stamped(entry).transpose())
                .collect(),
        };
        if in_time().is_err() || self.entries.load(Relaxed) > self.most_entries {
            Err(CutShort)
        } else {
            Ok(listed)
        }
    }

    /// Whether a name in `folder` is git's own folder, or one of the recorder's files.
    fn leaves_out(&self, folder: &Path, name: &[u8]) -> bool {
        let is_own = |own: &PathBuf| {
            let rest = own.file_name().and_then(|own| name.strip_prefix(own.as_encoded_bytes()));
            rest.is_some_and(|rest| rest.is_empty() || rest[0] == b'.') && own.parent() == Some(folder)
        };
        name == b".git" || self.own_paths.iter().any(is_own)
    }

    fn split_left_out<T>(
        &self,
        folder: &Path,
        all: BTreeMap<Vec<u8>, T>,
    ) -> (BTreeMap<Vec<u8>, T>, BTreeMap<Vec<u8>, T>) {
        all.into_iter().partition(|(name, _)| self.leaves_out(folder, name))
    }
}
