//! Receipts on disk: `receipts/records/<id>.json`, its `.patch`, and its `.undone` once it has been undone.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use super::{Receipt, Report};
use crate::Result;
use crate::base::error::fail;
use crate::base::path::{self, RepoPath};
use crate::change::FileVersion;
use crate::log::observed::FolderChange;
use crate::store::files;

pub const RECEIPT_VERSION: u32 = 2;
const UNDONE_VERSION: u32 = 1;

#[skip_serializing_none]
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct StoredReceipt {
    pub version: u32,
    pub receipt: Receipt,
    /// The task's restorable files.
    pub edits: Vec<Edit>,
    #[serde(default)]
    pub folders: Vec<FolderEdit>,
    /// Unset in version 1.
    pub report: Option<Report>,
    /// When the task began, in milliseconds since 1970. Unset in version 1.
    pub started_at: Option<u64>,
    /// Whether it only holds lost work for an alert's command, and so is no part of the history.
    #[serde(default)]
    pub is_rescue: bool,
    /// Version 1 has no `folders`. Its undo removes the folders that it empties, other than these.
    #[serde(default, skip_serializing)]
    pub kept_folders: BTreeSet<RepoPath>,
}

#[skip_serializing_none]
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Edit {
    pub path: RepoPath,
    pub ambiguous: bool,
    /// The tasks whose calls were open, if an ambiguous change is surely the work of one of them.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub suspects: BTreeSet<String>,
    pub before: Option<FileVersion>,
    pub after: Option<FileVersion>,
    /// The file that was moved here. `after` is removed only if that file is put back.
    pub moved_from: Option<RepoPath>,
    /// Whether `after` may be the only copy of a file from elsewhere. Undo then moves it aside.
    #[serde(default)]
    pub is_foreign: bool,
    /// The task's earlier changes to the file, oldest first, each as before and after. Someone else then
    /// changed the same lines, so only a rewind, which undoes that too, can take them back.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub earlier: Vec<[Option<FileVersion>; 2]>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct FolderEdit {
    #[serde(flatten)]
    pub change: FolderChange,
    pub ambiguous: bool,
}

/// The files of a receipt that are undone.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Undone {
    version: u32,
    pub files: Vec<UndoneFile>,
}

/// What an undo found at a path and left there. A redo that finds `left` puts `found` back, so it
/// returns the tree to what it was even where the undo merged.
#[skip_serializing_none]
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct UndoneFile {
    pub path: RepoPath,
    pub found: Option<FileVersion>,
    pub left: Option<FileVersion>,
}

pub struct Records {
    folder: PathBuf,
}

impl Records {
    /// `receipts` is the folder of the whole store.
    pub fn at(receipts: &Path) -> Self {
        Self {
            folder: receipts.join("records"),
        }
    }

    pub fn file(&self, id: &str, extension: &str) -> PathBuf {
        self.folder.join(format!("{id}.{extension}"))
    }

    /// The three files that a receipt can have, its record first.
    pub fn files(&self, id: &str) -> [PathBuf; 3] {
        ["json", "patch", "undone"].map(|extension| self.file(id, extension))
    }

    pub fn load(&self, id: &str) -> Result<StoredReceipt> {
        let is_id =
            !id.is_empty() && id.len() <= 64 && id.bytes().all(|byte| byte.is_ascii_alphanumeric());
        let found = if is_id {
            files::load::<StoredReceipt>(&self.file(id, "json"), RECEIPT_VERSION)?
        } else {
            None
        };
        let Some(mut stored) = found else {
            fail!(NotFound, "Receipt '{id}' not found. It may have expired.")
        };
        // The agent folder may have moved.
        stored.receipt.patch_path = path::text(&self.file(id, "patch"));
        stored.receipt.id = id.into();
        Ok(stored)
    }

    pub fn save(&self, stored: &StoredReceipt, patch: &[u8]) -> Result<()> {
        files::write(&self.file(&stored.receipt.id, "patch"), patch)?;
        files::save(&self.file(&stored.receipt.id, "json"), stored)
    }

    /// A damaged list only costs a redo its shortcut, so it counts as empty.
    pub fn undone(&self, id: &str) -> Undone {
        files::load(&self.file(id, "undone"), UNDONE_VERSION)
            .ok()
            .flatten()
            .unwrap_or_default()
    }

    pub fn save_undone(&self, id: &str, files: Vec<UndoneFile>) -> Result<()> {
        files::save(
            &self.file(id, "undone"),
            &Undone {
                version: UNDONE_VERSION,
                files,
            },
        )
    }

    pub fn remove(&self, id: &str) {
        self.files(id)
            .iter()
            .for_each(|file| drop(fs::remove_file(file)));
    }

    /// Every receipt's id, newest first.
    pub fn ids(&self) -> Result<Vec<String>> {
        let mut records = files::list(&self.folder)?;
        records.retain(|file| {
            file.extension()
                .is_some_and(|extension| extension == "json")
        });
        records.sort_by_cached_key(|file| {
            Reverse(file.metadata().and_then(|found| found.modified()).ok())
        });
        Ok(records
            .iter()
            .filter_map(|file| Some(file.file_stem()?.to_str()?.to_owned()))
            .collect())
    }
}
