//! File contents, stored under their blob ids in `receipts/blobs/`, and the count of what the store holds.
//!
//! Whoever adds a blob holds [`Blobs::hold`] until something that clean-up reads names that blob.
//! Clean-up takes the same lock alone, so it never deletes a blob that is about to be needed.
//!
//! The count is the length of the file `used`, with one byte for each block. Appending is atomic, so
//! all processes share the count without a lock.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::{Duration, SystemTime};

use bstr::ByteSlice;
use gix_hash::ObjectId;
use parking_lot::Mutex;
use tempfile::TempDir;

use super::files::{self, Lock};
use crate::base::error::{IoContext, fail};
use crate::disk::{self, Folder, blob_id, read_content};
use crate::{Cancel, OrLog, Result};

/// What a file costs on disk at the least.
const BLOCK_BYTES: u64 = 4096;
/// A smaller file is written sooner than it is reflinked and checked.
const MIN_REFLINKED_BYTES: usize = 256 << 10;

/// When the machine started or, where that is unknown, when this process first asked.
static BOOTED: LazyLock<SystemTime> = LazyLock::new(|| {
    #[cfg(unix)]
    let uptime = rustix::time::clock_gettime(rustix::time::ClockId::Monotonic).tv_sec;
    #[cfg(not(unix))]
    let uptime = 0i64;
    SystemTime::now() - Duration::from_secs(uptime.unsigned_abs())
});

/// What a file of `size` bytes counts for against the store's limit.
pub fn cost(size: u64) -> u64 {
    size.max(1).next_multiple_of(BLOCK_BYTES)
}

pub struct Blobs {
    /// The `receipts` folder.
    pub folder: PathBuf,
    /// Threads queue here, so that two of them never take the same room.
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
        self.hold_unless(&Cancel::default())
    }

    /// Does as [`Self::hold`]. A clean-up that has stopped is ended, and once cancelled, so is a running one.
    pub fn hold_unless(&self, cancel: &Cancel) -> Result<Lock> {
        let remove_trash = || {
            // The rename takes effect at once, even while a clean-up is filling the folder.
            let aside = TempDir::new_in(&self.folder)?;
            match fs::rename(self.folder.join("trash"), aside.path().join("trash")) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
                moved => moved,
            }
        };
        Lock::shared(&self.folder.join("lock"), cancel, remove_trash)
    }

    /// The lock for cleaning up, if everyone else lets go of the store in time, and the folder through
    /// which to delete. The folder is made first, so that whoever takes the lock over finds it.
    pub(super) fn hold_alone(&self, patience: Duration) -> Result<Option<(Lock, TempDir)>> {
        let all_trash = self.folder.join("trash");
        files::create_folder(&all_trash)?;
        let trash = TempDir::new_in(&all_trash).on("write in", &all_trash)?;
        let lock = Lock::exclusive_within(&self.folder.join("lock"), patience)?;
        Ok(lock.map(|lock| (lock.beating(), trash)))
    }

    /// The path of every blob.
    pub(super) fn all(&self) -> Result<Vec<PathBuf>> {
        files::list(&self.folder.join("blobs"))
    }

    pub fn path(&self, id: ObjectId) -> PathBuf {
        self.folder.join("blobs").join(id.to_string())
    }

    /// Whether the blob is stored and whole. A power cut can leave a file short, or of the right size
    /// and full of zeros. So a blob from before the machine started is read once, and then touched.
    pub fn has(&self, id: ObjectId, size: u64) -> bool {
        let file = self.path(id);
        let Some(found) = file.metadata().ok().filter(|found| found.len() == size) else {
            return false;
        };
        if found.modified().is_ok_and(|written| written >= *BOOTED) {
            return true;
        }
        let touch = || disk::open_for_times(&file)?.set_modified(SystemTime::now());
        has_content(&file, id)
            .then(|| touch().or_log("touching a blob"))
            .is_some()
    }

    /// Stores `bytes`, unless that takes the store past `ceiling`. Gives whether they are now stored.
    /// With a ceiling of `u64::MAX` they are not counted until a clean-up finds that they should be.
    pub fn put(&self, id: ObjectId, bytes: &[u8], ceiling: u64) -> Result<bool> {
        self.put_from(id, bytes, None, ceiling)
    }

    /// Does as [`Self::put`], and shares the disk blocks of `source`, which had these bytes, where it can.
    pub fn put_from(
        &self,
        id: ObjectId,
        bytes: &[u8],
        source: Option<&Path>,
        ceiling: u64,
    ) -> Result<bool> {
        let size = bytes.len() as u64;
        if self.has(id, size) {
            return Ok(true);
        }
        if ceiling < u64::MAX && !self.reserve(cost(size), ceiling)? {
            return Ok(false);
        }
        let source = source.filter(|_| bytes.len() >= MIN_REFLINKED_BYTES);
        if source.and_then(|source| self.reflink(id, source).or_log("reflinking a file"))
            != Some(true)
        {
            files::write(&self.path(id), bytes)?;
        }
        Ok(true)
    }

    /// Gives false if `source` no longer has the content `id`.
    fn reflink(&self, id: ObjectId, source: &Path) -> Result<bool> {
        let (file, blobs) = (self.path(id), self.folder.join("blobs"));
        files::create_folder(&blobs)?;
        let link = || {
            let copy = tempfile::Builder::new()
                .make_in(&blobs, |copy| reflink_copy::reflink(source, copy))?;
            disk::set_mode_at(copy.path(), 0o600)?;
            has_content(copy.path(), id)
                .then(|| fs::rename(copy.path(), &file))
                .transpose()
        };
        Ok(link().on("reflink", source)?.is_some())
    }

    /// Stores the file or symlink `name` whatever the limit, in constant memory, and on Linux by
    /// reflink where it can. Gives false if its content is not `id`.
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
            has_content(copy.path(), id)
                .then(|| files::persist(copy, &file))
                .transpose()
        };
        Ok(copy().on("write", &file)?.is_some())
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
        has_content(&file, id).then(|| File::open(file).or_log("opening a blob"))?
    }

    /// Counts `bytes` as used, if that stays within `ceiling`. All processes share the count.
    pub fn reserve(&self, bytes: u64, ceiling: u64) -> Result<bool> {
        let (_queue, path) = (self.counting.lock(), self.folder.join("used"));
        let count = || {
            let mut file = files::private().append(true).create(true).open(&path)?;
            let fits = (file.metadata()?.len() * BLOCK_BYTES).saturating_add(bytes) <= ceiling;
            if fits {
                file.write_all(&vec![0; bytes.div_ceil(BLOCK_BYTES) as usize])?;
            }
            Ok(fits)
        };
        count().on("write", &path)
    }

    /// Whether there is a count. There is none in a store that an earlier release filled.
    pub(super) fn is_counted(&self) -> bool {
        self.folder.join("used").exists()
    }

    pub(super) fn set_used(&self, bytes: u64) -> Result<()> {
        files::write_with(&self.folder.join("used"), |file| {
            file.set_len(bytes / BLOCK_BYTES)
        })
    }

    /// Every blob whose id is in `text`. This needs no parser, so it holds for damaged files and later formats.
    pub fn named_in(&self, text: &[u8]) -> BTreeSet<PathBuf> {
        let words = text.split(|byte| !byte.is_ascii_hexdigit());
        let ids = words.filter(|word| [40, 64].contains(&word.len()));
        ids.map(|id| self.folder.join("blobs").join(&*id.to_str_lossy()))
            .collect()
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
