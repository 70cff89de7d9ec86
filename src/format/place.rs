//! Where an agent was working, as a hook's rows say it.

use std::path::Path;

use super::{Fields, Key, Row};

/// The longest path that a system allows. A longer text from outside is no path.
pub const LONGEST_PATH: usize = 4096;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Place {
    pub directory: String,
    /// The root of the repository's main checkout, which all its work trees share. `None` outside git.
    pub repository: Option<String>,
    /// The root of the work tree, if that is a linked one.
    pub work_tree: Option<String>,
    /// `None` also if `HEAD` is detached.
    pub branch: Option<String>,
}

impl Place {
    pub fn of(row: Row) -> Option<Self> {
        let text = |key| row.text(key).map(String::from);
        let [repository, work_tree, branch] = [Key::Repository, Key::WorkTree, Key::Branch].map(text);
        Some(Self { directory: text(Key::Directory)?, repository, work_tree, branch })
    }

    pub fn add_to(&self, fields: &mut Fields) {
        fields.text(Key::Directory, &self.directory).optional_text(Key::Repository, &self.repository);
        fields.optional_text(Key::WorkTree, &self.work_tree).optional_text(Key::Branch, &self.branch);
    }

    /// The root of the work tree, or outside git the directory.
    pub fn root(&self) -> &str {
        self.work_tree.as_ref().or(self.repository.as_ref()).unwrap_or(&self.directory)
    }

    /// The repository, or outside git the directory.
    pub fn project(&self) -> &str {
        self.repository.as_ref().unwrap_or(&self.directory)
    }

    /// Whether the directory or its repository lies in the repository or the work tree of `other`.
    pub fn is_within(&self, other: &Self) -> bool {
        let holds = |path: &&str| {
            [other.project(), other.root()].iter().any(|folder| Path::new(path).starts_with(folder))
        };
        [&self.directory, self.project()].iter().any(holds)
    }
}
