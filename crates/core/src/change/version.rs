//! One state of a file, and the two sides of a change.

use gix_hash::ObjectId;
use serde::{Deserialize, Serialize};
use serde_with::{DisplayFromStr, serde_as, skip_serializing_none};

use crate::disk::{FileKind, Stat};

/// One state of a file or symlink.
#[serde_as]
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct FileVersion {
    pub kind: FileKind,
    pub mode: u32,
    /// The blob id of the file's bytes, or of the symlink's target.
    #[serde_as(as = "DisplayFromStr")]
    pub id: ObjectId,
}

impl FileVersion {
    pub fn new(stat: &Stat, id: ObjectId) -> Self {
        let mode = if stat.kind == FileKind::Symlink {
            0o777
        } else {
            stat.mode
        };
        Self {
            kind: stat.kind,
            mode,
            id,
        }
    }

    pub fn is_symlink(self) -> bool {
        self.kind == FileKind::Symlink
    }

    /// What tells this version from another, leaving its permissions aside.
    pub fn content(self) -> (ObjectId, bool) {
        (self.id, self.is_symlink())
    }
}

/// What is at a path before a change and after it. `None` is no file, or no folder.
#[skip_serializing_none]
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Diff<T> {
    pub before: Option<T>,
    pub after: Option<T>,
}
