//! Where a file that is new at its path came from.
//!
//! A scan that finds a file where there was none cannot assume that it was just made: it may have been
//! moved there from an ignored folder or from outside the tree. A move keeps a file's inode, its birth
//! time and its modification time, and those tell.

use std::cell::LazyCell;

use gix_hash::ObjectId;
use rustc_hash::FxHashSet;

use super::Observer;
use super::candidates::Candidate;
use super::heads::Heads;
use crate::change::moves::Departures;
use crate::disk::{Moment, Stat, birth_time};
use crate::log::PathState;
use crate::log::observed::{Arrival, ObservedChange};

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
            departures.add(&change.path, before.id, earlier_inode(candidate));
        }
        let altered = |candidate: &Candidate| match candidate.known? {
            PathState::Ignored(then) if candidate.stat != Some(then) => {
                (!self.is_rebuilt(&candidate.path)).then_some(then)
            }
            _ => None,
        };
        let ignored: Vec<Stat> = candidates.iter().filter_map(altered).collect();
        let logged: LazyCell<FxHashSet<ObjectId>, _> = LazyCell::new(|| {
            self.tree
                .known_files()
                .filter_map(|file| file.version.id)
                .collect()
        });
        for (change, candidate) in changes {
            let is_copy = |id| logged.contains(&id) || heads.read(&candidate.path, id, 0).is_ok();
            change.arrival = self.arrival(change, candidate, &departures, &ignored, is_copy);
        }
    }

    /// Where the file that `change` put at its path came from. `ignored` is the earlier stat data of the
    /// ignored files that changed or are gone, and `is_copy` tells whether another file or a commit has
    /// some content.
    fn arrival(
        &self,
        change: &ObservedChange,
        candidate: &Candidate,
        departures: &Departures,
        ignored: &[Stat],
        is_copy: impl Fn(ObjectId) -> bool,
    ) -> Option<Arrival> {
        let (stat, id) = (candidate.stat?, change.after?.id);
        let is_added = change.before.is_none();
        let was_ignored = |old: &Stat| {
            let is_same_size = old.size == stat.size && old.size > 0;
            is_same_size && (is_added || old.modified == stat.modified)
        };
        let is_replaced = earlier_inode(candidate).is_some_and(|inode| inode != stat.inode as u32);
        if !is_added && !is_replaced && !ignored.iter().any(was_ignored) {
            return None;
        }

        let born = birth_time(&change.path.under(self.root));
        // A new file often gets the inode of one that was just deleted.
        let is_old = born.is_some_and(|born| born <= self.tree.scanned_at);
        if is_old && stat.inode != 0 && ignored.iter().any(|old| old.inode == stat.inode) {
            return Some(Arrival::Unknown);
        }
        // After `git mv` and an edit, only the index knows what the file held.
        let staged = candidate
            .indexed()
            .filter(|indexed| indexed.inode == stat.inode as u32)
            .map(|indexed| indexed.id);
        let by_inode = departures.with_inode(stat.inode as u32).filter(|_| is_old);
        let by_content = || {
            id.into_iter()
                .chain(staged)
                .find_map(|id| departures.with_content(id).last())
        };
        if let Some(source) = by_inode
            .or_else(by_content)
            .filter(|source| **source != change.path)
        {
            return Some(Arrival::MovedFrom(source.clone()));
        }
        if ignored.iter().any(was_ignored) {
            return Some(Arrival::Unknown);
        }
        let Some(born) = born else {
            return is_added.then_some(Arrival::Unknown);
        };
        let lowers_birth = cfg!(target_vendor = "apple");
        Some(Arrival::Born(match is_added {
            true => age_of_new_file(&stat, born, lowers_birth, || id.is_some_and(is_copy)),
            false => born,
        }))
    }
}

/// The moment that a new file and its content are no older than.
///
/// A file whose modification time was set back is either a copy, as by `cp -p`, or was moved from
/// another file system. Only content that exists elsewhere shows it to be a copy. Where the file system
/// `lowers_birth`, as APFS does, setting the time back takes the birth time along.
fn age_of_new_file(
    stat: &Stat,
    born: Moment,
    lowers_birth: bool,
    is_copy: impl FnOnce() -> bool,
) -> Moment {
    let was_lowered = lowers_birth && stat.modified == born && stat.size > 0;
    match stat.modified < born || was_lowered {
        true if !is_copy() => stat.modified,
        true if was_lowered => stat.changed,
        _ => born,
    }
}

/// The inode of the file that was at the candidate's path, where that is known.
fn earlier_inode(candidate: &Candidate) -> Option<u32> {
    let logged = candidate.known_stat().map(|stat| stat.inode as u32);
    logged
        .or(candidate.indexed().map(|indexed| indexed.inode))
        .filter(|inode| *inode != 0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_copy_with_an_old_time_is_new_and_a_moved_file_is_not() {
        let (old, now) = (Moment(1), Moment(9));
        let stat = Stat {
            kind: crate::disk::FileKind::File,
            mode: 0o644,
            size: 4,
            inode: 1,
            links: 1,
            modified: old,
            changed: now,
        };
        for (case, born, lowers_birth, is_copy, age) in [
            ("cp -p on ext4", now, false, true, now),
            ("cp -p on APFS", old, true, true, now),
            ("mv from another disk to ext4", now, false, false, old),
            ("mv of an only copy on APFS", old, true, false, old),
            ("mv within ext4", old, false, true, old),
        ] {
            let found = age_of_new_file(&stat, born, lowers_birth, || is_copy);
            assert_eq!(found, age, "{case}");
        }
    }
}
