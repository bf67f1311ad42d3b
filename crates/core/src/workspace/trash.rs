//! Getting rid of folders without making anyone wait.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use parking_lot::{Condvar, Mutex};

use super::home::remove_tree;
use crate::store::files;
use crate::{OrLog, disk};

/// Deleting so many entries takes a few milliseconds, and is done at once.
const FEW_ENTRIES: usize = 400;

/// How many threads are at work in the background.
static RUNNING: Mutex<usize> = Mutex::new(0);
static ENDED: Condvar = Condvar::new();

/// A folder that someone deletes later.
pub struct Trash(pub PathBuf);

impl Trash {
    /// Removes whatever is at `place`, without following a link. A folder is only moved here.
    pub fn take(&self, place: &Path) -> io::Result<()> {
        match place.symlink_metadata() {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
            Err(error) => Err(error),
            Ok(found) if found.is_dir() => {
                // Only a folder that can be written to can be moved.
                disk::set_folder_mode(place, 0o700)?;
                fs::create_dir(&self.0)
                    .or_else(|error| self.0.is_dir().then_some(()).ok_or(error))?;
                fs::rename(place, self.0.join(files::new_id()))
            }
            Ok(_) => disk::remove_file(place),
        }
    }

    /// Deletes it all, in the background unless it is little.
    pub fn empty(self) {
        match is_quickly_deleted(&self.0) {
            true => remove_tree(&self.0),
            false => in_background(move || remove_tree(&self.0)),
        }
    }
}

pub fn is_quickly_deleted(root: &Path) -> bool {
    let (mut folders, mut left) = (vec![root.to_owned()], FEW_ENTRIES);
    while let Some(folder) = folders.pop() {
        for entry in folder.read_dir().into_iter().flatten().flatten() {
            if left == 0 {
                return false;
            }
            left -= 1;
            if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                folders.push(entry.path());
            }
        }
    }
    true
}

/// If Pi quits before `work` is done, the next one deletes what is left.
pub fn in_background(work: impl FnOnce() + Send + 'static) {
    struct Running;
    impl Drop for Running {
        fn drop(&mut self) {
            *RUNNING.lock() -= 1;
            ENDED.notify_all();
        }
    }
    *RUNNING.lock() += 1;
    let running = Running;
    let thread = std::thread::Builder::new().name("workspace-tidy".into());
    let work = move || {
        work();
        drop(running);
    };
    thread.spawn(work).or_log("starting a thread");
}

/// Waits until each copy that this process gave back is ready for reuse or deleted.
pub fn finish_tidying() {
    ENDED.wait_while(&mut RUNNING.lock(), |running| *running > 0);
}
