//! Finding the repository that holds a folder, with its HEAD and the settings that scans depend on.

use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use git2::ErrorCode;
use gix_hash::{Kind, ObjectId};

use super::config::{Config, Location};
use super::program::Git;
use super::{Objects, Settings, library, parse_id};
use crate::base::debug_log::log_error;
use crate::base::error::{IoContext, fail};
use crate::base::path::RepoPath;
use crate::{Cancel, Code, Error, Result};

/// A repository with a work tree, as it was when it was opened.
pub struct Repository {
    /// The real path of the work tree.
    pub root: PathBuf,
    pub git_dir: PathBuf,
    /// Differs from `git_dir` in a linked worktree.
    pub common_dir: PathBuf,
    pub hash: Kind,
    /// `None` before the first commit.
    pub head: Option<Head>,
    pub settings: Settings,
    pub objects: Objects,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Head {
    pub commit: ObjectId,
    pub tree: ObjectId,
}

impl Repository {
    /// Opens the repository whose work tree holds `folder`. Fails with [`Code::NotFound`] if there is none.
    pub fn discover(folder: &Path, cancel: &Cancel) -> Result<Self> {
        let folder = dunce::canonicalize(folder).on("open", folder)?;
        match library::open(&folder) {
            Ok(library) => Self::from_library(library, cancel),
            Err(error) if error.code() == ErrorCode::NotFound => {
                fail!(NotFound, "{} is not in a git repository", folder.display())
            }
            // Reftable, SHA-256, or another user's repository, for which git makes its own check.
            Err(error) => {
                log_error("opening a repository without git", &error);
                Self::from_program(&folder, cancel)
            }
        }
    }

    /// Opens the repository whose work tree holds `folder`, or gives `None` if there is none.
    pub fn find(folder: &Path, cancel: &Cancel) -> Result<Option<Self>> {
        match Self::discover(folder, cancel) {
            Err(error) if error.code == Code::NotFound => Ok(None),
            found => found.map(Some),
        }
    }

    /// The real root of the work tree that holds `folder`, or else the real path of `folder`.
    pub fn root_or_folder(folder: &Path, cancel: &Cancel) -> Result<PathBuf> {
        Self::find(folder, cancel)?.map_or_else(
            || dunce::canonicalize(folder).on("open", folder),
            |found| Ok(found.root),
        )
    }

    /// The submodule at `path`, if it is checked out.
    pub fn submodule(&self, path: &RepoPath, cancel: &Cancel) -> Result<Option<Self>> {
        let folder = path.under(&self.root);
        if !folder.join(".git").exists() {
            return Ok(None);
        }
        let submodule = Self::discover(&folder, cancel)
            .map_err(|error| error.about(format!("submodule {path}")))?;
        // The roots differ if a symlink has taken the folder's place.
        Ok((submodule.root == folder).then_some(submodule))
    }

    /// The tree of HEAD.
    pub fn tree(&self) -> Option<ObjectId> {
        self.head.map(|head| head.tree)
    }

    fn from_library(library: git2::Repository, cancel: &Cancel) -> Result<Self> {
        let Some(root) = library.workdir() else {
            fail!(NotFound, "{} has no work tree", library.path().display())
        };
        let root = dunce::canonicalize(root).on("open", root)?;
        let (head, settings) = read_head_and_settings(&library, &root, cancel)?;
        Ok(Self {
            root,
            git_dir: library.path().to_owned(),
            common_dir: library.commondir().to_owned(),
            hash: Kind::Sha1,
            head,
            settings,
            objects: Objects::in_library(library),
        })
    }

    /// Opens this repository again, with its HEAD and settings as they are now. It is quicker than discovery.
    pub fn reopen(&self) -> Result<Self> {
        let cancel = &Cancel::default();
        let read = |library: &_| read_head_and_settings(library, &self.root, cancel);
        let Some(read) = self.objects.with_library(read) else {
            return Self::from_program(&self.root, cancel);
        };
        let (head, settings) = read?;
        Ok(Self {
            root: self.root.clone(),
            git_dir: self.git_dir.clone(),
            common_dir: self.common_dir.clone(),
            hash: self.hash,
            head,
            settings,
            objects: self.objects.clone(),
        })
    }

    fn from_program(folder: &Path, cancel: &Cancel) -> Result<Self> {
        let places = [
            "--path-format=absolute",
            "--show-toplevel",
            "--git-dir",
            "--git-common-dir",
        ];
        let query = Git::at(folder)
            .args(["rev-parse"])
            .args(places)
            .args(["--show-object-format"]);
        // `--revs-only` prints nothing, rather than failing, before the first commit.
        let answer = query
            .args(["--revs-only", "HEAD^{commit}", "HEAD^{tree}"])
            .run(cancel)?;
        let lines: Vec<&[u8]> = answer.lines().collect();
        let [root, git_dir, common_dir, format, head @ ..] = lines.as_slice() else {
            return Err(Code::Git.error(format!(
                "git rev-parse gave an unexpected answer: {}",
                answer.as_bstr()
            )));
        };
        let head = match head {
            [commit, tree] => Some(Head {
                commit: parse_id(commit)?,
                tree: parse_id(tree)?,
            }),
            _ => None,
        };
        let (root, git_dir) = (root.to_path_lossy(), git_dir.to_path_lossy());
        let root = dunce::canonicalize(&root).on("open", &root)?;
        Ok(Self {
            settings: Settings::read(&Config::from_program(&root, cancel)?, cancel)?,
            root,
            common_dir: common_dir.to_path_lossy().into_owned(),
            hash: if *format == b"sha256" {
                Kind::Sha256
            } else {
                Kind::Sha1
            },
            head,
            objects: Objects::through_program(&git_dir),
            git_dir: git_dir.into_owned(),
        })
    }
}

/// HEAD, and the settings, which can depend on the branch that HEAD is on.
fn read_head_and_settings(
    library: &git2::Repository,
    root: &Path,
    cancel: &Cancel,
) -> Result<(Option<Head>, Settings)> {
    let unreadable = |error| Error::from(error).about("cannot read HEAD");
    let id = |id: git2::Oid| ObjectId::from_bytes_or_panic(id.as_bytes());
    let reference = library.find_reference("HEAD").map_err(unreadable)?;
    let head = match reference.resolve() {
        Err(error) if error.code() == ErrorCode::NotFound => None,
        resolved => {
            let commit = resolved
                .and_then(|head| head.peel_to_commit())
                .map_err(unreadable)?;
            Some(Head {
                commit: id(commit.id()),
                tree: id(commit.tree_id()),
            })
        }
    };
    let location = Location {
        root,
        git_dir: library.path(),
        common_dir: library.commondir(),
        branch: reference.symbolic_target_bytes(),
    };
    Ok((
        head,
        Settings::read(&Config::read(&location, cancel)?, cancel)?,
    ))
}
