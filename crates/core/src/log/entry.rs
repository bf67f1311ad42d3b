//! The entries of a change log. Each is one line of JSON.

use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use super::tree::TreeDelta;
use super::unkept::UnkeptChange;
use crate::base::path::RepoPath;
use crate::command::Effects;
use crate::disk::Moment;
use crate::log::observed::{FolderChange, ObservedChange};

/// A task's id, which is also its receipt's.
pub type TaskId = String;

/// One line of a change log.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Entry {
    /// A task is about to make its first call. What the next whole scan finds is what it starts from.
    TaskJoined {
        task: TaskId,
        info: TaskInfo,
    },
    CallOpened(Call),
    /// A call has ended. `was_scanned` tells whether the entry before this one is a scan of all that the call can have changed.
    CallClosed {
        task: TaskId,
        id: String,
        was_scanned: bool,
        /// Set if that scan comes later. See [`Call::ended_at`].
        #[serde(default, skip_serializing_if = "Option::is_none")]
        ended_at: Option<Moment>,
    },
    Scanned(Box<ScanEntry>),
    /// A scan that `task` needed could not be made.
    ScanFailed {
        task: TaskId,
        reason: String,
    },
    /// The task's process is gone. It was last seen alive at this time.
    ProcessDied {
        task: TaskId,
        alive_until: Moment,
    },
    /// The task's work is over, so later changes are none of the task's business.
    TaskStopped {
        task: TaskId,
        /// Set if its full scan comes later. What that finds changed before this time still counts.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        at: Option<Moment>,
    },
    /// The task's receipt is stored, so the log need not keep its changes.
    TaskEnded {
        task: TaskId,
        at: Moment,
    },
}

/// What the other tasks of a log need to know of a task.
#[skip_serializing_none]
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct TaskInfo {
    pub label: String,
    /// The folder of the repository that the task works in. It is not credited with changes outside.
    pub territory: RepoPath,
    /// The real path of the task's folder, from which its write scope counts.
    pub cwd: String,
    pub writes: Option<Vec<String>>,
}

/// A tool call that can write.
#[skip_serializing_none]
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Call {
    pub task: TaskId,
    pub id: String,
    /// The only files that the call can change, sorted. `None` for a shell.
    pub targets: Option<Vec<RepoPath>>,
    /// Whether the call edits text that the agent has seen, rather than replacing it.
    pub is_edit: bool,
    /// Whatever the call creates is born no earlier than this.
    pub opened_at: Moment,
    /// Set once it has ended ahead of its scan. Whatever it wrote is older than this, and no later write is.
    pub ended_at: Option<Moment>,
    /// Whether a scan was missed at its start or its end. The next one may then find changes that were
    /// made outside the call.
    pub is_blurred: bool,
    /// Its command on one line, or its tool's name. It may hold a secret.
    pub label: Option<String>,
    /// What it may do. Unset for a file tool, and if its caller did not say what it runs.
    pub effects: Option<Effects>,
    /// Whether the user typed it, so that what it changes is no task's.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_users: bool,
    /// Whether a scan has found it open for longer than a brief call is.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_long: bool,
}

/// A move of HEAD to a commit that was not written just then.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Move {
    /// Where the repository is in the tree.
    pub repository: RepoPath,
    /// The branch or commit that HEAD left, and the one that it reached.
    pub from: String,
    pub to: String,
    /// Whether HEAD left its branch, rather than the branch moving with it.
    pub is_checkout: bool,
}

/// What one scan found.
#[skip_serializing_none]
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ScanEntry {
    pub started: Moment,
    /// The paths that were looked at. `None` for the whole tree.
    pub paths: Option<Vec<RepoPath>>,
    pub delta: TreeDelta,
    /// The files that changed. Empty while no task is running, since nobody will ask.
    pub changes: Vec<ObservedChange>,
    pub folder_changes: Vec<FolderChange>,
    #[serde(default)]
    pub unkept_changes: Vec<UnkeptChange>,
    /// The repositories in which a commit was written.
    #[serde(rename = "movedHeads")]
    pub commits: Vec<RepoPath>,
    /// The other moves of HEAD. What they checked out is not among the changes.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub moves: Vec<Move>,
    /// The files whose uncommitted content is now committed.
    pub newly_committed: Vec<RepoPath>,
    /// Why a part of the tree could not be seen.
    pub blind_spot: Option<String>,
}
