//! Git's ignore rules, a folder at a time.

use std::borrow::Cow;
use std::io;

use bstr::ByteSlice;
use gix_glob::Pattern;
use gix_glob::pattern::Case;
use gix_glob::wildmatch::Mode;

use crate::Result;
use crate::base::path::RepoPath;
use crate::disk::{FileKind, Folder, read_bytes};
use crate::git::index::Index;
use crate::git::trees::Trees;
use crate::git::{MAX_RULES_BYTES, Repository, Settings, read_rules_file};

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

    /// The patterns of a folder's `.gitignore`, if it has one. As in git, a symlink is not followed.
    pub(super) fn of_folder(folder: &Folder) -> io::Result<Option<Self>> {
        match read_bytes(folder, b".gitignore", MAX_RULES_BYTES) {
            Ok(Some((stat, text))) if stat.kind != FileKind::Symlink => {
                Ok(Some(Self::parse(&text)))
            }
            Err(error) if error.kind() != io::ErrorKind::FileTooLarge => Err(error),
            _ => Ok(None),
        }
    }

    /// The patterns of a `.gitignore` that a sparse checkout leaves off the disk. Git still obeys them.
    pub(super) fn of_skipped_file(
        repository: &Repository,
        index: &Index,
        path: &[u8],
    ) -> Result<Self> {
        let Some(entry) = index.skipping(path) else {
            return Ok(Self::default());
        };
        let id = match &path[index.path(entry).len()..] {
            b"" => Some(entry.id),
            below => Trees::new(&repository.objects)
                .find_file(Some(entry.id), below)?
                .map(|file| file.id),
        };
        let text = id.map(|id| repository.objects.read_within(id, MAX_RULES_BYTES));
        Ok(Self::parse(
            &text.transpose()?.flatten().unwrap_or_default(),
        ))
    }

    /// The patterns that stand outside the work tree: the user's, then the repository's own.
    pub(super) fn outside(repository: &Repository) -> Self {
        let own = repository.common_dir.join("info/exclude");
        let files = repository.settings.excludes_file.iter().chain([&own]);
        Self(
            files
                .filter_map(|file| read_rules_file(file))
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
    /// Whether git ignores `path`. The innermost file with a pattern that matches decides.
    pub fn ignore(&self, path: &RepoPath, is_folder: bool, settings: &Settings) -> bool {
        std::iter::successors(Some(self), |rules| rules.outer)
            .find_map(|rules| {
                let below = as_git_reads(path.below(rules.folder)?, settings);
                rules
                    .patterns
                    .verdict(&below, is_folder, settings.ignore_case)
            })
            .unwrap_or(false)
    }
}

/// A path from the disk, spelled as git spells it before it tries patterns on it.
fn as_git_reads<'a>(path: &'a [u8], settings: &Settings) -> Cow<'a, [u8]> {
    if !settings.precompose_unicode || path.is_ascii() {
        return path.into();
    }
    let names = path.split_str("/").map(|name| match name.to_str() {
        Ok(name) => gix_utils::str::precompose(name.into())
            .into_owned()
            .into_bytes(),
        Err(_) => name.to_vec(),
    });
    bstr::join("/", names).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Only git for macOS composes names, so `tests/portable/` compares this with git there.
    #[test]
    fn a_composed_pattern_matches_a_decomposed_name_only_where_git_precomposes() {
        let rules = IgnoreRules {
            patterns: &Patterns::parse("cl\u{e9}s/caf?? \ncl\u{e9}.env\n".as_bytes()),
            folder: &RepoPath::default(),
            outer: None,
        };
        for precompose_unicode in [true, false] {
            let settings = Settings {
                precompose_unicode,
                ..Settings::default()
            };
            let is_ignored = |path: &str| rules.ignore(&path.as_bytes().into(), false, &settings);
            assert!(is_ignored("cl\u{e9}.env"));
            for path in [
                "cle\u{301}.env",
                "cle\u{301}s/cafe\u{301}",
                "\u{1f511}/cle\u{301}.env",
            ] {
                assert_eq!(is_ignored(path), precompose_unicode, "{path}");
            }
        }
    }
}
