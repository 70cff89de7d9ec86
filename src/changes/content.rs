//! Hashes the files that a walk has found different, as far as a scan's budget goes.

use std::io::Read;
use std::path::Path;
use std::time::Instant;

use sha2::{Digest, Sha256};

use super::delta::Delta;
use super::listing::{MOST_FILES, order_of};
use super::snapshot::Folder;
use super::walk::Sightings;
use crate::os::stamp::{self, Shape, Stamp};

const LARGEST_FILE: u64 = 16 << 20;
const MOST_BYTES: u64 = 64 << 20;

/// The SHA-256 of a file, or of a link's target's name. `None` if it is too large or unreadable, or no longer has this stamp.
pub fn hash_of(path: &Path, stamp: Stamp) -> Option<[u8; 32]> {
    let bytes = match stamp.shape {
        Shape::Link => path.read_link().ok()?.into_os_string().into_encoded_bytes(),
        Shape::File if stamp.size <= LARGEST_FILE => {
            let mut bytes = Vec::with_capacity(stamp.size as usize);
            stamp::open_regular(path).ok()?.take(LARGEST_FILE).read_to_end(&mut bytes).ok()?;
            bytes
        }
        _ => return None,
    };
    (Stamp::at(path).ok()? == Some(stamp)).then(|| Sha256::digest(bytes).into())
}

/// What has really changed among the files that were sighted. Their hashes go into the snapshot too.
pub fn confirm(mut found: Sightings, snapshot: &mut Folder, root: &Path, deadline: Instant) -> Delta {
    let (mut files_left, mut bytes_left) = (2 * MOST_FILES, MOST_BYTES);
    let mut hash = |path: &[u8], stamp: Stamp| {
        files_left = files_left.checked_sub(1).filter(|_| Instant::now() < deadline)?;
        bytes_left = bytes_left.checked_sub(stamp.size).filter(|_| stamp.size <= LARGEST_FILE)?;
        let hash = hash_of(&root.join(stamp::path_of(path)), stamp).map(Box::new);
        snapshot.file_mut(path).into_iter().for_each(|state| state.hash.clone_from(&hash));
        hash
    };
    // The files that a row will list come first.
    found.files.sort_unstable_by(|(one, _), (other, _)| order_of(one).cmp(&order_of(other)));
    for (path, difference) in &mut found.files {
        if let Some(after) = &mut difference.after {
            after.hash = hash(path, after.stamp);
        }
    }
    found.new_and_racy.iter().for_each(|(path, stamp)| _ = hash(path, *stamp));
    found.files.retain(|(_, difference)| difference.change().is_some());
    Delta {
        files: found.files.into_iter().collect(),
        commits: found.commits,
        unread: found.unread.into_iter().collect(),
        ..Delta::default()
    }
}
