//! What a command is about to delete that the store does not hold: ignored files, and oversized ones.

use std::collections::BTreeSet;
use std::path::PathBuf;

use super::Inspection;
use super::reach::{Selection, start_of};
use crate::base::path::RepoPath;
use crate::change::{is_rebuilt_file, is_rebuilt_folder};
use crate::command::{Action, Effects};
use crate::disk::birth_time;
use crate::log::{LogState, PathState};

/// The most that one call has kept.
const MAX_KEPT_FILES: usize = 2000;
const MAX_KEPT_BYTES: u64 = 256 << 20;
/// How many entries of ignored folders one call looks at.
const MAX_VISITED: usize = 20_000;

/// The unkept things that a command names for deletion. Paths are the log's.
#[derive(Default)]
pub struct Doomed {
    /// The files that fit in the store.
    pub to_keep: Vec<RepoPath>,
    /// The ignored folders that go as a whole, and of which all that matters is in `to_keep`.
    pub folders: Vec<RepoPath>,
    /// The files and folders that do not fit.
    too_large: BTreeSet<RepoPath>,
    /// Those of `to_keep` that are not worth a stop.
    dispensable: BTreeSet<RepoPath>,
    /// How many files were left out of `to_keep`.
    left_out: usize,
    bytes: u64,
    visited: usize,
}

impl Doomed {
    /// What would be gone for good. Ask once `to_keep` has been scanned.
    pub fn unkept<'a>(&'a self, log: &'a LogState) -> impl Iterator<Item = &'a RepoPath> {
        let has_failed = |path: &&RepoPath| {
            let state = log.tree.files.get(*path);
            let is_kept =
                matches!(state, Some(PathState::File(file)) if file.version.kept().is_some());
            !is_kept && !self.dispensable.contains(*path)
        };
        self.too_large
            .iter()
            .chain(self.to_keep.iter().filter(has_failed))
    }
}

impl Inspection<'_> {
    pub fn doomed(&self, effects: &Effects) -> Doomed {
        let (root, tree, mut doomed) = (&self.place.root, &self.log.tree, Doomed::default());
        let own = self.log.tasks.get(&self.task.id);
        let is_precious = |path: &RepoPath| {
            !path.is_within(&tree.rebuilt_folders)
                && !tree.rebuilt_folders.contains(path)
                && own.is_none_or(|task| !task.unkept.made.contains(path))
                && self.place.receipt_path(path).is_some()
        };
        for destruction in effects
            .destroys
            .iter()
            .filter(|found| found.action == Action::Delete)
        {
            let Some(selection) = Selection::of(destruction, root) else {
                continue;
            };
            let reach = destruction.reach;
            for (path, state) in &tree.files {
                let (size, is_ignored) = match state {
                    PathState::Ignored(stat) if !is_rebuilt_file(path.name()) => (stat.size, true),
                    PathState::File(file) if !file.is_clean && file.version.kept().is_none() => {
                        (file.stat.size, file.is_private)
                    }
                    _ => continue,
                };
                let is_reached = if is_ignored {
                    reach.ignored
                } else {
                    reach.untracked
                };
                if is_reached
                    && selection.may_name(&path.under(root)).is_some()
                    && is_precious(path)
                {
                    self.add(&mut doomed, &selection, path.clone(), size);
                }
            }
            let ignored = tree
                .folders
                .iter()
                .filter(|(_, folder)| folder.is_ignored && reach.ignored);
            for (folder, _) in ignored.filter(|(folder, _)| is_precious(folder)) {
                let folder = folder.under(root);
                match start_of(&selection.target) {
                    Some(start) if start.starts_with(&folder) => {
                        self.visit(&mut doomed, &selection, start.into())
                    }
                    Some(start) if folder.starts_with(start) => {
                        self.visit(&mut doomed, &selection, folder)
                    }
                    _ => {}
                }
            }
        }
        doomed.to_keep.sort();
        doomed.to_keep.dedup();
        doomed
    }

    /// Adds what `selection` names at or below `start`, which is ignored.
    fn visit(&self, doomed: &mut Doomed, selection: &Selection, start: PathBuf) {
        let root = &self.place.root;
        let Some(top) = RepoPath::between(root, &start).filter(|top| !self.is_rebuilt(top)) else {
            return;
        };
        let (is_whole, left_out) = (selection.names(&start).is_some(), doomed.left_out);
        let mut pending = vec![start];
        while let Some(entry) = pending.pop() {
            let (Ok(found), Some(path)) =
                (entry.symlink_metadata(), RepoPath::between(root, &entry))
            else {
                continue;
            };
            doomed.visited += 1;
            let is_named = || selection.names(&entry).is_some() && !self.is_new(&path);
            if doomed.visited > MAX_VISITED {
                doomed.too_large.extend(is_named().then_some(top));
                return;
            } else if path.name() == b".git" {
                // No receipt holds a repository's own folder. A linked work tree has only a file there.
                doomed
                    .too_large
                    .extend((found.is_dir() && is_named()).then_some(path));
            } else if found.is_dir() {
                let inside = (!is_rebuilt_folder(&entry))
                    .then(|| entry.read_dir().ok())
                    .flatten();
                pending.extend(
                    inside
                        .into_iter()
                        .flatten()
                        .flatten()
                        .map(|inner| inner.path()),
                );
            } else if (found.is_file() || found.is_symlink())
                && !is_rebuilt_file(path.name())
                && selection.may_name(&entry).is_some()
            {
                self.add(doomed, selection, path, found.len());
            }
        }
        let is_covered = is_whole && doomed.left_out == left_out;
        doomed.folders.extend(is_covered.then_some(top));
    }

    fn add(&self, doomed: &mut Doomed, selection: &Selection, path: RepoPath, size: u64) {
        let limits = &self.contents.limits;
        let is_dispensable = selection.is_unsure() || size == 0 || self.is_new(&path);
        let fits = size <= limits.max_file_bytes
            && doomed.to_keep.len() < MAX_KEPT_FILES
            && doomed.bytes + size <= MAX_KEPT_BYTES.min(limits.max_total_bytes / 4);
        if fits {
            doomed.bytes += size;
            doomed
                .dispensable
                .extend(is_dispensable.then(|| path.clone()));
            doomed.to_keep.push(path);
        } else {
            doomed.left_out += 1;
            doomed.too_large.extend((!is_dispensable).then_some(path));
        }
    }

    /// Whether the file came to be during the task, and so is most likely its own output.
    fn is_new(&self, path: &RepoPath) -> bool {
        birth_time(&path.under(&self.place.root)).is_some_and(|born| born >= self.task.created)
    }
}
