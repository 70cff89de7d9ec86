//! One comparison of a work tree, or of some of its files, with its snapshot.

use std::path::PathBuf;
use std::sync::mpsc;
use std::time::{Duration, Instant};

use rayon::ThreadPoolBuilder;

use super::content;
use super::delta::Delta;
use super::snapshot::{Folder, Known, TreePath};
use super::walk::{CutShort, Sightings, Walk};
use crate::format::time::UnixMs;
use crate::os::{clock, parallel};

/// A tree with fewer files and folders is walked in less time than it takes to start more threads.
const WORTH_THREADS: usize = 300;
/// How long past its deadline a scan is waited for, since it may be about to finish.
const GRACE: Duration = Duration::from_millis(200);

#[derive(Clone)]
pub struct Scan {
    pub root: PathBuf,
    pub own_paths: Vec<PathBuf>,
    pub deadline: Instant,
    /// When the whole tree was last scanned.
    pub last_scan: UnixMs,
}

impl Scan {
    /// What has changed anywhere, and the new snapshot.
    ///
    /// A file system can hang, and an ignore rule can take for ever to match. So the scan has a thread of its own, which is left
    /// behind when its time is up, and the hook still writes its row.
    pub fn whole_tree(&self, mut snapshot: Folder, most_entries: usize) -> Result<(Delta, Folder), CutShort> {
        let (scan, (sender, receiver)) = (self.clone(), mpsc::channel());
        let mut run = move || {
            let is_small = snapshot.known == Known::Whole && snapshot.entries() < WORTH_THREADS;
            let threads = if is_small { 1 } else { parallel::threads_for(usize::MAX) };
            let pool = ThreadPoolBuilder::new()
                .num_threads(threads)
                .use_current_thread()
                .build()
                .or(Err(CutShort))?;
            let found = pool.install(|| scan.walk(most_entries).whole_tree(&mut snapshot))?;
            Ok((
                content::confirm(found, &mut snapshot, &scan.root, scan.deadline),
                std::mem::take(&mut snapshot),
            ))
        };
        std::thread::Builder::new().spawn(move || sender.send(run()).is_ok()).or(Err(CutShort))?;
        receiver
            .recv_timeout((self.deadline + GRACE).saturating_duration_since(Instant::now()))
            .or(Err(CutShort))?
    }

    /// What has changed among the files that an edit names. `is_after` is for the end of the edit.
    pub fn named_files(&self, snapshot: &mut Folder, paths: &[TreePath], is_after: bool) -> Delta {
        let (walk, mut found) = (self.walk(0), Sightings::default());
        paths.iter().for_each(|path| walk.one_file(snapshot, path, is_after, &mut found));
        content::confirm(found, snapshot, &self.root, self.deadline)
    }

    fn walk(&self, most_entries: usize) -> Walk<'_> {
        let Self { ref root, ref own_paths, deadline, last_scan } = *self;
        Walk { root, own_paths, last_scan, began: clock::now(), deadline, most_entries, entries: 0.into() }
    }
}

#[cfg(all(test, unix))]
mod tests {
    use std::collections::BTreeSet;
    use std::fs;
    use std::path::Path;
    use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

    use super::*;
    use crate::format::Change;
    use crate::os::stamp::Stamp;

    fn scan_of(root: &Path) -> Scan {
        Scan {
            root: root.into(),
            own_paths: Vec::new(),
            deadline: Instant::now() + Duration::from_secs(600),
            last_scan: 0,
        }
    }

    fn rescan(root: &Path, snapshot: &mut Folder) -> Delta {
        let (delta, new) = scan_of(root).whole_tree(std::mem::take(snapshot), usize::MAX).unwrap();
        *snapshot = new;
        delta
    }

    fn changes(root: &Path, snapshot: &mut Folder) -> Vec<(String, Change)> {
        let delta = rescan(root, snapshot);
        delta
            .files
            .into_iter()
            .map(|(path, found)| (String::from_utf8(path).unwrap(), found.change().unwrap()))
            .collect()
    }

    #[test]
    fn a_write_within_one_tick_of_the_last_scan_is_found_by_its_content() {
        let folder = tempfile::tempdir().unwrap();
        let (root, mut snapshot) = (folder.path(), Folder::default());
        ["rewritten", "left"].iter().for_each(|name| fs::write(root.join(name), "one").unwrap());
        // The scan is dated as if it had begun at the moment of the writes.
        let (scan, changed) =
            (scan_of(root), Stamp::at(&root.join("rewritten")).unwrap().unwrap().changed_ns);
        let found = Walk { began: changed / 1_000_000, ..scan.walk(10) }.whole_tree(&mut snapshot).unwrap();
        assert!(!content::confirm(found, &mut snapshot, root, scan.deadline).has_changes());

        fs::write(root.join("rewritten"), "two").unwrap();
        // Within one tick the stamp stays the same.
        snapshot.file_mut(b"rewritten").unwrap().stamp = Stamp::at(&root.join("rewritten")).unwrap().unwrap();
        assert_eq!(changes(root, &mut snapshot), [("rewritten".into(), Change::Modified)]);
    }

    #[test]
    fn a_scan_past_either_limit_is_cut_short_and_finds_nothing() {
        let folder = tempfile::tempdir().unwrap();
        (0..10).for_each(|number| fs::write(folder.path().join(number.to_string()), "").unwrap());
        let scan = scan_of(folder.path());
        assert_eq!(scan.whole_tree(Folder::default(), 10).unwrap().1.entries(), 10);
        assert!(scan.whole_tree(Folder::default(), 9).is_err());
        assert!(Scan { deadline: Instant::now(), ..scan }.whole_tree(Folder::default(), 10).is_err());
    }

    #[test]
    fn files_and_folders_that_vanish_during_scans_leave_a_history_that_adds_up() {
        let folder = tempfile::tempdir().unwrap();
        let (root, mut snapshot, is_done) = (folder.path(), Folder::default(), AtomicBool::new(false));
        fs::write(root.join("steady"), "").unwrap();
        changes(root, &mut snapshot);
        let (mut present, mut seen) = (BTreeSet::new(), 0);
        let mut follow = |snapshot: &mut Folder| {
            let delta = rescan(root, snapshot);
            let mut adds_up = delta.unread.is_empty();
            for (path, found) in delta.files {
                seen += 1;
                adds_up &= match found.change().unwrap() {
                    Change::Created => present.insert(path),
                    Change::Modified => present.contains(&path),
                    Change::Deleted => present.remove(&path),
                };
            }
            (adds_up, seen)
        };
        let adds_up = std::thread::scope(|scope| {
            scope.spawn(|| {
                let mut random = fastrand::Rng::with_seed(1);
                while !is_done.load(Relaxed) {
                    let folder = root.join(format!("churn/{}", random.u8(..4)));
                    fs::create_dir_all(&folder).unwrap();
                    fs::write(folder.join(random.u8(..20).to_string()), "x").unwrap();
                    if random.u8(..20) == 0 {
                        fs::remove_dir_all(root.join("churn")).unwrap();
                    }
                }
                let _ = fs::remove_dir_all(root.join("churn"));
            });
            let last = std::iter::repeat_with(|| follow(&mut snapshot))
                .find(|&(adds_up, seen)| !adds_up || seen > 2000);
            is_done.store(true, Relaxed);
            last.unwrap().0
        });
        assert!(adds_up && follow(&mut snapshot).0);
        assert_eq!(present, BTreeSet::new());
    }
}
