//! Reading a tree's private files before a task can copy or move them.

use std::path::Path;

use itertools::Itertools;

use super::{Privacy, is_template};
use crate::Cancel;
use crate::base::debug_log::OrLog;
use crate::base::path::RepoPath;
use crate::change::is_rebuilt_folder;
use crate::disk::{FileKind, Folder, read_bytes, stat_of};
use crate::git::program::Git;
use crate::worktree::{FileState, TreeState};

/// A survey reads at most so many files and bytes: first those that `keepIgnored` names, then the smallest.
const MAX_FILES: usize = 256;
const MAX_BYTES: u64 = 1 << 20;
/// It notes so many ignored paths, and looks so far into ignored folders.
const MAX_PATHS: usize = 2000;
const MAX_FOLDERS: usize = 32;
const MAX_FOLDER_ENTRIES: usize = 32;

/// A file that git does not hold as it is.
pub struct Surveyed {
    pub path: RepoPath,
    pub size: u64,
    pub is_ignored: bool,
}

impl Privacy {
    /// Remembers the private files of a scanned tree.
    pub fn survey_scan(&self, state: &TreeState) {
        let files = state.files.iter().filter_map(|(path, file)| match file {
            FileState::Ignored(stat) | FileState::Untracked(stat) => Some(Surveyed {
                path: path.clone(),
                size: stat.size,
                is_ignored: matches!(file, FileState::Ignored(_)),
            }),
            _ => None,
        });
        let folders = state.folders.iter().filter(|(_, folder)| folder.is_ignored);
        self.survey(&state.root, files, folders.map(|(path, _)| path.clone()));
    }

    /// Remembers the files that a repository filters, as git-crypt does.
    pub(super) fn survey_filtered(&self, repository: &Path) {
        let git = Git::at(repository).args(["ls-files", "-z", "--", ":(exclude,attr:!filter)"]);
        let listed = git
            .run(&Cancel::default())
            .or_log("listing filtered files")
            .unwrap_or_default();
        let files = listed.split(|byte| *byte == 0).filter_map(|name| {
            let file = RepoPath::from(name).under(repository);
            let (path, size) = (RepoPath::between(&self.root, &file)?, stat_of(&file)?.size);
            Some(Surveyed {
                path,
                size,
                is_ignored: true,
            })
        });
        self.survey(&self.root, files, std::iter::empty());
    }

    /// Remembers the private ones among the `files` of the tree at `root`, and what its ignored `folders` hold.
    pub fn survey(
        &self,
        root: &Path,
        files: impl Iterator<Item = Surveyed>,
        folders: impl Iterator<Item = RepoPath>,
    ) {
        let mut files = files
            .filter(|file| file.is_ignored || self.names(&file.path))
            .collect_vec();
        let folders = folders
            .take(MAX_PATHS)
            .filter(|path| !is_rebuilt_folder(&path.under(root)));
        let mut folders = folders.collect_vec();
        folders.iter().for_each(|path| self.remember_path(path));
        for number in 0..MAX_FOLDERS {
            let Some(folder) = folders.get(number).cloned() else {
                break;
            };
            let entries = folder
                .under(root)
                .read_dir()
                .into_iter()
                .flatten()
                .flatten();
            for entry in entries.take(MAX_FOLDER_ENTRIES) {
                let path = folder.join(entry.file_name().as_encoded_bytes());
                match stat_of(&entry.path()) {
                    Some(stat) if stat.kind != FileKind::Folder => files.push(Surveyed {
                        path,
                        size: stat.size,
                        is_ignored: true,
                    }),
                    // A repository inside is mostly another checkout of the project's own files.
                    _ if is_rebuilt_folder(&entry.path())
                        || entry.path().join(".git").exists()
                        || path.name() == b".git" => {}
                    _ => folders.push(path),
                }
            }
        }

        files.retain(|file| !is_template(&file.path));
        files.sort_by_cached_key(|file| (!self.names(&file.path), file.size));
        let ignored = files.iter().filter(|file| file.is_ignored);
        ignored
            .take(MAX_PATHS)
            .for_each(|file| self.remember_path(&file.path));
        let Some(root) = Folder::open(root).or_log("opening a tree to survey") else {
            return;
        };
        let mut left = MAX_BYTES;
        for Surveyed { path, size, .. } in files.iter().take(MAX_FILES) {
            let read = || read_bytes(&root.holder(path).ok()??, path.name(), left).ok()?;
            if let Some((_, bytes)) = (*size <= left).then(read).flatten() {
                left -= bytes.len() as u64;
                self.remember(path, &bytes);
            }
        }
    }
}
