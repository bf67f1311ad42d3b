//! The record of what was put in a copy. Stat data alone then tells what has changed since, in the
//! copy and in the project.

use std::io;
use std::path::Path;

use gix_hash::ObjectId;
use gix_index::entry::stat::Time;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use serde_with::{DisplayFromStr, serde_as, skip_serializing_none};

use crate::Cancel;
use crate::base::path::RepoPath;
use crate::disk::{Folder, Moment, Stat, read_content};
use crate::store::blobs::cost;

/// Whether stat data has an inode and a ctime, which no program can put back. Windows gives neither.
pub const STAT_SHOWS_EVERY_CHANGE: bool = cfg!(unix);

#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Inventory {
    pub root: CopiedFolder,
    /// Nothing in the copy was written after this, except by its task.
    pub taken_at: Moment,
}

/// Its entries are listed by name. A `.git` is never one of them.
#[derive(Default, Serialize, Deserialize)]
pub struct CopiedFolder {
    /// Unset until the folder is made.
    pub stat: Option<Stat>,
    pub files: FxHashMap<RepoPath, CopiedFile>,
    pub folders: FxHashMap<RepoPath, CopiedFolder>,
}

#[serde_as]
#[skip_serializing_none]
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct CopiedFile {
    /// The user's file as it was read.
    pub original: Stat,
    pub copy: Stat,
    /// The blob id of the copy, once a baseline has needed it.
    #[serde_as(as = "Option<DisplayFromStr>")]
    pub id: Option<ObjectId>,
    /// Where the original leads, if it is a symlink.
    pub target: Option<Vec<u8>>,
    pub is_ignored: bool,
    /// False if copying the same original again, to another place, could give something else.
    pub is_reusable: bool,
}

/// As much of a file's stat data as git's index holds, so that an index can stand in for a `stat`.
#[derive(Clone, Copy, PartialEq)]
pub struct Stamp {
    size: u32,
    inode: u32,
    modified: Time,
    changed: Time,
}

impl From<&Stat> for Stamp {
    fn from(stat: &Stat) -> Self {
        Self {
            size: stat.size as u32,
            inode: stat.inode as u32,
            modified: stat.modified.in_index(),
            changed: stat.changed.in_index(),
        }
    }
}

impl From<&gix_index::Entry> for Stamp {
    fn from(entry: &gix_index::Entry) -> Self {
        Self {
            size: entry.stat.size,
            inode: entry.stat.ino,
            modified: entry.stat.mtime,
            changed: entry.stat.ctime,
        }
    }
}

impl Inventory {
    pub fn file(&self, path: &RepoPath) -> Option<&CopiedFile> {
        let mut names = path.bytes().split(|byte| *byte == b'/');
        let name = names.next_back()?;
        let holder = names.try_fold(&self.root, |folder, name| folder.folders.get(name))?;
        holder.files.get(name)
    }

    /// Records the symlink at `path` in the copy at `tree` anew, as it may have got another target.
    pub fn reread_link(&mut self, tree: &Path, path: &RepoPath) -> io::Result<()> {
        let mut names = path.bytes().split(|byte| *byte == b'/');
        let name = names.next_back().unwrap_or_default();
        let holder = names.try_fold(&mut self.root, |folder, name| folder.folders.get_mut(name));
        // A link that can be reused leads within the copy, and is left alone.
        if let Some(link) = holder.and_then(|holder| holder.files.get_mut(name))
            && let Some(id) = link.id.filter(|_| !link.is_reusable)
            && let Some(folder) = Folder::open(tree)?.holder(path)?
            && let Some(read) = read_content(&folder, name, id.kind(), &Cancel::default())?
        {
            (link.copy, link.id) = (read.stat, Some(read.id));
        }
        Ok(())
    }
}

impl CopiedFolder {
    /// How many files it holds at any depth, and how much room they take.
    pub fn size(&self) -> (usize, u64) {
        let bytes = self.files.values().map(|file| cost(file.copy.size)).sum();
        (self.folders.values().map(Self::size)).fold((self.files.len(), bytes), |sum, inner| {
            (sum.0 + inner.0, sum.1 + inner.1 + cost(0))
        })
    }

    /// Whether `found` is the folder that was made here, with the permissions that it was given.
    pub fn is(&self, found: &Stat) -> bool {
        let identity = |stat: &Stat| (stat.kind, stat.inode, stat.mode);
        self.stat.as_ref().map(identity) == Some(identity(found))
    }

    pub fn has(&self, name: &[u8]) -> bool {
        self.files.contains_key(name) || self.folders.contains_key(name)
    }

    /// The names that only one of this record and `listed` has.
    pub fn differing_names(&self, listed: Vec<Vec<u8>>) -> Vec<Vec<u8>> {
        let listed = rustc_hash::FxHashSet::from_iter(listed);
        let recorded = self.files.keys().chain(self.folders.keys());
        let gone = recorded.filter(|name| !listed.contains(name.bytes()));
        let mut names = Vec::from_iter(gone.map(|name| name.bytes().to_vec()));
        names.extend(listed.into_iter().filter(|name| !self.has(name)));
        names
    }
}

/// Whether `found` proves that what had the stat data `recorded` at `taken_at` has not been touched.
pub fn is_untouched(recorded: Option<Stat>, found: Option<Stat>, taken_at: Moment) -> bool {
    found == recorded && found.is_some_and(|stat| stat.is_older_than(taken_at))
}
