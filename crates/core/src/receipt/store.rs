//! Receipts on disk: `records/<id>.json` and `.patch`, and file contents under `blobs/` by blob id.
//!
//! Every user of the store shares one lock. Old receipts and unused blobs are deleted only by a process
//! that gets it alone, so nothing vanishes under a running task in any Pi.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use gix_hash::ObjectId;

use super::Receipt;
use super::ReceiptLimits;
use super::version::{NO_ROOM, NOT_STORED, Place};
use crate::base::error::{IoContext, fail};
use crate::base::json::{apply, record};
use crate::base::path::RepoPath;
use crate::disk::{FileKind, blob_id};
use crate::store::files::{self, Lock};
use crate::{Code, Result, digest};

pub const RECEIPT_VERSION: u32 = 1;
const SWEEP_INTERVAL: Duration = Duration::from_secs(3600);
/// What a file costs on disk at the least.
const BLOCK_BYTES: u64 = 4096;

#[apply(record)]
pub struct StoredReceipt {
    pub version: u32,
    pub receipt: Receipt,
    /// The task's restorable files.
    pub edits: Vec<Edit>,
    /// Folders that were there before, and that an undo must not remove as it empties them.
    pub kept_folders: Vec<RepoPath>,
}

#[apply(record)]
pub struct Edit {
    pub path: RepoPath,
    pub ambiguous: bool,
    pub before: Option<StoredVersion>,
    pub after: Option<StoredVersion>,
}

#[apply(record)]
pub struct StoredVersion {
    pub kind: FileKind,
    pub mode: u32,
    pub id: String,
}

/// The bytes that the store holds, counted on first use. Tasks that run together share one count.
pub type Usage = OnceLock<AtomicU64>;

pub struct Store {
    folder: PathBuf,
    pub limits: ReceiptLimits,
    /// Changes whenever blobs are deleted.
    pub generation: String,
    used: Arc<Usage>,
    /// Why nothing more can be written, once that is so.
    failure: OnceLock<String>,
    _locks: Vec<Lock>,
}

/// What a file of `size` bytes counts for against the limits.
pub fn cost(size: u64) -> u64 {
    size.max(1).next_multiple_of(BLOCK_BYTES)
}

impl Store {
    fn at(agent_dir: &Path, limits: ReceiptLimits) -> Self {
        let folder = files::folder(agent_dir, "receipts");
        Self {
            folder,
            limits,
            generation: String::new(),
            used: Arc::default(),
            failure: OnceLock::new(),
            _locks: Vec::new(),
        }
    }

    pub fn for_reading(agent_dir: &Path) -> Self {
        let store = Self::at(agent_dir, ReceiptLimits::default());
        Self {
            _locks: Lock::shared(&store.folder.join("lock"))
                .into_iter()
                .collect(),
            ..store
        }
    }

    /// For a task that writes in `root`. If the store cannot be used, [`Self::failure`] says why.
    pub fn for_writing(
        agent_dir: &Path,
        root: &Path,
        limits: ReceiptLimits,
        used: Arc<Usage>,
    ) -> Self {
        let mut store = Self {
            used,
            ..Self::at(agent_dir, limits)
        };
        let open = || {
            let lock = files::prepare(agent_dir, "receipts")?.join("lock");
            if let Some(_alone) = Lock::try_exclusive(&lock)? {
                store.prune();
            }
            Ok::<_, crate::Error>(vec![
                Lock::shared(&lock)?,
                Lock::shared(&store.writers_lock(root)?)?,
            ])
        };
        match open() {
            Ok(locks) => store._locks = locks,
            Err(error) => drop(store.failure.set(error.message)),
        }
        store.generation = fs::read_to_string(store.folder.join("swept")).unwrap_or_default();
        store
    }

    /// Keeps tasks, in any Pi, from starting in `root`. Fails if one is at work there.
    pub fn exclude_writers(&self, root: &Path) -> Result<Lock> {
        let refusal = || {
            Code::Refused.error(format!(
                "A task is writing in {}. Wait for it or cancel it, then try again.",
                root.display()
            ))
        };
        Lock::try_exclusive(&self.writers_lock(root)?)?.ok_or_else(refusal)
    }

    fn writers_lock(&self, root: &Path) -> Result<PathBuf> {
        let folder = self.folder.join("writers");
        files::create_folder(&folder)
            .map(|()| folder.join(digest::of_bytes(root.as_os_str().as_encoded_bytes())))
    }

    pub fn failure(&self) -> Option<&str> {
        self.failure.get().map(String::as_str)
    }

    /// Stores content that may never be needed. It leaves an eighth of the store for [`Self::keep`].
    pub fn capture(&self, id: ObjectId, bytes: &[u8]) -> Place {
        self.put(id, bytes, self.limits.max_total_bytes / 8 * 7)
    }

    /// Stores content that a receipt needs.
    pub fn keep(&self, id: ObjectId, bytes: &[u8]) -> Place {
        self.put(id, bytes, self.limits.max_total_bytes)
    }

    fn put(&self, id: ObjectId, bytes: &[u8], ceiling: u64) -> Place {
        let file = self.blob(&id.to_string());
        if self.failure().is_some() {
            NOT_STORED
        } else if file
            .metadata()
            .is_ok_and(|found| found.len() == bytes.len() as u64)
        {
            Place::Store
        } else if !self.reserve(cost(bytes.len() as u64), ceiling) {
            NO_ROOM
        } else {
            files::write(&file, bytes)
                .map_err(|error| self.failure.set(error.message))
                .map_or(NOT_STORED, |()| Place::Store)
        }
    }

    /// Counts `bytes` as used, if that stays within `ceiling`.
    pub fn reserve(&self, bytes: u64, ceiling: u64) -> bool {
        let used = self
            .used
            .get_or_init(|| AtomicU64::new(self.files().map(|file| size_of(&file)).sum()));
        let reserved = used.fetch_update(Ordering::Relaxed, Ordering::Relaxed, |used| {
            Some(used + bytes).filter(|sum| *sum <= ceiling)
        });
        let crowded = self.folder.join("crowded");
        if !reserved.is_ok_and(|used| used + bytes <= self.limits.max_total_bytes / 4 * 3)
            && !crowded.exists()
        {
            drop(files::write(&crowded, b""));
        }
        reserved.is_ok()
    }

    pub fn read(&self, id: ObjectId) -> Result<Vec<u8>> {
        let file = self.blob(&id.to_string());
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

    pub fn save(&self, stored: &StoredReceipt, patch: &[u8]) -> Result<()> {
        let id = &stored.receipt.id;
        let saved = files::write(&self.patch(id), patch)
            .and_then(|()| files::save(&self.record(id), stored));
        saved.inspect_err(|_| self.remove(id))
    }

    pub fn load(&self, id: &str) -> Result<StoredReceipt> {
        let found = if is_id(id) {
            files::load::<StoredReceipt>(&self.record(id), RECEIPT_VERSION)?
        } else {
            None
        };
        let Some(mut stored) = found else {
            fail!(NotFound, "Receipt '{id}' not found. It may have expired.")
        };
        // The agent folder may have moved.
        stored.receipt.patch_path = crate::base::path::text(&self.patch(id));
        Ok(stored)
    }

    /// Every receipt's id, newest first.
    pub fn ids(&self) -> Vec<String> {
        let mut records = files::entries(&self.folder.join("records"));
        records.retain(|file| {
            file.extension()
                .is_some_and(|extension| extension == "json")
        });
        records.sort_by_cached_key(|file| {
            std::cmp::Reverse(file.metadata().and_then(|found| found.modified()).ok())
        });
        records
            .iter()
            .filter_map(|file| Some(file.file_stem()?.to_str()?.to_owned()))
            .collect()
    }

    pub fn patch(&self, id: &str) -> PathBuf {
        self.record(id).with_extension("patch")
    }

    fn record(&self, id: &str) -> PathBuf {
        self.folder.join("records").join(format!("{id}.json"))
    }

    fn blob(&self, id: &str) -> PathBuf {
        self.folder.join("blobs").join(id)
    }

    fn files(&self) -> impl Iterator<Item = PathBuf> {
        ["blobs", "records"]
            .into_iter()
            .flat_map(|kind| files::entries(&self.folder.join(kind)))
    }

    pub fn remove(&self, id: &str) {
        drop(fs::remove_file(self.record(id)));
        drop(fs::remove_file(self.patch(id)));
    }

    /// Deletes expired receipts, then in a crowded store the oldest until half is free, then the blobs that none needs.
    fn prune(&self) {
        let (ids, swept, crowded) = (
            self.ids(),
            self.folder.join("swept"),
            self.folder.join("crowded"),
        );
        let is_expired = |id: &String| {
            age(&self.record(id))
                .is_some_and(|age| age.as_secs_f64() > self.limits.max_age_days * 86_400.0)
        };
        if !ids.last().is_some_and(is_expired)
            && !crowded.exists()
            && age(&swept).is_some_and(|age| age < SWEEP_INTERVAL)
        {
            return;
        }
        // First, so that no process goes on trusting blobs if this one is killed midway.
        if files::write(&swept, files::new_id().as_bytes()).is_err()
            && fs::remove_file(&swept).is_err()
        {
            return;
        }
        let room = if crowded.exists() {
            self.limits.max_total_bytes / 2
        } else {
            self.limits.max_total_bytes
        };
        let (mut needed, mut used) = (BTreeSet::new(), 0);
        for (position, id) in ids.iter().enumerate() {
            let edits = match self.load(id) {
                _ if is_expired(id) => Vec::new(),
                Ok(stored) => stored.edits,
                // Perhaps a later release's. Its blobs are unknown, so none may go.
                Err(_) => {
                    return ids
                        .iter()
                        .filter(|id| is_expired(id))
                        .for_each(|id| self.remove(id));
                }
            };
            let blobs = edits
                .into_iter()
                .flat_map(|edit| [edit.before, edit.after])
                .flatten()
                .map(|version| self.blob(&version.id));
            let files: BTreeSet<PathBuf> = blobs
                .chain([self.record(id), self.patch(id)])
                .filter(|file| !needed.contains(file))
                .collect();
            used += files.iter().map(|file| size_of(file)).sum::<u64>();
            // The newest receipt always stays.
            if !is_expired(id) && (used <= room || position == 0) {
                needed.extend(files);
            }
        }
        let unneeded: Vec<PathBuf> = self.files().filter(|file| !needed.contains(file)).collect();
        // Records go before their blobs.
        unneeded
            .iter()
            .rev()
            .chain([&crowded])
            .for_each(|file| drop(fs::remove_file(file)));
        files::entries(&self.folder.join("writers"))
            .iter()
            .for_each(|lock| drop(fs::remove_file(lock)));
    }
}

fn is_id(id: &str) -> bool {
    id.len() == 8 && id.bytes().all(|byte| byte.is_ascii_alphanumeric())
}

fn size_of(file: &Path) -> u64 {
    file.metadata().map_or(0, |found| cost(found.len()))
}

fn age(file: &Path) -> Option<Duration> {
    Some(
        file.metadata()
            .ok()?
            .modified()
            .ok()?
            .elapsed()
            .unwrap_or_default(),
    )
}
