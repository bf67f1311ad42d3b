//! The work tree as the log last saw it: the trees of HEAD, and whatever differed from them.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use gix_hash::ObjectId;
use serde::{Deserialize, Serialize};
use serde_with::{DisplayFromStr, serde_as, skip_serializing_none};

use crate::base::path::RepoPath;
use crate::disk::{Moment, Stat};
use crate::log::observed::{Location, ObservedVersion};
use crate::store::blobs::cost;
use crate::worktree::{CleanFiles, FolderState};

#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct LoggedTree {
    pub layout: Layout,
    /// The paths of which HEAD does not say all, and those that file tools have named.
    pub files: BTreeMap<RepoPath, PathState>,
    pub folders: BTreeMap<RepoPath, FolderState>,
    /// When the last scan of the whole tree began.
    pub scanned_at: Moment,
}

/// The repositories of a tree, and the parts of it that cannot be seen.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Layout {
    /// Empty outside git.
    pub checkouts: BTreeMap<RepoPath, LoggedCheckout>,
    pub sparse: BTreeSet<RepoPath>,
    pub unreadable: BTreeSet<RepoPath>,
}

#[serde_as]
#[skip_serializing_none]
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct LoggedCheckout {
    pub git_dir: String,
    #[serde_as(as = "Option<DisplayFromStr>")]
    pub commit: Option<ObjectId>,
    #[serde_as(as = "Option<DisplayFromStr>")]
    pub tree: Option<ObjectId>,
    pub clean_files: CleanFiles,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum PathState {
    File(KnownFile),
    Absent,
    /// A file that git ignores, and that is not read.
    Ignored(Stat),
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct KnownFile {
    pub version: ObservedVersion,
    pub stat: Stat,
    /// Whether the same stat data proves the same content.
    pub is_settled: bool,
    /// Whether it is as HEAD has it.
    pub is_clean: bool,
    /// Whether git ignores it.
    pub is_private: bool,
}

/// What one scan alters in a [`LoggedTree`]. `None` removes a path.
#[skip_serializing_none]
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct TreeDelta {
    pub layout: Option<Layout>,
    pub files: Vec<(RepoPath, Option<PathState>)>,
    pub folders: Vec<(RepoPath, Option<FolderState>)>,
}

impl LoggedCheckout {
    pub fn git_dir(&self) -> PathBuf {
        PathBuf::from(&self.git_dir)
    }
}

impl LoggedTree {
    pub fn apply(&mut self, delta: TreeDelta) {
        fn update<T>(map: &mut BTreeMap<RepoPath, T>, changes: Vec<(RepoPath, Option<T>)>) {
            for (path, value) in changes {
                match value {
                    Some(value) => map.insert(path, value),
                    None => map.remove(&path),
                };
            }
        }
        if let Some(layout) = delta.layout {
            self.layout = layout;
        }
        update(&mut self.files, delta.files);
        update(&mut self.folders, delta.folders);
    }

    /// Whether `path` lies in a folder that git ignores.
    pub fn is_in_ignored_folder(&self, path: &RepoPath) -> bool {
        path.folders().any(|folder| {
            self.folders
                .get(folder)
                .is_some_and(|found| found.is_ignored)
        })
    }

    /// Whether git ignored `path` when it was last seen.
    pub fn ignores(&self, path: &RepoPath) -> bool {
        match self.files.get(path) {
            Some(PathState::File(file)) => file.is_private,
            Some(PathState::Ignored(_)) => true,
            _ => self.is_in_ignored_folder(path),
        }
    }

    /// How much of the store the contents of these files take up.
    pub fn stored_bytes(&self) -> u64 {
        let stored = self
            .known_files()
            .filter(|file| file.version.location == Location::Store);
        stored.map(|file| cost(file.stat.size)).sum()
    }

    pub fn known_files(&self) -> impl Iterator<Item = &KnownFile> {
        self.files.values().filter_map(|state| match state {
            PathState::File(file) => Some(file),
            _ => None,
        })
    }
}
