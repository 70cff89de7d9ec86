//! Makes a row's counts and its bounded list from what a call or a turn has gathered.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use super::delta::Difference;
use super::watchers::Watcher;
use crate::format::changes::{ChangeCounts, ChangeList, Commit, Comparison, FileChange};
use crate::format::{Change, Compared};
use crate::json::string;
use crate::os::stamp::Shape;

/// A list has at most this many files, whose paths have at most this many bytes together.
pub const MOST_FILES: usize = 1000;
const MOST_PATH_BYTES: usize = 128 << 10;
/// A list has at most this many commits, this many unread folders, and this many overlaps.
const MOST_OTHERS: usize = 200;

/// A list that must leave files out keeps those nearest to the root.
pub fn order_of(path: &[u8]) -> (usize, &[u8]) {
    (memchr::memchr_iter(b'/', path.strip_suffix(b"/").unwrap_or(path)).count(), path)
}

/// The path of `below`, with slashes, from `root`. `None` if it lies elsewhere.
pub fn path_from(root: &Path, below: &Path) -> Option<Vec<u8>> {
    let names = below.strip_prefix(root).ok()?.iter().map(|name| name.as_encoded_bytes());
    Some(Vec::from_iter(names).join(&b'/'))
}

/// Joins what one call or turn has gathered in several work trees, which are given by their roots, outer ones first.
pub fn comparison(watchers: Vec<(String, Watcher)>, directory: &Path) -> Comparison {
    let roots = || watchers.iter().map(|(root, _)| root);
    let root =
        roots().find(|root| directory.starts_with(root)).or(roots().next()).cloned().unwrap_or_default();
    let names_files = watchers.iter().all(|(_, watcher)| watcher.files.is_some());
    let gap = watchers.iter().find_map(|(_, watcher)| watcher.gap);
    let compared = gap.unwrap_or(match names_files {
        false => Compared::WorkTree,
        true if roots().all(|root| directory.starts_with(root)) => Compared::NamedFiles,
        true => Compared::FilesElsewhere,
    });

    let (mut files, mut commits) = (BTreeMap::new(), Vec::<Commit>::new());
    let (mut unread, mut overlaps) = (BTreeSet::new(), BTreeSet::new());
    for (own_root, Watcher { gathered, .. }) in watchers {
        let mut prefix = path_from(Path::new(&root), Path::new(&own_root)).unwrap_or(own_root.into_bytes());
        prefix.extend((!prefix.is_empty()).then_some(b'/'));
        let spelled = |path: &[u8]| string::visible(&[&prefix[..], path].concat()).into_owned();
        // A nested repository's changes are found by its own scan, and by that of the tree around it.
        files.extend(gathered.files.into_iter().map(|(path, found)| ([&prefix[..], &path].concat(), found)));
        let known = BTreeSet::from_iter(commits.iter().map(|commit| commit.id.clone()));
        let new = gathered.commits.into_iter().filter(|commit| !known.contains(&commit.id));
        commits
            .extend(new.map(|commit| Commit { repository: spelled(commit.repository.as_bytes()), ..commit }));
        unread.extend(gathered.unread.iter().map(|path| Some(spelled(path)).filter(|path| !path.is_empty())));
        overlaps.extend(gathered.overlaps);
    }
    let count = |change| files.values().filter(|found| found.change() == Some(change)).count() as u64;
    let counts = ChangeCounts {
        created: count(Change::Created),
        modified: count(Change::Modified),
        deleted: count(Change::Deleted),
        commits: commits.len() as u64,
        unread: unread.len() as u64,
    };
    let changes = listed_files(files);
    let list = ChangeList {
        root,
        unlisted: counts.files() - changes.len() as u64,
        changes,
        commits: commits.split_off(commits.len().saturating_sub(MOST_OTHERS)),
        unread: unread.into_iter().take(MOST_OTHERS).map(|path| path.unwrap_or("./".into())).collect(),
        overlaps: overlaps.into_iter().take(MOST_OTHERS).collect(),
    };
    Comparison { compared, counts, list }
}

fn listed_files(files: BTreeMap<Vec<u8>, Difference>) -> Vec<FileChange> {
    let mut files = Vec::from_iter(files);
    files.sort_unstable_by(|(one, _), (other, _)| order_of(one).cmp(&order_of(other)));
    let mut bytes = 0;
    let has_room = |(path, _): &(Vec<u8>, Difference)| {
        bytes += path.len();
        bytes <= MOST_PATH_BYTES
    };
    files.into_iter().take(MOST_FILES).take_while(has_room).filter_map(file_change).collect()
}

fn file_change((path, difference): (Vec<u8>, Difference)) -> Option<FileChange> {
    let change = difference.change()?;
    let state = difference.after.or(difference.before)?;
    Some(FileChange {
        path: string::visible(&path).into(),
        path_hex: std::str::from_utf8(&path).is_err().then(|| hex::encode(&path)),
        change,
        size: matches!(state.stamp.shape, Shape::File | Shape::Link).then_some(state.stamp.size),
        sha256: state.hash.map(|hash| hex::encode(*hash)),
        link: state.stamp.shape == Shape::Link,
        shared: difference.is_shared,
    })
}
