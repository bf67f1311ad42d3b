//! Undoing a stretch of a conversation's receipts as one change, and taking that back.

mod order;
mod record;
mod scope;

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use itertools::Itertools;

use super::catalog::Catalog;
use super::{RewindPlan, RewindRequest, UnrewindRequest};
use crate::base::error::fail;
use crate::base::path::{self, RepoPath, sorted_names};
use crate::history::undo::Restorer;
use crate::history::undo::draft::Draft;
use crate::history::{Direction, RestoreAction, RestoreRequest, RestoreStep};
use crate::receipt::Receipt;
use crate::receipt::records::StoredReceipt;
use crate::store::blobs::Blobs;
use crate::store::transaction;
use crate::{Code, Result};
use record::StoredRewind;
use scope::Scope;

pub fn rewind(catalog: &Catalog, request: &RewindRequest) -> Result<RewindPlan> {
    let is_preview = request.preview == Some(true);
    if !is_preview {
        transaction::recover(&catalog.agent_dir);
    }
    // Tasks are kept out before the receipts are chosen, so that none can end in between.
    let root = Scope::of(catalog, request)?
        .root()
        .unwrap_or(catalog.project.clone());
    let mut restorer = Restorer::new(&catalog.agent_dir, &root)?;
    let scope = Scope::of(catalog, request)?;
    let mut plan = RewindPlan {
        root: path::text(&root),
        receipts: receipts_of(&scope.receipts),
        elsewhere: receipts_of(&scope.elsewhere),
        ..RewindPlan::default()
    };
    let is_expected = |receipt: &Receipt| {
        Path::new(&receipt.root).starts_with(&root)
            && request
                .expected
                .as_ref()
                .is_none_or(|ids| ids.contains(&receipt.id))
    };
    if !plan.receipts.iter().all(is_expected) {
        fail!(
            Conflict,
            "Nothing was changed: another task has ended since the preview. Try again."
        );
    }

    let (mut steps, mut undone) = (Vec::new(), BTreeMap::<_, BTreeSet<RepoPath>>::new());
    let trial = Draft::new(&root, Blobs::at(&catalog.agent_dir))?;
    for part in order::parts(&scope.receipts, trial)? {
        let planned = restorer.add(&part, &undo_of(&part, request.ambiguous))?;
        let prefix = order::prefix(&root, &part);
        let from_root = |path: &String| prefix.join(path.as_bytes()).to_string();
        plan.staged.extend(planned.staged.iter().map(from_root));
        steps.extend(planned.steps.into_iter().map(|step| RestoreStep {
            path: from_root(&step.path),
            reason: step.reason.map(|why| format!("{}: {why}", part.receipt.id)),
            ..step
        }));
        let paths = part.edits.into_iter().map(|edit| edit.path);
        undone.entry(part.receipt.id).or_default().extend(paths);
    }
    let record = StoredRewind::new(restorer.draft(), undone);
    plan.steps = net_steps(steps, &record.changes);
    plan.folders = sorted_names(record.changes.folders.iter().map(|edit| &edit.change.path));
    plan.staged = plan.staged.into_iter().sorted().dedup().collect();
    let is_idle = plan.folders.is_empty() && plan.steps.iter().all(is_skip);
    if is_preview || is_idle {
        return Ok(plan);
    }
    // The record comes first, so that no crash leaves a rewind that cannot be taken back.
    record.save(catalog)?;
    restorer
        .commit(
            Direction::Undo,
            &format!("the receipts of rewind {}", record.id()),
        )
        .inspect_err(|_| catalog.records.remove(record.id()))?;
    plan.id = Some(record.id().into());
    Ok(plan)
}

pub fn unrewind(catalog: &Catalog, request: &UnrewindRequest) -> Result<RewindPlan> {
    let is_preview = request.preview == Some(true);
    if !is_preview {
        transaction::recover(&catalog.agent_dir);
    }
    let mut record = match &request.id {
        Some(id) => StoredRewind::load(catalog, id)?
            .ok_or_else(|| Code::Invalid.error(format!("{id} is a receipt, not a rewind.")))?,
        None => newest(catalog)
            .ok_or_else(|| Code::NotFound.error("This project has no rewind to take back."))?,
    };
    let (id, root) = (record.id().to_owned(), record.changes.receipt.root.clone());
    if record.rewind.is_taken_back {
        fail!(Refused, "Rewind {id} has been taken back already.");
    }
    let mut restorer = Restorer::new(&catalog.agent_dir, Path::new(&root))?;
    let planned = restorer.add(&record.changes, &undo_of(&record.changes, None))?;
    if !is_preview {
        restorer.commit(Direction::Undo, &format!("rewind {id}"))?;
        // The files are back by now, and a mark that cannot be stored does not change that.
        for (receipt, paths) in &record.rewind.undone {
            let mut files = catalog.records.undone(receipt).files;
            files.retain(|file| !paths.contains(&file.path));
            drop(catalog.records.save_undone(receipt, files));
        }
        record.rewind.is_taken_back = true;
        drop(record.save(catalog));
    }
    let stored = record
        .rewind
        .undone
        .keys()
        .filter_map(|id| catalog.records.load(id).ok());
    let receipts = stored.map(|stored| stored.receipt);
    Ok(RewindPlan {
        id: Some(id),
        root,
        receipts: receipts
            .sorted_by_key(|receipt| Reverse(receipt.created_at))
            .collect(),
        steps: planned.steps,
        folders: planned.folders,
        ..RewindPlan::default()
    })
}

/// Whether `id` is that of a rewind.
pub fn exists(catalog: &Catalog, id: &str) -> bool {
    StoredRewind::load(catalog, id).is_ok_and(|found| found.is_some())
}

fn newest(catalog: &Catalog) -> Option<StoredRewind> {
    let ids = catalog.records.ids().unwrap_or_default();
    ids.iter()
        .filter_map(|id| StoredRewind::load(catalog, id).ok()?)
        .filter(|found| !found.rewind.is_taken_back && catalog.holds(&found.changes.receipt.root))
        .max_by_key(|found| found.changes.receipt.created_at)
}

fn receipts_of(stored: &[StoredReceipt]) -> Vec<Receipt> {
    stored.iter().map(|stored| stored.receipt.clone()).collect()
}

fn undo_of(stored: &StoredReceipt, ambiguous: Option<bool>) -> RestoreRequest {
    RestoreRequest {
        id: stored.receipt.id.clone(),
        direction: Direction::Undo,
        ambiguous,
        paths: None,
    }
}

fn is_skip(step: &RestoreStep) -> bool {
    step.action == RestoreAction::Skip
}

/// One step for each file, which is its first conflict or else what all its steps add up to, and then the skipped ones.
fn net_steps(steps: Vec<RestoreStep>, changes: &StoredReceipt) -> Vec<RestoreStep> {
    let is_left: BTreeMap<String, bool> = changes
        .edits
        .iter()
        .map(|edit| (edit.path.to_string(), edit.after.is_some()))
        .collect();
    let (skipped, steps): (Vec<_>, Vec<_>) = steps.into_iter().partition(is_skip);
    let mut net = BTreeMap::<String, RestoreStep>::new();
    for step in steps {
        let action = match (step.action, is_left.get(&step.path)) {
            (RestoreAction::Conflict, _) => RestoreAction::Conflict,
            (_, None) => RestoreAction::Unchanged,
            (_, Some(false)) => RestoreAction::Delete,
            (RestoreAction::Merge, _) => RestoreAction::Merge,
            _ => RestoreAction::Restore,
        };
        let step = RestoreStep { action, ..step };
        // The actions are declared in rising order of what the user needs to hear.
        if net
            .get(&step.path)
            .is_none_or(|known| known.action < action)
        {
            net.insert(step.path.clone(), step);
        }
    }
    net.into_values().chain(skipped).collect()
}
