//! Reading a repository's stash, whose entries hold work that may exist nowhere else.

use bstr::ByteSlice;
use gix_hash::ObjectId;
use gix_object::CommitRefIter;

use crate::base::path::RepoPath;
use crate::git::program::Git;
use crate::git::trees::{Differences, Stored, Trees};
use crate::git::{Objects, Repository, parse_id};
use crate::log::{Layout, StashEntry};
use crate::{Cancel, Code, OrLog, Result};

/// The commits of the stash's entries, which git keeps as the reflog of `refs/stash`.
pub(super) fn commits(repository: &Repository, cancel: &Cancel) -> Vec<ObjectId> {
    let reflog = repository.common_dir.join("logs/refs/stash");
    let (text, column) = if reflog.is_file() {
        (std::fs::read(reflog).or_log("reading the stash"), 1)
    } else if repository.common_dir.join("reftable").exists() {
        let list = [
            "rev-list",
            "--walk-reflogs",
            "--ignore-missing",
            "refs/stash",
            "--",
        ];
        (
            Git::at(&repository.root)
                .args(list)
                .run(cancel)
                .or_log("listing the stash"),
            0,
        )
    } else {
        return Vec::new();
    };
    let lines = text.iter().flat_map(|text| text.lines());
    lines
        .filter_map(|line| parse_id(line.fields().nth(column)?).or_log("reading a stash entry"))
        .collect()
}

impl StashEntry {
    /// The files that applying this entry writes or deletes.
    pub fn files(&self, layout: &Layout) -> Result<Vec<RepoPath>> {
        let Some(checkout) = layout.checkouts.get(&self.repository) else {
            return Ok(Vec::new());
        };
        let objects = Objects::at(&checkout.git_dir());
        let read = |id: ObjectId| -> Result<(Stored, Vec<ObjectId>)> {
            let bytes = objects.read(id)?;
            let mut commit = CommitRefIter::from_bytes(&bytes, id.kind());
            let damaged = |_| Code::Damaged.error(format!("commit {id} is damaged"));
            let tree = commit.tree_id().map_err(damaged)?;
            Ok((Stored::folder(tree), commit.parent_ids().collect()))
        };
        // The parents are HEAD, the index and, after `git stash -u`, the untracked files.
        let (work_tree, parents) = read(self.commit)?;
        let parent = |number: usize| parents.get(number).map(|id| Ok(read(*id)?.0)).transpose();
        let [head, untracked]: [Result<_>; 2] = [0, 2].map(parent);
        let (mut trees, mut files) = (Trees::new(&objects), Differences::new());
        trees.diff(&self.repository, head?, Some(work_tree), &mut files)?;
        trees.diff(&self.repository, None, untracked?, &mut files)?;
        Ok(files.into_keys().collect())
    }
}
