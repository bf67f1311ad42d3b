//! Held proposals in the history: listing them as receipts, and holding one again when its apply is undone.

use std::cmp::Reverse;
use std::path::{Path, PathBuf};

use super::catalog::Catalog;
use crate::change::plan::Plan;
use crate::receipt::proposal::{AppliedPart, HoldReason, Proposal, StoredProposal};
use crate::receipt::records::{Edit, StoredReceipt, Undone};
use crate::receipt::steps::Step;
use crate::receipt::{Attribution, Coverage, Notice, NoticeKind, Receipt, ReceiptFile};
use crate::store::files::Lock;
use crate::{Code, OrLog, Result};

/// The project's held proposals as receipts, newest first.
pub(super) fn all(catalog: &Catalog) -> Vec<StoredReceipt> {
    let ids = StoredProposal::ids(&catalog.agent_dir);
    let mut held = Vec::from_iter(ids.iter().filter_map(|id| get(catalog, id)));
    held.retain(|stored| catalog.holds(&stored.receipt.root));
    held.sort_by_key(|stored| Reverse(stored.receipt.created_at));
    held
}

/// The held proposal with this id, in whatever project.
pub(super) fn get(catalog: &Catalog, id: &str) -> Option<StoredReceipt> {
    let proposal = StoredProposal::load(&catalog.agent_dir, id).ok();
    // Without its patch, it is not yet known which of its files are private.
    let proposal = proposal.filter(|found| !found.files.is_empty() && !found.lacks_patch())?;
    let mut stored = StoredReceipt::new(as_receipt(proposal.describe(&catalog.agent_dir)));
    let edit = |diff| Edit {
        step: Step::certain(None, diff),
        moved_from: None,
        is_foreign: false,
    };
    let files = proposal.files.into_iter();
    stored.edits = files.map(|(path, diff)| (path, edit(diff))).collect();
    Some(stored)
}

/// A proposal as the receipt of changes that have not been applied.
pub fn as_receipt(proposal: Proposal) -> Receipt {
    let files = proposal.files.into_iter().map(|file| ReceiptFile {
        path: file.path,
        change: file.change,
        lines_added: file.lines_added,
        lines_removed: file.lines_removed,
        attribution: Attribution::Certain,
        restorable: true,
        reason: None,
        omitted: file.omitted,
        moved_from: None,
        command: None,
    });
    Receipt {
        id: proposal.id,
        label: proposal.label,
        created_at: proposal.created_at,
        root: proposal.root,
        coverage: Coverage::Repository,
        applied: false,
        committed: false,
        moves: None,
        files: files.collect(),
        out_of_scope: Vec::new(),
        patch_path: proposal.patch_path,
        about: proposal.about,
    }
}

/// The proposal behind the receipt of an apply, while that receipt is undone or redone.
pub(super) struct Holding<'a> {
    agent_dir: &'a Path,
    stored: &'a StoredReceipt,
    part: &'a AppliedPart,
    _turn: Lock,
}

impl<'a> Holding<'a> {
    /// Gives `None` for any other receipt. It must come before the work tree's locks, as in an apply.
    pub fn open(agent_dir: &'a Path, stored: &'a StoredReceipt) -> Result<Option<Self>> {
        let open = |part| {
            Ok(Self {
                agent_dir,
                stored,
                part,
                _turn: StoredProposal::take_turn(agent_dir)?,
            })
        };
        stored.applied_part.as_ref().map(open).transpose()
    }

    /// The records with which the proposal holds what `plan` undoes, and no longer what it redoes.
    /// `undone` is the receipt's state after the plan.
    pub fn records(
        &self,
        plan: &Plan,
        undone: &Undone,
        notices: &mut Vec<Notice>,
    ) -> Result<Vec<(PathBuf, Vec<u8>)>> {
        let applied = &self.part.proposal;
        let mut held = match StoredProposal::load(self.agent_dir, &applied.id) {
            Err(error) if error.code == Code::NotFound => {
                let root = Path::new(&self.stored.receipt.root);
                let mut anew = StoredProposal::new(&applied.id, root, applied.task.clone());
                (anew.project, anew.folders) = (applied.project.clone(), applied.folders.clone());
                anew.reason = HoldReason::Undone;
                anew
            }
            // A damaged proposal is left as it is, and does not stand in the way of the undo.
            loaded => match loaded.or_log("reading a proposal") {
                Some(held) => held,
                None => return Ok(Vec::new()),
            },
        };
        let (before, mut is_held_again) = (held.files.clone(), false);
        let changed = plan
            .changes()
            .filter_map(|(path, _)| applied.files.get_key_value(path));
        for (path, diff) in changed {
            if undone.files.contains_key(path) || undone.partly.contains_key(path) {
                is_held_again |= held.files.insert(path.clone(), *diff) != Some(*diff);
            } else if let Some(rest) = self.part.rest.get(path) {
                (held.files.entry(path.clone())).and_modify(|held| *held = *rest);
            } else {
                held.files.remove(path);
            }
        }
        if held.files == before {
            return Ok(Vec::new());
        }
        let message = format!("What was undone is held again, as proposal {}.", held.id);
        notices.extend(is_held_again.then(|| Notice::new(NoticeKind::HeldAgain, message)));
        held.staged(self.agent_dir)
    }
}

/// A transaction cannot delete a record, so a redo leaves an empty proposal, which goes here.
impl Drop for Holding<'_> {
    fn drop(&mut self) {
        let id = &self.part.proposal.id;
        if StoredProposal::load(self.agent_dir, id).is_ok_and(|held| held.files.is_empty()) {
            StoredProposal::remove(self.agent_dir, id).or_log("removing an empty proposal");
        }
    }
}
