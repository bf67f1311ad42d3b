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

/// A work tree at its last scan.
#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct LoggedTree {
    pub layout: Layout,
    /// The paths of which HEAD does not say all, and those that file tools have named.
    pub files: BTreeMap<RepoPath, PathState>,
    pub folders: BTreeMap<RepoPath, FolderState>,
    /// The ignored folders that a tool makes again. Once one is gone, the disk cannot show that.
    #[serde(default)]
    pub rebuilt_folders: BTreeSet<RepoPath>,
    /// When the last scan of the whole tree began.
    pub scanned_at: Moment,
}

/// The repositories of a tree, and the parts of it that cannot be seen.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Layout {
    /// The repositories, by their paths in the tree. Empty outside git.
    pub checkouts: BTreeMap<RepoPath, LoggedCheckout>,
    pub sparse: BTreeSet<RepoPath>,
    pub unreadable: BTreeSet<RepoPath>,
    #[serde(default)]
    pub stashes: BTreeSet<StashEntry>,
}

/// One entry of a repository's stash.
#[serde_as]
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct StashEntry {
    /// Where the repository is in the tree.
    pub repository: RepoPath,
    #[serde_as(as = "DisplayFromStr")]
    pub commit: ObjectId,
}

/// One repository of a tree, and its HEAD.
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
    /// Whether it has line-ending rules or filters. The log then holds each file that one may have converted.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub converts: bool,
    /// How many bytes of HEAD's reflog lead up to `commit`.
    pub reflog_read: Option<u64>,
}

/// What the log holds of one path.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum PathState {
    File(KnownFile),
    Absent,
    /// A file that git ignores, and that is not read.
    Ignored(Stat),
}

/// A file whose content the log follows.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct KnownFile {
    pub version: ObservedVersion,
    pub stat: Stat,
    /// Whether the same stat data proves the same content.
    pub is_settled: bool,
    /// Whether the file is as HEAD has it.
    pub is_clean: bool,
    /// Whether git ignores the file.
    pub is_private: bool,
}

/// What one scan alters in a [`LoggedTree`]. `None` removes a path.
#[skip_serializing_none]
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct TreeDelta {
    pub layout: Option<Layout>,
    pub files: Vec<(RepoPath, Option<PathState>)>,
    pub folders: Vec<(RepoPath, Option<FolderState>)>,
    /// Those of `folders` that are among the [`LoggedTree::rebuilt_folders`].
    #[serde(default)]
    pub rebuilt_folders: Vec<RepoPath>,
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
        for (path, _) in &delta.folders {
            self.rebuilt_folders.remove(path);
        }
        self.rebuilt_folders.extend(delta.rebuilt_folders);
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
