//! The net change of several receipts, without what anyone else did in between.

use std::collections::BTreeMap;
use std::time::Instant;

use super::authors;
use crate::Result;
use crate::change::{Diff, FileVersion};
use crate::history::catalog::Catalog;
use crate::history::combined::Combined;
use crate::history::{FileDiff, HistoryEntry, ReceiptDiff};
use crate::log::contents::Contents;
use crate::log::observed::same;
use crate::receipt::{ReceiptLimits, steps};

/// `entry` is the one that stands for `combined`.
pub fn of_combined(
    catalog: &Catalog,
    combined: &Combined,
    mut entry: HistoryEntry,
) -> Result<ReceiptDiff> {
    if let [(only, _)] = &combined.parts[..] {
        return Ok(super::of_receipt(only, entry, &catalog.blobs));
    }
    let _store = catalog.blobs.hold()?;
    let (paths, contents) = (
        combined.paths(),
        Contents::new(&catalog.agent_dir, ReceiptLimits::default()),
    );
    // A file has several changes where someone else edited the same lines in between.
    let mut changes: BTreeMap<_, Vec<Diff<FileVersion>>> = BTreeMap::new();
    entry.receipt.files.retain_mut(|file| {
        let Some(&path) = paths.get(&file.path).filter(|_| file.restorable) else {
            return true;
        };
        let mut joined = steps::join(
            combined.steps(path).into_iter().map(|(step, _)| step.diff),
            &contents,
        );
        joined.retain(|diff| !same(diff.before, diff.after));
        let Some((first, last)) = joined.first().zip(joined.last()) else {
            return false;
        };
        file.change =
            Diff::new(first.before, last.after).kind(|before, after| before.same_content(&after));
        match joined.into_iter().map(Diff::kept).collect() {
            Some(kept) if file.omitted.is_none() => _ = changes.insert(path, kept),
            Some(_) => {}
            None => file.omitted = Some("its content was not kept".into()),
        }
        true
    });
    let all = changes
        .iter()
        .flat_map(|(path, diffs)| diffs.iter().map(|diff| (*path, *diff)));
    let private = combined.private_among(catalog, all);
    for file in &mut entry.receipt.files {
        if let Some(why) = paths.get(&file.path).and_then(|path| private.get(path)) {
            file.omitted = Some(why.to_string());
        }
    }
    changes.retain(|path, _| !private.contains_key(path));

    let edits = combined.parts.iter().flat_map(|(stored, _)| &stored.edits);
    let moves = edits.filter_map(|(path, edit)| Some((edit.moved_from.as_ref()?, path)));
    let firsts = changes
        .iter()
        .map(|(path, diffs)| ((*path).clone(), diffs[0]));
    let mut diff = super::of(entry, firsts.collect(), moves.collect(), &catalog.blobs);
    let deadline = Instant::now() + super::BUDGET;
    for file in diff.files.iter_mut().filter(|file| file.hunks.is_some()) {
        let Some((path, diffs)) = paths
            .get(&file.path)
            .and_then(|path| changes.get_key_value(path))
        else {
            continue;
        };
        let source = file.renamed_from.as_ref().map_or(*path, |old| paths[old]);
        let steps = Diff::new(Some(source), Some(*path)).map(|path| combined.steps(path));
        let first = Diff::new(changes[source][0].before, diffs[0].after);
        authors::name(file, first, &steps, &contents, deadline);
        for later in &diffs[1..] {
            let mut part = FileDiff {
                hunks: None,
                ..file.clone()
            };
            super::fill(&mut part, *later, false, &catalog.blobs, deadline)?;
            authors::name(&mut part, *later, &steps, &contents, deadline);
            file.lines_added += part.lines_added;
            file.lines_removed += part.lines_removed;
            file.hunks
                .get_or_insert_default()
                .extend(part.hunks.into_iter().flatten());
        }
        if diffs.len() > 1 {
            file.notes.push("someone else edited the same lines in between, so its changes are shown one after another".into());
        }
    }
    Ok(diff)
}
