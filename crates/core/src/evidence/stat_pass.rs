//! One `lstat` for each index entry, in parallel, a folder at a time.

use std::sync::{Mutex, PoisonError};

use gix_index::Entry;
use rayon::prelude::*;

use crate::base::error::IoContext;
use crate::base::path::RepoPath;
use crate::disk::Folder;
use crate::git::Repository;
use crate::git::index::{self, Group, Index};
use crate::git::trees::check_depth;
use crate::{Cancel, Result};

/// Files of one folder that one thread takes at a time. Fewer cost more to hand over than to stat.
const FILES_PER_JOB: usize = 128;

/// Something that the stat pass cannot pass as clean.
pub enum Finding<'a> {
    /// The entry must be read. `same_size` tells whether a conversion could still make it equal.
    Suspect {
        entry: &'a Entry,
        same_size: bool,
    },
    /// A file or whole folder is missing because a sparse checkout leaves it out.
    Sparse(RepoPath),
    /// A folder that a sparse index collapses into one entry is on disk all the same.
    Uncollapsed(RepoPath, &'a Entry),
    Submodule(RepoPath),
}

pub fn stat_pass<'a>(
    repository: &Repository,
    root: &Folder,
    index: &'a Index,
    cancel: &Cancel,
) -> Result<Vec<Finding<'a>>> {
    let pass = Pass {
        repository,
        index,
        cancel,
        findings: Mutex::default(),
    };
    pass.folder(root, index.state.entries(), 0)?;
    Ok(pass
        .findings
        .into_inner()
        .unwrap_or_else(PoisonError::into_inner))
}

struct Pass<'a, 'b> {
    repository: &'b Repository,
    index: &'a Index,
    cancel: &'b Cancel,
    findings: Mutex<Vec<Finding<'a>>>,
}

impl<'a> Pass<'a, '_> {
    fn folder(&self, folder: &Folder, entries: &'a [Entry], offset: usize) -> Result<()> {
        let mut files = self.index.groups(entries, offset)?;
        let folders: Vec<Group> = files.extract_if(.., |group| group.is_folder).collect();
        let stat_files =
            |files: &[Group<'a>]| files.iter().try_for_each(|file| self.file(folder, file));
        if files.len() <= FILES_PER_JOB {
            stat_files(&files)?;
        } else {
            files.par_chunks(FILES_PER_JOB).try_for_each(stat_files)?;
        }
        folders
            .par_iter()
            .with_max_len(1)
            .try_for_each(|group| self.subfolder(folder, group, offset))
    }

    fn subfolder(&self, parent: &Folder, group: &Group<'a>, offset: usize) -> Result<()> {
        let (first, end) = (&group.entries[0], offset + group.name.len());
        let path = RepoPath::from(&self.index.path(first)[..end]);
        check_depth(&path)?;
        match parent
            .child(group.name)
            .or_else(|error| Err(error).on("open", path.to_string()))?
        {
            Some(_) if self.index.path(first).len() == end + 1 => {
                self.report(Finding::Uncollapsed(path, first))
            }
            Some(folder) => self.folder(&folder, group.entries, end + 1)?,
            None => {
                if group.entries.iter().any(index::is_skipped) {
                    self.report(Finding::Sparse(path));
                }
                for entry in group
                    .entries
                    .iter()
                    .filter(|entry| !index::is_skipped(entry) && !entry.mode.is_submodule())
                {
                    self.report(Finding::Suspect {
                        entry,
                        same_size: false,
                    });
                }
            }
        }
        Ok(())
    }

    fn file(&self, folder: &Folder, group: &Group<'a>) -> Result<()> {
        self.cancel.check()?;
        let entry = &group.entries[0];
        let path = || RepoPath::from(self.index.path(entry));
        if entry.mode.is_submodule() {
            self.report(Finding::Submodule(path()));
            return Ok(());
        }
        match folder
            .stat(group.name)
            .or_else(|error| Err(error).on("stat", path().to_string()))?
        {
            None if index::is_skipped(entry) => self.report(Finding::Sparse(path())),
            None => self.report(Finding::Suspect {
                entry,
                same_size: false,
            }),
            Some(stat) => {
                if !self.index.vouches_for(entry, &stat)
                    || !self
                        .repository
                        .settings
                        .same_kind(stat.kind, index::kind(entry))
                {
                    // Git records a size of zero where it does not know one.
                    self.report(Finding::Suspect {
                        entry,
                        same_size: [0, stat.size as u32].contains(&entry.stat.size),
                    });
                }
            }
        }
        Ok(())
    }

    fn report(&self, finding: Finding<'a>) {
        self.findings
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .push(finding);
    }
}
