//! What is on disk at one path.

use gix_hash::Kind;

use crate::base::error::IoContext;
use crate::base::json::{apply, record};
use crate::base::path::RepoPath;
use crate::disk::{Content, FileKind, Folder, Moment, Stat, read_content};
use crate::git::Repository;
use crate::git::trees::Stored;
use crate::{Cancel, Result};

const KIND_NAMES: [(FileKind, &str); 5] = [
    (FileKind::File, "file"),
    (FileKind::Executable, "executable"),
    (FileKind::Symlink, "symlink"),
    (FileKind::Special, "special"),
    (FileKind::Absent, "absent"),
];

/// The type and content of what is at a path.
#[apply(record)]
pub struct Fingerprint {
    /// A [`FileKind`], kept as text so that another producer's snapshot can be read and declined.
    kind: String,
    /// The blob id of the bytes on disk; empty where there are none.
    digest: String,
    /// Stat data that, while it stays the same, spares reading the file again.
    stamp: Option<String>,
    #[serde(skip)]
    pub(super) has_cr: bool,
}

/// Takes fingerprints in one work tree.
pub struct Fingerprinter<'a> {
    pub root: &'a Folder,
    /// When the scan began.
    pub started: Moment,
    pub cancel: &'a Cancel,
}

impl Fingerprinter<'_> {
    /// The fingerprint of `path`. The file is read unless `known` is still good for it.
    pub fn take(
        &self,
        path: &RepoPath,
        hash: Kind,
        known: Option<&Fingerprint>,
    ) -> Result<Fingerprint> {
        let stat = self.root.stat_below(path).on("read", path.to_string())?;
        if let Some(found) = Fingerprint::from_stat(stat, known) {
            return Ok(found);
        }
        Ok(self
            .read(path, hash)?
            .map_or_else(Fingerprint::absent, |content| self.of(&content)))
    }

    pub fn read(&self, path: &RepoPath, hash: Kind) -> Result<Option<Content>> {
        self.cancel.check()?;
        let read = |folder: Folder| read_content(&folder, path.name(), hash, self.cancel);
        self.root
            .holder(path)
            .and_then(|folder| folder.map_or(Ok(None), read))
            .on("read", path.to_string())
    }

    pub fn of(&self, content: &Content) -> Fingerprint {
        Fingerprint {
            digest: content.id.to_string(),
            stamp: content
                .stat
                .is_older_than(self.started)
                .then(|| content.stat.stamp()),
            has_cr: content.has_cr,
            ..Fingerprint::without_content(content.stat.kind)
        }
    }
}

impl Fingerprint {
    pub(super) fn absent() -> Self {
        Self::without_content(FileKind::Absent)
    }

    fn without_content(kind: FileKind) -> Self {
        // To git, as here, a folder is no file.
        let name = KIND_NAMES.iter().find(|(named, _)| *named == kind);
        Self {
            kind: name.map_or("absent", |(_, name)| name).to_owned(),
            digest: String::new(),
            stamp: None,
            has_cr: false,
        }
    }

    /// The fingerprint, if stat data is enough to give it.
    pub(super) fn from_stat(stat: Option<Stat>, known: Option<&Self>) -> Option<Self> {
        match stat {
            None => Some(Self::absent()),
            Some(stat) if !stat.kind.has_content() => Some(Self::without_content(stat.kind)),
            Some(stat) => known
                .filter(|known| known.stamp == Some(stat.stamp()))
                .cloned(),
        }
    }

    pub(super) fn kind(&self) -> FileKind {
        let named = KIND_NAMES.iter().find(|(_, name)| *name == self.kind);
        named.map_or(FileKind::Special, |(kind, _)| *kind)
    }

    pub(super) fn same_as(&self, other: &Self, repository: &Repository) -> bool {
        self.digest == other.digest && repository.settings.same_kind(self.kind(), other.kind())
    }

    /// Whether these are the very bytes that git stores.
    pub(super) fn is(&self, stored: Stored, repository: &Repository) -> bool {
        self.digest == stored.id && repository.settings.same_kind(self.kind(), stored.kind)
    }
}
