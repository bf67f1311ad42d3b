//! The lock that keeps an undo and a writing task apart. Tasks share it, and an undo takes it alone.
//!
//! A task takes the lock over from an undo that has stopped. If that undo goes on, its transaction
//! still replaces no file that has changed meanwhile.

use std::path::{Path, PathBuf};

use crate::log::places::{Place, Places};
use crate::store::files::{self, Lock};
use crate::store::retention::Sweep;
use crate::{Cancel, Code, OrLog, Result, digest};

/// Marks the task's trees as being written in, once no undo is running there.
pub fn join(receipts: &Path, places: &Places) -> Result<Vec<Lock>> {
    // One stopped undo can hold the locks of many repositories, and is waited for only once.
    let waiting = Cancel::default();
    let give_up = || {
        waiting.cancel();
        Ok(())
    };
    let share = |place: &Place| Lock::shared(&path(receipts, &place.root)?, &waiting, give_up);
    places.all.iter().map(share).collect()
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
        .map(|root| {
            Lock::try_exclusive(&path(receipts, root)?)?
                .map(Lock::beating)
                .ok_or_else(busy)
        })
        .collect()
}

/// Deletes the lock files that nobody holds.
pub fn remove_unused(sweep: &Sweep) {
    for file in files::entries(&sweep.blobs.folder.join("writers")) {
        if let Some(Some(_unused)) = Lock::try_exclusive(&file).or_log("trying a writers' lock") {
            sweep.remove(&file);
        }
    }
}

fn path(receipts: &Path, root: &Path) -> Result<PathBuf> {
    let folder = receipts.join("writers");
    files::create_folder(&folder)?;
    Ok(folder.join(digest::of_bytes(root.as_os_str().as_encoded_bytes())))
}
