//! One state of one file, and a change between two.

use gix_hash::ObjectId;

use crate::base::path::RepoPath;
use crate::disk::{FileKind, Stat};

/// Where a version's bytes can be had.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Place {
    Store,
    /// In the repository, as the blob of the same id.
    Git,
    /// Nowhere, for this reason.
    Nowhere(&'static str),
}

pub const TOO_LARGE: Place = Place::Nowhere("it is larger than receipts.maxFileBytes");
pub const NO_ROOM: Place = Place::Nowhere("there was no room within receipts.maxTotalBytes");
pub const NOT_STORED: Place = Place::Nowhere("its content could not be stored");
pub const UNREADABLE: Place = Place::Nowhere("its content could not be read");
pub const WAS_IGNORED: Place =
    Place::Nowhere("it was ignored before, so its earlier content is unknown");

#[derive(Debug, Clone, Copy)]
pub struct Version {
    pub kind: FileKind,
    pub mode: u32,
    pub size: u64,
    /// The blob id of its bytes, if they were read.
    pub id: Option<ObjectId>,
    pub place: Place,
}

impl Version {
    pub fn new(stat: &Stat, id: Option<ObjectId>, place: Place) -> Self {
        Self {
            kind: stat.kind,
            mode: stat.mode,
            size: stat.size,
            id,
            place,
        }
    }

    pub fn is_symlink(&self) -> bool {
        self.kind == FileKind::Symlink
    }

    /// Whether the bytes are known to be equal. Unknown is never equal.
    pub fn same_content(&self, other: &Self) -> bool {
        self.id.is_some() && self.id == other.id && self.is_symlink() == other.is_symlink()
    }
}

/// Whether two states of a path, `None` for no file, are known to be the same.
pub fn same(left: Option<Version>, right: Option<Version>) -> bool {
    match (left, right) {
        (Some(left), Some(right)) => {
            left.same_content(&right) && (left.is_symlink() || left.mode == right.mode)
        }
        (left, right) => left.is_none() && right.is_none(),
    }
}

#[derive(Debug, Clone)]
pub struct Change {
    pub path: RepoPath,
    pub before: Option<Version>,
    pub after: Option<Version>,
}
