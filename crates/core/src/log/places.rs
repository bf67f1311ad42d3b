//! Which change logs a task writes to.
//!
//! A task in a repository uses one log, that of the outermost repository around it, so that tasks in
//! nested repositories see each other's calls. A task in a plain folder uses a log for the files that
//! its file tools name, and one more for each repository in that folder.

use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use serde::{Deserialize, Serialize};

use crate::base::env;
use crate::base::path::{RepoPath, real_path};
use crate::git::Repository;
use crate::worktree::scan_paths;
use crate::{Cancel, OrLog, Result};

/// How far a plain folder is searched for repositories.
const MAX_SEARCH_DEPTH: usize = 3;
const MAX_SEARCHED_FOLDERS: usize = 2000;
const MAX_REPOSITORIES: usize = 32;

/// One log, and the part of its tree that a task works in.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Place {
    /// The root of the log's tree.
    pub root: PathBuf,
    pub uses_git: bool,
    /// The task's part of the tree, from `root`.
    pub territory: RepoPath,
    /// Where that part is, from the root of the receipt.
    pub prefix: RepoPath,
}

/// Where one task works.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Places {
    /// The root of the receipt.
    pub root: PathBuf,
    /// The place that holds `root` comes first.
    pub all: Vec<Place>,
    /// Why a shell's changes in the task's folder cannot be seen.
    pub blind_spot: Option<String>,
    /// The limit that keeps a repository from being scanned, as a sentence.
    pub passed_limit: Option<String>,
}

impl Place {
    pub fn without_git(root: &Path) -> Self {
        Self {
            root: root.into(),
            uses_git: false,
            territory: RepoPath::default(),
            prefix: RepoPath::default(),
        }
    }

    fn of_repository(repository: &Path, receipt_root: &Path) -> Self {
        let root = log_root(repository);
        Self {
            territory: RepoPath::between(&root, repository).unwrap_or_default(),
            prefix: RepoPath::between(receipt_root, repository).unwrap_or_default(),
            uses_git: true,
            root,
        }
    }

    /// Whether git can say what the tree holds. It cannot once `.git` has been deleted.
    pub fn has_repository(&self) -> bool {
        let git = self.root.join(".git");
        self.uses_git && (git.join("HEAD").exists() || git.is_file())
    }

    /// The name on the receipt of a path of the log, if it lies in the task's part.
    pub fn receipt_path(&self, path: &RepoPath) -> Option<RepoPath> {
        Some(self.prefix.join(path.below(&self.territory)?))
    }
}

impl Places {
    pub fn of(cwd: &Path) -> Result<Self> {
        let cwd = real_path(cwd);
        let repository = Repository::find(&cwd, &Cancel::default())?.map(|found| found.root);
        if let Some(root) = repository.filter(|root| !is_home(root)) {
            let blind_spot = ignores(&root, &cwd)
                .then(|| "git ignores the task's folder, so only the file tools are seen".into());
            return Ok(Self {
                all: vec![Place::of_repository(&root, &root)],
                root,
                blind_spot,
                passed_limit: None,
            });
        }
        let repositories = if is_home(&cwd) {
            Vec::new()
        } else {
            repositories_in(&cwd)
        };
        let is_past_limit = repositories.len() > MAX_REPOSITORIES;
        let inner = repositories
            .iter()
            .filter(|_| !is_past_limit)
            .map(|repository| Place::of_repository(repository, &cwd));
        Ok(Self {
            passed_limit: is_past_limit
                .then(|| format!("the folder holds more than {MAX_REPOSITORIES} repositories")),
            all: [Place::without_git(&cwd)]
                .into_iter()
                .chain(inner)
                .collect(),
            blind_spot: Some("outside git, only the file tools are seen".into()),
            root: cwd,
        })
    }

    /// The number of the place that holds the file at this real path, and its path there.
    /// No place holds the files inside a `.git` folder.
    pub fn locate(&self, file: &Path) -> Option<(usize, RepoPath)> {
        // The plain folder comes first, and the repositories in it do not hold each other.
        self.all
            .iter()
            .enumerate()
            .rev()
            .find_map(|(number, place)| {
                let path = RepoPath::between(&place.root, file)?;
                let is_gits = path.bytes().split_str("/").any(|name| name == b".git");
                (!is_gits && place.receipt_path(&path).is_some()).then_some((number, path))
            })
    }
}

/// The root of the outermost repository that holds the one at `repository` and does not ignore it.
pub fn log_root(repository: &Path) -> PathBuf {
    let outer = repository.parent().and_then(|parent| {
        Repository::find(parent, &Cancel::default()).or_log("looking for an outer repository")?
    });
    match outer.filter(|outer| {
        repository.starts_with(&outer.root)
            && !is_home(&outer.root)
            && !ignores(&outer.root, repository)
    }) {
        Some(outer) => log_root(&outer.root),
        None => repository.into(),
    }
}

/// Whether the repository at `root` ignores `folder`, or cannot be scanned.
fn ignores(root: &Path, folder: &Path) -> bool {
    RepoPath::between(root, folder)
        .filter(|path| !path.bytes().is_empty())
        .is_some_and(|path| {
            let inside = [path.join(b".gitignore")];
            let state = scan_paths(root, &inside, &Cancel::default())
                .or_log("asking whether a folder is ignored");
            state.is_none_or(|state| {
                state.ignores(&path)
                    || state
                        .folders
                        .get(&path)
                        .is_some_and(|folder| folder.is_ignored)
            })
        })
}

/// A home folder is too large to scan, even where it is a repository of dotfiles.
fn is_home(folder: &Path) -> bool {
    folder.parent().is_none() || env::home().is_some_and(|home| real_path(home) == folder)
}

/// The repositories near the top of `folder`. The search stops once there are too many to scan at each call.
fn repositories_in(folder: &Path) -> Vec<PathBuf> {
    let (mut found, mut level, mut budget) =
        (Vec::new(), vec![folder.to_owned()], MAX_SEARCHED_FOLDERS);
    for _ in 0..MAX_SEARCH_DEPTH {
        let entries = level
            .iter()
            .flat_map(|folder| folder.read_dir().into_iter().flatten().flatten());
        let folders = entries.filter(|entry| {
            let name = entry.file_name();
            entry.file_type().is_ok_and(|kind| kind.is_dir())
                && name != "node_modules"
                && !name.as_encoded_bytes().starts_with(b".")
        });
        let folders: Vec<PathBuf> = folders.map(|entry| entry.path()).take(budget).collect();
        budget -= folders.len();
        let is_repository = |folder: &PathBuf| {
            folder.join(".git").exists()
                && Repository::discover(folder, &Cancel::default())
                    .is_ok_and(|found| found.root == *folder)
        };
        let (repositories, plain): (Vec<_>, _) = folders.into_iter().partition(is_repository);
        found.extend(repositories);
        if found.len() > MAX_REPOSITORIES {
            break;
        }
        level = plain;
    }
    found.sort();
    found
}
