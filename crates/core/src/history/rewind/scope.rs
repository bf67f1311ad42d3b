//! Which receipts a rewind covers.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use itertools::Itertools;

use crate::Result;
use crate::base::error::fail;
use crate::base::{json, path};
use crate::history::RewindRequest;
use crate::history::catalog::Catalog;
use crate::receipt::Source;
use crate::receipt::records::{StoredReceipt, Undone};
use crate::store::files;

pub struct Scope {
    /// The covered receipts of which something is still in effect, newest first.
    pub receipts: Vec<(StoredReceipt, Undone)>,
    /// Those that would be among them if they were of this project.
    pub elsewhere: Vec<(StoredReceipt, Undone)>,
    /// The ids of all covered tasks, also of those that changed nothing or are undone.
    pub tasks: BTreeSet<String>,
    /// The ids of the records that cannot be read, and that may be of covered receipts.
    pub damaged: Vec<String>,
}

impl Scope {
    pub fn of(catalog: &Catalog, request: &RewindRequest) -> Result<Self> {
        let (mut all, unreadable) = catalog.load_all();
        // A worktree that was removed has nothing left to undo.
        all.retain(|stored| {
            !stored.is_rescue && stored.receipt.applied && Path::new(&stored.receipt.root).exists()
        });
        let entries: BTreeSet<&str> = request.entries.iter().map(String::as_str).collect();
        let has_entry =
            |stored: &StoredReceipt| stored.entry().is_some_and(|entry| entries.contains(entry));
        let mut sought = request.entries.as_slice();
        match &request.id {
            None => all.retain(has_entry),
            Some(id) => {
                let first = catalog.records.load(id)?;
                let Some(conversation) = first.conversation().filter(|_| !first.is_rescue) else {
                    fail!(
                        Refused,
                        "Receipt {id} is of no known conversation, so there is nothing to rewind. It can be undone alone."
                    );
                };
                // A fork goes on with the conversation that it inherited `first` from.
                let is_inherited = |stored: &StoredReceipt| {
                    let is_of_fork = stored
                        .conversation()
                        .is_some_and(|own| request.conversation.as_deref() == Some(own));
                    has_entry(&first) && (has_entry(stored) || is_of_fork)
                };
                let start = start_of(&first, &all);
                all.retain(|stored| {
                    (stored.conversation() == Some(conversation) || is_inherited(stored))
                        && (stored.receipt.created_at >= first.receipt.created_at
                            || stored.started() >= start)
                });
                sought = &[];
            }
        }
        let since = all.iter().map(StoredReceipt::started).min();
        let tasks = all.iter().map(|stored| stored.receipt.id.clone()).collect();
        let pending = all.into_iter().filter_map(|stored| {
            let undone = catalog.records.undone(&stored.receipt.id);
            let mut paths = stored.edits.keys().chain(stored.steps.keys());
            let has_changes = stored.receipt.own_files().next().is_some()
                || !stored.folders.is_empty()
                || !stored.vanished.is_empty();
            let is_pending = paths.any(|path| !undone.files.contains_key(path))
                || (undone.files.is_empty() && has_changes);
            is_pending.then_some((stored, undone))
        });
        let (receipts, elsewhere) =
            pending.partition(|(stored, _)| catalog.holds(&stored.receipt.root));
        Ok(Self {
            receipts,
            elsewhere,
            tasks,
            damaged: damaged(catalog, &unreadable, since, sought),
        })
    }

    /// The innermost folder that holds all of the receipts' roots.
    pub fn root(&self) -> Option<PathBuf> {
        let roots = || {
            self.receipts
                .iter()
                .map(|(stored, _)| Path::new(&stored.receipt.root))
        };
        let mut folders = roots().next()?.ancestors();
        folders
            .find(|folder| roots().all(|root| root.starts_with(folder)))
            .map(PathBuf::from)
    }
}

/// When the work of `first` began. A prompt is recorded from its own first write, which its children can precede.
fn start_of(first: &StoredReceipt, all: &[StoredReceipt]) -> u64 {
    let is_prompt = |stored: &StoredReceipt| {
        let about = stored.receipt.about.as_ref();
        about.is_some_and(|about| about.source == Source::Prompt)
    };
    if !is_prompt(first) || first.entry().is_none() {
        return first.started();
    }
    let same_prompt = || all.iter().filter(|stored| stored.entry() == first.entry());
    // A background notice can set the main agent to work again, which gives its prompt a further receipt.
    let earlier_turns = same_prompt().filter(|stored| is_prompt(stored));
    let ends = earlier_turns.map(|stored| stored.receipt.created_at);
    let floor = ends.filter(|end| *end < first.receipt.created_at).max();
    let starts = same_prompt()
        .map(StoredReceipt::started)
        .filter(|start| Some(*start) > floor);
    starts.fold(first.started(), u64::min)
}

/// The damaged records that were written `since` the rewind's start or that name one of its `entries`,
/// unless what is left of them names another project. Clean-up may have set them aside by now.
fn damaged(
    catalog: &Catalog,
    unreadable: &[String],
    since: Option<u64>,
    entries: &[String],
) -> Vec<String> {
    let set_aside = files::entries(&catalog.blobs.folder.join("damaged")).into_iter();
    let set_aside = set_aside.filter(|file| file.extension().is_some_and(|found| found == "json"));
    let own_root = format!(
        "\"root\":{}",
        json::text(&path::text(&catalog.project)).trim_end_matches('"')
    );
    let may_be_covered = |file: &PathBuf| {
        let text = fs::read(file).unwrap_or_default();
        let written =
            files::age(file).map(|age| files::now_ms().saturating_sub(age.as_millis() as u64));
        let is_elsewhere = text.contains_str("\"coverage\":") && !text.contains_str(&own_root);
        let is_named = entries
            .iter()
            .any(|entry| text.contains_str(json::text(entry)));
        !is_elsewhere
            && (is_named
                || written
                    .zip(since)
                    .is_some_and(|(written, since)| written >= since))
    };
    let records = unreadable.iter().map(|id| catalog.records.file(id, "json"));
    let ids = records.chain(set_aside).filter(may_be_covered);
    ids.filter_map(|file| Some(file.file_stem()?.to_str()?.to_owned()))
        .sorted()
        .collect()
}
