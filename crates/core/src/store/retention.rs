//! Deciding what the store keeps, and deleting the rest. Nothing else deletes a blob.
//!
//! Each holder of content lists its [`Root`]s and says what each is [`Worth`]. A sweep keeps the roots
//! that are within the limits, most valuable and newest first, and the blobs that those name.

use std::collections::BTreeSet;
use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::ReceiptLimits;
use super::blobs::{Blobs, cost_of};
use super::files;
use crate::base::error::IoContext;
use crate::{OrLog, Result};

const SWEEP_INTERVAL: Duration = Duration::from_secs(3600);
/// How long a task that needs room waits for other tasks' scans.
const PATIENCE: Duration = Duration::from_millis(500);

/// When a root may be deleted. The most valuable comes first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Worth {
    /// Never. It counts against the store's limit.
    InUse,
    /// At its age limit, or when the store is still full without all ordinary roots.
    OnlyCopy,
    /// At its age limit, or oldest first when the store is full.
    Ordinary,
    /// Never: only its holder deletes it. It does not count against the store's limit.
    Held,
    /// Now.
    Nothing,
}

/// Something stored that needs blobs, such as a receipt, a change log or a proposal.
pub(crate) struct Root {
    pub worth: Worth,
    pub age: Duration,
    /// The files that count with it and are deleted with it, in that order.
    pub files: Vec<PathBuf>,
    pub blobs: BTreeSet<PathBuf>,
}

/// Lists the roots of one kind. After an error no root and no blob is deleted, since what is needed is unknown.
pub(crate) type Holder = fn(&Sweep) -> Result<Vec<Root>>;

/// Why a sweep runs.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Reason {
    Routine,
    Expiry,
    Crowding,
}

/// The right to delete from the store: the user's limits, and every holder of content.
pub(crate) struct Retention {
    pub agent_dir: PathBuf,
    pub limits: ReceiptLimits,
    pub holders: &'static [Holder],
}

/// One run of the clean-up, which has the store to itself.
pub(crate) struct Sweep<'a> {
    pub agent_dir: &'a Path,
    pub limits: &'a ReceiptLimits,
    pub blobs: Blobs,
    pub reason: Reason,
    trash: &'a Path,
}

impl Retention {
    /// Whether the routine sweep is due.
    pub fn is_due(&self) -> bool {
        let blobs = Blobs::at(&self.agent_dir);
        !blobs.is_counted()
            || files::age(&blobs.folder.join("swept")).is_none_or(|age| age > SWEEP_INTERVAL)
    }

    /// Deletes what the limits do not keep. Gives false if the store was in use, or the sweep failed.
    pub fn sweep(&self, reason: Reason) -> bool {
        let run = || {
            let blobs = Blobs::at(&self.agent_dir);
            let patience = if reason == Reason::Crowding {
                PATIENCE
            } else {
                Duration::ZERO
            };
            let Some((_alone, trash)) = blobs.hold_alone(patience)? else {
                return Ok(false);
            };
            files::write(&blobs.folder.join("swept"), b"")?;
            let sweep = Sweep {
                agent_dir: &self.agent_dir,
                limits: &self.limits,
                blobs,
                reason,
                trash: trash.path(),
            };
            let roots = self.holders.iter().map(|holder| holder(&sweep));
            sweep.run(itertools::concat(roots.collect::<Result<Vec<_>>>()?))
        };
        run().or_log("cleaning up the store") == Some(true)
    }
}

impl Sweep<'_> {
    /// A root for each JSON file in `folder`, which keeps the blobs that it names for as long as it exists.
    pub fn held_in(&self, folder: &Path) -> Result<Vec<Root>> {
        let root = |file: PathBuf| {
            let blobs = self
                .blobs
                .named_in(&files::read(&file)?.unwrap_or_default());
            Ok(Root {
                worth: Worth::Held,
                age: Duration::ZERO,
                files: Vec::new(),
                blobs,
            })
        };
        let is_record = |file: &PathBuf| file.extension().is_some_and(|found| found == "json");
        files::list(folder)?
            .into_iter()
            .filter(is_record)
            .map(root)
            .collect()
    }

    /// Deletes a file by way of the trash, and gives whether it is gone. Whoever takes the store over
    /// removes the trash first, so a sweep that was stopped deletes nothing more when it wakes up.
    pub fn remove(&self, file: &Path) -> bool {
        let slot = self.trash.join(files::new_id());
        match fs::rename(file, &slot) {
            Err(error) if error.kind() == ErrorKind::NotFound => file.symlink_metadata().is_err(),
            moved => moved
                .and_then(|()| fs::remove_file(slot))
                .on("remove", file)
                .or_log("cleaning up")
                .is_some(),
        }
    }

    /// How full the store may be with a root of this worth and all better ones. A crowded store is
    /// emptied well below its limit, so that the next task need not sweep again.
    fn room(&self, worth: Worth) -> u64 {
        match (self.reason, worth) {
            (Reason::Crowding, Worth::OnlyCopy) => self.limits.max_total_bytes / 4 * 3,
            (Reason::Crowding, _) => self.limits.max_total_bytes / 2,
            _ => self.limits.max_total_bytes,
        }
    }

    fn run(&self, mut roots: Vec<Root>) -> Result<bool> {
        roots.sort_by_key(|root| (root.worth, root.age));
        let (mut needed, mut wanted, mut used) = (BTreeSet::new(), 0, 0);
        for root in roots {
            let added = root.blobs.difference(&needed).chain(&root.files);
            let size: u64 = added.map(|file| cost_of(file)).sum();
            let stays = match root.worth {
                Worth::Nothing => false,
                Worth::Held => true,
                _ if root.worth != Worth::InUse && self.limits.is_past_age(root.age) => false,
                worth => {
                    wanted += size;
                    worth == Worth::InUse || wanted <= self.room(worth)
                }
            };
            // A root goes before its blobs, and keeps them if it cannot be deleted.
            if stays || !root.files.iter().all(|file| self.remove(file)) {
                used += if root.worth == Worth::Held { 0 } else { size };
                needed.extend(root.blobs);
            }
        }
        for blob in self
            .blobs
            .all()?
            .iter()
            .filter(|blob| !needed.contains(*blob))
        {
            self.remove(blob);
        }
        let is_whole = self.trash.exists();
        if is_whole {
            self.blobs.set_used(used)?;
        }
        Ok(is_whole)
    }
}
