//! The receipts that running tasks would get if they ended now. The tasks may be in any process.

use std::cmp::Reverse;
use std::path::Path;

use super::catalog::Catalog;
use crate::log::contents::Contents;
use crate::log::{ChangeLog, LogFile};
use crate::receipt::build::build_receipt;
use crate::receipt::closing;
use crate::receipt::net_change::{Replacements, net_changes};
use crate::receipt::records::StoredReceipt;
use crate::receipt::task_file::{StoredTask, TaskFile};
use crate::receipt::task_log::TaskLog;

/// Those of the project, the latest to start first.
pub fn all(catalog: &Catalog) -> Vec<StoredReceipt> {
    let ids = TaskFile::ids(&catalog.blobs.folder);
    let mut tasks: Vec<StoredTask> = ids.iter().filter_map(|id| task(catalog, id)).collect();
    tasks.retain(|task| {
        let source = task.options.source_cwd.as_deref();
        catalog.holds(source.map_or(task.places.root.as_path(), Path::new))
    });
    tasks.sort_by_key(|task| Reverse(task.created));
    tasks.iter().map(|task| so_far(catalog, task)).collect()
}

/// The one with this id, in whatever project.
pub fn get(catalog: &Catalog, id: &str) -> Option<StoredReceipt> {
    let ids = TaskFile::ids(&catalog.blobs.folder);
    let task = task(catalog, ids.iter().find(|known| *known == id)?)?;
    Some(so_far(catalog, &task))
}

fn task(catalog: &Catalog, id: &str) -> Option<StoredTask> {
    let folder = &catalog.blobs.folder;
    let has_ended =
        TaskFile::died_at(folder, id).is_some() || catalog.records.file(id, "json").exists();
    let task = (!has_ended).then(|| StoredTask::load(folder, id).ok()?)?;
    task.filter(|task| !task.is_closing)
}

/// Reads the logs without their lock and makes no scan, so the task neither waits nor is credited differently.
fn so_far(catalog: &Catalog, task: &StoredTask) -> StoredReceipt {
    let mut task_log = TaskLog::new(&task.id);
    for place in &task.places.all {
        let file = LogFile::of(&catalog.blobs.folder, &place.root, place.uses_git);
        let mut log = ChangeLog::new(file, &place.root);
        // The scan after the task's last call may still be running.
        let is_scanned = || log.catch_up().is_err() || !log.state.awaits_scan(&task.id);
        closing::wait_for_task(&catalog.blobs.folder, &task.id, is_scanned);
        if log.catch_up().is_ok() && log.state.tasks.contains_key(&task.id) {
            task_log.add(place, &log.state);
        }
    }
    let limits = task.options.limits.clone().unwrap_or_default();
    let mut contents = Contents::new(&catalog.agent_dir, limits);
    contents.is_preview = true;
    let replaced = Replacements::new();
    let changes = net_changes(&task_log, &replaced, &contents);
    let mut stored = build_receipt(task, &task_log, &task.id, &changes, &contents).stored;
    stored.receipt.created_at = stored.started_at.unwrap_or_default();
    stored
}
