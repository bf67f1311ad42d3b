//! File contents, stored under their blob ids in `receipts/blobs/`, and the count of what the store holds.
//!
//! Whoever adds a blob holds [`Blobs::hold`] until something that clean-up reads names that blob.
//! Clean-up takes the same lock alone, so it never deletes a blob that is about to be needed.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, Read, Seek, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use bstr::ByteSlice;
use gix_hash::ObjectId;
use parking_lot::Mutex;

use super::files::{self, Lock};
use crate::base::error::{IoContext, fail};
use crate::disk::{Folder, blob_id, read_content};
use crate::{Cancel, Code, Result};

/// What a file costs on disk at the least.
const BLOCK_BYTES: u64 = 4096;
/// How long to wait for a process that holds a lock. One that was stopped may never let go.
const LOCK_PATIENCE: Duration = Duration::from_secs(10);

/// What a file of `size` bytes counts for against the store's limit.
pub fn cost(size: u64) -> u64 {
    size.max(1).next_multiple_of(BLOCK_BYTES)
}

pub struct Blobs {
    /// The `receipts` folder.
    pub folder: PathBuf,
    /// Threads queue here, so that only processes have to poll the count's file lock.
    counting: Mutex<()>,
}

impl Blobs {
    pub fn at(agent_dir: &Path) -> Self {
        Self {
            folder: files::folder(agent_dir, "receipts"),
            counting: Mutex::default(),
        }
    }

    /// Keeps clean-up away, in every process.
    pub fn hold(&self) -> Result<Lock> {
        let busy =
            || Code::Refused.error("another Pi has been cleaning up the receipts for too long");
        Lock::shared_within(&self.folder.join("lock"), LOCK_PATIENCE)?.ok_or_else(busy)
    }

    /// The lock for cleaning up, if everyone else lets go of the store in time.
    pub fn hold_alone(&self, patience: Duration) -> Option<Lock> {
        Lock::exclusive_within(&self.folder.join("lock"), patience).ok()?
    }

    pub fn path(&self, id: ObjectId) -> PathBuf {
        self.folder.join("blobs").join(id.to_string())
    }

    /// Stores `bytes`, unless that takes the store past `ceiling`. Gives whether they are now stored.
    pub fn put(&self, id: ObjectId, bytes: &[u8], ceiling: u64) -> Result<bool> {
        let (file, size) = (self.path(id), bytes.len() as u64);
        if file.metadata().is_ok_and(|found| found.len() == size) {
            return Ok(true);
        }
        let has_room = self.reserve(cost(size), ceiling)?;
        if has_room {
            files::write(&file, bytes)?;
        }
        Ok(has_room)
    }

    /// Stores the file or symlink `name` whatever the limit, in constant memory. Gives false if its
    /// content is not `id`.
    pub fn put_file(&self, id: ObjectId, folder: &Folder, name: &[u8]) -> Result<bool> {
        let (file, blobs) = (self.path(id), self.folder.join("blobs"));
        if has_content(&file, id) {
            return Ok(true);
        }
        files::create_folder(&blobs)?;
        let copy = || {
            let mut copy = tempfile::NamedTempFile::new_in(&blobs)?;
            match folder
                .open_file(name)?
                .filter(|_| !matches!(folder.read_link(name), Ok(Some(_))))
            {
                Some((mut source, _)) => io::copy(&mut source, copy.as_file_mut()).map(drop)?,
                None => copy.write_all(&folder.read_link(name)?.unwrap_or_default())?,
            }
            match has_content(copy.path(), id) {
                true => files::persist(copy, &file)?
                    .metadata()
                    .map(|found| Some(found.len())),
                false => Ok(None),
            }
        };
        match copy().on("write", &file)? {
            Some(size) => self.reserve(cost(size), u64::MAX),
            None => Ok(false),
        }
    }

    pub fn read(&self, id: ObjectId) -> Result<Vec<u8>> {
        let file = self.path(id);
        let bytes = fs::read(&file).on("read", &file)?;
        if blob_id(id.kind(), &bytes) != id {
            fail!(
                Damaged,
                "{} is damaged: its content does not match its name",
                file.display()
            );
        }
        Ok(bytes)
    }

    /// Opens a blob after checking it, without holding it in memory.
    pub fn open(&self, id: ObjectId) -> Option<File> {
        let file = self.path(id);
        has_content(&file, id).then(|| File::open(file).ok())?
    }

    /// Counts `bytes` as used, if that stays within `ceiling`. All processes share the count.
    pub fn reserve(&self, bytes: u64, ceiling: u64) -> Result<bool> {
        let (_queue, path) = (self.counting.lock(), self.folder.join("usage"));
        // Without the lock the count falls behind, until the next clean-up takes it anew.
        let Some(lock) = Lock::exclusive_within(&path, LOCK_PATIENCE / 10)? else {
            return Ok(true);
        };
        let (mut file, mut text) = (lock.file(), String::new());
        let known = file
            .read_to_string(&mut text)
            .ok()
            .and_then(|_| text.trim().parse().ok());
        let used = known.unwrap_or_else(|| self.measure());
        let total = Some(used.saturating_add(bytes)).filter(|total| *total <= ceiling);
        let line = format!("{:20}\n", total.unwrap_or(used));
        file.rewind()
            .and_then(|()| file.write_all(line.as_bytes()))
            .on("write", &path)?;
        Ok(total.is_some())
    }

    /// Has the next [`Self::reserve`] measure the store. Call it after deleting from the store.
    pub fn forget_usage(&self) {
        drop(fs::remove_file(self.folder.join("usage")));
    }

    /// Every blob whose id is in `text`. This needs no parser, so it holds for damaged files and later formats.
    pub fn named_in(&self, text: &[u8]) -> BTreeSet<PathBuf> {
        let words = text.split(|byte| !byte.is_ascii_hexdigit());
        let ids = words.filter(|word| [40, 64].contains(&word.len()));
        ids.map(|id| self.folder.join("blobs").join(&*id.to_str_lossy()))
            .collect()
    }

    /// The contents of held proposals do not count, because making room cannot delete them.
    fn measure(&self) -> u64 {
        let held: BTreeSet<PathBuf> = files::entries(&self.folder.with_file_name("proposals"))
            .iter()
            .filter(|file| file.extension().is_some_and(|found| found == "json"))
            .flat_map(|file| self.named_in(&fs::read(file).unwrap_or_default()))
            .collect();
        let stored = ["blobs", "records", "damaged"]
            .into_iter()
            .flat_map(|kind| files::entries(&self.folder.join(kind)));
        stored
            .filter(|file| !held.contains(file))
            .map(|file| cost_of(&file))
            .sum()
    }
}

/// What the file at `path` counts for, or zero if there is none.
pub fn cost_of(path: &Path) -> u64 {
    path.metadata().map_or(0, |found| cost(found.len()))
}

/// The blob id of the file or symlink at `path`, computed as `like` was.
pub fn id_on_disk(path: &Path, like: ObjectId) -> io::Result<Option<ObjectId>> {
    let (Some(folder), Some(name)) = (path.parent(), path.file_name()) else {
        return Ok(None);
    };
    let content = read_content(
        &Folder::open(folder)?,
        name.as_encoded_bytes(),
        like.kind(),
        &Cancel::default(),
    )?;
    Ok(content.map(|content| content.id))
}

fn has_content(path: &Path, id: ObjectId) -> bool {
    id_on_disk(path, id).is_ok_and(|found| found == Some(id))
}
