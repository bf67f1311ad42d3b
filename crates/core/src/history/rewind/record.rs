//! A rewind on disk: `receipts/records/<id>.json`.
//!
//! It is a receipt of what the rewind did to the files, with one more member. So it expires as receipts
//! do, keeps the contents that it names, and taking it back is an undo that keeps later edits.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::Result;
use crate::base::error::fail;
use crate::base::path::{self, RepoPath};
use crate::history::catalog::Catalog;
use crate::history::undo::draft::Draft;
use crate::receipt::records::{Edit, FolderEdit, RECEIPT_VERSION, StoredReceipt};
use crate::receipt::{Attribution, Coverage, FileChange, Receipt, ReceiptFile};
use crate::store::files;

const REWIND_VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
pub struct StoredRewind {
    #[serde(flatten)]
    pub changes: StoredReceipt,
    pub rewind: Rewound,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Rewound {
    version: u32,
    /// The files that it marked as undone, by receipt.
    pub undone: BTreeMap<String, BTreeSet<RepoPath>>,
    pub is_taken_back: bool,
}

/// Reads any record, to tell whether it is a rewind.
#[derive(Deserialize)]
struct AnyRecord {
    rewind: Option<Rewound>,
}

impl StoredRewind {
    pub fn new(draft: &Draft, undone: BTreeMap<String, BTreeSet<RepoPath>>) -> Self {
        let edit = |(path, [before, after]): (&RepoPath, [_; 2])| Edit {
            path: path.clone(),
            ambiguous: false,
            before,
            after,
            moved_from: None,
            is_foreign: false,
            earlier: Vec::new(),
            suspects: Default::default(),
        };
        let edits: Vec<Edit> = draft.file_changes().map(edit).collect();
        let folder = |change| FolderEdit {
            change,
            ambiguous: false,
        };
        let receipt = Receipt {
            id: files::new_id(),
            label: "rewind".into(),
            created_at: files::now_ms(),
            root: path::text(&draft.root),
            coverage: Coverage::FileTools,
            applied: true,
            committed: false,
            files: edits.iter().map(listed).collect(),
            out_of_scope: Vec::new(),
            patch_path: String::new(),
            about: None,
        };
        Self {
            changes: StoredReceipt {
                version: RECEIPT_VERSION,
                receipt,
                edits,
                folders: draft.folder_changes().map(folder).collect(),
                report: None,
                started_at: None,
                is_rescue: true,
                kept_folders: BTreeSet::new(),
            },
            rewind: Rewound {
                version: REWIND_VERSION,
                undone,
                is_taken_back: false,
            },
        }
    }

    /// Gives `None` for a receipt.
    pub fn load(catalog: &Catalog, id: &str) -> Result<Option<Self>> {
        let changes = catalog.records.load(id)?;
        if !changes.is_rescue {
            return Ok(None);
        }
        let record = files::load::<AnyRecord>(&catalog.records.file(id, "json"), RECEIPT_VERSION)?;
        match record.and_then(|record| record.rewind) {
            Some(Rewound { version, .. }) if version != REWIND_VERSION => fail!(
                Damaged,
                "Rewind {id} has format version {version}; this release reads version {REWIND_VERSION}"
            ),
            rewind => Ok(rewind.map(|rewind| Self { changes, rewind })),
        }
    }

    pub fn id(&self) -> &str {
        &self.changes.receipt.id
    }

    pub fn save(&self, catalog: &Catalog) -> Result<()> {
        files::save(&catalog.records.file(self.id(), "json"), self)
    }
}

fn listed(edit: &Edit) -> ReceiptFile {
    ReceiptFile {
        path: edit.path.to_string(),
        change: match (edit.before, edit.after) {
            (None, _) => FileChange::Added,
            (_, None) => FileChange::Deleted,
            _ => FileChange::Modified,
        },
        lines_added: 0,
        lines_removed: 0,
        attribution: Attribution::Certain,
        restorable: true,
        reason: None,
        omitted: Some("a rewind has no patch".into()),
        moved_from: None,
    }
}
