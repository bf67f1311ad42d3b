//! Several receipts taken as one: those with commas between their names, or all of a conversation.
//!
//! Together they go by an id of their own, which is their ids with commas between them, oldest first.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use itertools::Itertools;

use super::catalog::Catalog;
use super::{HistoryEntry, ReceiptLookup, ReceiptState, partial, search};
use crate::base::error::fail;
use crate::base::path::{RepoPath, word};
use crate::change::privacy::{Privacy, Private, Subject};
use crate::change::{Diff, FileVersion};
use crate::log::contents::Contents;
use crate::receipt::records::{StoredReceipt, Undone};
use crate::receipt::steps::{self, FileStep};
use crate::receipt::{Attribution, Receipt, ReceiptFile};
use crate::{Code, Result};

/// Receipts of one root whose tasks have ended, oldest first. There is at least one.
pub struct Combined {
    pub parts: Vec<(StoredReceipt, Undone)>,
}

/// A step, and the receipt that it is on.
pub type CreditedStep<'a> = (FileStep, &'a StoredReceipt);

impl Combined {
    /// The receipts that `lookup` means, unless it has only one name.
    pub fn find(catalog: &Catalog, lookup: &ReceiptLookup) -> Result<Option<Self>> {
        if lookup.all == Some(true) {
            return Self::of_conversation(catalog, lookup).map(Some);
        }
        let Some(names) = lookup.name.as_deref().filter(|name| name.contains(',')) else {
            return Ok(None);
        };
        match Self::named(catalog, names, lookup.conversation.as_deref()) {
            // A task's own name can hold a comma.
            Err(error) if error.code == Code::NotFound && search::find(catalog, lookup).is_ok() => {
                Ok(None)
            }
            found => found.map(Some),
        }
    }

    /// The receipts whose `names` have commas between them.
    pub fn named(catalog: &Catalog, names: &str, conversation: Option<&str>) -> Result<Self> {
        let mut found = Vec::new();
        for name in names.split(',').map(str::trim) {
            if name.is_empty() {
                fail!(
                    Invalid,
                    "A name is missing in '{names}'. Put commas between the receipts, and no spaces."
                );
            }
            let lookup = ReceiptLookup {
                name: Some(name.into()),
                conversation: conversation.map(String::from),
                ..ReceiptLookup::default()
            };
            let (stored, HistoryEntry { receipt, state, .. }) = search::find(catalog, &lookup)?;
            match state {
                ReceiptState::Running => fail!(
                    Refused,
                    "{} is still running. Wait for it or cancel it, then try again.",
                    receipt.label
                ),
                ReceiptState::Unapplied | ReceiptState::Held => fail!(
                    Refused,
                    "The changes of receipt {} stayed in a workspace, and never reached your files.",
                    receipt.id
                ),
                _ => found.push(stored),
            }
        }
        if !found.iter().map(|stored| &stored.receipt.root).all_equal() {
            fail!(
                Invalid,
                "The receipts {names} are of different repositories or folders."
            );
        }
        Ok(Self::of(catalog, found))
    }

    fn of_conversation(catalog: &Catalog, lookup: &ReceiptLookup) -> Result<Self> {
        let entries: BTreeSet<&str> = lookup.entries.iter().flatten().map(AsRef::as_ref).collect();
        let mut all = in_effect_at(catalog, &catalog.project);
        all.retain(|stored| {
            (lookup.conversation.is_some()
                && stored.conversation() == lookup.conversation.as_deref())
                || stored.entry().is_some_and(|entry| entries.contains(entry))
        });
        if all.is_empty() {
            fail!(
                NotFound,
                "This conversation has no receipts in this project."
            );
        }
        Ok(Self::of(catalog, all))
    }

    pub fn of(catalog: &Catalog, receipts: Vec<StoredReceipt>) -> Self {
        let parts = receipts
            .into_iter()
            .unique_by(|stored| stored.receipt.id.clone())
            .sorted_by_key(|stored| stored.receipt.created_at)
            .map(|stored| {
                let undone = catalog.records.undone(&stored.receipt.id);
                (stored, undone)
            });
        Self {
            parts: parts.collect(),
        }
    }

    pub fn receipts(&self) -> impl Iterator<Item = &Receipt> {
        self.parts.iter().map(|(stored, _)| &stored.receipt)
    }

    pub fn root(&self) -> &Path {
        Path::new(&self.parts[0].0.receipt.root)
    }

    /// The paths on which the receipts have steps, by their names in the receipts' lists of files.
    pub fn paths(&self) -> BTreeMap<String, &RepoPath> {
        let parts = self.parts.iter();
        let paths = parts.flat_map(|(stored, _)| stored.edits.keys());
        paths.map(|path| (path.to_string(), path)).collect()
    }

    pub fn steps(&self, path: &RepoPath) -> Vec<CreditedStep<'_>> {
        steps_of(&self.parts, path)
    }

    /// The change whose hunks the receipts' diff shows at `path`.
    pub fn shown(&self, path: &RepoPath, contents: &Contents) -> Result<Diff<FileVersion>> {
        if let [(only, _)] = &self.parts[..] {
            let source = partial::renames(only, &contents.blobs).remove(path);
            return Ok(partial::shown(only, path, source.as_ref()));
        }
        let is_moved = |(stored, _): &(StoredReceipt, _)| {
            partial::renames(stored, &contents.blobs).contains_key(path)
        };
        let diffs = self.steps(path).into_iter().map(|(step, _)| step.diff);
        let joined = steps::join(diffs, contents).into_iter().exactly_one().ok();
        match joined.and_then(Diff::kept) {
            Some(shown) if !self.parts.iter().any(is_moved) => Ok(shown),
            _ => fail!(
                Invalid,
                "these receipts' changes to it do not join into one, so choose hunks from one receipt"
            ),
        }
    }

    /// The receipts as one entry, which lists each of their own files once.
    pub fn entry(&self, catalog: &Catalog, lookup: &ReceiptLookup) -> Result<HistoryEntry> {
        let mut files: BTreeMap<&str, ReceiptFile> = BTreeMap::new();
        for file in self.receipts().flat_map(Receipt::own_files) {
            let add = |all: &mut ReceiptFile| {
                all.restorable &= file.restorable;
                all.reason = all.reason.take().or(file.reason.clone());
                all.omitted = all.omitted.take().or(file.omitted.clone());
                if file.attribution == Attribution::Ambiguous {
                    all.attribution = Attribution::Ambiguous;
                }
            };
            let listed = files.entry(&file.path).and_modify(add);
            listed.or_insert_with(|| file.clone());
        }
        let (newest, _) = &self.parts[self.parts.len() - 1];
        let mut entry = catalog.entry(newest, false);
        if self.parts.len() > 1 {
            let labels = self.receipts().map(|receipt| &receipt.label).unique();
            entry.receipt = Receipt {
                id: self.receipts().map(|receipt| &receipt.id).join(","),
                label: labels.into_iter().join(", "),
                committed: self.receipts().any(|receipt| receipt.committed),
                files: files.into_values().collect(),
                about: None,
                ..entry.receipt
            };
            (entry.state, entry.undone_files) = (ReceiptState::Applied, Vec::new());
            entry.undone_hunks = None;
        }
        if let Some(names) = &lookup.files {
            let mut matched = BTreeSet::new();
            for name in names {
                match search::files_named(catalog, &entry.receipt, name) {
                    Some(found) => matched.extend(found),
                    None => fail!(NotFound, "These receipts have no file {}.", word(name)),
                }
            }
            entry.matched_files = Some(matched.into_iter().collect());
        }
        Ok(entry)
    }

    /// Those of the changed `files` that are private, whatever the receipts say of them.
    ///
    /// A receipt's verdict is on its net change alone, and from when it ended. A result of its steps may
    /// hold other content, and git may have been told since to ignore the file.
    pub fn private_among<'a>(
        &self,
        catalog: &Catalog,
        files: impl Iterator<Item = (&'a RepoPath, Diff<FileVersion>)>,
    ) -> BTreeMap<&'a RepoPath, Private> {
        let privacy = Privacy::open(&catalog.blobs, self.root(), &[]);
        let subject = |(path, diff)| Subject {
            path,
            diff,
            is_ignored: false,
            committed: None,
        };
        let mut subjects = files.map(subject).collect_vec();
        privacy.ask_git(&mut subjects);
        let judge = privacy.judge(&[], &catalog.blobs);
        let verdict = |file: &Subject<'a>| {
            // A version that is not in the store is one that git holds already.
            let read = |side: Option<FileVersion>| catalog.blobs.read(side?.id).ok();
            let [old, new] =
                [file.diff.before, file.diff.after].map(|side| read(side).unwrap_or_default());
            let verdict = judge
                .by_name(file)
                .and_then(|()| judge.by_content(file, &old, &new));
            Some((file.path, verdict.err()?))
        };
        subjects.iter().filter_map(verdict).collect()
    }
}

/// The receipts whose changes reached the files under `root`, newest first.
pub fn in_effect_at(catalog: &Catalog, root: &Path) -> Vec<StoredReceipt> {
    let (mut all, _) = catalog.load_all();
    all.retain(|stored| {
        !stored.is_rescue && stored.receipt.applied && Path::new(&stored.receipt.root) == root
    });
    all
}

/// The steps of `parts` on one file that are in effect, in the order of the log. A change that is on two
/// receipts is one change.
pub fn steps_of<'a>(
    parts: impl IntoIterator<Item = &'a (StoredReceipt, Undone)>,
    path: &RepoPath,
) -> Vec<CreditedStep<'a>> {
    let steps = parts.into_iter().flat_map(|(stored, undone)| {
        let steps = stored.steps_in_effect(path, undone).into_iter();
        steps.map(move |step| (step, stored))
    });
    steps
        .sorted_by_key(|(step, stored)| {
            step.order
                .unwrap_or(stored.receipt.created_at as i64 * 1000)
        })
        .dedup_by(|(left, _), (right, _)| left.order.is_some() && left.order == right.order)
        .collect()
}
