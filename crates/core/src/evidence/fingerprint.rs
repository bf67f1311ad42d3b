//! What is on disk at one path.

use std::io;

use gix_hash::Kind;

use crate::base::error::IoContext;
use crate::base::json::{apply, record};
use crate::base::path::RepoPath;
use crate::disk::{FileKind, Folder, Moment, read_content};
use crate::git::Repository;
use crate::git::conversions::{Conversions, stored_ids};
use crate::git::trees::Stored;
use crate::{Cancel, Result};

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
    has_cr: bool,
}

/// Takes fingerprints in one work tree.
pub struct Fingerprinter<'a> {
    pub root: &'a Folder,
    pub hash: Kind,
    /// When the scan began.
    pub started: Moment,
    pub cancel: &'a Cancel,
}

impl Fingerprinter<'_> {
    /// The fingerprint of `path`. The file is read unless `known` is still good for it.
    pub fn take(&self, path: &RepoPath, known: Option<&Fingerprint>) -> Result<Fingerprint> {
        self.cancel.check()?;
        self.read(path, known).on("read", path.to_string())
    }

    fn read(&self, path: &RepoPath, known: Option<&Fingerprint>) -> io::Result<Fingerprint> {
        let absent = || Fingerprint::without_content(FileKind::Absent);
        let Some(folder) = self.root.holder(path)? else {
            return Ok(absent());
        };
        let Some(stat) = folder.stat(path.name())? else {
            return Ok(absent());
        };
        if stat.kind == FileKind::Special {
            return Ok(Fingerprint::without_content(FileKind::Special));
        }
        if let Some(known) = known.filter(|known| known.stamp == Some(stat.stamp())) {
            return Ok(known.clone());
        }
        // To git, as here, a folder is no file.
        let Some(content) = read_content(&folder, path.name(), self.hash, self.cancel)? else {
            return Ok(absent());
        };
        Ok(Fingerprint {
            kind: crate::base::json::name(content.stat.kind),
            digest: content.id.to_string(),
            stamp: content
                .stat
                .is_older_than(self.started)
                .then(|| content.stat.stamp()),
            has_cr: content.has_cr,
        })
    }
}

impl Fingerprint {
    pub(super) fn without_content(kind: FileKind) -> Self {
        Self {
            kind: crate::base::json::name(kind),
            digest: String::new(),
            stamp: None,
            has_cr: false,
        }
    }

    pub(super) fn kind(&self) -> FileKind {
        crate::base::json::convert(serde_json::Value::from(self.kind.as_str()))
            .unwrap_or(FileKind::Special)
    }

    pub(super) fn same_as(&self, other: &Self, repository: &Repository) -> bool {
        self.digest == other.digest && repository.settings.same_kind(self.kind(), other.kind())
    }

    /// Whether these are the very bytes that git stores.
    pub(super) fn is(&self, stored: Stored, repository: &Repository) -> bool {
        self.digest == stored.id && repository.settings.same_kind(self.kind(), stored.kind)
    }
}

/// Of `files`, whose bytes are not those of their blobs, the ones that git's conversions turn into them.
pub fn equal_once_converted<'a>(
    repository: &Repository,
    mut files: Vec<(&'a RepoPath, &Fingerprint, Stored)>,
    cancel: &Cancel,
) -> Result<Vec<&'a RepoPath>> {
    files.retain(|(_, found, stored)| {
        matches!(found.kind(), FileKind::File | FileKind::Executable)
            && repository.settings.same_kind(found.kind(), stored.kind)
    });
    if files.is_empty() {
        return Ok(Vec::new());
    }
    let conversions = Conversions::around(repository, files.iter().map(|(path, ..)| *path));
    files.retain(|(_, found, _)| conversions.can_alter(found.has_cr));
    let paths: Vec<&RepoPath> = files.iter().map(|(path, ..)| *path).collect();
    let ids = stored_ids(repository, &paths, cancel)?;
    Ok(files
        .iter()
        .zip(ids)
        .filter(|((.., stored), id)| stored.id == *id)
        .map(|((path, ..), _)| *path)
        .collect())
}
