//! Undo and redo: a receipt's change set, reversed or repeated, on the files as they are now.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use super::held::Holding;
use super::partial::{self, Taking};
use super::selection::Selection;
use super::{Direction, RestoreAction, RestorePlan, RestoreRequest, doubt, later, outcome};
use crate::Result;
use crate::base::error::fail;
use crate::base::json;
use crate::base::path::{RepoPath, sorted_names};
use crate::change::plan::Planner;
use crate::change::{ChangeSet, Diff, FileVersion, OnConflict};
use crate::log::contents::Contents;
use crate::receipt::ReceiptLimits;
use crate::receipt::records::{Records, StoredReceipt, Undone};
use crate::receipt::steps::Step;
use crate::receipt::writers::Turn;
use crate::store::blobs::Blobs;

pub fn restore(
    agent_dir: &Path,
    request: &RestoreRequest,
    is_preview: bool,
) -> Result<RestorePlan> {
    let mut notices = if is_preview {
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
    let holding = Holding::open(agent_dir, &stored)?;
    let root = Path::new(&stored.receipt.root);
    let (mut planner, turn) = (Planner::new(agent_dir, root)?, Turn::take(agent_dir, root)?);
    let on_conflict = request.on_conflict.unwrap_or_default();
    if on_conflict == OnConflict::Markers {
        planner.write_markers(&format!("{verb} of {id}"));
    }
    let mut undone = records.undone(id);
    let renames = match request.hunks.is_some() || !undone.partly.is_empty() {
        true => partial::renames(&stored, &blobs),
        false => BTreeMap::new(),
    };
    let contents = Contents::new(agent_dir, ReceiptLimits::default());
    let selection = select(&stored, request, &undone, &renames, &contents)?;

    let (mut notes, mut takings) = (BTreeMap::new(), BTreeMap::new());
    for path in &selection.files {
        let chosen = (request.hunks.as_ref()).and_then(|hunks| hunks.get(&path.to_string()));
        let chosen = chosen.or(selection.certain_lines.get(path));
        let file = (path, renames.get(path));
        let taking = partial::take((&stored, &undone), file, chosen, *direction, &blobs)
            .map_err(|error| error.about(path))?;
        if stored.edits[path].is_foreign
            && taking.partly.is_none()
            && !(is_undo && planner.is_made(path, taking.diff)?)
        {
            notes.insert(path, selection.keep_aside(path, *direction, &mut planner)?);
        }
        planner.add_file(path, taking.diff)?;
        takings.insert(path, taking);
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
    turn.check(&plan)?;
    takings.retain(|path, _| plan.files[*path].conflict.is_none());

    let mut steps = outcome::describe(&plan);
    let later = later::name(agent_dir, &stored, &plan, &mut steps);
    steps.retain(|path, step| {
        selection.files.contains(path) || step.action != RestoreAction::Unchanged
    });
    for (path, step) in &mut steps {
        step.ambiguous = selection.is_in_doubt(path);
        step.reason = step.reason.take().or(notes.remove(path).flatten());
        if step.action == RestoreAction::Conflict && on_conflict != OnConflict::Stop {
            (step.action, step.ambiguous) = (RestoreAction::Skip, false);
        }
    }
    let steps = Vec::from_iter(steps.into_values().chain(selection.skipped.clone()));
    if !is_preview {
        for (path, taking) in &takings {
            let done = plan.files[*path].diff;
            mark(&mut undone, &selection, path, done, *direction, taking);
        }
        let mut marks = match &holding {
            Some(holding) => holding.records(&plan, &undone, &mut notices)?,
            None => Vec::new(),
        };
        marks.push(records.staged_undone(id, undone));
        outcome::commit(
            &turn,
            &plan,
            &steps,
            format!("the {verb} of receipt {id}"),
            marks,
        )?;
    }
    takings.retain(|path, taking| plan.files[*path].changes() && !taking.quoted.is_empty());
    Ok(RestorePlan {
        steps,
        lines: (takings.into_iter())
            .map(|(path, taking)| (path.to_string(), taking.quoted))
            .collect(),
        later,
        can_mark: plan.conflicts().any(|(_, conflict)| conflict.can_mark()),
        folders: sorted_names(plan.folders.keys()),
        staged: if is_undo {
            selection.still_staged()
        } else {
            Vec::new()
        },
        notices,
        receipt: stored.receipt.clone(),
    })
}

/// The files that the request asks for and that may be changed.
fn select<'a>(
    stored: &'a StoredReceipt,
    request: &RestoreRequest,
    undone: &Undone,
    renames: &BTreeMap<RepoPath, RepoPath>,
    contents: &Contents,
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
    // A rename is undone as a whole. Lines of a renamed file are undone in its new place, and redone there too.
    let is_undo = request.direction == Direction::Undo;
    let has_hunks =
        |name: &str| (request.hunks.as_ref()).is_some_and(|hunks| hunks.contains_key(name));
    let by_lines = renames
        .iter()
        .filter(|(new, _)| has_hunks(&new.to_string()));
    let staying = BTreeSet::from_iter(by_lines.clone().filter(|_| is_undo).map(|(new, _)| new));
    let sources = Vec::from_iter(
        by_lines
            .filter(|_| !is_undo)
            .map(|(_, old)| old.to_string()),
    );
    let renamed = (receipt.files.iter())
        .filter(|file| asked.contains(file.path.as_str()) && !has_hunks(&file.path))
        .filter_map(|file| file.moved_from.as_deref());
    asked.extend(Vec::from_iter(renamed));
    asked.extend(sources.iter().map(String::as_str));

    let confirmed = BTreeSet::from_iter(request.confirmed.iter().flatten());
    let edits = stored
        .edits
        .iter()
        .filter(|(path, _)| asked.contains(path.to_string().as_str()));
    let mut parts = Vec::new();
    let candidates = edits.filter_map(|(path, edit)| {
        let is_confirmed = !edit.step.ambiguous
            || request.ambiguous == Some(true)
            || confirmed.contains(&path.to_string());
        // An ambiguous file that is undone already, or that an undo left alone, is nothing to ask about.
        let is_settled = !undone.files.is_empty() && undone.files.contains_key(path) == is_undo;
        if !is_confirmed
            && !has_hunks(&path.to_string())
            && let Some(lines) = doubt::certain_lines(stored, path, contents)
        {
            let is_rest_undone = undone.files.contains_key(path)
                || (undone.partly.get(path).into_iter().flatten())
                    .any(|line| !lines.contains(line));
            let is_a_question = if is_undo {
                !undone.files.contains_key(path)
            } else {
                is_rest_undone
            };
            parts.push((path.clone(), lines, is_a_question));
            return None;
        }
        (is_confirmed || !is_settled).then(|| (path.clone(), is_confirmed))
    });
    let mut selection = Selection::new(stored, Path::new(&receipt.root), candidates.collect());
    for (path, lines, is_a_question) in parts {
        selection.take_certain(path, lines, is_a_question);
    }
    if is_undo {
        let kept = Vec::from_iter(
            staying
                .into_iter()
                .filter_map(|path| selection.files.take(path)),
        );
        selection.spare_only_copies(&stored.vanished, undone);
        selection.files.extend(kept);
    }
    selection.name_unrestorable(|path| asked.contains(path));
    Ok(selection)
}

/// Notes in `undone` that an undo or redo, of the whole file or a part, did `done` at `path`. Only what
/// was really taken back counts as undone: on another branch, the change may never have been there.
fn mark(
    undone: &mut Undone,
    selection: &Selection,
    path: &RepoPath,
    done: Diff<FileVersion>,
    direction: Direction,
    taking: &Taking,
) {
    let (has_changed, is_complete) = (done.before != done.after, taking.partly.is_none());
    if !has_changed
        && (direction == Direction::Undo || !is_complete || taking.diff.before == taking.diff.after)
    {
        return;
    }
    let was_partly = undone.partly.remove(path).is_some();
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
        let mut steps = selection.stored.steps_in_effect(path, undone);
        steps.push(Step {
            // A user who redoes a change in doubt may be getting their own lines back.
            ambiguous: direction == Direction::Redo && selection.is_in_doubt(path),
            ..Step::certain(outcome::order_now(), done.map(Into::into))
        });
        undone.steps.insert(path.clone(), steps);
    }
    undone.files.remove(path);
    undone
        .partly
        .extend(taking.partly.clone().map(|lines| (path.clone(), lines)));
}
