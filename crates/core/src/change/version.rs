//! One state of a file, and the two sides of a change.

use gix_hash::{Kind, ObjectId};
use serde::{Deserialize, Serialize};
use serde_with::{DisplayFromStr, serde_as, skip_serializing_none};

use crate::base::json::{apply, kebab_choice};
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

    /// Whether the two differ at most in their permissions.
    pub fn same_content(self, other: Self) -> bool {
        self.id == other.id && self.is_symlink() == other.is_symlink()
    }
}

/// What is at a path before a change and after it. `None` is no file, or no folder.
#[skip_serializing_none]
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Diff<T> {
    pub before: Option<T>,
    pub after: Option<T>,
}

impl<T> Diff<T> {
    pub fn new(before: Option<T>, after: Option<T>) -> Self {
        Self { before, after }
    }

    pub fn reversed(self) -> Self {
        Self::new(self.after, self.before)
    }

    /// The sides that are there.
    pub fn sides(self) -> impl Iterator<Item = T> {
        self.before.into_iter().chain(self.after)
    }

    pub fn map<U>(self, convert: impl Fn(T) -> U) -> Diff<U> {
        Diff::new(self.before.map(&convert), self.after.map(&convert))
    }

    /// How the path changed. `same_content` compares the two sides, if both are there.
    pub fn kind(self, same_content: impl FnOnce(T, T) -> bool) -> FileChange {
        match (self.before, self.after) {
            (None, _) => FileChange::Added,
            (_, None) => FileChange::Deleted,
            (Some(before), Some(after)) => match same_content(before, after) {
                true => FileChange::Mode,
                false => FileChange::Modified,
            },
        }
    }
}

impl Diff<FileVersion> {
    /// The hash function that named the versions.
    pub fn hash(self) -> Kind {
        let side = self.before.or(self.after);
        side.map_or(Kind::Sha1, |version| version.id.kind())
    }
}

/// How a file changed.
#[apply(kebab_choice)]
#[allow(missing_docs)]
pub enum FileChange {
    Added,
    Modified,
    Deleted,
    /// Only its permissions did.
    Mode,
}
