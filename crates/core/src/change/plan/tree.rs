//! The work tree as a plan reads it. Nothing is reached through a symlink, or under another spelling.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use gix_hash::{Kind, ObjectId};

use crate::base::error::{IoContext, fail};
use crate::base::path::RepoPath;
use crate::change::FileVersion;
use crate::disk::{FileKind, Folder, Spellings, Stat, blob_id, read_bytes, read_content};
use crate::store::files;
use crate::{Cancel, Result};

pub struct WorkTree {
    pub root: PathBuf,
    folder: Folder,
    spellings: Spellings,
}

impl WorkTree {
    pub fn open(root: &Path) -> Result<Self> {
        if dunce::canonicalize(root).on("open", root)? != root {
            fail!(
                Refused,
                "{} now leads through a symlink, so nothing is written there.",
                root.display()
            );
        }
        Ok(Self {
            root: root.into(),
            folder: Folder::open(root).on("open", root)?,
            spellings: Spellings::default(),
        })
    }

    /// The folder that holds `path`.
    pub fn holder(&self, path: &RepoPath) -> Result<Option<Folder>> {
        self.folder.holder(path).on("open", path.to_string())
    }

    /// The file or symlink at `path`.
    pub fn version(&self, path: &RepoPath, hash: Kind) -> Result<Option<FileVersion>> {
        let Some(holder) = self.holder(path)? else {
            return Ok(None);
        };
        let found = read_content(&holder, path.name(), hash, &Cancel::default());
        let found = found.on("read", path.to_string())?;
        let exact = found.filter(|_| self.spellings.is_exact(&self.folder, path));
        Ok(exact.map(|found| FileVersion::new(&found.stat, found.id)))
    }

    /// The bytes at `path`, which must still be `id`. Fails with [`Code::Limit`](crate::Code::Limit) past `limit`.
    pub fn read(&self, path: &RepoPath, id: ObjectId, limit: u64) -> Result<Vec<u8>> {
        let read = self
            .holder(path)?
            .map(|holder| read_bytes(&holder, path.name(), limit));
        match read.transpose().map(Option::flatten) {
            Err(error) if error.kind() == ErrorKind::FileTooLarge => {
                fail!(Limit, "{path} is too large")
            }
            Ok(Some((_, bytes))) if blob_id(id.kind(), &bytes) == id => Ok(bytes),
            read => {
                read.on("read", path.to_string())?;
                fail!(Conflict, "{path} changed while it was being read")
            }
        }
    }

    /// What is at `path`, of whatever kind.
    pub fn stat(&self, path: &RepoPath) -> Option<Stat> {
        let stat = self.folder.stat_below(path).ok()?;
        stat.filter(|_| self.spellings.is_exact(&self.folder, path))
    }

    pub fn is_taken_under_other_spelling(&self, path: &RepoPath) -> bool {
        matches!(self.folder.stat_below(path), Ok(Some(_))) && self.stat(path).is_none()
    }

    /// Everything in the folder at `path`, if there is one. Each folder comes before what it holds.
    pub fn descendants(&self, path: &RepoPath) -> impl Iterator<Item = RepoPath> {
        let children = |path: &RepoPath| match self.stat(path) {
            Some(stat) if stat.kind == FileKind::Folder => files::entries(&path.under(&self.root)),
            _ => Vec::new(),
        };
        let mut pending = children(path);
        std::iter::from_fn(move || {
            let next = RepoPath::between(&self.root, &pending.pop()?)?;
            pending.extend(children(&next));
            Some(next)
        })
    }
}
