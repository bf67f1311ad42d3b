//! Which uncommitted changes a command reaches. Its text says where it acts, and the repository the rest.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use gix_hash::ObjectId;

use super::Inspection;
use super::owners::Side;
use crate::base::path::{self, RepoPath};
use crate::command::{Action, Destruction, Effects, Naming, Target};
use crate::git::program::Git;
use crate::log::PathState;
use crate::worktree::{self, Coverage, FileState, MonitoredTree, Thoroughness, TreeState};
use crate::{Cancel, OrLog, Result};

/// The part of one file's uncommitted change that a command takes: from the blob `base` to `top`.
pub struct Reached<'a> {
    pub path: &'a RepoPath,
    pub destruction: &'a Destruction,
    pub naming: Naming,
    pub base: Option<ObjectId>,
    pub top: Side,
}

impl<'a> Inspection<'a> {
    /// What the command takes from the files that may hold work of others that matters to this agent.
    pub(super) fn reached(&self, effects: &'a Effects) -> Vec<Reached<'a>> {
        let root = &self.place.root;
        let select = |destruction| Some((destruction, Selection::of(destruction, root)?));
        let selections = Vec::from_iter(effects.destroys.iter().filter_map(select));
        let mut named = Vec::new();
        for (destruction, selection) in selections.iter().filter(|(_, found)| !found.is_unsure()) {
            // The main agent is stopped only for running agents. What it commits is noted all the same.
            let needs_agent = self.task.options.is_prompt()
                && !matches!(destruction.action, Action::Commit | Action::Overwrite);
            let first = named.len();
            for (path, state) in &self.log.tree.files {
                let is_dirty = match state {
                    PathState::File(file) => !file.is_clean,
                    PathState::Absent => {
                        !matches!(destruction.action, Action::Delete | Action::Overwrite)
                    }
                    PathState::Ignored(_) => false,
                };
                if is_dirty
                    && !(needs_agent && self.history(path).is_empty())
                    && let Some(naming) = selection.matches(&path.under(root))
                    && (destruction.action != Action::Overwrite || naming == Naming::Exact)
                    && !self.is_own_or_clean(path)
                    && !self.is_rebuilt(path)
                {
                    named.push((path, *destruction, selection, naming));
                }
            }
            if named.len() > first && effects.moves_head && self.names_branch(destruction) {
                named.truncate(first);
            }
        }
        if named.is_empty() {
            return Vec::new();
        }

        let paths = Vec::from_iter(named.iter().map(|(path, ..)| (*path).clone()));
        let state = self
            .place
            .has_repository()
            .then(|| self.scan(&paths).or_log("asking what is staged"));
        let part = |(path, destruction, selection, naming): (
            &'a RepoPath,
            &'a Destruction,
            &Selection,
            _,
        )| {
            let (reach, on_disk) = (
                destruction.reach,
                self.version(path).map(|version| version.id),
            );
            let found = match &state {
                Some(state) => state.as_ref()?.files.get(path),
                None => None,
            };
            let (base, top) = match found {
                Some(FileState::Suspect(tracked)) => {
                    let head = tracked.committed.map(|stored| stored.id);
                    let index = tracked.indexed.map(|indexed| indexed.id);
                    match (reach.staged, reach.unstaged) {
                        (true, true) => (head, on_disk),
                        (true, false) => (head, index.map(Some)),
                        (false, true) => (index, on_disk),
                        (false, false) => return None,
                    }
                }
                Some(FileState::Untracked(_)) if reach.untracked => (None, on_disk),
                // The user's ignored files are kept, so a deletion need not be stopped for them.
                Some(FileState::Ignored(_)) if destruction.action == Action::Overwrite => {
                    (None, on_disk)
                }
                None if state.is_none() && reach.ignored => (None, on_disk),
                _ => return None,
            };
            let is_taken = base.map(Some) != top && selection.is_in_repository(&path.under(root));
            is_taken.then_some(Reached {
                path,
                destruction,
                naming,
                base,
                top,
            })
        };
        named.into_iter().filter_map(part).collect()
    }

    /// How `paths` stand to git. A monitored tree answers for all its files sooner than a few can be looked at.
    fn scan(&self, paths: &[RepoPath]) -> Result<Arc<TreeState>> {
        let (root, cancel) = (&self.place.root, &Cancel::default());
        let is_monitored =
            |tree: &MonitoredTree| tree.watched_folders > 0 && Path::new(&tree.root) == root;
        match worktree::monitor_status().trees.iter().any(is_monitored) {
            true => worktree::scan(root, Coverage::Everything, Thoroughness::Monitored, cancel),
            false => worktree::scan_paths(root, paths, cancel).map(Arc::new),
        }
    }

    /// Whether this is the path in `git checkout word`, and git will take the word for a branch.
    fn names_branch(&self, destruction: &Destruction) -> bool {
        let cwd = Path::new(&self.task.options.cwd);
        let Target::Folder(folder) = &destruction.target else {
            return false;
        };
        let word = RepoPath::between(cwd, folder).filter(|word| !word.bytes().is_empty());
        let word = word.filter(|_| destruction.action == Action::Discard);
        word.is_some_and(|word| {
            let question = [
                "rev-parse",
                "--verify",
                "--quiet",
                &format!("refs/heads/{word}"),
            ];
            Git::at(cwd).args(question).run(&Cancel::default()).is_ok()
        })
    }
}

/// The files that one destruction names, with its symlinks followed and nested repositories told apart.
pub struct Selection<'a> {
    pub target: Target,
    spared: Vec<Target>,
    /// The only repository that it acts in, if it is git's doing.
    repository: Option<PathBuf>,
    root: &'a Path,
}

impl<'a> Selection<'a> {
    pub fn of(destruction: &Destruction, root: &'a Path) -> Option<Self> {
        let Destruction { action, reach, .. } = *destruction;
        let follows_link = action == Action::Overwrite;
        let mut target = resolved(&destruction.target, follows_link);
        let is_gits = matches!(target, Target::Repository(_))
            || !(reach.staged && reach.ignored)
            || !matches!(action, Action::Delete | Action::Overwrite);
        let start = start_of(&target).filter(|_| action != Action::DropStash)?;
        let repository = if is_gits {
            Some(repository_of(start)?.to_owned())
        } else {
            None
        };
        if let (Target::Repository(folder), Some(repository)) = (&target, &repository) {
            // The command has yet to make the folder, and will most likely make a repository there too.
            if !folder.exists() {
                return None;
            }
            // `git clean` acts only from the current folder down.
            target = Target::Folder(
                if action == Action::Delete {
                    folder
                } else {
                    repository
                }
                .clone(),
            );
        }
        let spared = destruction
            .spares
            .iter()
            .map(|spared| resolved(spared, false));
        target.overlaps(root).then(|| Self {
            target,
            spared: spared.collect(),
            repository,
            root,
        })
    }

    /// How closely it names the file, if it surely takes it.
    pub fn names(&self, file: &Path) -> Option<Naming> {
        self.may_name(file).filter(|_| !self.is_unsure())
    }

    /// Whether only running the command would tell which of the files that it names it takes.
    pub fn is_unsure(&self) -> bool {
        self.spared.contains(&Target::Unknown)
    }

    /// How closely it names the file, if it may take it.
    pub fn may_name(&self, file: &Path) -> Option<Naming> {
        self.matches(file).filter(|_| self.is_in_repository(file))
    }

    /// How closely its paths and patterns match the file. This does not look at the disk.
    fn matches(&self, file: &Path) -> Option<Naming> {
        let naming = self.target.names(file, self.root)?;
        let is_spared = self
            .spared
            .iter()
            .any(|spared| spared.names(file, self.root).is_some());
        (!is_spared).then_some(naming)
    }

    fn is_in_repository(&self, file: &Path) -> bool {
        let holds_it = |own: &PathBuf| repository_of(file) == Some(own);
        self.repository.as_ref().is_none_or(holds_it)
    }
}

/// The path at or below which all that `target` names lies.
pub fn start_of(target: &Target) -> Option<&Path> {
    match target {
        Target::File(path) | Target::Folder(path) | Target::Repository(path) => Some(path),
        Target::Pattern { folder, .. } => Some(folder),
        Target::Nearest(_) | Target::Unknown => None,
    }
}

fn repository_of(path: &Path) -> Option<&Path> {
    path.ancestors().find(|folder| folder.join(".git").exists())
}

fn resolved(target: &Target, follows_link: bool) -> Target {
    let mut target = target.clone();
    match &mut target {
        Target::File(own) | Target::Folder(own) if !follows_link => {
            if let (Some(parent), Some(name)) = (own.parent(), own.file_name()) {
                *own = path::real_path(parent).join(name);
            }
        }
        Target::File(own)
        | Target::Folder(own)
        | Target::Repository(own)
        | Target::Pattern { folder: own, .. } => *own = path::real_path(own),
        Target::Nearest(_) | Target::Unknown => {}
    }
    target
}
