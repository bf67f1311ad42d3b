//! Which project a record belongs to. Its path cannot say: folders are renamed, and paths are used again.
//!
//! A record stores its [`Project`] beside its root. `receipts/projects/<folder>.json` says where that folder was
//! last seen, and is brought up to date whenever the project is opened.

use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use super::files;
use crate::base::error::fail;
use crate::base::path;
use crate::git::{Repository, library, parse_id};
use crate::{Cancel, OrLog, Result, digest, disk};

const VERSION: u32 = 1;
/// How far back to look for a commit that every clone has. The newest ones may not have been pushed.
const MAX_ANCESTORS: usize = 200;

/// What a project is known by, wherever its folder is.
#[skip_serializing_none]
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Project {
    /// The [`stamp`] of its root.
    folder: String,
    /// The stamp of its `.git`.
    git: Option<String>,
    /// An old commit of its history.
    commit: Option<String>,
    /// The digest of the address that it was cloned from, which may hold a password.
    origin: Option<String>,
}

#[derive(Serialize, Deserialize)]
struct LastSeen {
    version: u32,
    root: String,
    project: Project,
}

impl Project {
    /// The project at `root`, for a new record.
    pub fn at(receipts: &Path, root: &Path) -> Option<Self> {
        let (folder, git) = (stamp(root)?, stamp(&root.join(".git")));
        let known = note_location(receipts, root);
        if let Some(known) = known.filter(|known| match git {
            Some(_) => known.commit.is_some() && known.has_same_git(root),
            None => known.git.is_none(),
        }) {
            return Some(known);
        }
        let repository = git.as_ref().and_then(|_| repository_at(root));
        let project = Self {
            folder,
            git,
            commit: repository.as_ref().and_then(old_commit),
            origin: repository.and_then(|_| origin(root)),
        };
        let seen = LastSeen {
            version: VERSION,
            root: path::text(root),
            project,
        };
        files::save(&file(receipts, &seen.project.folder), &seen).or_log("noting a project");
        Some(seen.project)
    }

    /// Changes `root`, where the project was when its record was made, to where its folder is now.
    pub fn follow(&self, receipts: &Path, root: &mut String) {
        let is_at = |root: &String| stamp(Path::new(root)).as_ref() == Some(&self.folder);
        if !is_at(root)
            && let Some(seen) = load(&file(receipts, &self.folder)).filter(|seen| is_at(&seen.root))
        {
            *root = seen.root;
        }
    }

    /// Refuses if `root` now holds an unrelated project. A clone is related. Two folders without git
    /// cannot be told apart, and count as related too.
    pub fn check(&self, root: &Path) -> Result<()> {
        let Some(folder) = stamp(root) else {
            return Ok(());
        };
        let is_related = match (&self.git, stamp(&root.join(".git"))) {
            (None, None) => true,
            (Some(_), Some(_)) if self.has_same_git(root) => true,
            (Some(then), Some(now)) => self.commit.is_none() && *then == now,
            _ => folder == self.folder,
        };
        if is_related || self.shares_history(root) {
            return Ok(());
        }
        fail!(
            Refused,
            "{} now holds another project, which shares no history with the one that these changes were made in. If that project has moved, start Pi in its new folder.",
            root.display()
        )
    }

    /// Whether `root` surely has the very `.git` that the project had. An inode alone is soon used again.
    fn has_same_git(&self, root: &Path) -> bool {
        let git = root.join(".git");
        disk::birth_time(&git).is_some() && stamp(&git) == self.git
    }

    fn shares_history(&self, root: &Path) -> bool {
        let has_commit = || {
            repository_at(root)?
                .objects
                .read(parse_id(self.commit.as_ref()?).ok()?)
                .ok()
        };
        // A shallow clone has only the newest commits.
        has_commit().is_some() || (self.origin.is_some() && self.origin == origin(root))
    }
}

/// The root of the project that holds `cwd`. If it has been renamed, its records follow it from now on.
pub fn open(receipts: &Path, cwd: &Path) -> Result<PathBuf> {
    let root = Repository::root_or_folder(cwd, &Cancel::default())?;
    note_location(receipts, &root);
    Ok(root)
}

/// Notes that the project at `root` is there, in case it has been renamed. Gives it if it has records.
fn note_location(receipts: &Path, root: &Path) -> Option<Project> {
    let seen = load(&file(receipts, &stamp(root)?))?;
    let old_root = Path::new(&seen.root);
    if old_root == root {
        return Some(seen.project);
    }
    // A snapshot has its original's stamp. Without a birth time, so can any later folder.
    let is_original_there = stamp(old_root).as_ref() == Some(&seen.project.folder);
    if is_original_there || (disk::birth_time(root).is_none() && !seen.project.shares_history(root))
    {
        return None;
    }
    // The projects inside it have moved too.
    for file in files::entries(&receipts.join("projects")) {
        if let Some(mut moved) = load(&file)
            && let Ok(below) = Path::new(&moved.root).strip_prefix(old_root)
        {
            moved.root = path::text(&PathBuf::from_iter(root.iter().chain(below)));
            files::save(&file, &moved).or_log("noting that a project has moved");
        }
    }
    Some(seen.project)
}

/// A file's inode and birth time, which a rename keeps. Its device is left out, because a restart can change that.
fn stamp(file: &Path) -> Option<String> {
    let born = disk::birth_time(file).unwrap_or_default();
    Some(format!("{:x}-{:x}", disk::stat_of(file)?.inode, born.0))
}

fn file(receipts: &Path, folder: &str) -> PathBuf {
    receipts.join("projects").join(format!("{folder}.json"))
}

fn load(file: &Path) -> Option<LastSeen> {
    files::load(file, VERSION).or_log("reading where a project was last seen")?
}

fn repository_at(root: &Path) -> Option<Repository> {
    Repository::find(root, &Cancel::default()).or_log("opening a project's repository")?
}

/// The oldest of HEAD's nearest first parents.
fn old_commit(repository: &Repository) -> Option<String> {
    let parent = |id: &_| {
        let commit = repository.objects.read(*id).or_log("reading a commit")?;
        parse_id(commit.lines().nth(1)?.strip_prefix(b"parent ")?).or_log("reading a commit")
    };
    let ancestors = std::iter::successors(Some(repository.head?.commit), parent);
    // The boundary of a shallow clone names a parent that is not there.
    let present = ancestors.take(MAX_ANCESTORS).collect::<Vec<_>>();
    Some(
        present
            .iter()
            .rfind(|id| repository.objects.read(**id).is_ok())?
            .to_string(),
    )
}

fn origin(root: &Path) -> Option<String> {
    let repository = library::open(root).or_log("opening a repository without git")?;
    Some(digest::of_bytes(
        repository.find_remote("origin").ok()?.url_bytes(),
    ))
}
