//! The parallel walk: one `lstat` for each selected path, compared with the index a folder at a time.

use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use gix_index::Entry;
use parking_lot::Mutex;
use rayon::prelude::*;

use super::checkout::Checkout;
use super::children::{self, Child};
use super::ignore::{IgnoreRules, Patterns};
use super::monitor::Monitor;
use super::selection::Selection;
use super::state::{Coverage, FileState, Finding, FolderState, Indexed, Suspect, Unreadable};
use crate::base::debug_log::log_error;
use crate::base::error::fail;
use crate::base::path::RepoPath;
use crate::disk::{FileKind, Folder, Listing, Stat};
use crate::git::index::{self, Index};
use crate::git::trees::{Stored, check_depth};
use crate::{Cancel, Result};

/// Files of one folder that one thread takes at a time. Fewer cost more to hand over than to stat.
const FILES_PER_JOB: usize = 128;
/// The most untracked files and folders that one walk lists.
const MAX_UNTRACKED: usize = 250_000;

pub struct Walk<'a> {
    pub coverage: Coverage,
    pub cancel: &'a Cancel,
    pub monitor: Option<&'a Monitor>,
    /// The checkouts of the state that this walk updates, brought up to date. `None` if there is no such state.
    pub checkouts: Option<&'a BTreeMap<RepoPath, Arc<Checkout>>>,
    /// Indexes that earlier walks read, by the path of their checkout.
    pub indexes: &'a BTreeMap<RepoPath, Arc<Index>>,
    pub findings: Mutex<Vec<(RepoPath, Finding)>>,
    pub untracked: AtomicUsize,
}

/// A folder that the walk is in.
#[derive(Clone, Copy)]
struct Position<'a> {
    path: &'a RepoPath,
    checkout: &'a Checkout,
    /// `None` where nothing is listed: in an ignored folder, or in a scan for tracked files.
    rules: Option<&'a IgnoreRules<'a>>,
}

impl Walk<'_> {
    /// Walks the selected part of `checkout`, whose root is `folder`.
    pub fn checkout(
        &self,
        folder: &Folder,
        checkout: &Arc<Checkout>,
        selection: &Selection,
    ) -> Result<()> {
        self.report(checkout.prefix.clone(), Finding::Checkout(checkout.clone()));
        let rules = IgnoreRules {
            patterns: &checkout.outside_patterns,
            folder: &checkout.prefix,
            outer: None,
        };
        let at = Position {
            path: &checkout.prefix,
            checkout,
            rules: (self.coverage == Coverage::Everything).then_some(&rules),
        };
        self.folder(folder, at, checkout.index.state.entries(), selection)
    }

    fn folder(
        &self,
        folder: &Folder,
        at: Position,
        entries: &[Entry],
        selection: &Selection,
    ) -> Result<()> {
        let listing = at.rules.map(|_| list(folder, at, selection)).transpose();
        let (names, patterns) = listing
            .inspect_err(|error| self.unreadable(at.path.clone(), error, false))
            .ok()
            .flatten()
            .unzip();
        let rules = patterns.as_ref().map(|patterns| IgnoreRules {
            patterns,
            folder: at.path,
            outer: at.rules,
        });
        let at = Position {
            rules: rules.as_ref(),
            ..at
        };

        // Evidence goes by the index's spelling, as git does. A receipt has to go by the disk's.
        let goes_by_disk =
            self.coverage == Coverage::Everything && at.checkout.repository.settings.names_fold();
        let listing = match &names {
            _ if !goes_by_disk => Listing::default(),
            Some(names) if selection.is_whole() => Listing::from_names(names),
            _ => Listing::of(folder),
        };
        let names = names.unwrap_or_default();
        let children = children::of(at.checkout, at.path, entries, &names, selection)?;
        let visit = |children| -> Result<Vec<_>> {
            let mut folders = Vec::new();
            for child in children {
                self.cancel.check()?;
                let must_reset = !selection.is_whole();
                folders.extend(
                    self.child(folder, &listing, at, child, must_reset)?
                        .map(|found| (child, found)),
                );
            }
            Ok(folders)
        };
        let folders = if children.len() <= FILES_PER_JOB {
            visit(&children[..])?
        } else {
            let chunks = children.par_chunks(FILES_PER_JOB).map(visit);
            chunks.collect::<Result<Vec<_>>>()?.concat()
        };
        let enter = |&(child, found): &(&Child, _)| self.subfolder(folder, at, child, found);
        if selection.is_whole() {
            folders.par_iter().with_max_len(1).try_for_each(enter)
        } else {
            folders.iter().try_for_each(enter)
        }
    }

    /// Looks at one entry of a folder. Gives its permissions and inode if it is to be entered as a folder.
    #[inline(always)]
    fn child(
        &self,
        folder: &Folder,
        listing: &Listing,
        at: Position,
        child: &Child,
        must_reset: bool,
    ) -> Result<Option<(u32, u64)>> {
        let path = || at.path.join(child.name);
        if must_reset && child.selection.is_whole() {
            self.report(path(), Finding::Visited);
        }
        if self.coverage == Coverage::Tracked && child.entry.is_none() && !child.inside.is_empty() {
            // Opening it tells whether it is a folder, and its permissions are not wanted.
            return Ok(Some((0, 0)));
        }
        let stat = match folder.stat(child.name) {
            Ok(_) if listing.lacks(child.name) => None,
            Ok(stat) => stat,
            Err(error) => {
                self.unreadable(
                    path(),
                    &error,
                    child.is_tracked() && at.checkout.is_tracked_by_root,
                );
                return Ok(None);
            }
        };
        let as_folder = stat.filter(|stat| stat.kind == FileKind::Folder);
        if as_folder.is_some() && !child.selection.is_whole() {
            return Ok(as_folder.map(|stat| (stat.mode, stat.inode)));
        }
        if !child.selection.is_whole() {
            self.report(path(), Finding::Visited);
        }
        if stat.is_some_and(|stat| stat.kind.has_content() && stat.links > 1) {
            self.report(path(), Finding::Linked);
        }
        match (
            child.entry.filter(|entry| !entry.mode.is_submodule()),
            stat,
            at.rules,
        ) {
            (Some(entry), ..) => self.tracked_file(at.checkout, entry, stat),
            (None, Some(stat), Some(rules)) if stat.kind.has_content() => {
                self.count_untracked()?;
                let settings = &at.checkout.repository.settings;
                let state = match rules.ignore(&path(), false, settings) {
                    true => FileState::Ignored(stat),
                    false => FileState::Untracked(stat),
                };
                self.report(path(), Finding::File(state));
            }
            _ => {}
        }
        if as_folder.is_none() && !child.inside.is_empty() {
            self.missing_folder(at.checkout, path(), child.inside);
        }
        Ok(as_folder.map(|stat| (stat.mode, stat.inode)))
    }

    #[inline(always)]
    fn tracked_file(&self, checkout: &Checkout, entry: &Entry, stat: Option<Stat>) {
        let (index, kind) = (&checkout.index, index::kind(entry));
        let settings = &checkout.repository.settings;
        let finding = match stat {
            None if index::is_skipped(entry) => Finding::Sparse,
            Some(stat)
                if index.vouches_for(entry, &stat) && settings.same_kind(stat.kind, kind) =>
            {
                if self.coverage == Coverage::Tracked
                    || (checkout.clean_files.describes(&stat, kind)
                        && !checkout.may_be_converted(index.path(entry), &stat, entry.id))
                {
                    return;
                }
                Finding::File(FileState::Clean(stat, entry.id))
            }
            stat => Finding::File(FileState::Suspect(Suspect {
                stat,
                committed: Stored::of(entry),
                indexed: Some(Indexed::of(entry)),
                is_tracked_by_root: checkout.is_tracked_by_root,
            })),
        };
        self.report(checkout.prefix.join(index.path(entry)), finding);
    }

    fn missing_folder(&self, checkout: &Checkout, path: RepoPath, entries: &[Entry]) {
        if entries.iter().any(index::is_skipped) {
            self.report(path, Finding::Sparse);
        }
        entries
            .iter()
            .filter(|entry| !index::is_skipped(entry) && !entry.mode.is_submodule())
            .for_each(|entry| self.tracked_file(checkout, entry, None));
    }

    fn subfolder(
        &self,
        parent: &Folder,
        at: Position,
        child: &Child,
        (mode, inode): (u32, u64),
    ) -> Result<()> {
        let path = at.path.join(child.name);
        check_depth(&path)?;
        let is_submodule = child.entry.is_some_and(|entry| entry.mode.is_submodule());
        let settings = &at.checkout.repository.settings;
        let rules = at
            .rules
            .filter(|rules| is_submodule || !rules.ignore(&path, true, settings));
        if at.rules.is_some() {
            let is_ignored = rules.is_none();
            let inode = if is_ignored { inode } else { 0 };
            self.report(
                path.clone(),
                Finding::Folder(FolderState {
                    mode,
                    is_ignored,
                    inode,
                }),
            );
        }
        // Forgets what was known here, where the walk cannot go on from the last state.
        let start_afresh = || self.report(path.clone(), Finding::Visited);
        if child.inside.is_empty() && !is_submodule {
            if rules.is_none() {
                if !child.selection.is_whole() && child.entry.is_none() {
                    start_afresh();
                }
                return Ok(());
            }
            self.count_untracked()?;
        }

        // The watch comes first, so that whatever the walk misses from now on makes an event.
        if self.monitor.is_some_and(|monitor| !monitor.watch(&path)) {
            self.report(path.clone(), Finding::Unwatchable);
        }
        let folder = match parent.child(child.name) {
            Ok(Some(folder)) => folder,
            Ok(None) => {
                if !child.selection.is_whole() {
                    start_afresh();
                }
                self.missing_folder(at.checkout, path, child.inside);
                return Ok(());
            }
            Err(error) => {
                self.unreadable(
                    path,
                    &error,
                    child.is_tracked() && at.checkout.is_tracked_by_root,
                );
                return Ok(());
            }
        };

        let has_repository = child.inside.is_empty() && matches!(folder.stat(b".git"), Ok(Some(_)));
        let known = self.checkouts.map(|checkouts| checkouts.get(&path));
        let mut selection = child.selection;
        match known.filter(|_| !selection.is_whole()) {
            Some(Some(checkout)) if has_repository => {
                return self.checkout(&folder, checkout, selection);
            }
            Some(known) if has_repository || known.is_some() => {
                start_afresh();
                selection = &Selection::Whole;
            }
            _ => {}
        }
        if has_repository {
            match self.open_checkout(at.checkout, &path, is_submodule) {
                Ok(Some(checkout)) => return self.checkout(&folder, &checkout, selection),
                Err(error) if is_submodule => return Err(error),
                // A broken repository that is no submodule is just a folder.
                Err(error) => log_error("opening a nested repository", &error),
                Ok(None) => {}
            }
        }

        let mut entries = child.inside;
        if let Some(collapsed) = children::collapsed(at.checkout, child) {
            entries = &[];
            self.report(path.clone(), Finding::Unwatchable);
            for (file, state) in children::expand(at.checkout, &folder, collapsed)? {
                self.report(path.join(file.bytes()), Finding::File(state));
            }
        }
        self.folder(
            &folder,
            Position {
                path: &path,
                rules,
                ..at
            },
            entries,
            selection,
        )
    }

    fn open_checkout(
        &self,
        outer: &Checkout,
        path: &RepoPath,
        is_submodule: bool,
    ) -> Result<Option<Arc<Checkout>>> {
        let within_outer = RepoPath::from(path.below(&outer.prefix).unwrap_or_default());
        let Some(repository) = outer.repository.submodule(&within_outer, self.cancel)? else {
            return Ok(None);
        };
        let is_tracked = is_submodule && outer.is_tracked_by_root;
        let known = self.indexes.get(path);
        Checkout::new(path.clone(), repository, is_tracked, self.coverage, known)
            .map(|found| Some(found.into()))
    }

    fn count_untracked(&self) -> Result<()> {
        if self.untracked.fetch_add(1, Ordering::Relaxed) >= MAX_UNTRACKED {
            fail!(
                Limit,
                "the work tree has more than {MAX_UNTRACKED} untracked files and folders; add some of its folders to .gitignore"
            );
        }
        Ok(())
    }

    fn unreadable(&self, path: RepoPath, error: &io::Error, hides_tracked: bool) {
        let reason = format!("cannot read '{path}': {error}");
        self.report(
            path,
            Finding::Unreadable(Unreadable {
                reason,
                hides_tracked,
            }),
        );
    }

    fn report(&self, path: RepoPath, finding: Finding) {
        self.findings.lock().push((path, finding));
    }
}

/// The names in a folder, if all of it is selected, and its ignore patterns.
fn list(
    folder: &Folder,
    at: Position,
    selection: &Selection,
) -> io::Result<(Vec<Vec<u8>>, Patterns)> {
    let (names, may_have_patterns) = match selection {
        Selection::Whole => {
            let names = folder.names()?;
            let has_patterns = names
                .iter()
                .any(|name| name.eq_ignore_ascii_case(b".gitignore"));
            (names, has_patterns)
        }
        Selection::Names(selected) => (Vec::new(), !selected.is_empty()),
    };
    if may_have_patterns && let Some(patterns) = Patterns::of_folder(folder)? {
        return Ok((names, patterns));
    }
    let Checkout {
        prefix,
        repository,
        index,
        ..
    } = at.checkout;
    let file = at.path.join(b".gitignore");
    let patterns =
        Patterns::of_skipped_file(repository, index, file.below(prefix).unwrap_or_default());
    Ok((names, patterns.map_err(io::Error::other)?))
}
