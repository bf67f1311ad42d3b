//! Finding receipts by text, by a path that they changed, and by the name of their task.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use itertools::Itertools;
use rayon::prelude::*;

use super::catalog::{Catalog, Found};
use super::typed_path::meanings;
use super::{
    HistoryEntry, HistoryPage, HistoryQuery, ReceiptLookup, blame, held, patch_words, running,
};
use crate::base::error::fail;
use crate::base::path::some_of;
use crate::receipt::Receipt;
use crate::receipt::records::StoredReceipt;
use crate::{Code, Result};

pub fn list(catalog: &Catalog, query: &HistoryQuery) -> Result<HistoryPage> {
    let mut all = of_project(catalog);
    if let Some(entries) = &query.entries {
        let entries: BTreeSet<&str> = entries.iter().map(String::as_str).collect();
        all.retain(|(stored, _)| stored.entry().is_some_and(|entry| entries.contains(entry)));
    }
    let filter = query.filter.as_deref().unwrap_or_default().trim();
    if let Some((blame, entry)) = blame::of_place(catalog, &all, filter)? {
        return Ok(HistoryPage {
            total: entry.is_some().into(),
            entries: Vec::from_iter(entry),
            blame: Some(blame),
        });
    }
    let by_path = |base: &PathBuf| {
        let meanings = meanings(base, filter);
        let matches = all.iter().filter_map(|found| {
            let files = files_at(&found.0.receipt, &meanings);
            (!files.is_empty()).then_some((found, Some(files)))
        });
        Some(matches.collect_vec()).filter(|matches| !matches.is_empty())
    };
    let by_text = || {
        let words = filter.to_lowercase();
        let matches = all
            .par_iter()
            .filter(|found| words.is_empty() || mentions(&found.0.receipt, &words));
        matches.map(|found| (found, None)).collect()
    };
    let bases = [&catalog.cwd, &catalog.project].into_iter();
    let matches = bases
        .filter(|_| !filter.is_empty())
        .find_map(by_path)
        .unwrap_or_else(by_text);
    Ok(HistoryPage {
        blame: None,
        total: matches.len() as u32,
        entries: matches
            .into_iter()
            .take(query.most as usize)
            .map(|((stored, is_running), matched_files)| HistoryEntry {
                matched_files,
                ..catalog.entry(stored, *is_running)
            })
            .collect(),
    })
}

pub fn find(catalog: &Catalog, lookup: &ReceiptLookup) -> Result<(StoredReceipt, HistoryEntry)> {
    let (stored, is_running) = match &lookup.name {
        Some(name) => named(catalog, name, lookup.conversation.as_deref())?,
        None => of_project(catalog)
            .into_iter()
            .min_by_key(|(stored, is_running)| (*is_running, Reverse(stored.receipt.created_at)))
            .ok_or_else(|| Code::NotFound.error("This project has no receipts."))?,
    };
    let mut entry = catalog.entry(&stored, is_running);
    if let Some(names) = &lookup.files {
        let mut files = BTreeSet::new();
        for name in names {
            match files_named(catalog, &stored.receipt, name) {
                Some(found) => files.extend(found),
                None => fail!(
                    NotFound,
                    "Receipt {} has no file '{name}'.",
                    stored.receipt.id
                ),
            }
        }
        entry.matched_files = Some(files.into_iter().collect());
    }
    Ok((stored, entry))
}

/// The receipt's own files that a typed name means, if it means any.
pub fn files_named(catalog: &Catalog, receipt: &Receipt, name: &str) -> Option<Vec<String>> {
    // Alerts print their commands with paths from the root, so that reading comes first.
    let bases = [Path::new(&receipt.root), &catalog.cwd];
    let readings = bases.map(|base| files_at(receipt, &meanings(base, name)));
    readings.into_iter().find(|files| !files.is_empty())
}

/// The project's running tasks, then its held proposals, then its receipts, each newest first.
pub fn of_project(catalog: &Catalog) -> Vec<Found> {
    // In this order, a task that ends in between is seen twice rather than never.
    let mut running = running::all(catalog);
    let (mut ended, _) = catalog.load_all();
    ended.retain(|stored| !stored.is_rescue && catalog.holds(&stored.receipt.root));
    running.retain(|task| ended.iter().all(|done| done.receipt.id != task.receipt.id));
    // A proposal takes the place of the receipt that its task got in the workspace.
    let held = held::all(catalog);
    ended.retain(|done| held.iter().all(|held| held.receipt.id != done.receipt.id));
    let ended = held.into_iter().chain(ended);
    let running = running.into_iter().map(|stored| (stored, true));
    running.chain(ended.map(|stored| (stored, false))).collect()
}

fn named(catalog: &Catalog, name: &str, conversation: Option<&str>) -> Result<Found> {
    if let Some(stored) = running::get(catalog, name) {
        return Ok((stored, true));
    }
    if let Some(stored) = held::get(catalog, name) {
        return Ok((stored, false));
    }
    match catalog.records.load(name) {
        Ok(stored) if stored.rewind.is_some() => {
            fail!(
                Refused,
                "{name} is a rewind, not a receipt. An unrewind takes it back."
            )
        }
        Err(error) if error.code == Code::NotFound => {}
        loaded => return loaded.map(|stored| (stored, false)),
    }
    let all = of_project(catalog);
    // Once a proposal is applied, its id means the receipt of that apply.
    let is_its_apply = |(stored, _): &&Found| {
        (stored.applied_part.as_ref()).is_some_and(|part| part.proposal.id == name)
    };
    if let Some(newest) = all.iter().find(is_its_apply) {
        return Ok(newest.clone());
    }
    let matching = |is_meant: fn(&Receipt, &str) -> bool| {
        let (here, elsewhere): (Vec<&Found>, _) = all
            .iter()
            .filter(|(stored, _)| is_meant(&stored.receipt, name))
            .partition(|(stored, _)| stored.conversation() == conversation);
        if here.is_empty() { elsewhere } else { here }
    };
    if let Some(newest) = matching(is_called).first() {
        return Ok((*newest).clone());
    }
    match matching(belongs_to)[..] {
        [] => fail!(NotFound, "Receipt '{name}' not found. It may have expired."),
        [only] => Ok(only.clone()),
        ref several => {
            let ids = several
                .iter()
                .map(|found| &found.0.receipt.id)
                .collect_vec();
            fail!(
                Invalid,
                "'{name}' could mean {}. Name one by its id.",
                some_of(&ids, 8)
            )
        }
    }
}

fn is_called(receipt: &Receipt, name: &str) -> bool {
    let given = receipt
        .about
        .as_ref()
        .and_then(|about| about.name.as_deref());
    // A task that was given no name goes by its number, which only its label holds.
    given == Some(name)
        || receipt.label == name
        || receipt.label.starts_with(&format!("task {name} ("))
}

/// Whether `name` is the task's agent or run, which other tasks may share.
fn belongs_to(receipt: &Receipt, name: &str) -> bool {
    let about = receipt.about.iter();
    about
        .flat_map(|about| [&about.agent, &about.run_id])
        .any(|known| known.as_deref() == Some(name))
}

fn mentions(receipt: &Receipt, words: &str) -> bool {
    let about = receipt.about.iter();
    let texts = about
        .flat_map(|about| {
            [
                &about.name,
                &about.agent,
                &about.prompt,
                &about.run_id,
                &about.model,
            ]
        })
        .flatten()
        .chain([&receipt.id, &receipt.label])
        .chain(receipt.own_files().map(|file| &file.path));
    let text = texts.map(|text| text.to_lowercase()).join("\n");
    let missing = Vec::from_iter(words.split_whitespace().filter(|word| !text.contains(word)));
    missing.is_empty() || patch_words::has_all(&receipt.patch_path, &missing)
}

/// The task's own files that are at or below one of `places`.
fn files_at(receipt: &Receipt, places: &[PathBuf]) -> Vec<String> {
    let paths = receipt.own_files().map(|file| &file.path);
    let is_there = |path: &&String| {
        let file = Path::new(&receipt.root).join(path);
        places.iter().any(|place| file.starts_with(place))
    };
    paths.filter(is_there).cloned().collect()
}
