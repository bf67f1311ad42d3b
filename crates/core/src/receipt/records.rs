//! Receipts on disk: `receipts/records/<id>.json`, its `.patch`, and its `.undone` once it has been undone.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io::{self, ErrorKind, Read};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use super::proposal::AppliedPart;
use super::steps::{FileStep, FolderStep, Step};
use super::{Receipt, Report, migrate};
use crate::base::error::fail;
use crate::base::json;
use crate::base::path::{self, RepoPath};
use crate::change::{Diff, FileVersion, Hunk};
use crate::store::files;
use crate::store::project::Project;
use crate::{Code, OrLog, Result};

pub const RECEIPT_VERSION: u32 = 3;
const UNDONE_VERSION: u32 = 2;
const REWIND_VERSION: u32 = 1;

#[skip_serializing_none]
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct StoredReceipt {
    version: u32,
    pub receipt: Receipt,
    /// Unset before version 3.
    pub project: Option<Project>,
    /// The net change to each of the task's restorable files, which is what an undo takes back.
    pub edits: BTreeMap<RepoPath, Edit>,
    /// The task's steps on each file for which its edit does not say all. A rewind takes these back.
    pub steps: BTreeMap<RepoPath, Vec<FileStep>>,
    pub folders: BTreeMap<RepoPath, Vec<FolderStep>>,
    /// The ignored files and folders that moved with their folder: each new path, by the old one.
    #[serde(default)]
    pub carried: BTreeMap<RepoPath, RepoPath>,
    /// What the task removed that was not kept. Any of its new files may be the only copy.
    #[serde(default)]
    pub vanished: BTreeSet<RepoPath>,
    /// The files that the patch omits for a reason which does not keep them out of a commit.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub committable: BTreeSet<String>,
    /// Why the task may have made changes that are not on record.
    pub unseen: Option<String>,
    pub report: Option<Report>,
    /// When the task began, in milliseconds since 1970.
    pub started_at: Option<u64>,
    /// Whether it is no task's, and so no part of the history: it holds lost work, or a rewind.
    #[serde(default)]
    pub is_rescue: bool,
    /// Whether it may hold the only copy of uncommitted work, and so is the last to be deleted.
    pub holds_only_copy: bool,
    /// Set if it is the record of a rewind, whose edits are what the rewind did to the files.
    pub rewind: Option<Rewound>,
    /// Set if it is the receipt of the apply of a held proposal.
    pub applied_part: Option<AppliedPart>,
}

/// A task's net change to one file.
#[skip_serializing_none]
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Edit {
    #[serde(flatten)]
    pub step: Step<FileVersion>,
    /// The file that was moved here. `after` is removed only if that file is put back.
    pub moved_from: Option<RepoPath>,
    /// Whether `after` may be the only copy of a file from elsewhere. Undo then moves it aside.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_foreign: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Rewound {
    version: u32,
    /// The files that the rewind marked as undone, by receipt.
    pub undone: BTreeMap<String, BTreeSet<RepoPath>>,
    pub is_taken_back: bool,
}

/// What undo, redo and rewind have done with a receipt's files.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Undone {
    version: u32,
    /// The files that are undone, each with what the undo did to it. A redo takes that back, so it returns
    /// the file to what it was even where the undo merged. Without either side, a redo repeats the edit.
    pub files: BTreeMap<RepoPath, Diff<FileVersion>>,
    /// The files of which only some lines are undone, each with those lines of the receipt's diff.
    pub partly: BTreeMap<RepoPath, Vec<Hunk>>,
    /// The steps that replace the receipt's own, for the files that were redone or partly undone.
    pub steps: BTreeMap<RepoPath, Vec<FileStep>>,
}

impl StoredReceipt {
    /// A record without changes.
    pub fn new(receipt: Receipt) -> Self {
        Self {
            version: RECEIPT_VERSION,
            receipt,
            project: None,
            edits: BTreeMap::new(),
            steps: BTreeMap::new(),
            folders: BTreeMap::new(),
            carried: BTreeMap::new(),
            vanished: BTreeSet::new(),
            committable: BTreeSet::new(),
            unseen: None,
            report: None,
            started_at: None,
            is_rescue: false,
            holds_only_copy: false,
            rewind: None,
            applied_part: None,
        }
    }

    /// The task's steps on one file that are still in effect.
    pub fn steps_in_effect(&self, path: &RepoPath, undone: &Undone) -> Vec<FileStep> {
        let edit = self
            .edits
            .get(path)
            .map(|edit| edit.step.clone().map(Into::into));
        match undone.steps.get(path).or(self.steps.get(path)) {
            _ if undone.files.contains_key(path) => Vec::new(),
            Some(steps) => steps.clone(),
            None => Vec::from_iter(edit),
        }
    }

    /// Refuses if an unrelated project is now at the receipt's root.
    pub fn check_project(&self) -> Result<()> {
        (self.project.iter()).try_for_each(|project| project.check(Path::new(&self.receipt.root)))
    }

    pub fn conversation(&self) -> Option<&str> {
        self.receipt.about.as_ref()?.conversation.as_deref()
    }

    /// The session entry of the prompt that led to the task.
    pub fn entry(&self) -> Option<&str> {
        self.receipt.about.as_ref()?.entry.as_deref()
    }

    /// When the task began, as far as that is known.
    pub fn started(&self) -> u64 {
        self.started_at.unwrap_or(self.receipt.created_at)
    }
}

impl Rewound {
    pub fn new(undone: BTreeMap<String, BTreeSet<RepoPath>>) -> Self {
        Self {
            version: REWIND_VERSION,
            undone,
            is_taken_back: false,
        }
    }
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
        let file = self.file(id, "json");
        let found = files::is_id(id).then(|| Self::read(&file)).transpose()?;
        let Some(mut stored) = found.flatten() else {
            fail!(NotFound, "Receipt '{id}' not found. It may have expired.")
        };
        if let Some(Rewound { version, .. }) = stored
            .rewind
            .take_if(|rewind| rewind.version != REWIND_VERSION)
        {
            fail!(
                Damaged,
                "Rewind {id} has format version {version}; this release reads version {REWIND_VERSION}"
            );
        }
        // The agent folder may have moved.
        stored.receipt.patch_path = path::text(&self.file(id, "patch"));
        stored.receipt.id = id.into();
        if let (Some(project), Some(receipts)) = (&stored.project, self.folder.parent()) {
            project.follow(receipts, &mut stored.receipt.root);
        }
        stored.version = RECEIPT_VERSION;
        Ok(stored)
    }

    fn read(file: &Path) -> Result<Option<StoredReceipt>> {
        // A listing reads every record, and one in today's format needs no tree of values to migrate.
        let direct = files::read(file)?.and_then(|bytes| serde_json::from_slice(&bytes).ok());
        if let Some(
            stored @ StoredReceipt {
                version: RECEIPT_VERSION,
                ..
            },
        ) = direct
        {
            return Ok(Some(stored));
        }
        let migrated = files::load(file, RECEIPT_VERSION)?.map(migrate::receipt);
        (migrated.map(json::convert).transpose())
            .map_err(|error| Code::Damaged.error(format!("{} is damaged: {error}", file.display())))
    }

    pub fn save(&self, stored: &StoredReceipt, mut patch: impl Read) -> Result<()> {
        let id = &stored.receipt.id;
        files::write_with(&self.file(id, "patch"), |file| io::copy(&mut patch, file))?;
        files::save(&self.file(id, "json"), stored)
    }

    /// A damaged list counts as empty: undoing a file again changes nothing.
    pub fn undone(&self, id: &str) -> Undone {
        let found = files::load(&self.file(id, "undone"), UNDONE_VERSION);
        let read = found.and_then(|found| {
            found
                .map(|list| json::convert(migrate::undone(list)))
                .transpose()
        });
        read.or_log("reading which files are undone")
            .flatten()
            .unwrap_or_default()
    }

    /// A receipt's record as a transaction writes it.
    pub fn staged(&self, stored: &StoredReceipt) -> (PathBuf, Vec<u8>) {
        (
            self.file(&stored.receipt.id, "json"),
            json::text(stored).into(),
        )
    }

    /// A receipt's list of undone files as a transaction writes it.
    pub fn staged_undone(&self, id: &str, undone: Undone) -> (PathBuf, Vec<u8>) {
        let undone = Undone {
            version: UNDONE_VERSION,
            ..undone
        };
        (self.file(id, "undone"), json::text(&undone).into())
    }

    pub fn remove(&self, id: &str) {
        for removed in self.files(id).map(fs::remove_file) {
            if removed
                .as_ref()
                .is_err_and(|error| error.kind() != ErrorKind::NotFound)
            {
                removed.or_log("removing a receipt");
            }
        }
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
