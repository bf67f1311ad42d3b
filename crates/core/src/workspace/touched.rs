//! Where a task may have changed its workspace, so that the rest need not be scanned.
//!
//! It takes one `stat` for each of the project's files. The file monitor would be quicker, but it
//! misses a write through a hard link, and a change that is missed here is lost for good.

use std::collections::BTreeSet;
use std::io;
use std::path::Path;

use rayon::prelude::*;

use super::baseline::Baseline;
use super::home::Home;
use super::inventory::{CopiedFolder, STAT_SHOWS_EVERY_CHANGE, is_untouched};
use crate::base::path::RepoPath;
use crate::disk::{Folder, Moment};
use crate::worktree::{TreeState, scan_paths};
use crate::{Cancel, OrLog, Result};

/// Paths of a workspace, each with all below it. They include every ignored path and every new one.
/// The baseline's other files and folders are as they were.
pub struct Touched(BTreeSet<RepoPath>);

impl Touched {
    pub fn everything() -> Self {
        Self([RepoPath::default()].into())
    }

    pub fn holds(&self, path: &RepoPath) -> bool {
        self.0.contains(&b""[..]) || path.is_within(&self.0)
    }

    /// Scans these paths of the copy at `tree`. The state has every repository, with its whole index.
    pub fn scan(&self, tree: &Path, cancel: &Cancel) -> Result<TreeState> {
        scan_paths(tree, &Vec::from_iter(self.0.iter().cloned()), cancel)
    }
}

impl Home {
    /// Where the copy may differ from `baseline`. After a kill, that is everywhere.
    pub fn touched(&self, baseline: &Baseline) -> Touched {
        let inventory = self.inventory.lock();
        let Some(inventory) = inventory.as_ref().filter(|_| STAT_SHOWS_EVERY_CHANGE) else {
            return Touched::everything();
        };
        let search = Search {
            baseline,
            taken_at: inventory.taken_at,
        };
        let found = Folder::open(&self.tree())
            .and_then(|root| search.folder(&root, &RepoPath::default(), &inventory.root));
        let Some(found) = found.or_log("looking for what a task touched") else {
            return Touched::everything();
        };
        // The task may have changed the ignore rules and the sparse patterns anywhere.
        let unlisted = baseline.hidden.iter().chain(&baseline.sparse).cloned();
        let git_folders = baseline.repositories.iter().map(|root| root.join(b".git"));
        Touched(unlisted.chain(git_folders).chain(found).collect())
    }
}

struct Search<'a> {
    baseline: &'a Baseline,
    taken_at: Moment,
}

impl Search<'_> {
    fn folder(
        &self,
        folder: &Folder,
        path: &RepoPath,
        record: &CopiedFolder,
    ) -> io::Result<Vec<RepoPath>> {
        let stat = folder.stat(b".")?;
        if !stat.is_some_and(|stat| record.is(&stat)) {
            return Ok(vec![path.clone()]);
        }
        let mut found = Vec::new();
        if !is_untouched(record.stat, stat, self.taken_at) {
            for name in record.differing_names(folder.names()?) {
                match name == b".git" && !self.baseline.repositories.contains(path) {
                    true => return Ok(vec![path.clone()]),
                    false => found.push(path.join(&name)),
                }
            }
        }
        for (name, file) in record.files.iter().filter(|(_, file)| !file.is_ignored) {
            if !is_untouched(Some(file.copy), folder.stat(name.bytes())?, self.taken_at) {
                found.push(path.join(name.bytes()));
            }
        }
        let below = |(name, record): (&RepoPath, &CopiedFolder)| {
            let path = path.join(name.bytes());
            if self.baseline.hidden.contains(&path) {
                return Vec::new();
            }
            // The scan meets whatever went wrong here, and knows what to make of it.
            let inner = folder.child(name.bytes()).ok().flatten();
            let found = inner.and_then(|inner| self.folder(&inner, &path, record).ok());
            found.unwrap_or_else(|| vec![path])
        };
        found.par_extend(record.folders.par_iter().flat_map_iter(below));
        Ok(found)
    }
}
