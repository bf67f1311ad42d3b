//! The listings of a project's ignored folders, kept from one workspace to the next for as long as
//! the file monitor sees nothing change in them.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use parking_lot::Mutex;
use rayon::prelude::*;

use super::WorkspaceSettings;
use super::idle::MIN_FILES;
use super::inventory::Stamp;
use super::listing::Unit;
use crate::base::path::RepoPath;
use crate::disk::Folder;
use crate::worktree::Monitor;

const MAX_PROJECTS: usize = 2;

/// The most recently used is last.
static KNOWN: Mutex<Vec<Known>> = Mutex::new(Vec::new());

pub struct Known {
    /// The project, our own folder and the settings, on which a listing depends.
    key: (PathBuf, PathBuf, WorkspaceSettings),
    pub monitor: Monitor,
    units: Mutex<BTreeMap<RepoPath, Unit>>,
}

impl Known {
    /// What still holds of the project at `root`. `None` if there is no monitor.
    pub fn take(root: &Path, ours: &Path, settings: &WorkspaceSettings) -> Option<Self> {
        let key = (root.to_owned(), ours.to_owned(), settings.clone());
        let known = KNOWN
            .lock()
            .extract_if(.., |known| known.key.0 == root)
            .last();
        let refreshed = known.filter(|known| known.key == key).and_then(|known| {
            let changes = known.monitor.changes()?;
            known.units.lock().retain(|path, _| !changes.reaches(path));
            Some(known)
        });
        refreshed.or_else(|| {
            Some(Self {
                key,
                monitor: Monitor::optional(root)?,
                units: Mutex::default(),
            })
        })
    }

    /// The listing of the ignored folder at `path`, which `list` makes unless it is known.
    pub fn unit<E>(
        &self,
        root: &Folder,
        path: &RepoPath,
        list: impl FnOnce() -> Result<Unit, E>,
    ) -> Result<Unit, E> {
        // A file with several hard links can be written under a name that is not watched.
        let is_as_listed = |(path, stamp): &(RepoPath, Stamp)| matches!(root.stat_below(path), Ok(Some(stat)) if Stamp::from(&stat) == *stamp);
        let known = self.units.lock().remove(path);
        let unit = match known.filter(|unit| unit.found.linked.par_iter().all(is_as_listed)) {
            Some(unit) => unit,
            // Moving a folder makes an event only in the one that holds it.
            None if path
                .folders()
                .all(|outer| self.monitor.watch(&outer.into())) =>
            {
                list()?
            }
            None => return list(),
        };
        if !unit.found.is_unwatched {
            self.units.lock().insert(path.clone(), unit.clone());
        }
        Ok(unit)
    }

    pub fn put_back(self) {
        let files: usize = self.units.lock().values().map(Unit::files).sum();
        if self.monitor.failure().is_none() && files >= MIN_FILES {
            let mut known = KNOWN.lock();
            known.push(self);
            let excess = known.len().saturating_sub(MAX_PROJECTS);
            known.drain(..excess);
        }
    }
}

/// Frees the watches of the project at `root`.
pub fn forget(root: &Path) {
    KNOWN.lock().retain(|known| known.key.0 != root);
}
