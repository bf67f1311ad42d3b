//! The lock that keeps an undo and a writing task apart. Tasks share it, and an undo takes it alone.

use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::log::places::Places;
use crate::store::files::{self, Lock};
use crate::{Code, Result, digest};

/// How long a task waits for an undo to finish.
const PATIENCE: Duration = Duration::from_secs(60);

/// Marks the task's trees as being written in.
pub fn join(receipts: &Path, places: &Places) -> Result<Vec<Lock>> {
    let busy = || Code::Refused.error("an undo has been running in its tree for too long");
    places
        .all
        .iter()
        .map(|place| Lock::shared_within(&path(receipts, &place.root)?, PATIENCE)?.ok_or_else(busy))
        .collect()
}

/// Keeps tasks out of the trees under `root`, or fails if one is writing there.
pub fn exclude(receipts: &Path, root: &Path) -> Result<Vec<Lock>> {
    let busy = || {
        Code::Refused.error(format!(
            "A task is writing in {}. Wait for it or cancel it, then try again.",
            root.display()
        ))
    };
    let mut roots: Vec<PathBuf> = Places::of(root).map_or(Vec::new(), |places| {
        places.all.into_iter().map(|place| place.root).collect()
    });
    roots.push(root.into());
    roots.sort();
    roots.dedup();
    roots
        .iter()
        .map(|root| Lock::try_exclusive(&path(receipts, root)?)?.ok_or_else(busy))
        .collect()
}

fn path(receipts: &Path, root: &Path) -> Result<PathBuf> {
    let folder = receipts.join("writers");
    files::create_folder(&folder)?;
    Ok(folder.join(digest::of_bytes(root.as_os_str().as_encoded_bytes())))
}
