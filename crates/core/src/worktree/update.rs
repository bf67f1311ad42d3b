//! Making a [`TreeState`] with a walk, or bringing one up to date.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::checkout::Checkout;
use super::monitor::Monitor;
use super::selection::Selection;
use super::state::{Coverage, FileState, Finding, Indexed, Suspect, TreeState, Unreadable};
use super::walk::Walk;
use crate::base::error::IoContext;
use crate::base::path::RepoPath;
use crate::disk::Folder;
use crate::git::Repository;
use crate::git::index::Index;
use crate::{Cancel, OrLog, Result};

/// Indexes that were read before, by the path of their checkout. Decoding one is a tenth of a full scan.
pub type Indexes = BTreeMap<RepoPath, Arc<Index>>;

/// What a scan works with.
#[derive(Clone, Copy)]
pub struct Scan<'a> {
    pub indexes: &'a Indexes,
    /// If set, it is asked to watch each folder that the scan enters.
    pub monitor: Option<&'a Monitor>,
    pub cancel: &'a Cancel,
}

impl Scan<'_> {
    /// The state of the selected part of a work tree.
    pub fn afresh(
        self,
        repository: Repository,
        coverage: Coverage,
        selection: &Selection,
    ) -> Result<TreeState> {
        let top = RepoPath::default();
        let known = self.indexes.get(&top);
        let checkout = Checkout::new(top, repository, true, coverage, known)?;
        self.of_checkout(checkout, coverage, selection)
    }

    /// The state of the selected part of an outermost checkout that is open already and up to date.
    pub fn of_checkout(
        self,
        checkout: Checkout,
        coverage: Coverage,
        selection: &Selection,
    ) -> Result<TreeState> {
        let mut state = TreeState::new(checkout.repository.root.clone(), coverage);
        let root = Folder::open(&state.root).on("open", &state.root)?;
        let walk = self.walk(coverage, None);
        walk.checkout(&root, &Arc::new(checkout), selection)?;
        state.apply(walk.findings.into_inner());
        if selection.is_whole() {
            add_staged(&mut state, &root);
        }
        Ok(state)
    }

    /// Visits the paths in `selection`, and those that git's own state says may have changed.
    /// Gives false if that is not enough: `state` is then of no more use.
    pub fn update(self, state: &mut TreeState, mut selection: Selection) -> Result<bool> {
        let root = Folder::open(&state.root).on("open", &state.root)?;
        state
            .unwatchable
            .iter()
            .for_each(|path| selection.add(path));
        for (prefix, checkout) in &mut state.checkouts {
            match checkout
                .refresh(state.coverage, &mut selection)
                .or_log("refreshing a checkout")
            {
                Some(refreshed) => *checkout = Arc::new(refreshed),
                None => selection.add(prefix),
            }
        }
        if selection.is_whole() {
            return Ok(false);
        }
        let walk = self.walk(state.coverage, Some(&state.checkouts));
        walk.checkout(&root, &state.checkouts[&RepoPath::default()], &selection)?;
        let findings = walk.findings.into_inner();
        // A new hard link makes no event for the file's other names.
        let is_new_link = |(path, finding): &(RepoPath, Finding)| {
            matches!(finding, Finding::Linked) && !state.unwatchable.contains(path)
        };
        if findings.iter().any(is_new_link) {
            return Ok(false);
        }
        state.apply(findings);
        add_staged(state, &root);
        Ok(true)
    }

    fn walk<'a>(
        &'a self,
        coverage: Coverage,
        checkouts: Option<&'a BTreeMap<RepoPath, Arc<Checkout>>>,
    ) -> Walk<'a> {
        Walk {
            coverage,
            cancel: self.cancel,
            monitor: self.monitor,
            checkouts,
            indexes: self.indexes,
            findings: Default::default(),
            untracked: Default::default(),
        }
    }
}

/// Makes a suspect of each file that differs between HEAD and the index. The walk compares only with the index.
fn add_staged(state: &mut TreeState, root: &Folder) {
    let mut findings = Vec::new();
    for checkout in state.checkouts.values().rev() {
        for (within_checkout, &committed) in checkout.staged.iter() {
            let path = checkout.prefix.join(within_checkout.bytes());
            if let Some(FileState::Suspect(suspect)) = state.files.get_mut(&path) {
                suspect.committed = committed;
                continue;
            }
            let entry = checkout
                .index
                .state
                .entry_by_path(within_checkout.bytes().into());
            if entry.is_none() {
                // It may lie in a folder that the walk has no other reason to enter and watch.
                findings.push((path.clone(), Finding::Unwatchable));
            }
            let finding = match root.stat_below(&path) {
                Ok(stat) => Finding::File(FileState::Suspect(Suspect {
                    stat,
                    committed,
                    indexed: entry.map(Indexed::of),
                    is_tracked_by_root: checkout.is_tracked_by_root,
                })),
                Err(error) => Finding::Unreadable(Unreadable {
                    reason: format!("cannot read '{path}': {error}"),
                    hides_tracked: checkout.is_tracked_by_root,
                }),
            };
            findings.push((path, finding));
        }
    }
    state.apply(findings);
}
