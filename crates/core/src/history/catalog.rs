//! The stored receipts as one project sees them.

use std::cmp::Reverse;
use std::path::{Path, PathBuf};

use rayon::iter::Either;
use rayon::prelude::*;

use super::{HistoryEntry, ReceiptState};
use crate::base::path::{self, sorted_names};
use crate::receipt::proposal::StoredProposal;
use crate::receipt::records::{Records, StoredReceipt};
use crate::store::blobs::Blobs;
use crate::store::project;
use crate::{OrLog, Result};

/// A receipt, and whether its task is still running.
pub type Found = (StoredReceipt, bool);

pub struct Catalog {
    pub agent_dir: PathBuf,
    pub cwd: PathBuf,
    /// The root of the repository that holds `cwd`, or outside git `cwd` itself.
    pub project: PathBuf,
    pub records: Records,
    pub blobs: Blobs,
}

impl Catalog {
    pub fn open(agent_dir: &Path, cwd: &Path) -> Result<Self> {
        let blobs = Blobs::at(agent_dir);
        Ok(Self {
            agent_dir: agent_dir.into(),
            cwd: path::real_path(cwd),
            project: project::open(&blobs.folder, cwd)?,
            records: Records::at(&blobs.folder),
            blobs,
        })
    }

    /// The records of every project, newest first, and the ids of those that cannot be read.
    pub fn load_all(&self) -> (Vec<StoredReceipt>, Vec<String>) {
        let ids = self
            .records
            .ids()
            .or_log("listing the receipts")
            .unwrap_or_default();
        let (mut all, damaged): (Vec<StoredReceipt>, _) = ids.into_par_iter().partition_map(|id| {
            let loaded = self.records.load(&id).or_log("reading a receipt");
            loaded.map_or(Either::Right(id), Either::Left)
        });
        all.sort_by_key(|stored| Reverse(stored.receipt.created_at));
        (all, damaged)
    }

    pub fn holds(&self, root: impl AsRef<Path>) -> bool {
        root.as_ref().starts_with(&self.project)
    }

    pub fn entry(&self, stored: &StoredReceipt, is_running: bool) -> HistoryEntry {
        let undone = self.records.undone(&stored.receipt.id);
        let undone_files = sorted_names(
            stored
                .edits
                .keys()
                .filter(|path| undone.files.contains_key(*path)),
        );
        let is_held = || StoredProposal::file(&self.agent_dir, &stored.receipt.id, "json").exists();
        let state = match undone_files.len() {
            _ if is_running => ReceiptState::Running,
            _ if !stored.receipt.applied && is_held() => ReceiptState::Held,
            _ if !stored.receipt.applied => ReceiptState::Unapplied,
            0 if undone.partly.is_empty() => ReceiptState::Applied,
            some if some < stored.edits.len() => ReceiptState::PartlyUndone,
            _ => ReceiptState::Undone,
        };
        let partly = (undone.partly.iter())
            .filter(|(path, _)| !undone.files.contains_key(*path))
            .map(|(path, hunks)| (path.to_string(), hunks.clone()));
        HistoryEntry {
            undone_hunks: (!undone.partly.is_empty()).then(|| partly.collect()),
            receipt: stored.receipt.clone(),
            state,
            undone_files,
            matched_files: None,
        }
    }
}
