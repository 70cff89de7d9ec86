//! One comparison of a work tree, or of some of its files, with its snapshot.

use std::cell::OnceCell;
use std::path::{Path, PathBuf};
use std::time::Instant;

use rayon::{ThreadPool, ThreadPoolBuilder};

use super::content;
use super::delta::Delta;
use super::snapshot::{Folder, Known, TreePath};
use super::walk::{CutShort, Sightings, Walk};
use crate::os::{clock, parallel};

/// A tree with fewer files and folders is walked in less time than it takes to start threads.
const WORTH_THREADS: usize = 300;

thread_local! {
    /// The calling thread is one of the pool's, and a thread can be in only one pool.
    static POOL: OnceCell<Option<ThreadPool>> = const { OnceCell::new() };
}

pub struct Scan<'a> {
    pub root: &'a Path,
    pub own_paths: &'a [PathBuf],
    pub deadline: Instant,
}

impl Scan<'_> {
    /// What has changed anywhere, and how many files and folders the tree has.
    pub fn whole_tree(&self, snapshot: &mut Folder, most_entries: usize) -> Result<(Delta, usize), CutShort> {
        let walk = self.walk(most_entries);
        let is_small = snapshot.known == Known::Whole && snapshot.entries() < WORTH_THREADS;
        let found = POOL.with(|pool| {
            let threads = || if is_small { 1 } else { parallel::threads_for(usize::MAX) };
            let pool = pool.get_or_init(|| {
                ThreadPoolBuilder::new().num_threads(threads()).use_current_thread().build().ok()
            });
            pool.as_ref().ok_or(CutShort)?.install(|| walk.whole_tree(snapshot))
        })?;
        Ok((content::confirm(found, snapshot, self.root, self.deadline), walk.entries.into_inner()))
    }

    /// What has changed among the files that an edit names. `is_after` is for the end of the edit.
    pub fn named_files(&self, snapshot: &mut Folder, paths: &[TreePath], is_after: bool) -> Delta {
        let (walk, mut found) = (self.walk(0), Sightings::default());
        paths.iter().for_each(|path| walk.one_file(snapshot, path, is_after, &mut found));
        content::confirm(found, snapshot, self.root, self.deadline)
    }

    fn walk(&self, most_entries: usize) -> Walk<'_> {
        let Self { root, own_paths, deadline } = *self;
        Walk { root, own_paths, began: clock::now(), deadline, most_entries, entries: 0.into() }
    }
}

#[cfg(all(test, unix))]
mod tests {
    use std::collections::BTreeSet;
    use std::fs;
    use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
    use std::time::Duration;

    use super::*;
    use crate::format::Change;
    use crate::os::stamp::Stamp;

    fn scan_of(root: &Path) -> Scan<'_> {
        Scan { root, own_paths: &[], deadline: Instant::now() + Duration::from_secs(600) }
    }

    fn changes(root: &Path, snapshot: &mut Folder) -> Vec<(String, Change)> {
        let (delta, _) = scan_of(root).whole_tree(snapshot, usize::MAX).unwrap();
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
        assert_eq!(scan.whole_tree(&mut Folder::default(), 10).unwrap().1, 10);
        assert!(scan.whole_tree(&mut Folder::default(), 9).is_err());
        assert!(Scan { deadline: Instant::now(), ..scan }.whole_tree(&mut Folder::default(), 10).is_err());
    }

    #[test]
    fn files_and_folders_that_vanish_during_scans_leave_a_history_that_adds_up() {
        let folder = tempfile::tempdir().unwrap();
        let (root, mut snapshot, is_done) = (folder.path(), Folder::default(), AtomicBool::new(false));
        fs::write(root.join("steady"), "").unwrap();
        changes(root, &mut snapshot);
        let (mut present, mut seen) = (BTreeSet::new(), 0);
        let mut follow = |snapshot: &mut Folder| {
            let (delta, _) = scan_of(root).whole_tree(snapshot, usize::MAX).unwrap();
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
