//! Which receipts a rewind covers, and which of their changes it may undo without asking.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use crate::Result;
use crate::base::error::fail;
use crate::history::RewindRequest;
use crate::history::catalog::Catalog;
use crate::history::catalog::{conversation_of, entry_of};
use crate::receipt::Source;
use crate::receipt::records::{Edit, StoredReceipt};

pub struct Scope {
    /// Newest first, each without the files that are undone already.
    pub receipts: Vec<StoredReceipt>,
    /// Those that would be covered if they were of this project.
    pub elsewhere: Vec<StoredReceipt>,
}

impl Scope {
    pub fn of(catalog: &Catalog, request: &RewindRequest) -> Result<Self> {
        let mut all = catalog.all();
        // A worktree that was removed has nothing left to undo.
        all.retain(|stored| stored.receipt.applied && Path::new(&stored.receipt.root).exists());
        let entries: BTreeSet<&str> = request.entries.iter().map(String::as_str).collect();
        let has_entry =
            |stored: &StoredReceipt| entry_of(stored).is_some_and(|entry| entries.contains(entry));
        let covered: Vec<&StoredReceipt> = match &request.id {
            None => all.iter().filter(|stored| has_entry(stored)).collect(),
            Some(id) => {
                let first = catalog.records.load(id)?;
                let Some(conversation) = conversation_of(&first).filter(|_| !first.is_rescue)
                else {
                    fail!(
                        Refused,
                        "Receipt {id} is of no known conversation, so there is nothing to rewind. /receipts undo {id} undoes it alone."
                    );
                };
                // A fork goes on with the conversation that it inherited `first` from.
                let is_inherited = |stored: &StoredReceipt| {
                    has_entry(&first)
                        && (has_entry(stored)
                            || conversation_of(stored)
                                .is_some_and(|own| request.conversation.as_deref() == Some(own)))
                };
                let start = start_of(&first, &all);
                all.iter()
                    .filter(|stored| {
                        (conversation_of(stored) == Some(conversation) || is_inherited(stored))
                            && (stored.receipt.created_at >= first.receipt.created_at
                                || started(stored) >= start)
                    })
                    .collect()
            }
        };
        let pending = covered.iter().filter_map(|stored| {
            let mut rest = still_applied(catalog, stored)?;
            for edit in &mut rest.edits {
                edit.ambiguous &= !is_settled(edit, &covered);
            }
            // As in an undo, a folder that came or went with a file is restored with it.
            let certain = rest
                .edits
                .iter()
                .filter(|edit| !edit.ambiguous || request.ambiguous == Some(true));
            let holders: BTreeSet<&[u8]> = certain.flat_map(|edit| edit.path.folders()).collect();
            for folder in &mut rest.folders {
                let change = &folder.change;
                folder.ambiguous &= change.before.zip(change.after).is_some()
                    || !holders.contains(change.path.bytes());
            }
            Some(rest)
        });
        let (receipts, elsewhere) = pending.partition(|stored| catalog.holds(&stored.receipt.root));
        Ok(Self {
            receipts,
            elsewhere,
        })
    }

    /// The innermost folder that holds all of the receipts' roots.
    pub fn root(&self) -> Option<PathBuf> {
        let roots = || {
            self.receipts
                .iter()
                .map(|stored| Path::new(&stored.receipt.root))
        };
        let mut folders = roots().next()?.ancestors();
        folders
            .find(|folder| roots().all(|root| root.starts_with(folder)))
            .map(PathBuf::from)
    }
}

pub fn started(stored: &StoredReceipt) -> u64 {
    stored.started_at.unwrap_or(stored.receipt.created_at)
}

/// When the work of `first` began. A prompt is recorded from its own first write, which its children can precede.
fn start_of(first: &StoredReceipt, all: &[StoredReceipt]) -> u64 {
    let is_prompt = |stored: &StoredReceipt| {
        let about = stored.receipt.about.as_ref();
        about.is_some_and(|about| about.source == Source::Prompt)
    };
    if !is_prompt(first) || entry_of(first).is_none() {
        return started(first);
    }
    let same_prompt = || {
        all.iter()
            .filter(|stored| entry_of(stored) == entry_of(first))
    };
    // A background notice can set the main agent to work again, which gives its prompt a further receipt.
    let earlier_turns = same_prompt().filter(|stored| is_prompt(stored));
    let ends = earlier_turns.map(|stored| stored.receipt.created_at);
    let floor = ends.filter(|end| *end < first.receipt.created_at).max();
    let starts = same_prompt()
        .map(started)
        .filter(|start| Some(*start) > floor);
    starts.fold(started(first), u64::min)
}

/// The receipt without its undone files, or `None` if nothing of it is left.
fn still_applied(catalog: &Catalog, stored: &StoredReceipt) -> Option<StoredReceipt> {
    let (undone, mut rest) = (catalog.undone_paths(&stored.receipt.id), stored.clone());
    rest.edits.retain(|edit| !undone.contains(&edit.path));
    let has_changes = stored.receipt.own_files().next().is_some() || !stored.folders.is_empty();
    (!rest.edits.is_empty() || (undone.is_empty() && has_changes)).then_some(rest)
}

/// Whether an ambiguous change must be the work of one of the covered tasks, whichever that was.
fn is_settled(edit: &Edit, covered: &[&StoredReceipt]) -> bool {
    let is_covered = |task: &String| covered.iter().any(|stored| stored.receipt.id == *task);
    !edit.suspects.is_empty() && edit.suspects.iter().all(is_covered)
}
