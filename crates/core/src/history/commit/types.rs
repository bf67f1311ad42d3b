//! The records of staging and committing.

use std::collections::BTreeMap;

use crate::base::json::{apply, record};
use crate::change::{FileChange, Hunk};
use crate::history::RestoreStep;
use crate::receipt::Receipt;

/// Whose lines to stage or commit.
#[apply(record)]
#[derive(Default)]
pub struct CommitRequest {
    /// A folder of the project.
    pub cwd: String,
    /// A receipt's id, or several with commas between them.
    pub id: String,
    /// Only these files, from the repository root. By default all.
    pub paths: Option<Vec<String>>,
    /// Of the files that are named here, only these hunks. Without `paths`, no other file is included.
    pub hunks: Option<BTreeMap<String, Vec<Hunk>>>,
    /// Whether ambiguous files are included. By default they are left out.
    pub ambiguous: Option<bool>,
    /// The ambiguous files that are included even so.
    pub confirmed: Option<Vec<String>>,
    /// The commit's message. By default, the tasks' prompts.
    pub message: Option<String>,
    /// Whether only to plan it.
    pub preview: Option<bool>,
}

/// What staging or committing does.
#[apply(record)]
pub struct CommitPlan {
    /// The receipts, oldest first.
    pub receipts: Vec<Receipt>,
    /// The files that change, in the index for staging and from HEAD for a commit.
    pub files: Vec<CommittedFile>,
    /// The files that are left out or that conflict, each with its reason.
    pub steps: Vec<RestoreStep>,
    /// Other receipts on whose lines these build. Including them ends at least one conflict.
    pub needs: Vec<Receipt>,
    /// The commit's message.
    pub message: String,
    /// The new commit's id, once it is made.
    pub commit: Option<String>,
    /// What went wrong after the commit was made.
    pub warning: Option<String>,
}

/// One file that is staged or committed.
#[apply(record)]
pub struct CommittedFile {
    /// From the repository root.
    pub path: String,
    /// How it changes.
    pub change: FileChange,
    /// How many lines are added. Zero for a binary or very large file.
    pub lines_added: u64,
    /// How many lines are removed, counted as `linesAdded` is.
    pub lines_removed: u64,
}
