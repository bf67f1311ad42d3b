//! The sets of paths that a command can name.

use std::path::{Path, PathBuf};

use gix_glob::wildmatch::Mode;
use serde::{Deserialize, Serialize};

/// A set of paths that a command names.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Target {
    /// This path alone.
    File(PathBuf),
    /// This path and, if it is a folder, all below it.
    Folder(PathBuf),
    /// The paths that match a glob.
    Pattern {
        /// The folder that the glob starts from.
        folder: PathBuf,
        /// A glob in git's syntax: only `**` crosses a `/`.
        glob: String,
        /// Whether all below a matching folder is included.
        recursive: bool,
        /// Whether a wildcard matches a leading dot, which the shell's do not.
        hidden: bool,
    },
    /// This file, or one of its name in a folder above it, as a workspace's lockfile is.
    Nearest(PathBuf),
    /// The whole work tree that holds this folder.
    Repository(PathBuf),
    /// Paths that only running the command would tell. It names no path, and is never in `writes`.
    Unknown,
}

/// How closely a command names a path, from the loosest to the closest.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Naming {
    /// It covers the whole work tree, or every file of a kind in it.
    Tree,
    /// It names a folder that holds the path, or a pattern that matches it.
    Group,
    /// It names this very path.
    Exact,
}

impl Target {
    /// How closely this names `path`, if it does. `root` is the work tree that holds `path`.
    ///
    /// A [`Target::Repository`] anywhere below `root` is taken for `root`'s. A caller that knows of
    /// nested repositories checks its folder first.
    pub fn names(&self, path: &Path, root: &Path) -> Option<Naming> {
        let group = |is_tree| if is_tree { Naming::Tree } else { Naming::Group };
        match self {
            Self::File(own) | Self::Folder(own) if own == path => Some(Naming::Exact),
            Self::File(_) | Self::Unknown => None,
            Self::Folder(folder) => path
                .starts_with(folder)
                .then(|| group(root.starts_with(folder))),
            Self::Nearest(file) => (file.file_name() == path.file_name()
                && file.starts_with(path.parent()?))
            .then_some(Naming::Exact),
            Self::Repository(folder) => {
                (folder.starts_with(root) && path.starts_with(root)).then_some(Naming::Tree)
            }
            Self::Pattern {
                folder,
                glob,
                recursive,
                hidden,
            } => {
                let names = path.strip_prefix(folder).ok()?.iter();
                let names: Vec<&[u8]> = names.map(|name| name.as_encoded_bytes()).collect();
                let mut pairs = names.iter().zip(glob.split('/'));
                if !hidden
                    && pairs.any(|(name, part)| name.starts_with(b".") && !part.starts_with('.'))
                {
                    return None;
                }
                let shortest = if *recursive { 1 } else { names.len().max(1) };
                let is_match = (shortest..=names.len()).any(|length| {
                    let start = names[..length].join(&b'/');
                    gix_glob::wildmatch(
                        glob.as_str().into(),
                        start[..].into(),
                        Mode::NO_MATCH_SLASH_LITERAL,
                    )
                });
                let is_broad = glob.starts_with("**") || (*recursive && glob == "*");
                is_match.then(|| group(is_broad && root.starts_with(folder)))
            }
        }
    }

    /// Whether all of this lies in `folder`.
    pub fn is_within(&self, folder: &Path) -> bool {
        match self {
            Self::File(path) | Self::Folder(path) | Self::Pattern { folder: path, .. } => {
                path.starts_with(folder)
            }
            Self::Nearest(_) | Self::Repository(_) | Self::Unknown => false,
        }
    }

    /// The same target at the path that `place` gives for its own, if it gives one.
    pub fn moved(&self, place: impl FnOnce(&Path) -> Option<PathBuf>) -> Option<Self> {
        let mut moved = self.clone();
        match &mut moved {
            Self::File(path)
            | Self::Folder(path)
            | Self::Nearest(path)
            | Self::Repository(path)
            | Self::Pattern { folder: path, .. } => *path = place(path)?,
            Self::Unknown => return None,
        }
        Some(moved)
    }

    /// Whether this may hold a path of the work tree at `root`.
    pub fn overlaps(&self, root: &Path) -> bool {
        match self {
            Self::File(path) | Self::Nearest(path) | Self::Repository(path) => {
                path.starts_with(root)
            }
            Self::Folder(folder) | Self::Pattern { folder, .. } => {
                folder.starts_with(root) || root.starts_with(folder)
            }
            Self::Unknown => true,
        }
    }
}
