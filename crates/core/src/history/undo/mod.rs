//! Undo and redo: a receipt's change, reversed or repeated, on the files as they are now.

pub(super) mod draft;
pub(super) mod file;
mod restorer;
mod selection;

pub(super) use restorer::Restorer;

use crate::base::json::{apply, kebab_choice, record};
use crate::receipt::Receipt;

/// Which way to go.
#[apply(kebab_choice)]
#[ts(rename = "RestoreDirection")]
#[allow(missing_docs)]
pub enum Direction {
    Undo,
    Redo,
}

/// What to undo or redo.
#[apply(record)]
pub struct RestoreRequest {
    /// The receipt's id.
    pub id: String,
    /// Which way.
    pub direction: Direction,
    /// Whether ambiguous files are included. By default they are left alone.
    pub ambiguous: Option<bool>,
    /// Only these files, from the repository root. By default all.
    pub paths: Option<Vec<String>>,
}

/// What happens to one file.
#[apply(kebab_choice)]
pub enum RestoreAction {
    /// It gets the exact bytes and mode on record.
    Restore,
    /// It is deleted.
    Delete,
    /// It was edited since, and those edits are kept.
    Merge,
    /// It is already as it should be.
    Unchanged,
    /// It is left alone: ambiguous and not confirmed, or not restorable.
    Skip,
    /// It keeps the whole change from happening.
    Conflict,
}

/// One file of an undo or redo.
#[apply(record)]
pub struct RestoreStep {
    /// From the repository root.
    pub path: String,
    /// What happens to it.
    pub action: RestoreAction,
    /// Whether another task may have made its change.
    pub ambiguous: bool,
    /// Why it is skipped, or conflicts.
    pub reason: Option<String>,
}

/// What an undo or redo does.
#[apply(record)]
pub struct RestorePlan {
    /// The receipt.
    pub receipt: Receipt,
    /// Each of the task's files.
    pub steps: Vec<RestoreStep>,
    /// The folders that are made, removed if they are then empty, or given another mode.
    pub folders: Vec<String>,
    /// The files whose undone change is still staged in git's index, which undo never touches.
    pub staged: Vec<String>,
}
