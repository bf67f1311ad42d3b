//! Undoing a stretch of a conversation's receipts as one change, and taking that back.

mod file;
mod record;
mod scope;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use itertools::Itertools;

use super::catalog::Catalog;
use super::selection::Selection;
use super::{Direction, RestoreAction, RestoreStep, RewindPlan, RewindRequest, outcome, running};
use crate::Result;
use crate::base::error::fail;
use crate::base::path::{self, RepoPath, some_of, sorted_names};
use crate::change::plan::{Plan, Planner};
use crate::change::{ChangeSet, Diff};
use crate::log::contents::Contents;
use crate::receipt::records::{StoredReceipt, Undone};
use crate::receipt::writers::Turn;
use crate::receipt::{Coverage, Notice, NoticeKind, Receipt, ReceiptLimits};
use crate::store::files;
use crate::store::project::Project;
use file::{OwnedStep, Rewinding};
pub use record::unrewind;
use scope::Scope;

pub fn rewind(catalog: &Catalog, request: &RewindRequest) -> Result<RewindPlan> {
    let (agent_dir, is_preview) = (&catalog.agent_dir, request.preview == Some(true));
    let mut notices = if is_preview {
        Vec::new()
    } else {
        outcome::roll_back_interrupted(agent_dir)
    };
    files::prepare(agent_dir, "receipts")?;
    // The turn is taken before the receipts are chosen, so that none can be undone in between.
    let root = Scope::of(catalog, request)?
        .root()
        .unwrap_or(catalog.project.clone());
    let (planner, turn) = (
        Planner::new(agent_dir, &root)?,
        Turn::take(agent_dir, &root)?,
    );
    // In this order, a task that ends in between is seen twice rather than never.
    let running = running::all(catalog);
    let scope = Scope::of(catalog, request)?;
    let is_covered = |task: &&StoredReceipt| {
        let mut covered = scope.receipts.iter();
        task.conversation().is_some()
            && covered.any(|(stored, _)| stored.conversation() == task.conversation())
    };
    if let Some(Receipt { label, id, .. }) =
        running.iter().find(is_covered).map(|task| &task.receipt)
    {
        fail!(
            Refused,
            "A task is writing in the conversation that would be rewound: {label} ({id}). Wait for it or cancel it, then try again."
        );
    }
    let is_expected = |receipt: &Receipt| {
        Path::new(&receipt.root).starts_with(&root)
            && request
                .expected
                .as_ref()
                .is_none_or(|ids| ids.contains(&receipt.id))
    };
    if !scope
        .receipts
        .iter()
        .all(|(stored, _)| is_expected(&stored.receipt))
    {
        fail!(
            Conflict,
            "Nothing was changed: another task has ended since the preview. Try again."
        );
    }

    (scope.receipts.iter()).try_for_each(|(stored, _)| stored.check_project())?;
    let mut rewind = Rewind::select(&scope, &root, request);
    let (plan, steps) = rewind.plan(planner, &Contents::new(agent_dir, unlimited()))?;
    turn.check(&plan)?;
    notices.extend(unseen(&scope));
    let mut outcome = RewindPlan {
        id: None,
        root: path::text(&root),
        receipts: receipts_of(&scope.receipts),
        steps,
        folders: sorted_names(plan.folders.keys()),
        staged: rewind
            .selections
            .iter()
            .flat_map(Selection::still_staged)
            .sorted()
            .dedup()
            .collect(),
        elsewhere: receipts_of(&scope.elsewhere),
        damaged: scope.damaged.clone(),
        notices,
    };
    let is_idle =
        |step: &RestoreStep| matches!(step.action, RestoreAction::Skip | RestoreAction::Unchanged);
    if is_preview || (outcome.folders.is_empty() && outcome.steps.iter().all(is_idle)) {
        return Ok(outcome);
    }
    if !scope.damaged.is_empty() && request.skip_damaged != Some(true) {
        let ids = some_of(&scope.damaged, 10);
        fail!(
            Damaged,
            "Nothing was changed: the rewind may cover receipts whose records are damaged: {ids}."
        );
    }

    let mut record = record::new(&plan, rewind.taken_back.clone());
    record.project = Project::at(&catalog.blobs.folder, &root);
    let mut records = vec![catalog.records.staged(&record)];
    for (id, paths) in rewind.taken_back {
        let mut undone = catalog.records.undone(&id);
        undone
            .files
            .extend(paths.into_iter().map(|path| (path, Diff::new(None, None))));
        records.push(catalog.records.staged_undone(&id, undone));
    }
    outcome::commit(&turn, &plan, &outcome.steps, "the rewind".into(), records)?;
    outcome.id = Some(record.receipt.id);
    Ok(outcome)
}

/// A rewind while it is planned.
struct Rewind<'a> {
    scope: &'a Scope,
    /// What is taken of each receipt of the scope.
    selections: Vec<Selection<'a>>,
    includes_ambiguous: bool,
    /// The files that the plan really takes back, by receipt.
    taken_back: BTreeMap<String, BTreeSet<RepoPath>>,
}

impl<'a> Rewind<'a> {
    fn select(scope: &'a Scope, root: &Path, request: &RewindRequest) -> Self {
        let confirmed = BTreeSet::from_iter(request.confirmed.iter().flatten());
        let mut rewind = Self {
            scope,
            selections: Vec::new(),
            includes_ambiguous: request.ambiguous == Some(true),
            taken_back: BTreeMap::new(),
        };
        for (stored, undone) in &scope.receipts {
            let paths = stored.edits.keys().merge(stored.steps.keys()).dedup();
            let prefix =
                RepoPath::between(root, Path::new(&stored.receipt.root)).unwrap_or_default();
            let candidates = paths.filter_map(|path| {
                let steps = stored.steps_in_effect(path, undone);
                let is_confirmed = confirmed.contains(&prefix.join(path.bytes()).to_string())
                    || steps
                        .iter()
                        .all(|step| rewind.confirms(step.ambiguous, &step.suspects));
                (!steps.is_empty()).then(|| (path.clone(), is_confirmed))
            });
            let mut selection = Selection::new(stored, root, candidates.collect());
            // A file that this task made may be the only copy of what a later one removed.
            let later = scope
                .receipts
                .iter()
                .filter(|(other, _)| other.receipt.created_at >= stored.started());
            selection.spare_only_copies(
                &later
                    .flat_map(|(other, _)| other.vanished.clone())
                    .collect(),
                undone,
            );
            selection.name_unrestorable(|path| !stored.steps.contains_key(path.as_bytes()));
            rewind.selections.push(selection);
        }
        rewind
    }

    /// Whether a step may be taken back. An ambiguous one needs no question if it must be the work of
    /// one of the covered tasks, whichever that was.
    fn confirms(&self, ambiguous: bool, suspects: &BTreeSet<String>) -> bool {
        !ambiguous
            || self.includes_ambiguous
            || (!suspects.is_empty() && suspects.is_subset(&self.scope.tasks))
    }

    /// Gives the plan, and what happens to each file in the end, followed by what is skipped.
    fn plan(
        &mut self,
        mut planner: Planner,
        contents: &Contents,
    ) -> Result<(Plan, Vec<RestoreStep>)> {
        let mut files = BTreeMap::new();
        for (path, steps) in self.steps_by_file() {
            let rewinding = file::plan(&mut planner, &path, steps, contents)?;
            let mut note = None;
            for (number, path) in &rewinding.owners {
                note = self.selections[*number]
                    .keep_aside(path, Direction::Undo, &mut planner)?
                    .or(note);
            }
            for (number, path) in &rewinding.unkept {
                self.selections[*number].skip(
                    path,
                    false,
                    "not restorable: a content that it had was not kept".into(),
                );
            }
            files.insert(path, (rewinding, note));
        }
        planner.add(self.folders_and_carried().reversed())?;
        let plan = planner.finish();

        let mut steps = outcome::describe(&plan);
        for (path, (rewinding, note)) in files {
            let Rewinding {
                owners,
                first,
                cancels_out,
                ..
            } = rewinding;
            let (file, id_of) = (&plan.files[&path], |number: usize| {
                &self.scope.receipts[number].0.receipt.id
            });
            let Some(step) = steps.get_mut(&path) else {
                continue;
            };
            let ids = some_of(
                &owners
                    .iter()
                    .map(|(number, _)| id_of(*number))
                    .collect_vec(),
                3,
            );
            step.reason = step
                .reason
                .take()
                .or(note)
                .map(|reason| format!("{ids}: {reason}"));
            if step.action == RestoreAction::Restore
                && file.diff.after.map(|left| left.id) != first.map(|first| first.id)
            {
                step.action = RestoreAction::Merge;
            }
            for (number, path) in owners.into_iter().filter(|_| file.changes() || cancels_out) {
                self.taken_back
                    .entry(id_of(number).clone())
                    .or_default()
                    .insert(path);
            }
        }
        let skipped = self.selections.iter().flat_map(|selection| {
            selection.skipped.iter().map(|step| RestoreStep {
                reason: step
                    .reason
                    .as_ref()
                    .map(|reason| format!("{}: {reason}", selection.stored.receipt.id)),
                ..step.clone()
            })
        });
        let steps = steps.into_values().chain(skipped).collect();
        Ok((plan, steps))
    }

    /// The chosen steps of all receipts, by the path that the plan gives their file.
    fn steps_by_file(&self) -> BTreeMap<RepoPath, Vec<OwnedStep>> {
        let mut by_file = BTreeMap::<_, Vec<_>>::new();
        for (number, selection) in self.selections.iter().enumerate() {
            let (stored, undone) = &self.scope.receipts[number];
            for path in &selection.files {
                let own = |step| OwnedStep {
                    step,
                    ended: stored.receipt.created_at,
                    owner: (number, path.clone()),
                };
                let steps = stored.steps_in_effect(path, undone).into_iter().map(own);
                by_file
                    .entry(selection.in_plan(path))
                    .or_default()
                    .extend(steps);
            }
        }
        by_file
    }

    /// What the receipts did to folders and to unread files, as one change.
    fn folders_and_carried(&self) -> ChangeSet {
        let (mut changes, mut steps) = (ChangeSet::default(), Vec::new());
        for selection in self.selections.iter().rev() {
            steps.extend(selection.folders(|step| self.confirms(step.ambiguous, &step.suspects)));
            changes.push_carried(selection.carried(true));
        }
        steps.sort_by_key(|(_, step)| step.order);
        for (path, step) in steps {
            changes.push_folder(path, step.diff);
        }
        changes
    }
}

/// What a rewind merges must be stored even if the store is full, since its transaction needs it.
fn unlimited() -> ReceiptLimits {
    ReceiptLimits {
        max_total_bytes: u64::MAX,
        ..ReceiptLimits::default()
    }
}

/// A warning for each reason why the covered tasks may have made changes that no receipt holds.
fn unseen(scope: &Scope) -> impl Iterator<Item = Notice> {
    let reasons = scope.receipts.iter().filter_map(|(stored, _)| {
        // A prompt that only ran commands there has left no receipt at all.
        let is_outside_git = stored.receipt.coverage == Coverage::FileTools;
        stored
            .unseen
            .as_deref()
            .or(is_outside_git.then_some("only the file tools are seen here"))
    });
    reasons.unique().map(|reason| {
        let text =
            format!("shell changes may not have been seen, and those are not rewound: {reason}");
        Notice::warning(NoticeKind::Incomplete, text)
    })
}

fn receipts_of(receipts: &[(StoredReceipt, Undone)]) -> Vec<Receipt> {
    receipts
        .iter()
        .map(|(stored, _)| stored.receipt.clone())
        .collect()
}
