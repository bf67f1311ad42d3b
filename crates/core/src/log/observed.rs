//! What a scan saw of a file, whose content it may not have read or kept, and a change between two scans.

use gix_hash::ObjectId;
use serde::{Deserialize, Serialize};
use serde_with::{DisplayFromStr, serde_as, skip_serializing_none};

use crate::base::path::RepoPath;
use crate::change::{Diff, FileVersion};
use crate::disk::{FileKind, Moment, Stat};

/// Where a version's bytes can be had.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Location {
    Store,
    /// In the repository, as a blob that HEAD holds or held.
    Git,
    Nowhere(Missing),
}

/// Why a version's bytes were not kept.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Missing {
    TooLarge,
    NoRoom,
    NotStored,
    Unreadable,
    WasHidden,
}

impl Missing {
    pub fn reason(self) -> &'static str {
        match self {
            Self::TooLarge => "it is larger than receipts.maxFileBytes",
            Self::NoRoom => "there was no room within receipts.maxTotalBytes",
            Self::NotStored => "its content could not be stored",
            Self::Unreadable => "its content could not be read",
            Self::WasHidden => {
                "it was ignored or unreadable before, so its earlier content is unknown"
            }
        }
    }
}

/// One state of a file or symlink, and where its content is.
#[serde_as]
#[skip_serializing_none]
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct ObservedVersion {
    pub kind: FileKind,
    pub mode: u32,
    /// The blob id of its bytes, if they were read.
    #[serde_as(as = "Option<DisplayFromStr>")]
    pub id: Option<ObjectId>,
    pub location: Location,
}

impl ObservedVersion {
    pub fn new(stat: &Stat, id: Option<ObjectId>, location: Location) -> Self {
        Self {
            kind: stat.kind,
            mode: stat.mode,
            id,
            location,
        }
    }

    pub fn missing(stat: &Stat, why: Missing) -> Self {
        Self::new(stat, None, Location::Nowhere(why))
    }

    /// The version, if its content can be had from the store or from git.
    pub fn kept(self) -> Option<FileVersion> {
        let Self { kind, mode, .. } = self;
        let id = self
            .id
            .filter(|_| !matches!(self.location, Location::Nowhere(_)))?;
        Some(FileVersion { kind, mode, id })
    }

    pub fn is_symlink(&self) -> bool {
        self.kind == FileKind::Symlink
    }

    /// Whether the bytes are known to be equal. Unknown is never equal.
    pub fn same_content(&self, other: &Self) -> bool {
        self.id.is_some() && self.id == other.id && self.is_symlink() == other.is_symlink()
    }
}

/// The observation of a version whose content is in the store.
impl From<FileVersion> for ObservedVersion {
    fn from(FileVersion { kind, mode, id }: FileVersion) -> Self {
        Self {
            kind,
            mode,
            id: Some(id),
            location: Location::Store,
        }
    }
}

/// Whether two states of a path, `None` for no file, are known to be the same.
pub fn same(left: Option<ObservedVersion>, right: Option<ObservedVersion>) -> bool {
    match (left, right) {
        (Some(left), Some(right)) => {
            left.same_content(&right) && (left.is_symlink() || left.mode == right.mode)
        }
        (left, right) => left.is_none() && right.is_none(),
    }
}

/// How one file differs between two scans.
#[serde_as]
#[skip_serializing_none]
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ObservedChange {
    pub path: RepoPath,
    pub before: Option<ObservedVersion>,
    pub after: Option<ObservedVersion>,
    /// The blob that HEAD held at this path before.
    #[serde_as(as = "Option<DisplayFromStr>")]
    pub committed: Option<ObjectId>,
    /// Whether the file was as HEAD had it before, and whether it is after.
    pub was_clean: bool,
    pub is_clean: bool,
    /// Whether git ignores its content, which may then be a secret.
    pub is_private: bool,
    /// Whether only the layout of its text has changed. It is looked at only where it bears on the author.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_reformatted: bool,
    /// Whether it only adds to the file's end. It is looked at only if a call had ended before it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_appended: bool,
    /// Whether the file has further hard links, through which a write makes no event for the monitor.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_linked: bool,
    /// The change was made no later than this.
    pub latest: Moment,
    /// Where the file came from. Unset unless a different file than before is now at the path.
    pub arrival: Option<Arrival>,
}

impl ObservedChange {
    pub fn diff(&self) -> Diff<ObservedVersion> {
        Diff::new(self.before, self.after)
    }
}

impl Diff<ObservedVersion> {
    /// The change, if the content of both its sides can be had.
    pub fn kept(self) -> Option<Diff<FileVersion>> {
        let kept =
            |side: Option<ObservedVersion>| side.map_or(Some(None), |side| side.kept().map(Some));
        Some(Diff::new(kept(self.before)?, kept(self.after)?))
    }
}

/// What the disk shows of where a file came from.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Arrival {
    /// The file and its content are no older than this.
    Born(Moment),
    /// The file, or its content, is what this path lost in the same scan.
    MovedFrom(RepoPath),
    /// The file may have been somewhere out of sight.
    Unknown,
}

/// How one folder differs between two scans: its mode, or `None` for no folder.
#[skip_serializing_none]
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct FolderChange {
    pub path: RepoPath,
    pub before: Option<u32>,
    pub after: Option<u32>,
    /// The change was made no later than this. Unset in a log that release 0.2.0 wrote.
    pub latest: Option<Moment>,
    /// When a new folder was born.
    pub born: Option<Moment>,
}
