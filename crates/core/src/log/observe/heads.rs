//! Reading what the repositories of a work tree have committed, those that are gone from it included.

use std::collections::BTreeMap;

use gix_hash::ObjectId;

use crate::base::path::{RepoPath, innermost};
use crate::git::Objects;
use crate::git::trees::{Differences, Stored, Trees};
use crate::log::Layout;
use crate::log::observed::{Location, ObservedVersion};
use crate::worktree::TreeState;
use crate::{Code, Result};

/// The object database of each repository, by its path in the work tree.
pub struct Heads(BTreeMap<RepoPath, Objects>);

/// Looks paths up in trees, reading each tree once.
pub struct HeadReader<'a>(BTreeMap<&'a RepoPath, Trees<'a>>);

impl Heads {
    /// Opens the object databases of the repositories in `logged` and in `state`.
    pub fn new(logged: &Layout, state: Option<&TreeState>) -> Self {
        let present = state.iter().flat_map(|state| &state.checkouts);
        let mut objects: BTreeMap<_, _> = present
            .map(|(prefix, checkout)| (prefix.clone(), checkout.repository.objects.clone()))
            .collect();
        for (prefix, checkout) in &logged.checkouts {
            objects.entry(prefix.clone()).or_insert_with(|| {
                // `git rm` moves the objects of a submodule that kept them in its own folder.
                let moved = state.map(|state| {
                    prefix.under(&state.outermost().repository.git_dir.join("modules"))
                });
                let recorded = checkout.git_dir();
                Objects::at(&moved.filter(|_| !recorded.exists()).unwrap_or(recorded))
            });
        }
        Self(objects)
    }

    /// The blob `id` of a file at `path`, or `None` if it is larger than `limit`.
    pub fn read(&self, path: &RepoPath, id: ObjectId, limit: u64) -> Result<Option<Vec<u8>>> {
        // A repository that is new may not be the one that held the file.
        let holders = path
            .folders()
            .rev()
            .chain([&b""[..]])
            .filter_map(|folder| self.0.get(folder));
        let mut read = Err(Code::NotFound.error(format!("no repository holds {path}")));
        for objects in holders {
            read = read.or_else(|_| objects.read_within(id, limit));
        }
        read
    }

    pub fn objects(&self, repository: &RepoPath) -> Option<&Objects> {
        self.0.get(repository)
    }

    pub fn reader(&self) -> HeadReader<'_> {
        HeadReader(
            self.0
                .iter()
                .map(|(prefix, objects)| (prefix, Trees::new(objects)))
                .collect(),
        )
    }
}

impl HeadReader<'_> {
    /// What HEAD holds at `path` in `layout`, and the version on disk that this stands for, if any.
    pub fn committed(
        &mut self,
        layout: &Layout,
        path: &RepoPath,
    ) -> Result<Option<(ObjectId, Option<ObservedVersion>)>> {
        let Some((prefix, rest)) = innermost(&layout.checkouts, path) else {
            return Ok(None);
        };
        let checkout = &layout.checkouts[prefix];
        let found = self
            .0
            .get_mut(prefix)
            .map(|trees| trees.find_file(checkout.tree, rest))
            .transpose()?;
        Ok(found.flatten().map(|Stored { kind, id }| {
            let mode = checkout
                .clean_files
                .usual_mode(kind)
                .filter(|_| !path.is_within(&layout.sparse));
            (
                id,
                mode.map(|mode| ObservedVersion {
                    kind,
                    mode,
                    id: Some(id),
                    location: Location::Git,
                }),
            )
        }))
    }

    /// Adds the files of the repository at `prefix` of which two layouts say different things.
    pub fn differences(
        &mut self,
        prefix: &RepoPath,
        old: &Layout,
        new: &Layout,
        out: &mut Differences,
    ) -> Result<()> {
        let Some(trees) = self.0.get_mut(prefix) else {
            return Ok(());
        };
        let (then, now) = (old.checkouts.get(prefix), new.checkouts.get(prefix));
        let [old_tree, new_tree] =
            [then, now].map(|checkout| checkout.and_then(|found| found.tree));
        let [old_root, new_root] = [old_tree, new_tree].map(|tree| tree.map(Stored::folder));
        if then.map(|found| found.clean_files) == now.map(|found| found.clean_files) {
            trees.diff(prefix, old_root, new_root, out)?;
        } else {
            trees.diff(prefix, None, new_root, out)?;
            trees.diff(prefix, old_root, None, out)?;
        }
        for moved in old.sparse.symmetric_difference(&new.sparse) {
            if let Some(rest) = moved.below(prefix) {
                let held = trees.find(old_tree, rest)?;
                trees.diff(moved, held, None, out)?;
            }
        }
        Ok(())
    }
}
