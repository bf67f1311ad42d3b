//! What the repositories of a work tree have committed, by path.

use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::Arc;

use gix_hash::ObjectId;
use itertools::Itertools;
use parking_lot::Mutex;

use crate::base::debug_log::OrLog;
use crate::base::error::{IoContext, fail};
use crate::base::path::RepoPath;
use crate::git::Repository;
use crate::git::program::Git;
use crate::git::trees::Trees;
use crate::{Cancel, Result};

/// The repositories around and inside one folder. Each is opened when it is first needed.
pub struct Committed {
    root: PathBuf,
    /// The innermost repository that holds each folder that was asked about.
    holders: Mutex<BTreeMap<RepoPath, Option<Arc<Repository>>>>,
}

impl Committed {
    pub fn under(root: &Path) -> Self {
        Self {
            root: root.into(),
            holders: Mutex::default(),
        }
    }

    /// Groups `paths` by the repository that holds them, each with its path in that repository.
    pub fn by_repository<'a>(
        &self,
        paths: impl Iterator<Item = &'a RepoPath>,
    ) -> impl Iterator<Item = (Arc<Repository>, BTreeMap<RepoPath, &'a RepoPath>)> {
        let held = paths.filter_map(|path| Some((self.holder(path)?, path)));
        let groups = held.into_group_map_by(|(repository, _)| repository.root.clone());
        let root = self.root.clone();
        groups.into_iter().map(move |(outer, group)| {
            let inside = |(_, path): &(_, &'a RepoPath)| {
                Some((RepoPath::between(&outer, &path.under(&root))?, *path))
            };
            (
                group[0].0.clone(),
                group.iter().filter_map(inside).collect(),
            )
        })
    }

    /// The blob that HEAD holds at each of `paths`, where it holds one.
    pub fn ids<'a>(
        &self,
        paths: impl Iterator<Item = &'a RepoPath>,
    ) -> BTreeMap<&'a RepoPath, ObjectId> {
        let mut ids = BTreeMap::new();
        for (repository, paths) in self.by_repository(paths) {
            let mut trees = Trees::new(&repository.objects);
            for (inside, path) in paths {
                let found = trees.find_file(repository.tree(), inside.bytes());
                let found = found.or_log("looking a file up in HEAD").flatten();
                ids.extend(found.map(|found| (path, found.id)));
            }
        }
        ids
    }

    /// The blob `id` of the file at `path`, if git has it and it is no larger than `limit`.
    pub fn read(&self, path: &RepoPath, id: ObjectId, limit: u64) -> Option<Vec<u8>> {
        let read = self.holder(path)?.objects.read_within(id, limit);
        read.or_log("reading a committed file")?
    }

    /// Writes the blob `id` of the file at `path` to `out`, without holding it in this process's memory.
    pub fn copy(&self, path: &RepoPath, id: ObjectId, out: &mut File) -> Result<()> {
        let Some(repository) = self.holder(path) else {
            fail!(NotFound, "no repository holds {path}");
        };
        let mut git = Git::at(&repository.root).args(["cat-file", "blob", &id.to_string()]);
        let mut process = git.spawn(Stdio::null())?;
        let copied = process
            .stdout
            .take()
            .map(|mut blob| io::copy(&mut blob, out));
        let ended = copied.transpose().and(process.wait());
        ended.map(drop).on("copy from git", path.to_string())
    }

    fn holder(&self, path: &RepoPath) -> Option<Arc<Repository>> {
        self.holder_of_folder(parent(path))
    }

    fn holder_of_folder(&self, folder: RepoPath) -> Option<Arc<Repository>> {
        if let Some(known) = self.holders.lock().get(&folder) {
            return known.clone();
        }
        let place = folder.under(&self.root);
        let holder = if folder.bytes().is_empty() || place.join(".git").exists() {
            let found = Repository::find(&place, &Cancel::default());
            found.or_log("opening a repository").flatten().map(Arc::new)
        } else {
            self.holder_of_folder(parent(&folder))
        };
        self.holders.lock().insert(folder, holder.clone());
        holder
    }
}

fn parent(path: &RepoPath) -> RepoPath {
    path.folders().next_back().unwrap_or_default().into()
}
