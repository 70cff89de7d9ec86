//! A harness's settings files, in the order in which they override each other.

use std::path::PathBuf;

use super::config::read_tree;
use super::document::Node;

/// The files that exist and can be parsed. Each overrides those before it.
pub struct Layers(Vec<(PathBuf, Node)>);

impl Layers {
    pub fn read(paths: impl IntoIterator<Item = PathBuf>) -> Self {
        Self(paths.into_iter().filter_map(|path| read_tree(&path).map(|tree| (path, tree))).collect())
    }

    /// Each value that a file has at these keys, with that file. The value that counts comes first.
    pub fn values<'a>(&'a self, keys: &[&str]) -> impl Iterator<Item = (&'a Node, &'a PathBuf)> {
        self.0.iter().rev().filter_map(move |(path, tree)| Some((tree.at(keys)?, path)))
    }

    /// The flag that counts, with its file.
    pub fn flag(&self, keys: &[&str]) -> Option<(bool, &PathBuf)> {
        self.values(keys).find_map(|(value, path)| Some((value.flag()?, path)))
    }
}
