//! Planning the undo or redo of receipts in one tree, and carrying the plan out as one transaction.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::draft::Draft;
use super::file::{self, Outcome, hash_of};
use super::selection::select;
use super::{Direction, RestoreAction, RestorePlan, RestoreRequest, RestoreStep};
use crate::base::error::fail;
use crate::base::json;
use crate::base::path::{RepoPath, some_of, sorted_names, word};
use crate::change::FileVersion;
use crate::log::observed::FolderChange;
use crate::receipt::records::{Edit, Records, StoredReceipt, UndoneFile};
use crate::receipt::writers;
use crate::store::blobs::Blobs;
use crate::store::files::Lock;
use crate::store::transaction;
use crate::worktree::scan_paths;
use crate::{Cancel, Result};

/// Each receipt that is added is planned on the tree as the earlier ones leave it.
pub struct Restorer {
    agent_dir: PathBuf,
    records: Records,
    draft: Draft,
    /// What each added receipt will have undone.
    undone: BTreeMap<String, BTreeMap<RepoPath, UndoneFile>>,
    conflicts: Vec<RestoreStep>,
    _locks: Vec<Lock>,
}

/// One receipt while it is planned.
struct Pass<'a> {
    draft: &'a mut Draft,
    /// The receipt's root, from the root of the draft.
    prefix: RepoPath,
    direction: Direction,
    undone: &'a mut BTreeMap<RepoPath, UndoneFile>,
}

impl Restorer {
    /// Fails if a task is writing under `root`, and keeps tasks out from then on.
    pub fn new(agent_dir: &Path, root: &Path) -> Result<Self> {
        let blobs = Blobs::at(agent_dir);
        let mut locks = vec![blobs.hold()?];
        let (records, receipts) = (Records::at(&blobs.folder), blobs.folder.clone());
        let draft = Draft::new(root, blobs)?;
        locks.extend(writers::exclude(&receipts, root)?);
        Ok(Self {
            agent_dir: agent_dir.into(),
            records,
            draft,
            undone: BTreeMap::new(),
            conflicts: Vec::new(),
            _locks: locks,
        })
    }

    /// Plans one receipt, whose root must be the restorer's or lie in it.
    pub fn add(&mut self, stored: &StoredReceipt, request: &RestoreRequest) -> Result<RestorePlan> {
        let (receipt, direction) = (&stored.receipt, request.direction);
        let undone = self.records.undone(&receipt.id);
        let selection = select(stored, request, &undone)?;
        let undone = self.undone.entry(receipt.id.clone()).or_insert_with(|| {
            undone
                .files
                .into_iter()
                .map(|file| (file.path.clone(), file))
                .collect()
        });
        let prefix =
            RepoPath::between(&self.draft.root, Path::new(&receipt.root)).unwrap_or_default();
        let mut pass = Pass {
            draft: &mut self.draft,
            prefix,
            direction,
            undone,
        };

        // Deletions come first, since a new file may need the place of a deleted one or of its folder.
        let mut edits = selection.edits;
        edits.sort_by_key(|edit| sides(edit, direction)[1].is_some());
        let mut steps = Vec::new();
        for edit in &edits {
            let mut step = pass.restore(edit)?;
            if edit.is_foreign
                && (direction == Direction::Redo
                    || matches!(step.action, RestoreAction::Restore | RestoreAction::Merge))
            {
                let kept = pass.keep_aside(edit, &receipt.id, &mut step)?;
                steps.extend(Some(kept).filter(|kept| kept.action != RestoreAction::Unchanged));
            }
            steps.push(step);
        }
        steps.sort_by(|left, right| left.path.cmp(&right.path));
        let folders = sorted_names(
            selection
                .folders
                .iter()
                .filter(|folder| pass.restore_folder(folder))
                .map(|folder| &folder.path),
        );
        self.conflicts.extend(
            steps
                .iter()
                .filter(|step| step.action == RestoreAction::Conflict)
                .cloned(),
        );
        steps.extend(selection.skipped);
        let staged = if direction == Direction::Undo {
            still_staged(Path::new(&receipt.root), &edits)
        } else {
            Vec::new()
        };
        Ok(RestorePlan {
            receipt: receipt.clone(),
            steps,
            folders,
            staged,
        })
    }

    /// The tree as the receipts that were added leave it.
    pub fn draft(&self) -> &Draft {
        &self.draft
    }

    /// Carries out all that was added, or nothing. `subject` completes "the undo of …".
    pub fn commit(self, direction: Direction, subject: &str) -> Result<()> {
        let verb = json::name(direction);
        if let Some(first) = self.conflicts.first() {
            let paths = some_of(
                &Vec::from_iter(self.conflicts.iter().map(|step| &step.path)),
                10,
            );
            fail!(
                Conflict,
                "Nothing was changed: the {verb} conflicts in {paths} ({}).",
                first.reason.as_deref().unwrap_or_default()
            );
        }
        self.draft
            .commit(&self.agent_dir, format!("the {verb} of {subject}"))?;
        for (id, files) in self.undone {
            // The files are restored, and without this list a redo still has the receipt to go by.
            drop(self.records.save_undone(&id, files.into_values().collect()));
        }
        Ok(())
    }
}

impl Pass<'_> {
    fn restore(&mut self, edit: &Edit) -> Result<RestoreStep> {
        transaction::check_path(&edit.path)?;
        let (path, [mut from, mut to]) = (
            self.prefix.join(edit.path.bytes()),
            sides(edit, self.direction),
        );
        let found = self.draft.get(&path, hash_of(from, to))?;
        if self.direction == Direction::Redo
            && let Some(undone) = self
                .undone
                .remove(&edit.path)
                .filter(|undone| undone.left == found && undone.found != found)
        {
            (from, to) = (undone.left, undone.found);
        }
        let (action, left, reason) = match file::plan(self.draft, &path, [found, from, to])? {
            Outcome::Unchanged => (RestoreAction::Unchanged, found, None),
            Outcome::Conflict(reason) => (RestoreAction::Conflict, found, Some(reason)),
            Outcome::Replace(action, new) => (action, new, None),
        };
        self.draft.set(&path, left);
        if self.direction == Direction::Undo
            && (left != found || !self.undone.contains_key(&edit.path))
        {
            self.undone.insert(
                edit.path.clone(),
                UndoneFile {
                    path: edit.path.clone(),
                    found,
                    left,
                },
            );
        }
        Ok(RestoreStep {
            path: edit.path.to_string(),
            action,
            ambiguous: edit.ambiguous,
            reason,
        })
    }

    /// Undo leaves a file from elsewhere beside the one that it replaced, and redo takes that copy away.
    fn keep_aside(&mut self, edit: &Edit, id: &str, step: &mut RestoreStep) -> Result<RestoreStep> {
        let copy = Edit {
            path: edit.path.with_suffix(&format!(".kept-{id}")),
            before: edit.after,
            after: None,
            ..edit.clone()
        };
        let mut kept = self.restore(&copy)?;
        if self.direction == Direction::Undo {
            step.reason = Some(format!(
                "what the task moved here may be the only copy, so it is kept as {}",
                word(&kept.path)
            ));
        } else if kept.action == RestoreAction::Conflict {
            kept.action = RestoreAction::Skip;
        }
        Ok(kept)
    }

    /// Gives whether anything is to be done. A folder that someone has changed since is left as it is.
    fn restore_folder(&mut self, folder: &FolderChange) -> bool {
        let path = self.prefix.join(folder.path.bytes());
        let (from, to) = match self.direction {
            Direction::Undo => (folder.after, folder.before),
            Direction::Redo => (folder.before, folder.after),
        };
        let found = self.draft.folder_mode(&path);
        let is_blocked = || {
            path.folders()
                .map(RepoPath::from)
                .chain([path.clone()])
                .any(|place| self.draft.has_file(&place))
        };
        let is_wanted = match to {
            None => found.is_some(),
            Some(_) => found == from && !is_blocked(),
        };
        if is_wanted {
            self.draft.set_folder(&path, to);
        }
        is_wanted
    }
}

/// The version to move from, and the one to move to.
fn sides(edit: &Edit, direction: Direction) -> [Option<FileVersion>; 2] {
    match direction {
        Direction::Undo => [edit.after, edit.before],
        Direction::Redo => [edit.before, edit.after],
    }
}

/// The files of which git's index holds the task's version, where HEAD does not.
fn still_staged(root: &Path, edits: &[&Edit]) -> Vec<String> {
    let paths: Vec<RepoPath> = edits.iter().map(|edit| edit.path.clone()).collect();
    let Some(state) = scan_paths(root, &paths, &Cancel::default())
        .ok()
        .filter(|state| state.root == root)
    else {
        return Vec::new();
    };
    let is_staged = |edit: &&&Edit| {
        let checkout = state.holder(&edit.path);
        let path = edit.path.below(&checkout.prefix).unwrap_or_default();
        let indexed = checkout
            .index
            .state
            .entry_by_path(path.into())
            .map(|entry| entry.id);
        let [before, after] =
            [edit.before, edit.after].map(|version| version.map(|version| version.id));
        // Any other version in the index is one that the user staged.
        checkout.staged.contains_key(path)
            && indexed != before
            && (indexed == after || before.is_none())
    };
    sorted_names(edits.iter().filter(is_staged).map(|edit| &edit.path))
}
