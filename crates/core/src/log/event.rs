//! A change to a file or a folder, with who made it.

use std::collections::BTreeMap;

use gix_hash::ObjectId;
use serde::{Deserialize, Serialize};
use serde_with::{DisplayFromStr, serde_as, skip_serializing_none};

use super::entry::TaskId;
use super::observed::{FolderChange, ObservedChange, ObservedVersion};
use crate::base::path::RepoPath;

/// A change, and who made it.
#[skip_serializing_none]
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Event {
    /// Events of one scan share this number.
    pub scan: u64,
    /// When that scan was made, in microseconds since 1970. It rises from scan to scan even if the clock
    /// is set back, so it orders changes after their log is gone. Unset in a log that release 0.2.0 wrote.
    pub order: Option<i64>,
    pub change: ObservedChange,
    pub by: Authorship,
    pub origin: Option<Origin>,
    /// The task that left the file as the change found it.
    pub previous_writer: Option<Writer>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct FolderEvent {
    pub scan: u64,
    pub order: Option<i64>,
    pub change: FolderChange,
    pub by: Authorship,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Authorship {
    /// The tasks on whose receipts the change goes.
    pub authors: Vec<TaskId>,
    /// Those, and any others whose shells can have made it.
    pub able: Vec<TaskId>,
    pub is_certain: bool,
    /// Whether one of `able` surely made it, even if it is not known which.
    #[serde(default)]
    pub is_by_one_of_them: bool,
    /// Whether that holds only as long as their open calls stay brief.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub needs_brevity: bool,
    /// Whether it lies outside its authors' write scopes.
    pub is_out_of_scope: bool,
    pub by_shell: bool,
    pub by_edit: bool,
    /// The [`label`](super::Call::label) of each author's call.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub commands: BTreeMap<TaskId, String>,
}

/// Where the file that a change put at a path came from.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Origin {
    /// The call is known to have created it.
    Created,
    MovedFrom(RepoPath),
    /// It may have existed before, out of sight, and this may be its only copy.
    Unknown,
}

/// The last task to change a file.
#[serde_as]
#[skip_serializing_none]
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Writer {
    pub task: TaskId,
    /// The file as that task first found it.
    pub found: Option<ObservedVersion>,
    /// The content that it left.
    #[serde_as(as = "Option<DisplayFromStr>")]
    pub left: Option<ObjectId>,
    /// Whether the user may have made that change instead.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub may_be_user: bool,
}

impl Authorship {
    pub fn includes(&self, task: &str) -> bool {
        self.authors.iter().any(|author| author == task)
    }
}
