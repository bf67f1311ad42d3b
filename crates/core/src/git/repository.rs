//! Finding the repository that holds a folder, with its HEAD and the settings that scans depend on.

use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use git2::ErrorCode;
use gix_hash::{Kind, ObjectId};

use super::program::Git;
use super::{Objects, library, parse_id};
use crate::base::env;
use crate::base::error::{IoContext, fail};
use crate::base::path::RepoPath;
use crate::disk::{FileKind, NAMES_USUALLY_FOLD};
use crate::{Cancel, Code, Result};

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

/// The `core.*` settings that change what counts as a difference.
#[derive(PartialEq)]
pub struct Settings {
    pub file_mode: bool,
    pub symlinks: bool,
    pub auto_crlf: bool,
    pub ignore_case: bool,
    pub attributes_file: Option<PathBuf>,
    pub excludes_file: Option<PathBuf>,
}

impl Repository {
    /// Opens the repository whose work tree holds `folder`. Fails with [`Code::NotFound`] if there is none.
    pub fn discover(folder: &Path, cancel: &Cancel) -> Result<Self> {
        let folder = dunce::canonicalize(folder).on("open", folder)?;
        match library::open(&folder) {
            Ok(library) => Self::from_library(library),
            Err(error) if error.code() == ErrorCode::NotFound => {
                fail!(NotFound, "{} is not in a git repository", folder.display())
            }
            // Reftable, SHA-256, or another user's repository, for which git makes its own check.
            Err(_) => Self::from_program(&folder, cancel),
        }
    }

    /// The same, with `None` for a folder outside any repository.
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

    fn from_library(library: git2::Repository) -> Result<Self> {
        let Some(root) = library.workdir() else {
            fail!(NotFound, "{} has no work tree", library.path().display())
        };
        let (head, settings) = read_head_and_settings(&library)?;
        Ok(Self {
            root: dunce::canonicalize(root).on("open", root)?,
            git_dir: library.path().to_owned(),
            common_dir: library.commondir().to_owned(),
            hash: Kind::Sha1,
            head,
            settings,
            objects: Objects::in_library(library),
        })
    }

    /// The same repository with its HEAD and settings as they are now. It is quicker than discovery.
    pub fn reopen(&self) -> Result<Self> {
        let Some(read) = self.objects.with_library(read_head_and_settings) else {
            return Self::from_program(&self.root, &Cancel::default());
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
        let config = Git::at(folder)
            .args(["config", "--list", "-z"])
            .run(cancel)?;
        let setting = |key: &str| {
            let mut pairs = config
                .rsplit_str("\0")
                .map(|pair| pair.split_once_str("\n").unwrap_or((pair, b"true")));
            pairs
                .find(|(name, _)| *name == key.as_bytes())
                .map(|(_, value)| value.to_str_lossy().into_owned())
        };
        let (root, git_dir) = (root.to_path_lossy(), git_dir.to_path_lossy());
        Ok(Self {
            root: dunce::canonicalize(&root).on("open", &root)?,
            common_dir: common_dir.to_path_lossy().into_owned(),
            hash: if *format == b"sha256" {
                Kind::Sha256
            } else {
                Kind::Sha1
            },
            head,
            settings: Settings::read(setting),
            objects: Objects::through_program(&git_dir),
            git_dir: git_dir.into_owned(),
        })
    }
}

fn read_head_and_settings(library: &git2::Repository) -> Result<(Option<Head>, Settings)> {
    let id = |id: git2::Oid| ObjectId::from_bytes_or_panic(id.as_bytes());
    let head = match library.head().and_then(|head| head.peel_to_commit()) {
        Ok(commit) => Some(Head {
            commit: id(commit.id()),
            tree: id(commit.tree_id()),
        }),
        Err(error) if error.code() == ErrorCode::UnbornBranch => None,
        Err(error) => return Err(crate::Error::from(error).about("cannot read HEAD")),
    };
    let config = library.config()?.snapshot()?;
    Ok((head, Settings::read(|key| config.get_string(key).ok())))
}

impl Settings {
    fn read(get: impl Fn(&str) -> Option<String>) -> Self {
        // Whatever is not plainly false counts as on, such as `core.autocrlf=input`.
        let is_on = |key, default| {
            get(key).map_or(default, |value| {
                git2::Config::parse_bool(value).unwrap_or(true)
            })
        };
        let home = env::home();
        let file = |key, default: &str| match get(key) {
            Some(path) => path
                .strip_prefix("~/")
                .map_or(Some(PathBuf::from(&path)), |rest| {
                    Some(home.as_ref()?.join(rest))
                }),
            None => {
                let xdg = env::variable("XDG_CONFIG_HOME").map(PathBuf::from);
                Some(
                    xdg.or_else(|| Some(home.as_ref()?.join(".config")))?
                        .join("git")
                        .join(default),
                )
            }
        };
        Self {
            file_mode: cfg!(unix) && is_on("core.filemode", true),
            symlinks: is_on("core.symlinks", true),
            auto_crlf: is_on("core.autocrlf", false),
            ignore_case: is_on("core.ignorecase", false),
            attributes_file: file("core.attributesfile", "attributes"),
            excludes_file: file("core.excludesfile", "ignore"),
        }
    }

    /// Whether the file system may find a file under another spelling of its name.
    pub fn names_fold(&self) -> bool {
        self.ignore_case || NAMES_USUALLY_FOLD
    }

    /// Whether two kinds of file are the same once what this checkout cannot express is left out.
    pub fn same_kind(&self, left: FileKind, right: FileKind) -> bool {
        let expressed = |kind| match kind {
            FileKind::Executable if !self.file_mode => FileKind::File,
            FileKind::Symlink if !self.symlinks => FileKind::File,
            kind => kind,
        };
        expressed(left) == expressed(right)
    }
}
