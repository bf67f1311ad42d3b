//! Waiting for a task that has given its result, and still makes the full scan that may add to its receipt.

use std::path::Path;
use std::time::{Duration, Instant};

use super::task_file::{StoredTask, TaskFile};
use crate::Cancel;

/// How long to wait for a scan by a process that keeps running.
const PATIENCE: Duration = Duration::from_secs(10);

/// Returns once no task is closing in the tree at `root`, or without one in any tree.
pub fn wait(receipts: &Path, root: Option<&Path>, cancel: &Cancel) {
    let is_near = |task: &StoredTask| {
        root.is_none_or(|root| task.places.all.iter().any(|place| place.root == root))
    };
    for id in TaskFile::ids(receipts) {
        let task = StoredTask::load(receipts, &id).ok().flatten();
        if task.is_some_and(|task| task.is_closing && is_near(&task)) {
            wait_for_task(receipts, &id, || cancel.check().is_err());
        }
    }
}

/// Returns once `is_done`, or once the task has ended, died or been stopped, as by Ctrl+Z.
pub fn wait_for_task(receipts: &Path, id: &str, mut is_done: impl FnMut() -> bool) {
    let started = Instant::now();
    while !is_done() && TaskFile::is_beating(receipts, id) && started.elapsed() < PATIENCE {
        std::thread::sleep(Duration::from_millis(2));
    }
}
