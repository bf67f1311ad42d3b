//! Folders that were made, removed or given another mode.

use std::collections::BTreeSet;

use itertools::{EitherOrBoth, Itertools};

use super::Observer;
use crate::base::path::RepoPath;
use crate::disk::{Folder, birth_time};
use crate::log::observed::FolderChange;
use crate::worktree::FolderState;

impl Observer<'_> {
    /// What to alter in the logged folders, and which of that is a change that a task can have made.
    pub(super) fn compare_folders(
        &self,
        root: &Folder,
    ) -> (Vec<(RepoPath, Option<FolderState>)>, Vec<FolderChange>) {
        let delta: Vec<(RepoPath, Option<FolderState>)> = match self.paths {
            Some(paths) => {
                let folders: BTreeSet<RepoPath> = paths
                    .iter()
                    .flat_map(RepoPath::folders)
                    .map(RepoPath::from)
                    .collect();
                let now = folders
                    .into_iter()
                    .map(|path| (self.folder_now(&path), path));
                now.filter(|(now, path)| now.as_ref() != self.tree.folders.get(path))
                    .map(|(now, path)| (path, now))
                    .collect()
            }
            None if self.state.is_none() && !self.is_idle => Vec::new(),
            None => {
                let seen = self.state.into_iter().flat_map(|state| &state.folders);
                let pairs =
                    seen.merge_join_by(&self.tree.folders, |(left, _), (right, _)| left.cmp(right));
                let differing = pairs.filter_map(|pair| match pair {
                    EitherOrBoth::Both((_, now), (_, then)) if now == then => None,
                    EitherOrBoth::Both((path, now), _) | EitherOrBoth::Left((path, now)) => {
                        Some((path.clone(), Some(*now)))
                    }
                    EitherOrBoth::Right((path, _)) => Some((path.clone(), None)),
                });
                differing.collect()
            }
        };
        let changes = delta
            .iter()
            .filter(|_| !self.is_idle)
            .filter_map(|(path, now)| self.folder_change(root, path, *now))
            .collect();
        (delta, changes)
    }

    fn folder_now(&self, path: &RepoPath) -> Option<FolderState> {
        let Some(state) = self.state else {
            let stat = crate::disk::stat_of(&path.under(self.root))?;
            let then = self.tree.folders.get(path).copied().unwrap_or_default();
            let is_folder = stat.kind == crate::disk::FileKind::Folder;
            return is_folder.then_some(FolderState {
                mode: stat.mode,
                ..then
            });
        };
        state.folders.get(path).copied()
    }

    fn folder_change(
        &self,
        root: &Folder,
        path: &RepoPath,
        now: Option<FolderState>,
    ) -> Option<FolderChange> {
        let then = self.tree.folders.get(path).copied();
        let was_hidden = self.tree.is_in_ignored_folder(path)
            || (then.is_none() && path.is_within(&self.tree.layout.unreadable));
        let is_hidden = self.state.is_some_and(|state| {
            state.ignores(path)
                || (now.is_none()
                    && path
                        .folders()
                        .any(|folder| state.unreadable.contains_key(folder)))
        });
        let is_ignored = [then, now]
            .into_iter()
            .flatten()
            .any(|folder| folder.is_ignored);
        let [before, after] = [then, now].map(|folder| folder.map(|found| found.mode));
        (!was_hidden && !is_hidden && !is_ignored).then(|| FolderChange {
            path: path.clone(),
            before,
            after,
            latest: Some(self.latest(root, path, root.stat_below(path).unwrap_or_default())),
            born: birth_time(&path.under(self.root)).filter(|_| before.is_none()),
        })
    }
}
