//! Looking paths up in trees, and comparing a tree with another or with the index.

use std::collections::BTreeMap;
use std::sync::Arc;

use bstr::ByteSlice;
use gix_hash::ObjectId;
use gix_index::Entry;
use gix_index::extension::Tree as CacheTree;
use gix_object::tree::EntryKind;
use rustc_hash::FxHashMap;

use super::Objects;
use super::index::{self, Index};
use crate::base::error::fail;
use crate::base::path::{MAX_FOLDER_DEPTH, RepoPath};
use crate::disk::FileKind;
use crate::{Code, Result};

/// A file, symlink or folder as git stores it. Submodules are left out: each is scanned by itself.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Stored {
    pub kind: FileKind,
    pub id: ObjectId,
}

impl Stored {
    pub fn folder(id: ObjectId) -> Self {
        Self {
            kind: FileKind::Folder,
            id,
        }
    }

    /// What a plain index entry records.
    pub fn of(entry: &Entry) -> Option<Self> {
        (index::is_plain(entry) && !entry.mode.is_submodule()).then(|| Self {
            kind: index::kind(entry),
            id: entry.id,
        })
    }

    fn as_tree(self) -> Option<ObjectId> {
        (self.kind == FileKind::Folder).then_some(self.id)
    }

    fn as_file(self) -> Option<Self> {
        self.kind.has_content().then_some(self)
    }
}

/// Files that differ between two sides, each with what the older side holds.
pub type Differences = BTreeMap<RepoPath, Option<Stored>>;

type Listing = Arc<BTreeMap<Vec<u8>, Stored>>;

/// Reads each tree once.
pub struct Trees<'a> {
    objects: &'a Objects,
    read: FxHashMap<ObjectId, Listing>,
}

impl<'a> Trees<'a> {
    pub fn new(objects: &'a Objects) -> Self {
        Self {
            objects,
            read: FxHashMap::default(),
        }
    }

    /// What `tree` holds at `path`.
    pub fn find(&mut self, tree: Option<ObjectId>, path: &[u8]) -> Result<Option<Stored>> {
        let mut found = tree.map(Stored::folder);
        for name in path.split_str("/") {
            found = self
                .list(found.and_then(Stored::as_tree))?
                .get(name)
                .copied();
        }
        Ok(found)
    }

    /// The file or symlink that `tree` holds at `path`.
    pub fn find_file(&mut self, tree: Option<ObjectId>, path: &[u8]) -> Result<Option<Stored>> {
        Ok(self.find(tree, path)?.and_then(Stored::as_file))
    }

    /// Adds the files at or under `path` that differ between `old` and `new`.
    pub fn diff(
        &mut self,
        path: &RepoPath,
        old: Option<Stored>,
        new: Option<Stored>,
        out: &mut Differences,
    ) -> Result<()> {
        if old == new {
            return Ok(());
        }
        check_depth(path)?;
        let old_file = old.and_then(Stored::as_file);
        if old_file != new.and_then(Stored::as_file) {
            out.insert(path.clone(), old_file);
        }
        let (old, new) = (
            self.list(old.and_then(Stored::as_tree))?,
            self.list(new.and_then(Stored::as_tree))?,
        );
        for name in old
            .keys()
            .chain(new.keys().filter(|name| !old.contains_key(*name)))
        {
            self.diff(
                &path.join(name),
                old.get(name).copied(),
                new.get(name).copied(),
                out,
            )?;
        }
        Ok(())
    }

    /// The files that differ between `tree` and the index. Folders that the index's cache of tree
    /// ids shows to be equal are not read, so with nothing staged this reads no object at all.
    pub fn staged(&mut self, tree: Option<ObjectId>, index: &Index) -> Result<Differences> {
        let mut out = Differences::new();
        self.staged_in(
            &RepoPath::default(),
            tree,
            index,
            (index.state.entries(), index.state.tree()),
            &mut out,
        )?;
        Ok(out)
    }

    fn staged_in(
        &mut self,
        folder: &RepoPath,
        tree: Option<ObjectId>,
        index: &Index,
        (entries, cached): (&[Entry], Option<&CacheTree>),
        out: &mut Differences,
    ) -> Result<()> {
        if cached.is_some_and(|cached| cached.num_entries.is_some() && Some(cached.id) == tree) {
            return Ok(());
        }
        check_depth(folder)?;
        let mut committed = BTreeMap::clone(&*self.list(tree)?);
        let offset = if folder.bytes().is_empty() {
            0
        } else {
            folder.bytes().len() + 1
        };
        for group in index.groups(entries, offset)? {
            let (path, first) = (folder.join(group.name), &group.entries[0]);
            // An entry of the other sort stays in `committed`, and is reported as removed below.
            let same_sort = committed
                .get(group.name)
                .is_some_and(|old| old.as_tree().is_some() == group.is_folder);
            let old = if same_sort {
                committed.remove(group.name)
            } else {
                None
            };
            if group.is_folder && index.path(first).len() > path.bytes().len() + 1 {
                let cached = cached.and_then(|cached| {
                    cached
                        .children
                        .iter()
                        .find(|child| child.name[..] == *group.name)
                });
                self.staged_in(
                    &path,
                    old.and_then(Stored::as_tree),
                    index,
                    (group.entries, cached),
                    out,
                )?;
            } else if index::is_plain(first) {
                self.diff(&path, old, Stored::of(first), out)?;
            } else if !first.mode.is_submodule() {
                out.insert(path, old);
            }
        }
        committed
            .into_iter()
            .try_for_each(|(name, old)| self.diff(&folder.join(&name), Some(old), None, out))
    }

    fn list(&mut self, tree: Option<ObjectId>) -> Result<Listing> {
        let Some(id) = tree.filter(|id| !id.is_empty_tree()) else {
            return Ok(Listing::default());
        };
        if let Some(listing) = self.read.get(&id) {
            return Ok(listing.clone());
        }
        let bytes = self.objects.read(id)?;
        let mut listing = BTreeMap::new();
        for entry in gix_object::TreeRefIter::from_bytes(&bytes, id.kind()) {
            let entry = entry
                .map_err(|error| Code::Damaged.error(format!("tree {id} is damaged: {error}")))?;
            if matches!(entry.filename.as_bytes(), b"" | b"." | b"..")
                || entry.filename.contains(&b'/')
            {
                fail!(
                    Damaged,
                    "tree {id} is damaged: it holds the name '{}'",
                    entry.filename
                );
            }
            let kind = match entry.mode.kind() {
                EntryKind::Tree => FileKind::Folder,
                EntryKind::Blob => FileKind::File,
                EntryKind::BlobExecutable => FileKind::Executable,
                EntryKind::Link => FileKind::Symlink,
                EntryKind::Commit => continue,
            };
            listing.insert(
                entry.filename.to_vec(),
                Stored {
                    kind,
                    id: entry.oid.to_owned(),
                },
            );
        }
        Ok(self.read.entry(id).or_insert(Arc::new(listing)).clone())
    }
}

/// Refuses a folder that lies deeper than [`MAX_FOLDER_DEPTH`], before recursion can exhaust the stack.
pub fn check_depth(folder: &RepoPath) -> Result<()> {
    if folder.bytes().len() > MAX_FOLDER_DEPTH && folder.folders().count() > MAX_FOLDER_DEPTH {
        fail!(
            Limit,
            "folders nest more than {MAX_FOLDER_DEPTH} deep at {folder}"
        );
    }
    Ok(())
}
