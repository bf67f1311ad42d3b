//! Undo and redo: a receipt's change set, reversed or repeated, on the files as they are now.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use super::selection::Selection;
use super::{Direction, RestoreAction, RestorePlan, RestoreRequest, outcome};
use crate::Result;
use crate::base::error::fail;
use crate::base::json;
use crate::base::path::{RepoPath, sorted_names};
use crate::change::plan::Planner;
use crate::change::{ChangeSet, Diff, FileVersion, Hunk, hunks};
use crate::receipt::records::{Records, StoredReceipt, Undone};
use crate::receipt::steps::Step;
use crate::store::blobs::Blobs;

pub fn restore(
    agent_dir: &Path,
    request: &RestoreRequest,
    is_preview: bool,
) -> Result<RestorePlan> {
    let notices = if is_preview {
        Vec::new()
    } else {
        outcome::roll_back_interrupted(agent_dir)
    };
    let (blobs, RestoreRequest { id, direction, .. }) = (Blobs::at(agent_dir), request);
    let (records, verb, is_undo) = (
        Records::at(&blobs.folder),
        json::name(direction),
        *direction == Direction::Undo,
    );
    let stored = records.load(id)?;
    if !stored.receipt.applied {
        fail!(
            Refused,
            "There is nothing to {verb}: the changes of receipt {id} stayed in a workspace, and never reached your files."
        );
    }
    stored.check_project()?;
    let root = Path::new(&stored.receipt.root);
    let (mut planner, _locks) = (
        Planner::new(agent_dir, root)?,
        outcome::lock(agent_dir, root)?,
    );
    let mut undone = records.undone(id);
    let selection = select(&stored, request, &undone)?;
    let hunks_of = |path: &RepoPath| request.hunks.as_ref()?.get(&path.to_string());

    let mut notes = BTreeMap::new();
    for path in &selection.files {
        let edit = stored.edits[path].step.diff;
        let diff = match (hunks_of(path), undone.files.get(path)) {
            (Some(chosen), _) => {
                select_hunks(edit, chosen, is_undo, &blobs).map_err(|error| error.about(path))?
            }
            _ if is_undo => edit.reversed(),
            (_, Some(done)) if done.before != done.after => done.reversed(),
            _ => edit,
        };
        if stored.edits[path].is_foreign && !(is_undo && planner.is_made(path, diff)?) {
            notes.insert(path, selection.keep_aside(path, *direction, &mut planner)?);
        }
        planner.add_file(path, diff)?;
    }
    let (is_whole, is_confirmed) = (
        request.paths.is_none() && request.hunks.is_none(),
        request.ambiguous == Some(true),
    );
    let mut around = ChangeSet {
        carried: selection.carried(is_whole),
        ..ChangeSet::default()
    };
    for (path, step) in selection.folders(|step| is_whole && (is_confirmed || !step.ambiguous)) {
        around.push_folder(path, step.diff);
    }
    planner.add(if is_undo { around.reversed() } else { around })?;
    let plan = planner.finish();

    let mut steps = outcome::describe(&plan);
    steps.retain(|path, step| {
        selection.files.contains(path) || step.action != RestoreAction::Unchanged
    });
    for (path, step) in &mut steps {
        step.ambiguous = stored
            .edits
            .get(path)
            .is_some_and(|edit| edit.step.ambiguous);
        step.reason = step.reason.take().or(notes.remove(path).flatten());
    }
    let steps = Vec::from_iter(steps.into_values().chain(selection.skipped.clone()));
    if !is_preview {
        for path in &selection.files {
            let (done, is_part) = (plan.files[path].diff, hunks_of(path).is_some());
            mark(&mut undone, &stored, path, done, *direction, is_part);
        }
        let marks = vec![records.staged_undone(id, undone)];
        outcome::commit(
            agent_dir,
            &plan,
            &steps,
            format!("the {verb} of receipt {id}"),
            marks,
        )?;
    }
    Ok(RestorePlan {
        steps,
        folders: sorted_names(plan.folders.keys()),
        staged: if is_undo {
            selection.still_staged()
        } else {
            Vec::new()
        },
        notices,
        receipt: stored.receipt,
    })
}

/// The files that the request asks for and that may be changed.
fn select<'a>(
    stored: &'a StoredReceipt,
    request: &RestoreRequest,
    undone: &Undone,
) -> Result<Selection<'a>> {
    let receipt = &stored.receipt;
    let own: BTreeSet<&str> = receipt.own_files().map(|file| file.path.as_str()).collect();
    let with_hunks = request.hunks.iter().flat_map(BTreeMap::keys);
    let mut asked: BTreeSet<&str> = match (&request.paths, &request.hunks) {
        (None, None) => own.clone(),
        (paths, _) => paths
            .iter()
            .flatten()
            .chain(with_hunks)
            .map(String::as_str)
            .collect(),
    };
    if let Some(unknown) = asked.difference(&own).next() {
        fail!(NotFound, "Receipt {} has no file '{unknown}'.", receipt.id);
    }
    // A rename is undone as a whole.
    let renamed = receipt
        .files
        .iter()
        .filter(|file| asked.contains(file.path.as_str()));
    asked.extend(Vec::from_iter(
        renamed.filter_map(|file| file.moved_from.as_deref()),
    ));

    let is_undo = request.direction == Direction::Undo;
    let edits = stored
        .edits
        .iter()
        .filter(|(path, _)| asked.contains(path.to_string().as_str()));
    let candidates = edits.filter_map(|(path, edit)| {
        let is_confirmed = !edit.step.ambiguous || request.ambiguous == Some(true);
        // An ambiguous file that is undone already, or that an undo left alone, is nothing to ask about.
        let is_settled = !undone.files.is_empty() && undone.files.contains_key(path) == is_undo;
        (is_confirmed || !is_settled).then(|| (path.clone(), is_confirmed))
    });
    let mut selection = Selection::new(stored, Path::new(&receipt.root), candidates.collect());
    if is_undo {
        selection.spare_only_copies(&stored.vanished, undone);
    }
    selection.name_unrestorable(|path| asked.contains(path));
    Ok(selection)
}

/// The change that undoes or redoes only the `chosen` hunks of `edit`.
fn select_hunks(
    edit: Diff<FileVersion>,
    chosen: &[Hunk],
    is_undo: bool,
    blobs: &Blobs,
) -> Result<Diff<FileVersion>> {
    match is_undo {
        true => hunks::select(
            edit.reversed(),
            &Vec::from_iter(chosen.iter().map(|hunk| hunk.reversed())),
            blobs,
        ),
        false => hunks::select(edit, chosen, blobs),
    }
}

/// Notes in `undone` that an undo or redo, of the whole file or a part, did `done` at `path`. Only what
/// was really taken back counts as undone: on another branch, the change may never have been there.
fn mark(
    undone: &mut Undone,
    stored: &StoredReceipt,
    path: &RepoPath,
    done: Diff<FileVersion>,
    direction: Direction,
    is_part: bool,
) {
    let (edit, has_changed) = (stored.edits[path].step.diff, done.before != done.after);
    let goal = if direction == Direction::Undo {
        edit.before
    } else {
        edit.after
    };
    let is_complete = !is_part || done.after.map(|left| left.id) == goal.map(|goal| goal.id);
    if !has_changed && (direction == Direction::Undo || is_part) {
        return;
    }
    let was_partly = undone.partly.remove(path);
    if direction == Direction::Undo && is_complete {
        let whole = if was_partly {
            Diff::new(None, None)
        } else {
            done
        };
        undone.files.insert(path.clone(), whole);
        return;
    }
    // A later rewind must find this change in its place among those of the tasks.
    if has_changed {
        let mut steps = stored.steps_in_effect(path, undone);
        steps.push(Step::certain(outcome::order_now(), done.map(Into::into)));
        undone.steps.insert(path.clone(), steps);
    }
    undone.files.remove(path);
    undone.partly.extend((!is_complete).then(|| path.clone()));
}
