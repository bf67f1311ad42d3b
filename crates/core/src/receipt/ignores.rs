//! Git's ignore rules, a folder at a time.

use std::path::Path;

use bstr::ByteSlice;
use ignore::gitignore::{Gitignore, GitignoreBuilder};

use crate::base::path::RepoPath;
use crate::git::Repository;

/// An ignore file larger than this is passed over.
pub const MAX_IGNORE_BYTES: u64 = 1 << 20;

/// One folder's rules, and those of the folders around it.
pub struct Ignores<'a> {
    pub rules: &'a Gitignore,
    pub folder: &'a RepoPath,
    pub outer: Option<&'a Ignores<'a>>,
}

impl Ignores<'_> {
    /// The innermost rule that matches decides.
    pub fn hide(&self, path: &RepoPath, is_folder: bool) -> bool {
        let found = self.rules.matched(
            path.below(self.folder).unwrap_or_default().to_path_lossy(),
            is_folder,
        );
        if found.is_none() {
            self.outer.is_some_and(|outer| outer.hide(path, is_folder))
        } else {
            found.is_ignore()
        }
    }
}

/// Compiles the text of an ignore file. As in git, a line that is no pattern matches nothing.
pub fn compile(text: &[u8], ignore_case: bool) -> Gitignore {
    let mut builder = GitignoreBuilder::new(".");
    drop(builder.case_insensitive(ignore_case));
    for line in text.to_str_lossy().trim_start_matches('\u{feff}').lines() {
        // To git, braces are plain characters.
        let line = if line.contains('\\') {
            line.to_owned()
        } else {
            line.replace('{', "\\{").replace('}', "\\}")
        };
        drop(builder.add_line(None, &line));
    }
    builder.build().unwrap_or_else(|_| Gitignore::empty())
}

/// The text of the rules that stand outside the work tree: the user's, then the repository's own.
pub fn outer_rules(repository: &Repository) -> Vec<u8> {
    let read = |file: &Path| {
        file.metadata()
            .ok()
            .filter(|found| found.is_file() && found.len() <= MAX_IGNORE_BYTES)
            .and_then(|_| std::fs::read(file).ok())
    };
    let files = [
        repository.settings.excludes_file.clone(),
        Some(repository.common_dir.join("info/exclude")),
    ];
    files
        .iter()
        .flatten()
        .filter_map(|file| read(file))
        .collect::<Vec<_>>()
        .join(&b'\n')
}
