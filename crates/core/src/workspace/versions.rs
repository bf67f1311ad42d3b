//! The versions that a file has in a workspace's commits, in the form that they have on disk.

use std::collections::BTreeMap;
use std::path::PathBuf;

use bstr::ByteSlice;
use gix_hash::ObjectId;
use gix_object::CommitRefIter;

use super::task_commits::TaskCommits;
use crate::base::path::RepoPath;
use crate::change::merge::merge;
use crate::change::{Diff, FileVersion, read_stored};
use crate::disk::{FileKind, blob_id};
use crate::git::Repository;
use crate::git::conversions::Conversions;
use crate::git::program::{Git, quote};
use crate::git::trees::{Differences, Stored, Trees};
use crate::store::blobs::Blobs;
use crate::{Cancel, Code, Result};

/// Reads one repository of a workspace. Paths count from its root, and each version that is given is in the store.
pub struct Versions<'a> {
    commits: &'a TaskCommits<'a>,
    /// The user's own checkout of it.
    original: PathBuf,
    blobs: &'a Blobs,
    trees: Trees<'a>,
    tree_ids: BTreeMap<ObjectId, ObjectId>,
    merge_bases: BTreeMap<[ObjectId; 2], Option<ObjectId>>,
}

impl<'a> Versions<'a> {
    pub fn new(commits: &'a TaskCommits, original: PathBuf, blobs: &'a Blobs) -> Self {
        Self {
            commits,
            original,
            blobs,
            trees: Trees::new(&commits.repository.objects),
            tree_ids: BTreeMap::new(),
            merge_bases: BTreeMap::new(),
        }
    }

    /// The files that differ between two commits.
    pub fn between(
        &mut self,
        old: Option<ObjectId>,
        new: Option<ObjectId>,
    ) -> Result<Vec<RepoPath>> {
        let mut found = Differences::new();
        let [old, new] = [self.tree(old)?, self.tree(new)?].map(|tree| tree.map(Stored::folder));
        (self.trees).diff(&RepoPath::default(), old, new, &mut found)?;
        Ok(found.into_keys().collect())
    }

    /// The file as git stores it in `commit`.
    pub fn stored(&mut self, commit: Option<ObjectId>, path: &RepoPath) -> Result<Option<Stored>> {
        let tree = self.tree(commit)?;
        self.trees.find_file(tree, path.bytes())
    }

    /// The file as a checkout of `commit` gives it. Git keeps no permissions, so they follow those of `like`.
    pub fn checked_out(
        &mut self,
        commit: Option<ObjectId>,
        path: &RepoPath,
        like: Option<FileVersion>,
    ) -> Result<Option<FileVersion>> {
        let Some(stored) = self.stored(commit, path)? else {
            return Ok(None);
        };
        let (kind, bytes) = (stored.kind, self.bytes_on_disk(stored, path)?);
        let id = blob_id(stored.id.kind(), &bytes);
        self.blobs.put(id, &bytes, u64::MAX)?;
        let mode = match (kind, like.filter(|like| !like.is_symlink())) {
            (FileKind::Symlink, _) => 0o777,
            (_, Some(like)) if like.kind == kind => like.mode,
            (FileKind::Executable, Some(like)) => like.mode | (like.mode & 0o444) >> 2,
            (FileKind::Executable, None) => 0o755,
            (_, like) => like.map_or(0o644, |like| like.mode & !0o111),
        };
        Ok(Some(FileVersion { kind, mode, id }))
    }

    /// The file as merging `bases` gives it. Where they conflict, the first stands, and so the resolution is the task's work.
    pub fn merged(
        &mut self,
        bases: &[ObjectId],
        path: &RepoPath,
        like: Option<FileVersion>,
    ) -> Result<Option<FileVersion>> {
        let mut version = self.checked_out(bases.first().copied(), path, like)?;
        for &other in bases.iter().skip(1) {
            let fork = self.merge_bases.entry([bases[0], other]);
            let fork = *fork.or_insert_with(|| self.commits.merge_base(bases[0], other));
            let brought = Diff::new(
                self.checked_out(fork, path, like)?,
                self.checked_out(Some(other), path, like)?,
            );
            version = merge_cleanly(self.blobs, brought, version)?.unwrap_or(version);
        }
        Ok(version)
    }

    /// Line endings and filters are those of the user's repository, because a task can change its own.
    fn bytes_on_disk(&self, Stored { kind, id }: Stored, path: &RepoPath) -> Result<Vec<u8>> {
        let repository: &Repository = self.commits.repository;
        if kind == FileKind::Symlink || !Conversions::around(repository, [path]).can_alter(true) {
            return repository.objects.read(id);
        }
        let objects = repository.common_dir.join("objects");
        let objects = quote(objects.as_os_str().as_encoded_bytes());
        Git::at(&self.original)
            .env("GIT_ALTERNATE_OBJECT_DIRECTORIES", objects)
            .args(["cat-file", "--filters"])
            .args([[b"--path=", path.bytes()].concat().to_os_str_lossy()])
            .args([id.to_string()])
            .run(&Cancel::default())
    }

    fn tree(&mut self, commit: Option<ObjectId>) -> Result<Option<ObjectId>> {
        let Some(commit) = commit else {
            return Ok(None);
        };
        if !self.tree_ids.contains_key(&commit) {
            let bytes = self.commits.repository.objects.read(commit)?;
            let tree = CommitRefIter::from_bytes(&bytes, commit.kind()).tree_id();
            let damaged = |_| Code::Damaged.error(format!("commit {commit} is damaged"));
            self.tree_ids.insert(commit, tree.map_err(damaged)?);
        }
        Ok(self.tree_ids.get(&commit).copied())
    }
}

/// `current` with `change` made to it, or `None` if they conflict. All the contents are in the store.
pub fn merge_cleanly(
    blobs: &Blobs,
    change: Diff<FileVersion>,
    current: Option<FileVersion>,
) -> Result<Option<Option<FileVersion>>> {
    let read = |id, limit| read_stored(blobs, id, limit);
    let merged = merge(change, current, read).ok();
    let Some(merged) = merged.filter(|merged| merged.marked.is_none()) else {
        return Ok(None);
    };
    if let Some((version, bytes)) = merged.version.zip(merged.bytes) {
        blobs.put(version.id, &bytes, u64::MAX)?;
    }
    Ok(Some(merged.version))
}
