//! What a scan found. Tracked files that the index vouches for are left out, so the size of a state
//! follows what is dirty and untracked.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;

use gix_hash::ObjectId;
use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use super::Checkout;
use crate::base::path::RepoPath;
use crate::disk::{Content, Stat};
use crate::git::trees::Stored;

/// Which files a scan looks for.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Coverage {
    /// Those that the repository and its submodules track. No folder is listed.
    Tracked,
    /// Also untracked and ignored files, folders, and repositories that are no submodules.
    Everything,
}

/// A work tree at one moment. All paths are from `root`.
#[derive(Clone)]
pub struct TreeState {
    pub root: PathBuf,
    pub coverage: Coverage,
    /// The repository, under the empty path, and each repository inside it.
    pub checkouts: BTreeMap<RepoPath, Arc<Checkout>>,
    pub files: BTreeMap<RepoPath, FileState>,
    /// Every folder but the root and those inside ignored ones.
    pub folders: BTreeMap<RepoPath, FolderState>,
    /// Files and whole folders that a sparse checkout leaves off the disk.
    pub sparse: BTreeSet<RepoPath>,
    pub unreadable: BTreeMap<RepoPath, Unreadable>,
    /// The hashes of files that were read lately. Each is good while the file's stat data stays the same.
    pub hashes: Arc<Mutex<FxHashMap<RepoPath, Content>>>,
    /// Paths that can change without an event, which every scan therefore visits.
    pub(super) unwatchable: BTreeSet<RepoPath>,
}

/// How a path stands to git.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum FileState {
    /// Tracked, and only reading it can tell whether it is as committed.
    Suspect(Suspect),
    /// Tracked and unchanged, but HEAD does not say all about it. See [`CleanFiles`](super::CleanFiles).
    Clean(Stat, ObjectId),
    Untracked(Stat),
    Ignored(Stat),
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Suspect {
    /// `None` if nothing is there.
    pub stat: Option<Stat>,
    /// What HEAD holds at its path.
    pub committed: Option<Stored>,
    pub indexed: Option<Indexed>,
    /// False in a nested repository that is no submodule.
    pub is_tracked_by_root: bool,
}

/// What the index remembers of a file. It keeps only the low 32 bits of the numbers.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Indexed {
    pub id: ObjectId,
    pub inode: u32,
    pub size: u32,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct FolderState {
    pub mode: u32,
    /// Inside an ignored folder, only tracked files are looked at.
    pub is_ignored: bool,
    /// The inode of an ignored folder, by which it is known again after a move. Zero for any other.
    #[serde(default)]
    pub inode: u64,
}

/// A file or folder that could not be looked at.
#[derive(Debug, Clone)]
pub struct Unreadable {
    pub reason: String,
    /// Whether files that the root repository tracks are out of sight because of it.
    pub hides_tracked: bool,
}

/// One result of a walk.
pub(super) enum Finding {
    /// Whatever was known at and under this path is replaced by the walk's findings.
    Visited,
    Checkout(Arc<Checkout>),
    File(FileState),
    Folder(FolderState),
    Sparse,
    Unreadable(Unreadable),
    Unwatchable,
    /// A file with several hard links, which can be written under a name that is not watched.
    Linked,
}

impl Indexed {
    pub(super) fn of(entry: &gix_index::Entry) -> Self {
        Self {
            id: entry.id,
            inode: entry.stat.ino,
            size: entry.stat.size,
        }
    }
}

impl FileState {
    /// The stat data of the file or symlink, if there is one.
    pub fn stat(&self) -> Option<Stat> {
        match *self {
            Self::Suspect(suspect) => suspect.stat.filter(|stat| stat.kind.has_content()),
            Self::Clean(stat, _) | Self::Untracked(stat) | Self::Ignored(stat) => Some(stat),
        }
    }
}

impl TreeState {
    pub(super) fn new(root: PathBuf, coverage: Coverage) -> Self {
        Self {
            root,
            coverage,
            checkouts: BTreeMap::new(),
            files: BTreeMap::new(),
            folders: BTreeMap::new(),
            sparse: BTreeSet::new(),
            unreadable: BTreeMap::new(),
            hashes: Arc::default(),
            unwatchable: BTreeSet::new(),
        }
    }

    pub fn outermost(&self) -> &Checkout {
        &self.checkouts[&RepoPath::default()]
    }

    /// The innermost repository that holds `path`.
    pub fn holder(&self, path: &RepoPath) -> &Checkout {
        let inner = path
            .folders()
            .rev()
            .find_map(|folder| self.checkouts.get(folder));
        inner.map_or(self.outermost(), |checkout| checkout)
    }

    /// Whether git ignores `path`, which it does not track, or a folder that holds it.
    pub fn ignores(&self, path: &RepoPath) -> bool {
        let is_ignored = |folder| {
            self.folders
                .get(folder)
                .is_some_and(|found| found.is_ignored)
        };
        match self.files.get(path) {
            Some(state) => matches!(state, FileState::Ignored(_)),
            None => path.folders().any(is_ignored),
        }
    }

    pub(super) fn apply(&mut self, findings: Vec<(RepoPath, Finding)>) {
        for (path, _) in findings
            .iter()
            .filter(|(_, finding)| matches!(finding, Finding::Visited))
        {
            path.remove_subtree(&mut self.checkouts);
            path.remove_subtree(&mut self.files);
            path.remove_subtree(&mut self.folders);
            path.remove_subtree(&mut self.unreadable);
            for set in [&mut self.sparse, &mut self.unwatchable] {
                set.remove(path);
                set.extract_if(path.descendants(), |_| true).for_each(drop);
            }
        }
        for (path, finding) in findings {
            match finding {
                Finding::Visited => {}
                Finding::Checkout(checkout) => drop(self.checkouts.insert(path, checkout)),
                // A file in a collapsed folder is also met as an untracked one.
                Finding::File(file @ FileState::Suspect(_)) => drop(self.files.insert(path, file)),
                Finding::File(file) => _ = self.files.entry(path).or_insert(file),
                Finding::Folder(folder) => drop(self.folders.insert(path, folder)),
                Finding::Sparse => drop(self.sparse.insert(path)),
                Finding::Unwatchable | Finding::Linked => drop(self.unwatchable.insert(path)),
                Finding::Unreadable(unreadable) => {
                    self.unwatchable.insert(path.clone());
                    self.unreadable.insert(path, unreadable);
                }
            }
        }
    }
}
