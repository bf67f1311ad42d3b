//! What becomes of the things whose content is not kept: ignored files and folders, and files that are
//! too large or cannot be read. Undo cannot write them, but it can rename one back, and it must not
//! delete what may be the only copy of one.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::base::path::RepoPath;

/// What one scan saw happen to an unkept file or folder.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum UnkeptChange {
    /// What is at the path is new, or grew out of a file that was kept.
    Made(RepoPath),
    Moved {
        from: RepoPath,
        to: RepoPath,
    },
    Gone(RepoPath),
}

/// The sum of the unkept changes during one task's calls.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Unkept {
    /// The paths of the things that the task made.
    pub made: BTreeSet<RepoPath>,
    /// The path at which the task found each thing that has moved, by its path now.
    pub moved_from: BTreeMap<RepoPath, RepoPath>,
    /// The paths at which the task found the things that are gone.
    pub vanished: BTreeSet<RepoPath>,
}

impl UnkeptChange {
    pub(super) fn path(&self) -> &RepoPath {
        match self {
            Self::Made(path) | Self::Gone(path) => path,
            Self::Moved { from, .. } => from,
        }
    }
}

impl Unkept {
    /// Adds the changes of one scan, which happen at once: two folders can swap.
    pub(super) fn add(&mut self, changes: Vec<&UnkeptChange>) {
        let (mut made, mut moved) = (Vec::new(), Vec::new());
        for change in changes {
            let path = change.path();
            let mut first_path = || self.moved_from.remove(path).unwrap_or_else(|| path.clone());
            match change {
                UnkeptChange::Made(_) => made.push(path.clone()),
                UnkeptChange::Moved { to, .. } if self.made.remove(path) => made.push(to.clone()),
                UnkeptChange::Moved { to, .. } => moved.push((to.clone(), first_path())),
                UnkeptChange::Gone(_) if self.made.contains(path) => {}
                UnkeptChange::Gone(_) => _ = self.vanished.insert(first_path()),
            }
        }
        moved.iter().for_each(|(now, _)| _ = self.made.remove(now));
        self.made.extend(made);
        self.moved_from
            .extend(moved.into_iter().filter(|(now, first)| now != first));
    }
}
