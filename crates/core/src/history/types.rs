//! The records that callers give to the history and get from it.

use std::collections::BTreeMap;

use crate::base::json::{apply, kebab_choice, record};
use crate::change::{DiffLineKind, FileChange, Hunk, OnConflict};
use crate::receipt::{Notice, Receipt};

/// Which receipts to list.
#[apply(record)]
#[derive(Default)]
pub struct HistoryQuery {
    /// A folder of the project.
    pub cwd: String,
    /// A `file:line`, a file or folder that a receipt changed, or else words that must all occur in the
    /// receipt or in the lines that it added or removed.
    pub filter: Option<String>,
    /// Only the receipts of the prompts with these session entries.
    pub entries: Option<Vec<String>>,
    /// How many to give at most.
    pub most: u32,
}

/// Whether a receipt's changes are in the files.
#[apply(kebab_choice)]
pub enum ReceiptState {
    /// Its task has not ended, and the receipt holds the changes so far.
    Running,
    /// They are, unless they were edited since.
    Applied,
    /// Some of its files or lines were undone.
    PartlyUndone,
    /// All that can be undone was.
    Undone,
    /// They stayed in a workspace.
    Unapplied,
    /// They are held as the proposal with the receipt's id, until it is applied or discarded.
    Held,
}

/// One receipt in the history.
#[apply(record)]
pub struct HistoryEntry {
    /// The receipt. That of a running task is dated at its start, and has no patch yet.
    pub receipt: Receipt,
    /// Whether its changes are in the files.
    pub state: ReceiptState,
    /// Its files that are undone.
    pub undone_files: Vec<String>,
    /// The single lines that are undone, for each file that is only partly undone.
    pub undone_hunks: Option<BTreeMap<String, Vec<Hunk>>>,
    /// Its files that the query's path or the lookup's files mean.
    pub matched_files: Option<Vec<String>>,
}

/// The newest receipts that match a query.
#[apply(record)]
pub struct HistoryPage {
    /// Running tasks first, then held proposals, then the newest.
    pub entries: Vec<HistoryEntry>,
    /// How many match in all.
    pub total: u32,
    /// Who wrote the line, if the filter names one.
    pub blame: Option<super::LineBlame>,
}

/// A receipt, as a person names it.
#[apply(record)]
#[derive(Default)]
pub struct ReceiptLookup {
    /// A folder of the project.
    pub cwd: String,
    /// A receipt's id, or a task's name, label, agent or run id. By default the newest receipt.
    /// Several names with commas between them mean those receipts together.
    pub name: Option<String>,
    /// Whether it means all the receipts of `conversation` and of `entries` together, in place of a name.
    pub all: Option<bool>,
    /// With `all`, the session's entries, some of which a fork has inherited.
    pub entries: Option<Vec<String>>,
    /// The id of the user's Pi session, whose tasks come first when a name is shared.
    pub conversation: Option<String>,
    /// Some of its files or folders: from its root, from `cwd`, or absolute.
    pub files: Option<Vec<String>>,
}

/// The files and hunks of a receipt that a person has named.
#[apply(record)]
pub struct ChosenChanges {
    /// The receipt.
    pub entry: HistoryEntry,
    /// The files that were named whole.
    pub paths: Option<Vec<String>>,
    /// The hunks that were named by a line.
    pub hunks: Option<BTreeMap<String, Vec<Hunk>>>,
}

/// Files that a receipt is wrongly credited with.
#[apply(record)]
pub struct DisownRequest {
    /// The receipt's id.
    pub id: String,
    /// The files, from the repository root.
    pub paths: Vec<String>,
}

/// A receipt's changes, laid out for review.
#[apply(record)]
pub struct ReceiptDiff {
    /// The receipt.
    pub entry: HistoryEntry,
    /// Its files by path, with the generated ones and then those that others changed at the end.
    pub files: Vec<FileDiff>,
}

/// One file of a diff. A renamed file is one, under its new path.
#[apply(record)]
pub struct FileDiff {
    /// From the receipt's root.
    pub path: String,
    /// Its old path, if it was renamed.
    pub renamed_from: Option<String>,
    /// How it changed.
    pub change: FileChange,
    /// How many lines were added. A renamed file is compared with its old content.
    pub lines_added: u64,
    /// How many lines were removed.
    pub lines_removed: u64,
    /// Whether the task is credited with it.
    pub is_own: bool,
    /// Whether it is a lockfile or is generated, and so is folded.
    pub is_generated: bool,
    /// What the hunks do not show.
    pub notes: Vec<String>,
    /// Unset if the diff was too long to hold this file. A diff of the file alone has them.
    pub hunks: Option<Vec<DiffHunk>>,
}

/// Changed lines, with the lines around them.
#[apply(record)]
pub struct DiffHunk {
    /// As in a patch: `@@ -1,3 +1,4 @@`.
    pub header: String,
    /// The lines that it covers, by which a request names it.
    pub range: Hunk,
    /// The smallest parts that it can be split into: each is one line that was added, removed or changed.
    pub single_lines: Vec<Hunk>,
    /// Its lines.
    pub lines: Vec<DiffLine>,
    /// In a diff of several receipts, who wrote it: each task's label, by its receipt's id.
    pub authors: Option<BTreeMap<String, String>>,
}

/// One line of a hunk.
#[apply(record)]
pub struct DiffLine {
    /// What became of it.
    pub kind: DiffLineKind,
    /// Its number in the new file, or in the old one if it was removed.
    pub number: u64,
    /// Its text, with control characters made visible. Every second part is a run of changed words.
    pub parts: Vec<String>,
}

/// Which way to go.
#[apply(kebab_choice)]
#[derive(Default)]
#[ts(rename = "RestoreDirection")]
#[allow(missing_docs)]
pub enum Direction {
    #[default]
    Undo,
    Redo,
}

/// What to undo or redo.
#[apply(record)]
#[derive(Default)]
pub struct RestoreRequest {
    /// The receipt's id.
    pub id: String,
    /// Which way.
    pub direction: Direction,
    /// Whether ambiguous files are included. By default they are left alone.
    pub ambiguous: Option<bool>,
    /// The ambiguous files that are included even so.
    pub confirmed: Option<Vec<String>>,
    /// `stop`, if unset.
    pub on_conflict: Option<OnConflict>,
    /// Only these files, from the repository root. By default all.
    pub paths: Option<Vec<String>>,
    /// Of the files that are named here, only these hunks. Without `paths`, no other file is included.
    pub hunks: Option<BTreeMap<String, Vec<Hunk>>>,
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
    /// For an ambiguous file that is skipped, the command that was running when it changed.
    pub command: Option<String>,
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
    /// For each file of which hunks were chosen, the receipt's lines in them, each after its `+` or `-`. A long
    /// list is cut short, and a file whose content is private has none.
    pub lines: BTreeMap<String, Vec<String>>,
    /// The later receipts that it conflicts with, newest first.
    pub later: Vec<Receipt>,
    /// Whether a conflict can be written between markers.
    pub can_mark: bool,
    /// The files whose undone change is still staged in git's index, which undo never touches.
    pub staged: Vec<String>,
    /// What else the user must hear.
    pub notices: Vec<Notice>,
}

/// Which receipts to rewind.
#[apply(record)]
#[derive(Default)]
pub struct RewindRequest {
    /// A folder of the project.
    pub cwd: String,
    /// The first receipt to undo. Without it, the receipts of `entries` are undone.
    pub id: Option<String>,
    /// The id of the user's Pi session.
    pub conversation: Option<String>,
    /// With `id`, the entries of that session, some of which a fork has inherited. Without, those to rewind.
    pub entries: Vec<String>,
    /// Whether to include the changes that someone outside the rewind may have made.
    pub ambiguous: Option<bool>,
    /// The files whose ambiguous changes are included even so, as the plan names them.
    pub confirmed: Option<Vec<String>>,
    /// Whether only to plan it.
    pub preview: Option<bool>,
    /// The receipts that its preview named. If there are others by now, it is refused.
    pub expected: Option<Vec<String>>,
    /// Whether to go ahead without the records that its preview named as damaged. By default it is refused.
    pub skip_damaged: Option<bool>,
}

/// Which rewind to take back.
#[apply(record)]
#[derive(Default)]
pub struct UnrewindRequest {
    /// A folder of the project.
    pub cwd: String,
    /// By default, the project's newest rewind that is still in effect.
    pub id: Option<String>,
    /// Whether only to plan it.
    pub preview: Option<bool>,
}

/// What a rewind does, or taking one back.
#[apply(record)]
#[derive(Default)]
pub struct RewindPlan {
    /// The rewind's id. Unset until it is carried out, and if it changes nothing.
    pub id: Option<String>,
    /// The folder that the paths start from.
    pub root: String,
    /// The receipts that are undone or put back, newest first.
    pub receipts: Vec<Receipt>,
    /// What happens to each file in the end, and each change that is skipped.
    pub steps: Vec<RestoreStep>,
    /// The folders that are made, removed if they are then empty, or given another mode.
    pub folders: Vec<String>,
    /// The files whose undone change is still staged in git's index.
    pub staged: Vec<String>,
    /// The conversation's receipts that are of another project, and so need their own undo.
    pub elsewhere: Vec<Receipt>,
    /// The ids of records that cannot be read, and that may be of receipts which the rewind should cover.
    pub damaged: Vec<String>,
    /// What else the user must hear, such as changes that no receipt could see.
    pub notices: Vec<Notice>,
}
