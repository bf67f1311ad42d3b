//! Git's ignore rules, a folder at a time.

use std::io;
use std::path::Path;

use bstr::ByteSlice;
use gix_glob::Pattern;
use gix_glob::pattern::Case;
use gix_glob::wildmatch::Mode;

use crate::base::path::RepoPath;
use crate::disk::{FileKind, Folder, read_bytes};
use crate::git::Repository;

/// Git passes over an ignore file that is larger.
const MAX_IGNORE_BYTES: u64 = 100 << 20;

/// The patterns of one ignore file.
#[derive(Debug, Default, PartialEq)]
pub struct Patterns(Vec<Pattern>);

impl Patterns {
    pub fn parse(text: &[u8]) -> Self {
        Self(
            gix_ignore::parse(text, false)
                .map(|(pattern, ..)| pattern)
                .collect(),
        )
    }

    /// The patterns of a folder's `.gitignore`. As in git, one that is a symlink is not followed.
    pub(super) fn of_folder(folder: &Folder) -> io::Result<Self> {
        match read_bytes(folder, b".gitignore", MAX_IGNORE_BYTES) {
            Ok(Some((stat, text))) if stat.kind != FileKind::Symlink => Ok(Self::parse(&text)),
            Err(error) if error.kind() != io::ErrorKind::FileTooLarge => Err(error),
            _ => Ok(Self::default()),
        }
    }

    /// The patterns that stand outside the work tree: the user's, then the repository's own.
    pub(super) fn outside(repository: &Repository) -> Self {
        let read = |file: &Path| {
            let found = file.metadata().ok()?;
            (found.is_file() && found.len() <= MAX_IGNORE_BYTES)
                .then(|| std::fs::read(file).ok())?
        };
        let own = repository.common_dir.join("info/exclude");
        let files = repository.settings.excludes_file.iter().chain([&own]);
        Self(
            files
                .filter_map(|file| read(file))
                .flat_map(|text| Self::parse(&text).0)
                .collect(),
        )
    }

    /// Whether the last pattern that matches `path` includes it, or `None` if none matches.
    pub fn verdict(&self, path: &[u8], is_folder: bool, ignore_case: bool) -> Option<bool> {
        let name_start = path.rfind_byte(b'/').map(|slash| slash + 1);
        let case = if ignore_case {
            Case::Fold
        } else {
            Case::Sensitive
        };
        let matches = |pattern: &&Pattern| {
            pattern.matches_repo_relative_path(
                path.as_bstr(),
                name_start,
                Some(is_folder),
                case,
                Mode::NO_MATCH_SLASH_LITERAL,
            )
        };
        self.0
            .iter()
            .rev()
            .find(matches)
            .map(|pattern| !pattern.is_negative())
    }
}

/// One folder's patterns, and those of the folders around it in the same repository.
pub struct IgnoreRules<'a> {
    pub patterns: &'a Patterns,
    pub folder: &'a RepoPath,
    pub outer: Option<&'a IgnoreRules<'a>>,
}

impl IgnoreRules<'_> {
    /// The innermost file with a pattern that matches decides.
    pub fn ignore(&self, path: &RepoPath, is_folder: bool, ignore_case: bool) -> bool {
        std::iter::successors(Some(self), |rules| rules.outer)
            .find_map(|rules| {
                rules
                    .patterns
                    .verdict(path.below(rules.folder)?, is_folder, ignore_case)
            })
            .unwrap_or(false)
    }
}
