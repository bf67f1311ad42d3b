//! Where a file that is new at its path came from.
//!
//! A scan that finds a file where there was none cannot assume that it was just made: it may have been
//! moved there from an ignored folder or from outside the tree. A move keeps a file's inode, its birth
//! time and its modification time, and those tell.

use std::cell::LazyCell;

use gix_hash::ObjectId;
use rustc_hash::{FxHashMap, FxHashSet};

use super::Observer;
use super::candidates::Candidate;
use super::heads::Heads;
use crate::base::path::RepoPath;
use crate::disk::{Stat, birth_time};
use crate::log::PathState;
use crate::log::observed::{Arrival, ObservedChange};

/// What left its path in this scan.
#[derive(Default)]
struct Departures {
    by_content: FxHashMap<ObjectId, RepoPath>,
    /// By the low bits of the inode, which are all that git's index keeps.
    by_inode: FxHashMap<u32, RepoPath>,
    /// The ignored files that are gone.
    ignored: Vec<Stat>,
}

impl Observer<'_> {
    pub(super) fn find_arrivals(
        &self,
        changes: &mut [(ObservedChange, &Candidate)],
        candidates: &[Candidate],
        heads: &Heads,
    ) {
        let mut departures = Departures::default();
        for (change, candidate) in changes.iter() {
            let Some(before) = change.before.filter(|before| {
                !change
                    .after
                    .is_some_and(|after| before.same_content(&after))
            }) else {
                continue;
            };
            departures
                .by_content
                .extend(before.id.map(|id| (id, change.path.clone())));
            departures
                .by_inode
                .extend(earlier_inode(candidate).map(|inode| (inode, change.path.clone())));
        }
        for candidate in candidates {
            if let Some(PathState::Ignored(stat)) = candidate.known
                && candidate.stat.is_none_or(|now| now.inode != stat.inode)
            {
                departures.ignored.push(stat);
            }
        }
        let logged: LazyCell<FxHashSet<ObjectId>, _> = LazyCell::new(|| {
            self.tree
                .known_files()
                .filter_map(|file| file.version.id)
                .collect()
        });
        for (change, candidate) in changes {
            let is_copy = |id| logged.contains(&id) || heads.read(&candidate.path, id, 0).is_ok();
            change.arrival = self.arrival(change, candidate, &departures, is_copy);
        }
    }

    /// `is_copy` tells whether some other file or commit has this content.
    fn arrival(
        &self,
        change: &ObservedChange,
        candidate: &Candidate,
        departures: &Departures,
        is_copy: impl Fn(ObjectId) -> bool,
    ) -> Option<Arrival> {
        let (stat, id) = (candidate.stat?, change.after?.id);
        let is_added = change.before.is_none();
        let was_ignored = |old: &Stat| {
            let is_same_size = old.size == stat.size && old.size > 0;
            is_same_size && (is_added || old.modified == stat.modified)
        };
        let is_replaced = earlier_inode(candidate).is_some_and(|inode| inode != stat.inode as u32);
        if !is_added && !is_replaced && !departures.ignored.iter().any(was_ignored) {
            return None;
        }

        let born = birth_time(&change.path.under(self.root));
        // A new file often gets the inode of one that was just deleted.
        let is_old = born.is_some_and(|born| born <= self.tree.scanned_at);
        if is_old && stat.inode != 0 && departures.ignored.iter().any(|old| old.inode == stat.inode)
        {
            return Some(Arrival::Unknown);
        }
        // After `git mv` and an edit, only the index knows what the file held.
        let staged = candidate
            .indexed()
            .filter(|indexed| indexed.inode == stat.inode as u32)
            .map(|indexed| indexed.id);
        let by_inode = departures
            .by_inode
            .get(&(stat.inode as u32))
            .filter(|_| is_old);
        let by_content = || {
            id.into_iter()
                .chain(staged)
                .find_map(|id| departures.by_content.get(&id))
        };
        if let Some(source) = by_inode
            .or_else(by_content)
            .filter(|source| **source != change.path)
        {
            return Some(Arrival::MovedFrom(source.clone()));
        }
        if departures.ignored.iter().any(was_ignored) {
            return Some(Arrival::Unknown);
        }
        match born {
            // A move from another file system makes a new inode, and keeps only the modification time.
            Some(born) if is_added && stat.modified < born && !id.is_some_and(is_copy) => {
                Some(Arrival::Born(stat.modified))
            }
            Some(born) => Some(Arrival::Born(born)),
            None => is_added.then_some(Arrival::Unknown),
        }
    }
}

/// The inode of the file that was at the candidate's path, where that is known.
fn earlier_inode(candidate: &Candidate) -> Option<u32> {
    let logged = candidate.known_stat().map(|stat| stat.inode as u32);
    logged
        .or(candidate.indexed().map(|indexed| indexed.inode))
        .filter(|inode| *inode != 0)
}
