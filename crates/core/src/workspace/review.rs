//! A proposal laid out for review, as the diff of a receipt whose changes have not been applied.

use std::path::Path;

use super::IntegrationConflict;
use super::proposal::StoredProposal;
use crate::history::{HistoryEntry, ReceiptDiff, ReceiptState, diff};
use crate::receipt::records::{Edit, RECEIPT_VERSION, StoredReceipt};
use crate::receipt::{Attribution, Coverage, Receipt, ReceiptFile};
use crate::store::blobs::Blobs;

/// The diff of `files`, or else of the whole proposal. Each file that clashes has a note of that.
pub fn diff(
    agent_dir: &Path,
    stored: &StoredProposal,
    files: Option<Vec<String>>,
    conflicts: &[IntegrationConflict],
) -> ReceiptDiff {
    let proposal = stored.describe(agent_dir);
    let listed = proposal.files.into_iter().map(|file| ReceiptFile {
        path: file.path,
        change: file.change,
        lines_added: file.lines_added,
        lines_removed: file.lines_removed,
        attribution: Attribution::Certain,
        restorable: true,
        reason: None,
        omitted: file.omitted,
        moved_from: None,
    });
    let receipt = Receipt {
        id: proposal.id,
        label: proposal.label,
        created_at: proposal.created_at,
        root: proposal.root,
        coverage: Coverage::Repository,
        applied: false,
        committed: false,
        files: listed.collect(),
        out_of_scope: Vec::new(),
        patch_path: proposal.patch_path,
        about: proposal.about,
    };
    let edits = stored.files.iter().map(|(path, change)| Edit {
        path: path.clone(),
        ambiguous: false,
        before: change.before,
        after: change.after,
        moved_from: None,
        is_foreign: false,
        earlier: Vec::new(),
        suspects: Default::default(),
    });
    let as_receipt = StoredReceipt {
        version: RECEIPT_VERSION,
        receipt: receipt.clone(),
        edits: edits.collect(),
        folders: Vec::new(),
        report: None,
        started_at: None,
        is_rescue: false,
        kept_folders: Default::default(),
    };
    let entry = HistoryEntry {
        receipt,
        state: ReceiptState::Unapplied,
        undone_files: Vec::new(),
        matched_files: files,
    };
    let mut laid_out = diff::of(&as_receipt, entry, &Blobs::at(agent_dir));
    for file in &mut laid_out.files {
        let is_its = |conflict: &&IntegrationConflict| {
            conflict.path == file.path || Some(&conflict.path) == file.renamed_from.as_ref()
        };
        file.notes.extend(
            conflicts
                .iter()
                .find(is_its)
                .map(|conflict| format!("conflict: {}", conflict.reason)),
        );
    }
    laid_out
}
