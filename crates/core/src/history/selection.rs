//! Which of a receipt's files and folders an undo or a rewind takes, and why it leaves the others.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use super::{Direction, RestoreAction, RestoreStep, doubt};
use crate::base::path::{RepoPath, some_of, sorted_names, word};
use crate::change::plan::Planner;
use crate::change::{Diff, FileVersion, Hunk};
use crate::receipt::records::{StoredReceipt, Undone};
use crate::receipt::steps::FolderStep;
use crate::worktree::scan_paths;
use crate::{Cancel, OrLog, Result};

pub struct Selection<'a> {
    pub stored: &'a StoredReceipt,
    /// The files that are taken, from the receipt's root.
    pub files: BTreeSet<RepoPath>,
    /// Those that are left as they are.
    pub skipped: Vec<RestoreStep>,
    /// The ambiguous files of which only these certain lines are taken.
    pub certain_lines: BTreeMap<RepoPath, Vec<Hunk>>,
    /// Where the receipt's root is, from the root of the plan.
    prefix: RepoPath,
}

impl<'a> Selection<'a> {
    /// Takes those `candidates` whose authorship is certain or confirmed, as their second part tells.
    pub fn new(stored: &'a StoredReceipt, root: &Path, candidates: Vec<(RepoPath, bool)>) -> Self {
        let mut selection = Self {
            stored,
            files: BTreeSet::new(),
            skipped: Vec::new(),
            certain_lines: BTreeMap::new(),
            prefix: RepoPath::between(root, Path::new(&stored.receipt.root)).unwrap_or_default(),
        };
        for (path, is_confirmed) in candidates {
            match is_confirmed {
                true => _ = selection.files.insert(path),
                false => selection.skip(&path, true, doubt::reason(false)),
            }
        }
        selection
    }

    /// A path of the receipt as the plan names it.
    pub fn in_plan(&self, path: &RepoPath) -> RepoPath {
        self.prefix.join(path.bytes())
    }

    pub fn skip(&mut self, path: &RepoPath, ambiguous: bool, reason: String) {
        self.files.remove(path);
        self.skipped.push(RestoreStep {
            path: self.in_plan(path).to_string(),
            action: RestoreAction::Skip,
            ambiguous,
            reason: Some(reason),
            command: self.command(path).filter(|_| ambiguous),
        });
    }

    /// Takes the certain `lines` of an ambiguous file. The rest is named as skipped, if there `is_a_question` about it.
    pub fn take_certain(&mut self, path: RepoPath, lines: Vec<Hunk>, is_a_question: bool) {
        if is_a_question {
            self.skip(&path, true, doubt::reason(true));
        }
        self.files.insert(path.clone());
        self.certain_lines.insert(path, lines);
    }

    /// Whether what is taken at `path` may be someone else's change.
    pub fn is_in_doubt(&self, path: &RepoPath) -> bool {
        let edit = self.stored.edits.get(path);
        edit.is_some_and(|edit| edit.step.ambiguous) && !self.certain_lines.contains_key(path)
    }

    /// The command that was running when the file at `path` changed in a way that is in doubt.
    fn command(&self, path: &RepoPath) -> Option<String> {
        let (name, steps) = (path.to_string(), self.stored.steps.get(path));
        let listed = self
            .stored
            .receipt
            .files
            .iter()
            .find(|file| file.path == name);
        let in_doubt = || steps?.iter().rfind(|step| step.ambiguous)?.command.clone();
        listed
            .and_then(|file| file.command.clone())
            .or_else(in_doubt)
    }

    /// Names the files that are not restorable, if `is_asked` is true of their paths.
    pub fn name_unrestorable(&mut self, is_asked: impl Fn(&str) -> bool) {
        // What moved with its folder moves back with it, and needs no stored content.
        let carried = self.stored.carried.iter().flat_map(|(old, new)| [old, new]);
        let carried: BTreeSet<String> = carried.map(RepoPath::to_string).collect();
        let is_asked = |path: &str| is_asked(path) && !carried.contains(path);
        for file in self
            .stored
            .receipt
            .own_files()
            .filter(|file| !file.restorable && is_asked(&file.path))
        {
            let reason = format!(
                "not restorable: {}",
                file.reason.as_deref().unwrap_or_default()
            );
            self.skip(&file.path.as_bytes().into(), false, reason);
        }
    }

    /// Leaves each file whose removal might destroy the only copy of something: a new file, if anything
    /// that was not kept has `vanished`, and a moved file whose source is not being put back.
    pub fn spare_only_copies(&mut self, vanished: &BTreeSet<RepoPath>, undone: &Undone) {
        let edits = &self.stored.edits;
        let gone = some_of(&sorted_names(vanished), 3);
        // Leaving one file can strand the next in a chain of moves.
        loop {
            let reason = |path: &RepoPath| match (
                &edits.get(path)?.moved_from,
                edits[path].step.diff.before,
            ) {
                (None, None) if !vanished.is_empty() => Some(format!(
                    "it may be the only copy of {gone}, which is gone and was not kept"
                )),
                (Some(source), _) => {
                    let comes_back = edits.contains_key(source) && self.files.contains(source);
                    (!comes_back && !undone.files.contains_key(source)).then(|| {
                        format!(
                            "its content came from {}, which is not being put back",
                            word(&source.to_string())
                        )
                    })
                }
                _ => None,
            };
            let spared = Vec::from_iter(
                self.files
                    .iter()
                    .filter_map(|path| Some((path.clone(), reason(path)?))),
            );
            if spared.is_empty() {
                return;
            }
            for (path, reason) in spared {
                self.skip(&path, false, reason);
            }
        }
    }

    /// The steps on folders, with paths as the plan names them. A folder that came or went with a chosen
    /// file is always among them, and any other only if `is_wanted` is true of all its steps.
    pub fn folders(
        &self,
        is_wanted: impl Fn(&FolderStep) -> bool,
    ) -> Vec<(RepoPath, &'a FolderStep)> {
        let holders: BTreeSet<&[u8]> = self.files.iter().flat_map(RepoPath::folders).collect();
        let chosen = self.stored.folders.iter().filter(|(path, steps)| {
            let came_or_went = steps.iter().any(|step| step.diff.sides().count() < 2);
            (came_or_went && holders.contains(path.bytes())) || steps.iter().all(&is_wanted)
        });
        chosen
            .flat_map(|(path, steps)| steps.iter().map(|step| (self.in_plan(path), step)))
            .collect()
    }

    /// The unread files and folders that move with the chosen files, as the plan names them. They move
    /// only if all the task's files around them do.
    pub fn carried(&self, is_whole: bool) -> BTreeMap<RepoPath, RepoPath> {
        let moves_along = |(_, new): &(&RepoPath, &RepoPath)| {
            let folder = RepoPath::from(new.folders().next_back().unwrap_or_default());
            let mut around = self.stored.edits.range(folder.descendants()).peekable();
            (is_whole || around.peek().is_some())
                && around.all(|(path, _)| self.files.contains(path))
        };
        let carried = self.stored.carried.iter().filter(moves_along);
        carried
            .map(|(old, new)| (self.in_plan(old), self.in_plan(new)))
            .collect()
    }

    /// If the task replaced the file at `path` by one from elsewhere, an undo leaves that one beside it,
    /// and a redo takes that copy away again. Gives what to say of it.
    pub fn keep_aside(
        &self,
        path: &RepoPath,
        direction: Direction,
        planner: &mut Planner,
    ) -> Result<Option<String>> {
        let Some(edit) = self.stored.edits.get(path).filter(|edit| edit.is_foreign) else {
            return Ok(None);
        };
        let copy = self
            .in_plan(path)
            .with_suffix(&format!(".kept-{}", self.stored.receipt.id));
        let diff = Diff::new(None, edit.step.diff.after);
        if direction == Direction::Undo {
            planner.add_file(&copy, diff)?;
            let name = word(&copy.to_string());
            return Ok(Some(format!(
                "what the task moved here may be the only copy, so it is kept as {name}"
            )));
        }
        if planner.is_made(&copy, diff)? {
            planner.add_file(&copy, diff.reversed())?;
        }
        Ok(None)
    }

    /// The chosen files of which git's index holds the task's version, where HEAD does not.
    pub fn still_staged(&self) -> Vec<String> {
        let root = Path::new(&self.stored.receipt.root);
        let paths = Vec::from_iter(self.files.iter().cloned());
        let state = scan_paths(root, &paths, &Cancel::default()).or_log("looking at git's index");
        let Some(state) = state.filter(|state| state.root == root) else {
            return Vec::new();
        };
        let is_staged = |path: &&RepoPath| {
            let (checkout, Some(edit)) = (state.holder(path), self.stored.edits.get(*path)) else {
                return false;
            };
            let inside = path.below(&checkout.prefix).unwrap_or_default();
            let indexed = checkout
                .index
                .state
                .entry_by_path(inside.into())
                .map(|entry| entry.id);
            let Diff { before, after } = edit.step.diff.map(|version: FileVersion| version.id);
            // Any other version in the index is one that the user staged.
            checkout.staged.contains_key(inside)
                && indexed != before
                && (indexed == after || before.is_none())
        };
        sorted_names(
            paths
                .iter()
                .filter(is_staged)
                .map(|path| self.in_plan(path)),
        )
    }
}
