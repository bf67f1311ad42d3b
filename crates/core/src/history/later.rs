//! Which later receipts an undo or a redo conflicts with.

use std::collections::BTreeMap;
use std::path::Path;

use super::catalog::Catalog;
use super::{RestoreStep, partial};
use crate::OrLog;
use crate::base::path::{RepoPath, some_of};
use crate::change::hunks::{MAX_SELECTED_BYTES, Texts};
use crate::change::merge::Conflict;
use crate::change::place;
use crate::change::plan::Plan;
use crate::receipt::Receipt;
use crate::receipt::records::StoredReceipt;

/// Names them in the `steps` that conflict, and gives them all, newest first.
pub fn name(
    agent_dir: &Path,
    stored: &StoredReceipt,
    plan: &Plan,
    steps: &mut BTreeMap<RepoPath, RestoreStep>,
) -> Vec<Receipt> {
    let catalog = (plan.conflicts().next())
        .and_then(|_| Catalog::open(agent_dir, plan.root()).or_log("opening the history"));
    let Some(catalog) = catalog else {
        return Vec::new();
    };
    let (mut others, _) = catalog.load_all();
    others.retain(|other| {
        other.receipt.id != stored.receipt.id && other.receipt.applied && !other.is_rescue
    });
    let mut is_named = vec![false; others.len()];
    for (path, conflict) in plan.conflicts() {
        let (file, own) = (path.under(plan.root()), stored.edits.get(path));
        let is_cause = |other: &StoredReceipt| {
            let there = RepoPath::between(Path::new(&other.receipt.root), &file)?;
            let edit = other.edits.get(&there)?;
            let is_later = match own.and_then(|own| own.step.order).zip(edit.step.order) {
                Some((own, other)) => other > own,
                None => other.receipt.created_at > stored.receipt.created_at,
            };
            if !is_later
                || catalog
                    .records
                    .undone(&other.receipt.id)
                    .files
                    .contains_key(&there)
            {
                return None;
            }
            let Conflict::SameLines(lines) = conflict else {
                return Some(true);
            };
            let source = partial::renames(other, &catalog.blobs).remove(&there);
            let change = Texts::read(
                partial::shown(other, &there, source.as_ref()),
                &catalog.blobs,
            );
            let current = plan.read(path, MAX_SELECTED_BYTES);
            let touches = change.and_then(|change| Ok(place::touches(&change, &current?, lines)));
            touches.or_log("comparing a later receipt")
        };
        let mut names = Vec::new();
        for (other, is_named) in others.iter().zip(&mut is_named) {
            if is_cause(other) == Some(true) {
                *is_named = true;
                names.push(&other.receipt.id);
            }
        }
        if let Some(step) = steps.get_mut(path).filter(|_| !names.is_empty()) {
            step.reason = Some(format!(
                "{conflict}; changed by receipt {}",
                some_of(&names, 3)
            ));
        }
    }
    let named = others.into_iter().zip(is_named);
    named
        .filter_map(|(other, is_named)| is_named.then_some(other.receipt))
        .collect()
}
