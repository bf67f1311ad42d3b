//! Deleting old receipts, and the stored contents that nothing needs any more.
//!
//! Clean-up takes the store's lock alone. Tasks hold that lock only while they scan, so it runs
//! beside them, and keeps whatever their logs name.

use std::collections::BTreeSet;
use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::ReceiptLimits;
use super::records::Records;
use super::task_file::TaskFile;
use crate::Result;
use crate::base::error::IoContext;
use crate::log::{ChangeLog, LogFile};
use crate::store::blobs::{Blobs, cost_of};
use crate::store::files::{self, Lock, age, entries, list};

const SWEEP_INTERVAL: Duration = Duration::from_secs(3600);
/// How long a log that no task uses is kept, to spare the next task reading the dirty files again.
const IDLE_LOG_AGE: Duration = Duration::from_secs(86_400);
/// Expiry waits until the oldest receipt is this much overdue, and then takes many at once.
const EXPIRY_GRACE: f64 = 1.05;
/// How long a task that needs room waits for other tasks' scans.
const PATIENCE: Duration = Duration::from_secs(3);

#[derive(Clone, Copy, PartialEq)]
enum Cause {
    Routine,
    Expiry,
    Crowding,
}

struct Cleanup<'a> {
    blobs: &'a Blobs,
    records: Records,
    limits: &'a ReceiptLimits,
}

/// Cleans up if that is due and the store is free. Finding out takes the same time however many receipts there are.
pub fn if_due(blobs: &Blobs, limits: &ReceiptLimits) {
    let cleanup = Cleanup {
        blobs,
        records: Records::at(&blobs.folder),
        limits,
    };
    let has_expired = cleanup
        .oldest()
        .is_some_and(|record| cleanup.is_older(&record, EXPIRY_GRACE));
    let is_due =
        has_expired || age(&blobs.folder.join("swept")).is_none_or(|age| age > SWEEP_INTERVAL);
    if is_due && let Some(_alone) = blobs.hold_alone(Duration::ZERO) {
        cleanup.run(if has_expired {
            Cause::Expiry
        } else {
            Cause::Routine
        });
    }
}

/// Deletes the oldest receipts until half of the store is free. Gives whether anything was deleted.
pub fn make_room(blobs: &Blobs, limits: &ReceiptLimits) -> bool {
    let cleanup = Cleanup {
        blobs,
        records: Records::at(&blobs.folder),
        limits,
    };
    blobs
        .hold_alone(PATIENCE)
        .is_some_and(|_alone| cleanup.run(Cause::Crowding))
}

impl Cleanup<'_> {
    /// The oldest record, whose id the file `oldest` remembers.
    fn oldest(&self) -> Option<PathBuf> {
        let marker = self.blobs.folder.join("oldest");
        let known = fs::read_to_string(&marker)
            .ok()
            .map(|id| self.records.file(&id, "json"));
        known.filter(|record| record.exists()).or_else(|| {
            let id = self.records.ids().ok()?.pop()?;
            drop(files::write(&marker, id.as_bytes()));
            Some(self.records.file(&id, "json"))
        })
    }

    fn is_older(&self, file: &Path, factor: f64) -> bool {
        age(file)
            .is_some_and(|age| age.as_secs_f64() > self.limits.max_age_days * 86_400.0 * factor)
    }

    fn run(&self, cause: Cause) -> bool {
        let folder = &self.blobs.folder;
        drop(files::write(
            &folder.join("swept"),
            files::new_id().as_bytes(),
        ));
        self.remove_abandoned_tasks();
        // What a file that cannot be read just now needs is unknown, so nothing is deleted.
        let Ok(needed) = self.needed_files(cause) else {
            return false;
        };

        // Records go before their blobs.
        let stored = ["records", "blobs"]
            .into_iter()
            .flat_map(|kind| entries(&folder.join(kind)));
        let unneeded = stored.filter(|file| !needed.contains(file));
        let expired = self
            .held_folders()
            .into_iter()
            .flat_map(|folder| entries(&folder));
        let expired = expired.filter(|file| self.is_older(file, 1.0));
        let removed = expired
            .chain(unneeded)
            .filter(|file| fs::remove_file(file).is_ok())
            .count();
        for writers in entries(&folder.join("writers")) {
            if let Ok(Some(_unused)) = Lock::try_exclusive(&writers) {
                drop(fs::remove_file(writers));
            }
        }
        drop(fs::remove_file(folder.join("oldest")));
        self.blobs.forget_usage();
        removed > 0
    }

    /// The records and blobs that must stay.
    fn needed_files(&self, cause: Cause) -> Result<BTreeSet<PathBuf>> {
        let mut needed = BTreeSet::new();
        self.keep_logs(cause, &mut needed)?;
        // Receipts come before proposals, so that a large proposal does not use up their room.
        self.keep_receipts(cause, &mut needed)?;
        let mut holders = list(&self.blobs.folder.with_file_name("journals"))?;
        for folder in self.held_folders() {
            holders.extend(
                list(&folder)?
                    .into_iter()
                    .filter(|file| !self.is_older(file, 1.0)),
            );
        }
        for file in holders {
            needed.extend(self.blobs.named_in(&read(&file)?.unwrap_or_default()));
        }
        Ok(needed)
    }

    /// Damaged records and proposals keep their contents until they expire, however full the store is.
    fn held_folders(&self) -> [PathBuf; 2] {
        let receipts = &self.blobs.folder;
        [
            receipts.join("damaged"),
            receipts.with_file_name("proposals"),
        ]
    }

    /// Gives up on killed tasks in projects that nobody has opened since.
    fn remove_abandoned_tasks(&self) {
        for id in TaskFile::ids(&self.blobs.folder) {
            if self.is_older(&TaskFile::path(&self.blobs.folder, &id), 1.0)
                && let Ok(Some(file)) = TaskFile::take(&self.blobs.folder, &id)
            {
                drop(file.remove());
            }
        }
    }

    fn keep_logs(&self, cause: Cause, needed: &mut BTreeSet<PathBuf>) -> Result<()> {
        let has_file = |task: &String| {
            let file = TaskFile::path(&self.blobs.folder, task);
            file.try_exists().unwrap_or(true)
        };
        for path in list(&self.blobs.folder.join("logs"))? {
            let file = LogFile(path.clone());
            if !file.is_of_this_release() {
                // It is a lock, which nobody holds now, or the log of another release.
                match path
                    .extension()
                    .is_some_and(|extension| extension == "jsonl")
                    && !self.is_older(&path, 1.0)
                {
                    true => needed.extend(self.blobs.named_in(&read(&path)?.unwrap_or_default())),
                    false => drop(fs::remove_file(path)),
                }
                continue;
            }
            let is_recent = age(&path).is_some_and(|age| age < IDLE_LOG_AGE);
            let mut log = ChangeLog::new(file, Path::new(""));
            if let Err(error) = log.catch_up() {
                // A log that this user can never read, such as root's, stops clean-up only while it may be in use.
                if is_recent || read(&path)?.is_some() {
                    return Err(error);
                }
                drop(fs::remove_file(path));
                continue;
            }
            let is_in_use = log.state.tasks.keys().any(has_file);
            let is_fresh = cause == Cause::Routine && is_recent;
            if is_in_use || is_fresh || fs::remove_file(&path).is_err() {
                needed.extend(log.state.needed_contents().map(|id| self.blobs.path(id)));
            }
        }
        Ok(())
    }

    fn keep_receipts(&self, cause: Cause, needed: &mut BTreeSet<PathBuf>) -> Result<()> {
        let room = self.limits.max_total_bytes / if cause == Cause::Crowding { 2 } else { 1 };
        let mut used: u64 = needed.iter().map(|file| cost_of(file)).sum();
        for (position, id) in self.records.ids()?.iter().enumerate() {
            let [record, patch, undone] = self.records.files(id);
            // The newest receipt stays whatever its size.
            if self.is_older(&record, 1.0) || (used > room && position > 0) {
                continue;
            }
            let text = read(&record)?;
            let mut files = self.blobs.named_in(text.as_deref().unwrap_or_default());
            files.extend(self.blobs.named_in(&read(&undone)?.unwrap_or_default()));
            if text
                .is_some_and(|text| serde_json::from_slice::<serde::de::IgnoredAny>(&text).is_err())
            {
                self.set_aside([&record, &patch, &undone]);
            }
            files.extend([record, patch, undone]);
            files.retain(|file| !needed.contains(file));
            used += files.iter().map(|file| cost_of(file)).sum::<u64>();
            if used <= room || position == 0 {
                needed.extend(files);
            }
        }
        Ok(())
    }

    fn set_aside(&self, files: [&PathBuf; 3]) {
        let damaged = self.blobs.folder.join("damaged");
        drop(files::create_folder(&damaged));
        for file in files {
            drop(fs::rename(
                file,
                damaged.join(file.file_name().unwrap_or_default()),
            ));
        }
    }
}

/// The bytes of a stored file, or `None` if there is none that this user could ever read.
fn read(file: &Path) -> Result<Option<Vec<u8>>> {
    use ErrorKind::{IsADirectory, NotFound, PermissionDenied};
    match fs::read(file) {
        Err(error) if matches!(error.kind(), NotFound | PermissionDenied | IsADirectory) => {
            Ok(None)
        }
        bytes => bytes.map(Some).on("read", file),
    }
}
