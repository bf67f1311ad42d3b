//! The change set: what some work did, or would do, to a tree.

use std::collections::BTreeMap;

use super::{Diff, FileVersion};
use crate::base::path::RepoPath;

#[derive(Debug, Clone, Default)]
pub struct ChangeSet {
    pub files: BTreeMap<RepoPath, Diff<FileVersion>>,
    /// Folders, by their modes.
    pub folders: BTreeMap<RepoPath, Diff<u32>>,
    /// Files and folders that move without being read: each new path, by the old one.
    pub carried: BTreeMap<RepoPath, RepoPath>,
}

impl ChangeSet {
    /// The change that takes this one back.
    pub fn reversed(mut self) -> Self {
        for diff in self.files.values_mut() {
            *diff = diff.reversed();
        }
        for diff in self.folders.values_mut() {
            *diff = diff.reversed();
        }
        self.carried = self
            .carried
            .into_iter()
            .map(|(old, new)| (new, old))
            .collect();
        self
    }

    /// Extends the change to a folder by one that comes after it.
    pub fn push_folder(&mut self, path: RepoPath, diff: Diff<u32>) {
        self.folders.entry(path).or_insert(diff).after = diff.after;
    }

    /// Extends the moves by `later` ones, which happen all at once.
    pub fn push_carried(&mut self, mut later: BTreeMap<RepoPath, RepoPath>) {
        for path in self.carried.values_mut() {
            *path = later.remove(path).unwrap_or_else(|| path.clone());
        }
        self.carried.extend(later);
        self.carried.retain(|old, new| old != new);
    }
}
