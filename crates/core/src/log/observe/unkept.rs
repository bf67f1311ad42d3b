//! Finding the unkept files and folders that were made, moved with their folder, or are gone.

use std::collections::BTreeMap;

use super::Observer;
use super::candidates::{Before, Candidate};
use crate::base::path::RepoPath;
use crate::change::{is_rebuilt_file, is_rebuilt_folder};
use crate::disk::{Folder, birth_time};
use crate::log::PathState;
use crate::log::tree::TreeDelta;
use crate::log::unkept::UnkeptChange;
use crate::worktree::FileState;

impl Observer<'_> {
    /// The folders of `delta` that a tool rebuilds. Some are ignored only by a `.gitignore` inside them.
    pub(super) fn rebuilt_folders(&self, delta: &TreeDelta) -> Vec<RepoPath> {
        let ignores_itself = |folder: &RepoPath| {
            let rules = self
                .state
                .and_then(|state| state.files.get(&folder.join(b".gitignore")));
            matches!(rules, Some(FileState::Ignored(_)))
        };
        let folders = delta.folders.iter();
        folders
            .filter(|(path, now)| now.is_some_and(|now| now.is_ignored || ignores_itself(path)))
            .filter(|(path, _)| is_rebuilt_folder(&path.under(self.root)))
            .map(|(path, _)| path.clone())
            .collect()
    }

    /// Whether a tool makes the unkept thing at `path` again, so that nothing is lost with it.
    pub(super) fn is_rebuilt(&self, path: &RepoPath) -> bool {
        let is_ignored_file = matches!(self.tree.files.get(path), Some(PathState::Ignored(_)));
        path.is_within(&self.tree.rebuilt_folders)
            || (is_ignored_file && is_rebuilt_file(path.name()))
    }

    pub(super) fn unkept_changes(
        &self,
        root: &Folder,
        candidates: &[Candidate],
        delta: &TreeDelta,
    ) -> Vec<UnkeptChange> {
        if self.is_idle {
            return Vec::new();
        }
        let is_new = |path: &RepoPath| {
            birth_time(&path.under(self.root)).is_none_or(|born| born >= self.tree.scanned_at)
        };
        let mut changes = Vec::new();
        // What may have left its path: the path, its inode, and whether anything is lost if it is not found.
        let mut departures: Vec<(&RepoPath, u64, bool)> = Vec::new();
        for candidate in candidates {
            let (path, now) = (&candidate.path, candidate.stat);
            let was_kept = matches!(candidate.before, Before::File(old) if old.kept().is_some());
            let is_kept = candidate.version.is_some_and(|new| new.kept().is_some());
            match candidate.known_stat().filter(|_| !was_kept) {
                Some(then) => {
                    let is_lost = then.size > 0 && now.is_none_or(|now| now.size == 0);
                    if is_lost || now.is_none_or(|now| now.inode != then.inode) {
                        departures.push((path, then.inode, is_lost));
                    }
                }
                None if now.is_some() && !is_kept && (was_kept || is_new(path)) => {
                    changes.push(UnkeptChange::Made(path.clone()))
                }
                None => {}
            }
        }
        for (path, now) in &delta.folders {
            let is_unreadable = self.tree.layout.unreadable.contains(path);
            match self.tree.folders.get(path) {
                Some(then) if then.is_ignored || is_unreadable => match root.stat_below(path) {
                    Ok(None) => departures.push((path, then.inode, true)),
                    Ok(Some(now)) if ![0, now.inode].contains(&then.inode) => {
                        departures.push((path, then.inode, is_new(path)));
                    }
                    _ => {}
                },
                None if now.is_some_and(|now| now.is_ignored) && is_new(path) => {
                    changes.push(UnkeptChange::Made(path.clone()))
                }
                _ => {}
            }
        }

        // A thing that moves with its folder keeps its name, its inode and its birth time.
        let mut arrivals = BTreeMap::new();
        if !departures.is_empty() {
            let files = candidates.iter().map(|found| (&found.path, found.stat));
            let folders = delta.folders.iter().filter(|(_, now)| now.is_some());
            let folders =
                folders.map(|(path, _)| (path, root.stat_below(path).unwrap_or_default()));
            let key = |path, inode| ((RepoPath::name(path), inode), path);
            arrivals.extend(
                files
                    .chain(folders)
                    .filter_map(|(path, stat)| Some(key(path, stat?.inode))),
            );
        }
        for (from, inode, is_lost) in departures {
            match arrivals.get(&(from.name(), inode)) {
                Some(&to) if inode != 0 && to != from && !is_new(to) => {
                    changes.push(UnkeptChange::Moved {
                        from: from.clone(),
                        to: to.clone(),
                    });
                }
                _ if is_lost && !self.is_rebuilt(from) => {
                    changes.push(UnkeptChange::Gone(from.clone()))
                }
                _ => {}
            }
        }
        changes
    }
}
