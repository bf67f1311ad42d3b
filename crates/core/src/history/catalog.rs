//! The stored receipts as one project sees them.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use rayon::prelude::*;

use super::{HistoryEntry, ReceiptState};
use crate::base::path::{self, RepoPath, sorted_names};
use crate::git::Repository;
use crate::receipt::records::{Records, StoredReceipt};
use crate::store::blobs::Blobs;
use crate::{Cancel, Result};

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
            project: Repository::root_or_folder(cwd, &Cancel::default())?,
            records: Records::at(&blobs.folder),
            blobs,
        })
    }

    /// The receipts of every project, newest first. One that cannot be read is passed over.
    pub fn all(&self) -> Vec<StoredReceipt> {
        let ids = self.records.ids().unwrap_or_default();
        let loaded = ids.par_iter().filter_map(|id| self.records.load(id).ok());
        let mut all: Vec<StoredReceipt> = loaded.filter(|stored| !stored.is_rescue).collect();
        all.sort_by_key(|stored| Reverse(stored.receipt.created_at));
        all
    }

    pub fn holds(&self, root: impl AsRef<Path>) -> bool {
        root.as_ref().starts_with(&self.project)
    }

    pub fn undone_paths(&self, id: &str) -> BTreeSet<RepoPath> {
        let files = self.records.undone(id).files;
        files.into_iter().map(|file| file.path).collect()
    }

    pub fn entry(&self, stored: &StoredReceipt, is_running: bool) -> HistoryEntry {
        let undone = self.undone_paths(&stored.receipt.id);
        let paths = stored.edits.iter().map(|edit| &edit.path);
        let undone_files = sorted_names(paths.filter(|path| undone.contains(*path)));
        let state = match undone_files.len() {
            _ if is_running => ReceiptState::Running,
            _ if !stored.receipt.applied => ReceiptState::Unapplied,
            0 => ReceiptState::Applied,
            some if some < stored.edits.len() => ReceiptState::PartlyUndone,
            _ => ReceiptState::Undone,
        };
        HistoryEntry {
            receipt: stored.receipt.clone(),
            state,
            undone_files,
            matched_files: None,
        }
    }
}

pub fn conversation_of(stored: &StoredReceipt) -> Option<&str> {
    stored.receipt.about.as_ref()?.conversation.as_deref()
}

pub fn entry_of(stored: &StoredReceipt) -> Option<&str> {
    stored.receipt.about.as_ref()?.entry.as_deref()
}
