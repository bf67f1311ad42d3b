//! A project's history for people: finding receipts, reviewing their changes, and taking them back.

mod blame;
mod catalog;
mod choice;
mod combined;
mod commit;
pub(crate) mod diff;
mod disown;
mod doubt;
pub(crate) mod held;
mod later;
mod outcome;
mod partial;
mod patch_words;
mod rewind;
mod running;
mod search;
mod selection;
mod typed_path;
mod types;
mod undo;
mod visible;

use std::path::{Path, PathBuf};

pub use blame::{LineBlame, LineOrigin};
pub use commit::{CommitPlan, CommitRequest, CommittedFile};
pub(crate) use outcome::roll_back_interrupted;
pub use types::*;

use crate::receipt::{closing, messages};
use crate::store::blobs::Blobs;
use crate::{Cancel, Result};
use catalog::Catalog;
use combined::Combined;
use commit::Destination;

/// The history of the receipts under one agent folder.
pub struct History {
    agent_dir: PathBuf,
}

impl History {
    /// Touches nothing until it is used.
    pub fn new(agent_dir: &Path) -> Self {
        Self {
            agent_dir: agent_dir.into(),
        }
    }

    /// The project's running tasks and receipts that match, newest first.
    pub fn list(&self, query: &HistoryQuery) -> Result<HistoryPage> {
        search::list(&self.catalog(&query.cwd)?, query)
    }

    /// The one receipt or running task that a name means. Several receipts come as one entry.
    pub fn find(&self, lookup: &ReceiptLookup) -> Result<HistoryEntry> {
        let catalog = self.catalog(&lookup.cwd)?;
        match Combined::find(&catalog, lookup)? {
            Some(combined) => combined.entry(&catalog, lookup),
            None => search::find(&catalog, lookup).map(|(_, entry)| entry),
        }
    }

    /// What it changed, or has changed so far.
    pub fn diff(&self, lookup: &ReceiptLookup) -> Result<ReceiptDiff> {
        let catalog = self.catalog(&lookup.cwd)?;
        if let Some(combined) = Combined::find(&catalog, lookup)? {
            return diff::of_combined(&catalog, &combined, combined.entry(&catalog, lookup)?);
        }
        let (stored, entry) = search::find(&catalog, lookup)?;
        Ok(diff::of_receipt(&stored, entry, &catalog.blobs))
    }

    /// Puts the receipts' lines, and no others, in git's index. A conflict is an error that names the file.
    pub fn stage(&self, request: &CommitRequest) -> Result<CommitPlan> {
        commit::run(&self.catalog(&request.cwd)?, request, Destination::Index)
    }

    /// Commits the receipts' lines, and no others. Whatever else was staged stays staged.
    pub fn commit(&self, request: &CommitRequest) -> Result<CommitPlan> {
        commit::run(&self.catalog(&request.cwd)?, request, Destination::Commit)
    }

    /// Undoes a stretch of a conversation's receipts, all or nothing.
    pub fn rewind(&self, request: &RewindRequest) -> Result<RewindPlan> {
        rewind::rewind(&self.catalog(&request.cwd)?, request)
    }

    /// Takes a rewind back, all or nothing.
    pub fn unrewind(&self, request: &UnrewindRequest) -> Result<RewindPlan> {
        rewind::unrewind(&self.catalog(&request.cwd)?, request)
    }

    /// What an undo or redo would do to the files as they are now. It changes nothing.
    pub fn preview(&self, request: &RestoreRequest) -> Result<RestorePlan> {
        undo::restore(self.settled(), request, true)
    }

    /// Undoes or redoes a receipt, all or nothing. A conflict is an error that names the file.
    pub fn restore(&self, request: &RestoreRequest) -> Result<RestorePlan> {
        undo::restore(self.settled(), request, false)
    }

    /// Does as [`Self::find`], where a file may also be `<file>:<line>` or `<file>:<first>-<last>`.
    pub fn choose(&self, lookup: &ReceiptLookup) -> Result<ChosenChanges> {
        choice::by_name(self, lookup)
    }

    /// Gives each receipt's share of some hunks in the diff of several, newest first.
    pub fn shares(&self, chosen: &ChosenChanges) -> Result<Vec<ChosenChanges>> {
        choice::shares(self, chosen)
    }

    /// Takes files off a receipt for good, and gives their paths. The files themselves stay as they are.
    pub fn disown(&self, request: &DisownRequest) -> Result<Vec<String>> {
        disown::disown(self.settled(), request)
    }

    /// Leaves a message for the model of a conversation, which may be in another process or not be open.
    pub fn leave_message(&self, conversation: &str, text: &str) -> Result<()> {
        messages::leave(&Blobs::at(&self.agent_dir).folder, conversation, text)
    }

    /// Gives the messages that were left for a conversation, once.
    pub fn take_messages(&self, conversation: &str) -> Vec<String> {
        messages::take(&Blobs::at(&self.agent_dir).folder, conversation)
    }

    fn catalog(&self, cwd: &str) -> Result<Catalog> {
        Catalog::open(self.settled(), Path::new(cwd))
    }

    /// The agent folder, once no scan is about to add to a receipt in it.
    fn settled(&self) -> &Path {
        closing::wait(&Blobs::at(&self.agent_dir).folder, None, &Cancel::default());
        &self.agent_dir
    }
}
