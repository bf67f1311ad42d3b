//! Staging and committing the lines of some receipts, and no others.
//!
//! The receipts' steps are merged into git's own version of each file, in the index or in HEAD. The work
//! tree is never written.

mod file;
mod select;
mod target;
mod types;

use std::collections::BTreeMap;

use itertools::Itertools;

use super::RestoreAction;
use super::catalog::Catalog;
use super::combined::{self, Combined};
use crate::base::error::fail;
use crate::base::path::{RepoPath, some_of};
use crate::change::committed::Committed;
use crate::change::merge::Conflict;
use crate::change::{Diff, FileVersion};
use crate::disk::blob_id;
use crate::git::Repository;
use crate::log::contents::Contents;
use crate::receipt::{Receipt, ReceiptLimits};
use crate::{Cancel, Result};
use file::Merger;
use select::Chosen;
use target::{Listing, Updates};
pub use types::*;

/// How many earlier receipts of a file are tried as the ones that its lines build on.
const MAX_NEEDED: usize = 20;

/// Where the lines go.
#[derive(Clone, Copy, PartialEq)]
pub enum Destination {
    Index,
    Commit,
}

pub fn run(
    catalog: &Catalog,
    request: &CommitRequest,
    destination: Destination,
) -> Result<CommitPlan> {
    let _store = catalog.blobs.hold()?;
    let combined = Combined::named(catalog, &request.id, None)?;
    let repository = Repository::discover(combined.root(), &Cancel::default())?;
    if repository.root != combined.root() {
        fail!(
            Refused,
            "These changes were recorded before their folder was in this git repository."
        );
    }
    let contents = Contents::new(&catalog.agent_dir, ReceiptLimits::default());
    let mut chosen = Chosen::of(&combined, request, &contents)?;
    leave_nested(&mut chosen, &repository);
    let merger = Merger::new(&repository, &contents, &chosen.files.keys().collect_vec())?;

    let index = Listing::of_index(&repository)?;
    let head = match destination {
        Destination::Index => None,
        Destination::Commit => {
            target::check_can_commit(&repository)?;
            Some(Listing::of_commit(
                &repository,
                repository.head.map(|head| head.commit),
            )?)
        }
    };
    let base = head.as_ref().unwrap_or(&index);
    let (mut updates, conflicts) = plan(&merger, &chosen, base)?;
    let needs = needed_receipts(catalog, &combined, &merger, base, &conflicts)?;
    for (path, conflict) in conflicts {
        let reason = explain(&conflict, base.get(&path).is_some());
        chosen.leave(&path, RestoreAction::Conflict, reason);
    }
    // Git's filter decides what it stores of a filtered file.
    let unfiltered = updates
        .iter()
        .filter(|(path, _)| !merger.filtered.contains(*path));
    let changes = unfiltered.map(|(path, version)| (path, Diff::new(None, *version)));
    for (path, why) in combined.private_among(catalog, changes) {
        chosen.leave(path, RestoreAction::Skip, format!("private: {why}"));
    }
    updates.retain(|path, _| chosen.files.contains_key(path));

    // The index gets the same lines as the commit, or it would stage their removal.
    chosen.files.retain(|path, _| updates.contains_key(path));
    let mut staged = Updates::new();
    if head.is_some() {
        let conflicts;
        (staged, conflicts) = plan(&merger, &chosen, &index)?;
        for path in conflicts.keys() {
            chosen.leave(
                path,
                RestoreAction::Conflict,
                "what is staged of it conflicts with these lines",
            );
            updates.remove(path);
        }
    }

    let describe =
        |(path, after): (_, &_)| describe(&merger, path, Diff::new(base.get(path), *after));
    let mut plan = CommitPlan {
        receipts: combined.receipts().cloned().collect(),
        files: updates.iter().map(describe).collect(),
        steps: chosen.others,
        needs,
        message: request
            .message
            .clone()
            .unwrap_or_else(|| default_message(&combined)),
        commit: None,
        warning: None,
    };
    if request.preview == Some(true) {
        return Ok(plan);
    }
    refuse_conflicts(&plan)?;
    if updates.is_empty() {
        return Ok(plan);
    }
    if head.is_some() && plan.message.trim().is_empty() {
        fail!(Invalid, "Nothing was committed: the message is empty.");
    }
    target::write_objects(&repository, &catalog.blobs, &updates)?;
    let Some(head) = head else {
        return target::stage(&repository, &updates).map(|()| plan);
    };
    target::write_objects(&repository, &catalog.blobs, &staged)?;
    let commit = target::commit(&repository, &head, &updates, &plan.message)?;
    plan.commit = Some(commit.id.to_string());
    let caught_up = catch_up(&repository, &head, &index, commit.updates, staged);
    plan.warning = caught_up.err().map(|error| {
        format!("Git's index was not updated, so it now stages the removal of these lines. `git reset` puts that right. {}", error.message)
    });
    Ok(plan)
}

/// Leaves out the files that another repository holds.
fn leave_nested(chosen: &mut Chosen, repository: &Repository) {
    let committed = Committed::under(&repository.root);
    let nested = committed
        .by_repository(chosen.files.keys())
        .filter(|(holder, _)| holder.root != repository.root);
    let nested = nested
        .flat_map(|(_, paths)| paths.into_values().cloned())
        .collect_vec();
    for path in nested {
        chosen.leave(
            &path,
            RestoreAction::Skip,
            "it is in a submodule, or in another repository inside this one",
        );
    }
}

/// What the chosen steps change in `base`, and where they conflict with it.
fn plan(
    merger: &Merger,
    chosen: &Chosen,
    base: &Listing,
) -> Result<(Updates, BTreeMap<RepoPath, Conflict>)> {
    let (mut updates, mut conflicts) = (Updates::new(), BTreeMap::new());
    for (path, steps) in &chosen.files {
        // `git add --intent-to-add` lists a new file as an empty one.
        let is_placeholder = |held: &FileVersion| {
            steps[0].before.is_none() && held.id == blob_id(held.id.kind(), &[])
        };
        let current = base.get(path).filter(|held| !is_placeholder(held));
        let outcome = match base.others.contains(path) {
            true => Err(Conflict::Obstructed(path.clone())),
            false => merger
                .apply(path, steps, current)
                .map_err(|error| error.about(path))?,
        };
        match outcome {
            Ok(version) if version == base.get(path) => {}
            Ok(version) => _ = updates.insert(path.clone(), version),
            Err(conflict) => _ = conflicts.insert(path.clone(), conflict),
        }
    }
    let written = updates.iter().filter(|(_, version)| version.is_some());
    conflicts.extend(written.filter_map(|(path, _)| {
        Some((
            path.clone(),
            Conflict::Obstructed(base.in_the_way(path, &updates)?),
        ))
    }));
    Ok((updates, conflicts))
}

/// A conflict in the words of git's side, where it is the file before the task that differs.
fn explain(conflict: &Conflict, is_in_git: bool) -> String {
    match conflict {
        Conflict::Obstructed(other) => format!("git has {other} in its way, or unmerged"),
        Conflict::TooLarge | Conflict::MissingContent => conflict.to_string(),
        _ if !is_in_git => "git does not have the file that was changed".into(),
        _ => "the change builds on lines that differ in git".into(),
    }
}

/// The fewest earlier receipts with which each of the `conflicts` goes away, where there are any.
fn needed_receipts(
    catalog: &Catalog,
    combined: &Combined,
    merger: &Merger,
    base: &Listing,
    conflicts: &BTreeMap<RepoPath, Conflict>,
) -> Result<Vec<Receipt>> {
    if conflicts.is_empty() {
        return Ok(Vec::new());
    }
    let mut others = combined::in_effect_at(catalog, combined.root());
    let ended = combined.receipts().map(|receipt| receipt.created_at).max();
    others.retain(|stored| {
        Some(stored.started()) <= ended
            && conflicts.keys().any(|path| stored.edits.contains_key(path))
            && combined
                .receipts()
                .all(|receipt| receipt.id != stored.receipt.id)
    });
    let (others, mut needed) = (Combined::of(catalog, others), Vec::new());
    for path in conflicts.keys().filter(|path| !base.others.contains(*path)) {
        let is_enough = |added: &[_]| {
            let steps =
                combined::steps_of(combined.parts.iter().chain(added.iter().copied()), path);
            let outcome =
                select::kept(&steps).map(|steps| merger.apply(path, &steps, base.get(path)));
            matches!(outcome, Some(Ok(Ok(_))))
        };
        let candidates = others
            .parts
            .iter()
            .rev()
            .filter(|(stored, _)| stored.edits.contains_key(path));
        let mut added = candidates.take(MAX_NEEDED).collect_vec();
        let enough = (0..=added.len()).find(|count| is_enough(&added[..*count]));
        added.truncate(enough.unwrap_or(0));
        for position in (0..added.len()).rev() {
            let part = added.remove(position);
            if !is_enough(&added) {
                added.insert(position, part);
            }
        }
        needed.extend(added.into_iter().map(|(stored, _)| &stored.receipt));
    }
    let needed = needed.into_iter().unique_by(|receipt| &receipt.id);
    Ok(needed
        .sorted_by_key(|receipt| receipt.created_at)
        .cloned()
        .collect())
}

fn describe(merger: &Merger, path: &RepoPath, diff: Diff<FileVersion>) -> CommittedFile {
    let (lines_added, lines_removed) = merger.counts(diff).unwrap_or_default();
    CommittedFile {
        path: path.to_string(),
        change: diff.kind(FileVersion::same_content),
        lines_added,
        lines_removed,
    }
}

/// Each task's prompt as a paragraph.
fn default_message(combined: &Combined) -> String {
    let prompts = combined.receipts().map(|receipt| {
        let prompt = receipt
            .about
            .as_ref()
            .and_then(|about| about.prompt.as_deref());
        prompt.unwrap_or(&receipt.label).trim()
    });
    prompts.unique().join("\n\n")
}

fn refuse_conflicts(plan: &CommitPlan) -> Result<()> {
    let conflicts = plan
        .steps
        .iter()
        .filter(|step| step.action == RestoreAction::Conflict);
    let conflicts = conflicts.map(|step| &step.path).collect_vec();
    if !conflicts.is_empty() {
        fail!(
            Conflict,
            "Nothing was changed: the lines conflict in {}.",
            some_of(&conflicts, 10)
        );
    }
    Ok(())
}

/// Brings the index up to a commit that made the changes `committed` to `head`. A file that had nothing
/// staged gets the committed version, and any other its `staged` one, unless it was staged anew meanwhile.
fn catch_up(
    repository: &Repository,
    head: &Listing,
    planned_on: &Listing,
    committed: Updates,
    staged: Updates,
) -> Result<()> {
    let index = Listing::of_index(repository)?;
    let update = |(path, version): (RepoPath, _)| match index.get(&path) {
        held if held == head.get(&path) => Some((path, version)),
        held if held == planned_on.get(&path) => staged.get(&path).map(|staged| (path, *staged)),
        _ => None,
    };
    target::stage(
        repository,
        &committed.into_iter().filter_map(update).collect(),
    )
}
