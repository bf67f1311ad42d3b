//! Turning what the scanner sees into a log entry: what differs from the logged tree, with the
//! content on both sides of each difference kept in the store.

mod arrival;
mod candidates;
mod folders;
mod git_moves;
mod heads;
mod read;
mod stash;
mod unkept;

use std::collections::BTreeSet;
use std::path::Path;

use bstr::ByteSlice;
use gix_hash::Kind;
use rayon::prelude::*;

pub use git_moves::Expectation;
pub use heads::Heads;

use super::contents::Contents;
use super::evidence::is_reformatted;
use super::observed::{Location, Missing, ObservedChange, ObservedVersion, same};
use super::{KnownFile, Layout, LoggedCheckout, LoggedTree, PathState, ScanEntry, StashEntry};
use crate::base::debug_log::OrLog;
use crate::base::error::IoContext;
use crate::base::path::{self, RepoPath, innermost};
use crate::disk::{Folder, Moment, Stat, blob_id};
use crate::worktree::{FileState, Patterns, TreeState};
use crate::{Cancel, Result};
use candidates::{Before, Candidate};

const GIT_IS_GONE: &str =
    ".git is gone, so only files with uncommitted changes and the file tools are seen";

/// One comparison of the disk with the logged tree.
pub struct Observer<'a> {
    pub root: &'a Path,
    pub tree: &'a LoggedTree,
    /// What the scanner found. `None` outside git, and once `.git` is gone.
    pub state: Option<&'a TreeState>,
    /// The only paths that were scanned. `None` for the whole tree.
    pub paths: Option<&'a [RepoPath]>,
    /// When the scan began.
    pub started: Moment,
    /// Whether no task is running, so that the tree is only brought up to date.
    pub is_idle: bool,
    pub expectation: Expectation,
    /// The earliest time at which a call ended ahead of this scan.
    pub early_end: Option<Moment>,
    /// Tells the paths at which it matters whether only a file's layout has changed.
    pub weighs_layout: &'a (dyn Fn(&RepoPath) -> bool + Sync),
    /// How many bytes may be read and stored.
    pub allowance: u64,
    pub keep_ignored: &'a Patterns,
    pub contents: &'a Contents,
    pub cancel: &'a Cancel,
}

impl Observer<'_> {
    pub fn observe(&self) -> Result<ScanEntry> {
        let root = Folder::open(self.root).on("open", self.root)?;
        let heads = Heads::new(&self.tree.layout, self.state);
        let mut layout = self
            .state
            .filter(|_| self.paths.is_none())
            .map(|state| layout_of(state, self.cancel));
        let journeys = layout
            .as_mut()
            .map(|now| self.journeys(now, &heads))
            .unwrap_or_default();
        let layout = layout.filter(|now| *now != self.tree.layout);
        let mut scan = ScanEntry {
            started: self.started,
            paths: self.paths.map(Vec::from),
            ..ScanEntry::default()
        };

        let (mut candidates, trouble) = self.candidates(&root, &heads, layout.as_ref());
        self.read(&root, &heads, &mut candidates);
        self.cancel.check()?;
        let mut changes = Vec::new();
        for candidate in &candidates {
            let state = self.next_state(candidate);
            if state != candidate.known {
                scan.delta.files.push((candidate.path.clone(), state));
            }
            if candidate.is_newly_committed() {
                scan.newly_committed.push(candidate.path.clone());
            }
            changes.extend(
                self.change(candidate, &root)
                    .map(|change| (change, candidate)),
            );
        }
        let mut gits_folders = BTreeSet::new();
        for (journey, layout) in journeys.iter().zip(layout.iter().cycle()) {
            let mut trees = journey.trees();
            changes.retain_mut(|(change, _)| {
                let is_left = self.leave_out_gits_part(change, journey, &mut trees, layout);
                gits_folders.extend(
                    change
                        .path
                        .folders()
                        .filter(|_| !is_left)
                        .map(RepoPath::from),
                );
                is_left
            });
            scan.commits
                .extend(journey.has_commit().then(|| journey.repository.clone()));
            scan.moves.extend(journey.as_move());
        }
        changes
            .par_iter_mut()
            .with_min_len(4)
            .for_each(|(change, candidate)| {
                self.copy_from_git(change, candidate, &heads);
                change.is_reformatted = self.is_reformatted(change).unwrap_or(false);
                change.is_appended = self.is_appended(change).unwrap_or(false);
            });
        changes.retain(|(change, _)| !same(change.before, change.after));
        self.find_arrivals(&mut changes, &candidates, &heads);
        scan.changes = changes.into_iter().map(|(change, _)| change).collect();
        (scan.delta.folders, scan.folder_changes) = self.compare_folders(&root);
        scan.folder_changes
            .retain(|change| !gits_folders.contains(&change.path));
        scan.delta.rebuilt_folders = self.rebuilt_folders(&scan.delta);
        scan.unkept_changes = self.unkept_changes(&root, &candidates, &scan.delta);

        let unreadable = self
            .state
            .and_then(|state| state.unreadable.values().next());
        let has_lost_git = self.state.is_none() && !self.tree.layout.checkouts.is_empty();
        scan.blind_spot = trouble
            .or(has_lost_git.then(|| GIT_IS_GONE.into()))
            .or(unreadable.map(|found| found.reason.clone()));
        scan.delta.layout = layout;
        Ok(scan)
    }

    fn is_reformatted(&self, change: &ObservedChange) -> Option<bool> {
        let (old, new) = change
            .before
            .zip(change.after)
            .filter(|_| (self.weighs_layout)(&change.path))?;
        Some(is_reformatted(
            &change.path,
            &self.contents.read(Some(old))?,
            &self.contents.read(Some(new))?,
        ))
    }

    fn is_appended(&self, change: &ObservedChange) -> Option<bool> {
        let sides = change.before.zip(change.after);
        let (old, new) =
            sides.filter(|_| self.early_end.is_some_and(|end| end <= change.latest))?;
        let (old, new) = (
            self.contents.read(Some(old))?,
            self.contents.read(Some(new))?,
        );
        Some(new.len() > old.len() && new.starts_with(&old))
    }

    fn hash(&self, path: &RepoPath) -> Kind {
        self.state
            .map_or(Kind::Sha1, |state| state.holder(path).repository.hash)
    }

    fn is_too_large(&self, stat: &Stat) -> bool {
        stat.size > self.contents.limits.max_file_bytes
    }

    /// What the log is to hold of a path from now on. `None` where HEAD says all.
    fn next_state(&self, candidate: &Candidate) -> Option<PathState> {
        let is_listed = candidate.seen.is_some() || self.paths.is_some() || self.state.is_none();
        let Some(stat) = candidate.stat else {
            // A file tool's path stays in the log, so that its file is followed even if git ignores it.
            let was_named = !self.is_idle
                && candidate.known == Some(PathState::Absent)
                && candidate.committed_before.is_none();
            let must_be_said = (is_listed && !candidate.is_ignored)
                || self.paths.is_some()
                || was_named
                || candidate.implied_now.is_some();
            return must_be_said.then_some(PathState::Absent);
        };
        let Some(version) = candidate.version else {
            return is_listed.then_some(PathState::Ignored(stat));
        };
        (is_listed || !same(candidate.implied_now, Some(version))).then_some(PathState::File(
            KnownFile {
                version,
                stat,
                is_settled: stat.is_older_than(self.started),
                is_clean: candidate.is_clean(),
                is_private: candidate.is_ignored,
            },
        ))
    }

    fn change(&self, candidate: &Candidate, root: &Folder) -> Option<ObservedChange> {
        let (path, after) = (&candidate.path, candidate.version);
        if self.is_idle || (candidate.stat.is_some() && after.is_none()) {
            return None;
        }
        let is_untouched = || {
            let held = root.has_held_since(path, self.tree.scanned_at);
            held.or_log("reading a file's times").unwrap_or(false)
        };
        let before = match candidate.before {
            Before::Absent => None,
            // A file that was not read is the same for as long as its stat data is.
            Before::File(version)
                if version.id.is_none() && candidate.known_stat() == candidate.stat =>
            {
                return None;
            }
            // A new rule has shown that an untouched file was converted all along.
            Before::File(_)
                if candidate.known.is_none()
                    && matches!(candidate.seen, Some(FileState::Clean(..)))
                    && is_untouched() =>
            {
                return None;
            }
            Before::File(version) => Some(version),
            Before::Hidden => {
                let stat = candidate.stat?;
                // An ignored file, or any outside git, is first read before the call that names it.
                let has_only_come_into_view = self.state.is_none()
                    || (self.paths.is_some() && candidate.is_ignored)
                    || candidate.known_stat() == Some(stat)
                    || is_untouched();
                if has_only_come_into_view {
                    return None;
                }
                Some(ObservedVersion::missing(&stat, Missing::WasHidden))
            }
        };
        if same(before, after) {
            return None;
        }
        Some(ObservedChange {
            path: path.clone(),
            before,
            after,
            committed: candidate.committed_before,
            was_clean: candidate.was_clean(),
            is_clean: candidate.is_clean(),
            is_private: (candidate.is_ignored && after.is_some())
                || candidate.known_file().is_some_and(|file| file.is_private),
            is_reformatted: false,
            is_appended: false,
            is_linked: candidate.stat.is_some_and(|stat| stat.links > 1),
            latest: self.latest(root, path, candidate.stat),
            arrival: None,
        })
    }

    /// The time by which `path` had become what it is now. `stat` is unset if nothing is there.
    fn latest(&self, root: &Folder, path: &RepoPath, stat: Option<Stat>) -> Moment {
        let stat_of = |folder: &[u8]| root.stat_below(&folder.into()).ok()?;
        // Deleting a file changes the folder that held it.
        let nearest = || path.folders().rev().chain([&b"."[..]]).find_map(stat_of);
        // Moving a folder changes the times of none of its files.
        let is_new = |folder: &&[u8]| !self.tree.folders.contains_key(*folder);
        let moved = path.folders().filter(is_new).filter_map(stat_of);
        let times = stat.or_else(nearest).into_iter().chain(moved);
        (times.map(|stat| stat.last_change()).max()).unwrap_or(self.started)
    }

    /// Copies into the store the committed content that a change involves, so that `git gc` cannot
    /// take it. Content that is too large, or does not fit, stays in git.
    fn copy_from_git(&self, change: &mut ObservedChange, candidate: &Candidate, heads: &Heads) {
        let sides = [&mut change.before, &mut change.after]
            .into_iter()
            .flatten();
        for version in sides.filter(|version| version.location == Location::Git) {
            let Some(mut id) = version.id else { continue };
            let read = heads.read(&change.path, id, self.contents.limits.max_file_bytes);
            let mut bytes = match read.or_log("reading committed content") {
                Some(Some(bytes)) => bytes,
                Some(None) => continue,
                None => {
                    version.location = Location::Nowhere(Missing::Unreadable);
                    continue;
                }
            };
            // The index has another size than the blob if a conversion that is no longer configured
            // made the file. Of those, only the one to CRLF can be repeated.
            let checkouts = &self.tree.layout.checkouts;
            let was_compared = innermost(checkouts, &change.path)
                .is_some_and(|(prefix, _)| checkouts[prefix].converts);
            let indexed = (candidate.indexed()).filter(|indexed| indexed.id == id && !was_compared);
            let size = indexed.map_or(0, |indexed| indexed.size as usize);
            let is_converted = ![0, bytes.len()].contains(&size);
            if is_converted {
                bytes = bytes.replace("\r\n", "\n").replace("\n", "\r\n");
                if bytes.len() != size {
                    version.location = Location::Nowhere(Missing::Unreadable);
                    continue;
                }
                id = blob_id(id.kind(), &bytes);
            }
            let location = self.contents.keep(id, &bytes);
            if location == Location::Store || is_converted {
                (version.id, version.location) = (Some(id), location);
            }
        }
    }
}

fn layout_of(state: &TreeState, cancel: &Cancel) -> Layout {
    let checkouts = state.checkouts.iter().map(|(prefix, checkout)| {
        let repository = &checkout.repository;
        let logged = LoggedCheckout {
            git_dir: path::text(&repository.git_dir),
            commit: repository.head.map(|head| head.commit),
            tree: repository.tree(),
            clean_files: checkout.clean_files,
            converts: checkout.conversions.is_some(),
            reflog_read: None,
        };
        (prefix.clone(), logged)
    });
    let stashes = state.checkouts.iter().flat_map(|(prefix, checkout)| {
        let commits = stash::commits(&checkout.repository, cancel).into_iter();
        commits.map(|commit| StashEntry {
            repository: prefix.clone(),
            commit,
        })
    });
    Layout {
        stashes: stashes.collect(),
        checkouts: checkouts.collect(),
        sparse: state.sparse.clone(),
        unreadable: state.unreadable.keys().cloned().collect(),
    }
}
