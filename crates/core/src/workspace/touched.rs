//! Where a task may have changed its workspace, so that the rest need not be scanned.

use std::collections::BTreeSet;
use std::path::Path;

use crate::base::path::RepoPath;
use crate::worktree::{TreeState, scan_paths};
use crate::{Cancel, Result};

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
