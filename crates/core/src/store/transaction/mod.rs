//! Replacing several files of a work tree, all or nothing, even if the process is killed midway.
//!
//! 1. Each file that will be replaced is copied to the store, and each new one is staged in a hidden
//!    folder of the tree. Both are synced to disk.
//! 2. A journal in Pi's agent folder, synced in turn, lists what is about to change.
//! 3. Each old file is renamed into the hidden folder and checked to be what the caller saw. Then the
//!    new ones are renamed into place, and our own records of the change are written. A file that
//!    has other hard links is rewritten while it is in the hidden folder, and renamed back.
//! 4. The journal is removed. [`recover`] reverses the change of any journal that it finds.

mod inode;
mod journal;
mod rollback;
#[cfg(all(test, unix))]
mod tests;

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use gix_hash::{Kind, ObjectId};

pub(crate) use journal::check_path;
pub use rollback::{Exceptions, Recovery, recover};

use super::blobs::{Blobs, id_on_disk};
use super::files::{self, Lock};
use super::retention::{Root, Sweep};
use crate::base::error::{IoContext, fail};
use crate::base::path::RepoPath;
use crate::disk::{self, FileKind, Folder, blob_id};
use crate::{OrLog, Result};
use journal::{FolderSwap, OpenJournal, RecordSwap, Rename, Steps, Swap};

/// The roots of the transactions that are open or were cut off.
pub(crate) fn roots(sweep: &Sweep) -> Result<Vec<Root>> {
    sweep.held_in(&files::folder(sweep.agent_dir, "journals"))
}

/// What to put at a path.
pub(crate) struct NewFile<R> {
    pub kind: FileKind,
    pub mode: u32,
    pub content: R,
}

/// A change being staged. Dropping it changes nothing.
pub(crate) struct Transaction {
    journal: OpenJournal,
    root: Folder,
    blobs: Blobs,
    swaps: Vec<Swap>,
    renames: Vec<Rename>,
    /// The new content of each of our own files.
    records: BTreeMap<PathBuf, Vec<u8>>,
    /// The mode that each folder is to have, or `None` if it is to go once it is empty.
    folders: BTreeMap<RepoPath, Option<u32>>,
    /// The files that must be on disk before the journal is.
    unsynced: Vec<PathBuf>,
    _store_lock: Lock,
}

impl Transaction {
    /// `purpose` completes "Pi stopped during …" in the message after a recovery.
    pub fn begin(agent_dir: &Path, root: &Path, purpose: String) -> Result<Self> {
        files::prepare(agent_dir, "receipts")?;
        let blobs = Blobs::at(agent_dir);
        Ok(Self {
            _store_lock: blobs.hold()?,
            blobs,
            root: Folder::open(root).on("open", root)?,
            journal: OpenJournal::create(agent_dir, root, purpose)?,
            swaps: Vec::new(),
            renames: Vec::new(),
            records: BTreeMap::new(),
            folders: BTreeMap::new(),
            unsynced: Vec::new(),
        })
    }

    /// Plans to replace `old`, the blob id of what is at `path`, by `new`.
    pub fn stage(
        &mut self,
        path: &RepoPath,
        old: Option<ObjectId>,
        new: Option<NewFile<impl Read>>,
    ) -> Result<()> {
        check_path(path)?;
        let mut swap = Swap {
            path: path.clone(),
            old,
            new: None,
            old_kind: None,
            old_mode: None,
        };
        if let Some(id) = old {
            let folder = self.root.holder(path).on("open", path.to_string())?;
            let stat = folder
                .as_ref()
                .and_then(|folder| folder.stat(path.name()).ok()?);
            let is_kept = folder
                .map(|folder| self.blobs.put_file(id, &folder, path.name()))
                .transpose()?;
            let Some(stat) = stat.filter(|_| is_kept == Some(true)) else {
                fail!(Conflict, "{path} changed while it was being replaced");
            };
            (swap.old_kind, swap.old_mode) = (Some(stat.kind), Some(stat.mode));
            self.unsynced.push(self.blobs.path(id));
        }
        if let Some(new) = new {
            let slot = self.journal.slot(self.swaps.len(), "new");
            if new.kind != FileKind::Symlink {
                self.unsynced.push(slot.clone());
            }
            let staged = create(&slot, new)
                .and_then(|()| id_on_disk(&slot, old.unwrap_or(Kind::Sha1.null())));
            swap.new = staged.on("stage", path.to_string())?;
            inode::inherit_owner(&slot, &path.under(Path::new(&self.journal.content.root)));
        }
        self.swaps.push(swap);
        Ok(())
    }

    /// Plans to give a folder this mode, creating it if need be. With `None` it is removed, if it is then empty.
    pub fn stage_folder(&mut self, path: &RepoPath, mode: Option<u32>) -> Result<()> {
        check_path(path)?;
        self.folders.insert(path.clone(), mode);
        Ok(())
    }

    /// Plans to move a file or a whole folder without reading it. It replaces nothing at `to`, and
    /// moves before emptied folders are removed.
    #[allow(dead_code)]
    pub fn stage_rename(&mut self, from: &RepoPath, to: &RepoPath) -> Result<()> {
        check_path(from).and(check_path(to))?;
        let staged = self.renames.iter().find(|earlier| earlier.to == *from);
        let stat = self.root.stat_below(from).on("stat", from.to_string())?;
        let Some(inode) = stat
            .map(|stat| stat.inode)
            .or(staged.map(|earlier| earlier.inode))
        else {
            fail!(Conflict, "{from} vanished while it was being moved");
        };
        self.renames.push(Rename {
            from: from.clone(),
            to: to.clone(),
            inode,
        });
        Ok(())
    }

    /// Plans to write one of our own stored files, so that it changes only if the work tree does.
    #[allow(dead_code)]
    pub fn stage_record(&mut self, file: PathBuf, content: Vec<u8>) {
        self.records.insert(file, content);
    }

    /// Makes all the staged changes, or puts everything back and fails.
    pub fn commit(mut self) -> Result<()> {
        let steps = self.prepare()?;
        let done = self.journal.record(steps).and_then(|()| self.swap());
        let Err(error) = done else {
            return self.journal.close();
        };
        match rollback::roll_back(&mut self.journal, &self.blobs) {
            Ok(exceptions) if exceptions.is_empty() => Err(error),
            Ok(exceptions) => Err(error
                .code
                .error(format!("{error}; {exceptions}"))
                .caused_by(error)),
            Err(stuck) => Err(stuck.about(format!(
                "{error}; the next start of Pi will put the files back, because this failed too"
            ))),
        }
    }

    /// Lists the steps, once all that is needed to reverse them is safely on disk.
    fn prepare(&mut self) -> Result<Steps> {
        let mut records = Vec::new();
        for (file, content) in &self.records {
            let old = files::read(file)?.map(|bytes| (blob_id(Kind::Sha1, &bytes), bytes));
            if let Some((id, bytes)) = &old {
                self.blobs.put(*id, bytes, u64::MAX)?;
                self.unsynced.push(self.blobs.path(*id));
            }
            let relative = file.strip_prefix(self.journal.state_folder());
            records.push(RecordSwap {
                file: relative.unwrap_or(file).into(),
                old: old.map(|(id, _)| id),
                new: blob_id(Kind::Sha1, content),
            });
        }
        files::sync(&self.unsynced)?;
        Ok(Steps {
            folders: self.folder_swaps()?,
            swaps: std::mem::take(&mut self.swaps),
            renames: std::mem::take(&mut self.renames),
            records,
        })
    }

    /// The staged folders that differ from the disk, and the missing folders that new files need.
    fn folder_swaps(&self) -> Result<Vec<FolderSwap>> {
        let mut wanted: BTreeMap<RepoPath, Option<Option<u32>>> = self
            .folders
            .iter()
            .map(|(path, mode)| (path.clone(), Some(*mode)))
            .collect();
        let new_files = self
            .swaps
            .iter()
            .filter(|swap| swap.new.is_some())
            .map(|swap| &swap.path)
            .chain(self.renames.iter().map(|rename| &rename.to));
        let new_folders = self
            .folders
            .iter()
            .filter(|(_, mode)| mode.is_some())
            .map(|(path, _)| path);
        for folder in new_files.chain(new_folders).flat_map(RepoPath::folders) {
            let mode = wanted.entry(folder.into()).or_default();
            *mode = mode.filter(Option::is_some);
        }
        let mut swaps = Vec::new();
        for (path, mode) in wanted {
            let stat = self.root.stat_below(&path).on("stat", path.to_string())?;
            let old = stat
                .filter(|stat| stat.kind == FileKind::Folder)
                .map(|stat| stat.mode);
            let is_as_wanted = mode.map_or(old.is_some(), |mode| mode == old);
            if !is_as_wanted {
                swaps.push(FolderSwap {
                    path,
                    old,
                    new: mode.flatten(),
                    is_removed: mode == Some(None),
                });
            }
        }
        Ok(swaps)
    }

    /// Puts the new content of each old file that has other hard links into that very file, which then
    /// takes the place of the staged one.
    fn keep_links(&self) -> Result<()> {
        let journal = &self.journal;
        let stat = |number, side| disk::stat_of(&journal.slot(number, side));
        let replaced = journal.swaps().filter(|(_, swap)| swap.old.is_some());
        let shared: Vec<_> = replaced
            .filter_map(|(number, swap)| {
                Some((number, swap, stat(number, "old").filter(inode::is_shared)?))
            })
            .collect();
        for (number, swap, old) in &shared {
            // The link is itself being taken back if two of its names are to differ, or its content is
            // to live on under another name.
            let is_split = shared.iter().any(|(_, other, found)| {
                found.inode == old.inode && other.new.is_some() && other.new != swap.new
            }) || journal
                .swaps()
                .any(|(_, other)| other.new == swap.old && other.old != other.new);
            let new = stat(*number, "new").filter(|new| !is_split && new.kind != FileKind::Symlink);
            let [old_slot, linked, new_slot] =
                ["old", "linked", "new"].map(|side| journal.slot(*number, side));
            let open = || {
                File::options()
                    .write(true)
                    .open(&old_slot)
                    .or_log("opening a linked file")
            };
            if let Some(new) = new
                && let Some(file) = open()
            {
                fs::rename(&old_slot, &linked)
                    .and_then(|()| inode::rewrite(file, File::open(&new_slot)?, new.mode))
                    .and_then(|()| fs::rename(&linked, &new_slot))
                    .on("write", swap.path.to_string())?;
            }
        }
        Ok(())
    }

    fn swap(&self) -> Result<()> {
        let journal = &self.journal;
        journal.open_up_folders();
        for (number, swap) in journal.swaps() {
            let Some(old) = swap.old else { continue };
            let (place, slot) = (journal.place(&swap.path)?, journal.slot(number, "old"));
            fs::rename(&place, &slot).on("move", &place)?;
            if id_on_disk(&slot, old).on("read", &place)? != Some(old) {
                fail!(
                    Conflict,
                    "{} changed while it was being replaced",
                    swap.path
                );
            }
        }
        self.keep_links()?;
        for Rename { from, to, .. } in &journal.content.steps.renames {
            for folder in to.folders().map(RepoPath::from) {
                journal.create_folder(&folder, self.folders.get(&folder).copied().flatten())?;
            }
            journal.put(&journal.place(from)?, to)?;
        }
        for folder in journal
            .folders()
            .iter()
            .rev()
            .filter(|folder| folder.is_removed)
        {
            journal.remove_if_empty(&folder.path);
        }
        for folder in journal
            .folders()
            .iter()
            .filter(|folder| folder.old.is_none() && !folder.is_removed)
        {
            journal.create_folder(&folder.path, folder.new)?;
        }
        for (number, swap) in journal.swaps().filter(|(_, swap)| swap.new.is_some()) {
            journal.put(&journal.slot(number, "new"), &swap.path)?;
        }
        let mut modes = journal
            .folders()
            .iter()
            .rev()
            .filter_map(|folder| Some((&folder.path, folder.new?)));
        modes.try_for_each(|(path, mode)| journal.set_folder_mode(path, mode))?;
        (self.records.iter()).try_for_each(|(file, content)| files::write(file, content))
    }
}

fn create(file: &Path, mut new: NewFile<impl Read>) -> io::Result<()> {
    if new.kind == FileKind::Symlink {
        let mut target = Vec::new();
        new.content.read_to_end(&mut target)?;
        return disk::symlink(&target.to_path_lossy(), file);
    }
    let mut created = File::create_new(file)?;
    disk::set_mode(&created, new.mode)?;
    io::copy(&mut new.content, &mut created).map(drop)
}
