//! The proposals that are held: listing, applying and discarding them.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::apply::{Apply, ApplyOutcome, ApplyRequest, choose};
use super::home::Home;
use super::legacy;
use crate::base::error::fail;
use crate::base::path::sorted_names;
use crate::history::{HistoryEntry, ReceiptDiff, ReceiptState, diff, held, roll_back_interrupted};
use crate::receipt::proposal::{HoldReason, Proposal, StoredProposal};
use crate::receipt::{Receipts, RecordOptions};
use crate::store::blobs::Blobs;
use crate::store::files;
use crate::store::project;
use crate::store::retention::{Root, Sweep};
use crate::{OrLog, Result};

/// The proposals under one agent folder. Any number of instances and processes can share it.
pub struct Proposals {
    agent_dir: PathBuf,
}

impl Proposals {
    /// Touches nothing until it is used.
    pub fn new(agent_dir: &Path) -> Self {
        Self {
            agent_dir: agent_dir.into(),
        }
    }

    /// The proposals for the project that holds `cwd`, newest first. A damaged one is passed over.
    pub fn list(&self, cwd: &Path) -> Result<Vec<Proposal>> {
        let root = project::open(&Blobs::at(&self.agent_dir).folder, cwd)?;
        legacy::import(&self.agent_dir, &root);
        let mut proposals: Vec<Proposal> = (StoredProposal::ids(&self.agent_dir).iter())
            .filter_map(|id| self.get(id).ok())
            .filter(|proposal| Path::new(&proposal.root).starts_with(&root))
            .collect();
        proposals.sort_by_key(|proposal| std::cmp::Reverse(proposal.created_at));
        Ok(proposals)
    }

    /// The roots of the held proposals, which never expire.
    pub(crate) fn roots(sweep: &Sweep) -> Result<Vec<Root>> {
        sweep.held_in(&files::folder(sweep.agent_dir, "proposals"))
    }

    /// The proposal with this id.
    pub fn get(&self, id: &str) -> Result<Proposal> {
        Ok(self.load(id)?.describe(&self.agent_dir))
    }

    /// Its changes to `files`, or else to all, with a note on each file that now clashes with the user's.
    pub fn diff(&self, id: &str, files: Option<Vec<String>>) -> Result<ReceiptDiff> {
        let stored = self.load(id)?;
        let chosen = files
            .as_ref()
            .map(|names| choose(&stored, names).map(sorted_names))
            .transpose()?;
        let request = ApplyRequest {
            files,
            ..ApplyRequest::default()
        };
        // The diff can be shown even if the user's files cannot be read.
        let conflicts =
            Apply::plan(&self.agent_dir, &stored, &request).map(|plan| plan.outcome.conflicts);
        let conflicts = conflicts.or_log("planning an apply").unwrap_or_default();
        let entry = HistoryEntry {
            receipt: held::as_receipt(stored.describe(&self.agent_dir)),
            state: ReceiptState::Held,
            undone_files: Vec::new(),
            undone_hunks: None,
            matched_files: chosen,
        };
        let mut laid_out = diff::of(entry, stored.files, Vec::new(), &Blobs::at(&self.agent_dir));
        for file in &mut laid_out.files {
            let mut clashing = conflicts.iter();
            let found = clashing.find(|found| {
                found.path == file.path || Some(&found.path) == file.renamed_from.as_ref()
            });
            file.notes
                .extend(found.map(|conflict| format!("conflict: {}", conflict.reason)));
        }
        Ok(laid_out)
    }

    /// What [`Self::apply`] would do to the files as they are now. It changes nothing.
    pub fn preview(&self, request: &ApplyRequest) -> Result<ApplyOutcome> {
        Ok(Apply::plan(&self.agent_dir, &self.load(&request.id)?, request)?.outcome)
    }

    /// Merges a proposal with the user's files, with a receipt. What is not applied stays held.
    pub fn apply(&self, request: &ApplyRequest) -> Result<ApplyOutcome> {
        let _turn = StoredProposal::take_turn(&self.agent_dir)?;
        let notices = roll_back_interrupted(&self.agent_dir);
        let stored = self.load(&request.id)?;
        let task = RecordOptions {
            // The task's own folder may be gone. Its write scope was judged when it ended.
            cwd: stored.root.clone(),
            label: stored.label(),
            limits: request.limits.clone(),
            about: stored.task.as_ref().and_then(|task| task.about.clone()),
            ..RecordOptions::default()
        };
        let (outcome, mut rest) =
            Apply::plan(&self.agent_dir, &stored, request)?.commit(&self.agent_dir, Some(task))?;
        if let Some(receipt) = outcome
            .record
            .iter()
            .find_map(|record| record.receipt.as_ref())
        {
            let applied = BTreeSet::from_iter(&outcome.applied_files);
            let part = stored.applied_part(|path| applied.contains(&path.to_string()), &mut rest);
            (Receipts::new(&self.agent_dir).note_applied(&receipt.id, part))
                .or_log("noting an apply on its receipt");
        }
        // The user's files have changed, and that must be reported. A proposal that lingers applies as nothing.
        if rest.files.is_empty() {
            self.remove(&rest.id).or_log("removing an applied proposal");
        } else if rest.files != stored.files {
            rest.hold(&self.agent_dir, rest.reason)
                .or_log("holding the rest of a proposal");
        }
        Ok(ApplyOutcome { notices, ..outcome })
    }

    /// Deletes a proposal, and the workspace that was kept with it.
    pub fn discard(&self, id: &str) -> Result<()> {
        let _turn = StoredProposal::take_turn(&self.agent_dir)?;
        self.load(id).and_then(|_| self.remove(id))
    }

    fn load(&self, id: &str) -> Result<StoredProposal> {
        let mut stored = StoredProposal::load(&self.agent_dir, id)?;
        // A redo took the last of its files, and was killed before it could remove the record.
        if stored.files.is_empty() && stored.reason == HoldReason::Undone {
            return Err(StoredProposal::not_found(id));
        }
        if stored.lacks_patch() {
            if Home::is_in_use(&self.agent_dir, id) {
                fail!(Refused, "The task of proposal {id} has not ended.");
            }
            stored.hold(&self.agent_dir, stored.reason)?;
        }
        Ok(stored)
    }

    fn remove(&self, id: &str) -> Result<()> {
        legacy::remove(&self.agent_dir, id);
        if let Ok(Some(home)) = Home::take(&self.agent_dir, id) {
            home.remove();
        }
        StoredProposal::remove(&self.agent_dir, id)
    }
}
