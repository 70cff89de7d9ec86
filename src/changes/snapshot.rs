//! How a work tree looked when it was last scanned.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::commits::Head;
use crate::os::stamp::Stamp;

/// A path from the root of a work tree, with slashes between its names. A folder's has a slash at the end, and the root's is empty.
pub type TreePath = Vec<u8>;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FileState {
    pub stamp: Stamp,
    /// Known only of a file that was hashed when it got this stamp.
    pub hash: Option<Box<[u8; 32]>>,
    /// The file had changed so shortly before it was seen that another write may leave its stamp the same.
    pub is_racy: bool,
}

impl FileState {
    pub fn unhashed(stamp: Stamp) -> Self {
        Self { stamp, hash: None, is_racy: false }
    }

    /// Whether nothing shows that the two differ. Hashes decide where both have one.
    pub fn is_like(&self, other: &Self) -> bool {
        let access = |state: &Self| (state.stamp.shape, state.stamp.permissions);
        match (&self.hash, &other.hash) {
            (Some(own), Some(others)) => own == others && access(self) == access(other),
            _ => self.stamp == other.stamp,
        }
    }
}

/// How much a snapshot knows of a folder. Unless that is `Whole`, it has only the files there that edits have named.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Known {
    /// The folder has not been listed yet, or could not be.
    #[default]
    Nothing,
    Whole,
    /// Git ignores the folder, so only its own stamp is compared.
    Ignored(Stamp),
    /// The folder is a linked work tree, which has a snapshot of its own.
    OtherWorkTree,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Folder {
    pub known: Known,
    pub files: BTreeMap<Vec<u8>, FileState>,
    pub folders: BTreeMap<Vec<u8>, Folder>,
    /// Set if a repository begins here.
    pub head: Option<Box<Head>>,
}

impl Folder {
    /// A folder that was not there at the last scan, so that all in it is new.
    pub fn absent() -> Self {
        Self { known: Known::Whole, ..Self::default() }
    }

    /// Stops comparing what the folder holds.
    pub fn forget(&mut self, known: Known) {
        if std::mem::replace(&mut self.known, known) == Known::Whole {
            *self = Self { known, ..Self::default() };
        }
    }

    /// How many files and folders it holds, at any depth.
    pub fn entries(&self) -> usize {
        self.files.len() + self.folders.values().map(|folder| 1 + folder.entries()).sum::<usize>()
    }

    pub fn file_mut(&mut self, path: &[u8]) -> Option<&mut FileState> {
        let mut names = path.split(|&byte| byte == b'/');
        let name = names.next_back()?;
        names.try_fold(self, |folder, name| folder.folders.get_mut(name))?.files.get_mut(name)
    }
}
