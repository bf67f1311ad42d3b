//! Telling a task's own work from what git did to its workspace.
//!
//! The work on a file is its difference from the commit that the task built on. That difference is then
//! made to the file as the task got it, so that a proposal starts from the user's bytes. If it cannot be,
//! it stays as it is, and conflicts when it is applied.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use gix_hash::ObjectId;
use itertools::Itertools;

use super::aside::{self, Aside};
use super::comparison::{Changes, Comparison, read_version};
use super::named::Named;
use super::task_commits::TaskCommits;
use super::versions::{Versions, merge_cleanly};
use crate::Result;
use crate::base::error::{IoContext, fail};
use crate::base::path::RepoPath;
use crate::change::hunks::{LineDiff, is_text};
use crate::change::merge::MAX_MERGED_BYTES;
use crate::change::{Diff, FileVersion, read_stored};
use crate::disk::Folder;
use crate::git::parse_id;
use crate::git::reflog::StepKind;
use crate::store::blobs::Blobs;
use crate::store::transaction::check_path;
use crate::worktree::FileState;

/// How long to look for the shortest diff of one file.
const DIFF_TIME: Duration = Duration::from_secs(1);

/// What a task did, with all paths from the project's root.
#[derive(Clone, Default)]
pub struct OwnWork {
    /// The work in the workspace's files.
    pub files: Changes,
    /// The work that was left aside, each with where.
    pub aside: Vec<(String, Changes)>,
    /// The files of either that git ignores.
    pub ignored: BTreeSet<RepoPath>,
    /// The files that differ only because git checked them out or put their changes away.
    pub checked_out: BTreeSet<RepoPath>,
    /// The worktrees that the task added inside the workspace.
    pub worktrees: BTreeSet<RepoPath>,
}

/// The task's commits in each repository that the workspace began with, where it moved any ref.
pub fn commits_in<'a>(copy: &'a Comparison) -> Result<BTreeMap<&'a RepoPath, TaskCommits<'a>>> {
    let mut found = BTreeMap::new();
    for (prefix, start) in &copy.baseline.heads {
        if let Some(checkout) = copy.state.checkouts.get(prefix) {
            let commits = TaskCommits::read(&checkout.repository, parse_id(start)?)?;
            found.extend(commits.map(|commits| (prefix, commits)));
        }
    }
    Ok(found)
}

/// Sorts out the work in one repository of a workspace. Its caller holds the store.
pub struct Sorter<'a> {
    copy: &'a Comparison<'a>,
    prefix: &'a RepoPath,
    commits: &'a TaskCommits<'a>,
    versions: Versions<'a>,
    blobs: &'a Blobs,
}

impl<'a> Sorter<'a> {
    pub fn new(
        copy: &'a Comparison<'a>,
        prefix: &'a RepoPath,
        commits: &'a TaskCommits<'a>,
        blobs: &'a Blobs,
    ) -> Self {
        Self {
            versions: Versions::new(commits, prefix.under(&copy.home.source), blobs),
            copy,
            prefix,
            commits,
            blobs,
        }
    }

    /// Takes git's part out of `work.files`, and adds what the task left aside.
    pub fn sort(&mut self, work: &mut OwnWork, named: &Named) -> Result<()> {
        let (main, tree) = (self.commits.of_work_tree()?, &self.copy.state.root);
        let (mut pieces, mut put_away) = (Vec::new(), BTreeSet::new());
        for mut piece in aside::find(self.commits, &main, tree)? {
            if let Some(worktree) = &mut piece.worktree
                && let Some(place) = RepoPath::between(tree, &worktree.root)
            {
                place.remove_subtree(&mut work.files);
                let written = named.paths().filter_map(|path| path.below(&place));
                for inside in written.map(RepoPath::from) {
                    // Any other file that the task wrote is committed, or the scan has found it.
                    let is_committed = self.versions.stored(piece.tip, &inside)?.is_some();
                    if !is_committed && worktree.uncommitted.insert(inside.clone()) {
                        work.ignored.insert(self.prefix.join(inside.bytes()));
                    }
                }
                work.worktrees.insert(place);
            }
            let paths = self.paths_of(&piece)?;
            put_away.extend(paths.iter().cloned());
            pieces.push((piece, paths));
        }
        self.leave_out_gits_part(work, &main.bases, &put_away)?;
        for (piece, paths) in pieces {
            let files = self.changes_of(&piece, &paths, &work.files)?;
            let place = match self.prefix.bytes() {
                b"" => piece.place,
                _ => format!("{} of {}", piece.place, self.prefix),
            };
            if !files.is_empty() {
                work.aside.push((place, files));
            }
        }
        Ok(())
    }

    /// `put_away` are the files whose changes went into a stash, a worktree or another branch. If those were the
    /// user's uncommitted ones, the task has only moved them out of its way.
    fn leave_out_gits_part(
        &mut self,
        work: &mut OwnWork,
        bases: &[ObjectId],
        put_away: &BTreeSet<RepoPath>,
    ) -> Result<()> {
        let start = self.commits.start;
        let bases = match self.files_stayed(bases, &work.files)? {
            true => start.as_slice(),
            false => bases,
        };
        let has_moved = bases != start.as_slice() || self.commits.moves().next().is_some();
        let was_reset = self.commits.moves().any(|kind| kind == StepKind::Reset);
        let is_ours = |path: &&RepoPath| self.copy.state.holder(path).prefix == *self.prefix;
        for path in Vec::from_iter(work.files.keys().filter(is_ours).cloned()) {
            let inside = RepoPath::from(path.below(self.prefix).unwrap_or_default());
            let commits = bases.iter().chain(&start).filter(|_| has_moved);
            let stored = commits.map(|commit| self.versions.stored(Some(*commit), &inside));
            let (stored, after) = (stored.collect::<Result<Vec<_>>>()?, work.files[&path].after);
            // No checkout writes a file that none of the commits has, or deletes one that all of them have alike.
            let is_beyond_checkouts = stored.iter().all_equal()
                && (after.is_none() || stored.iter().all(Option::is_none));
            if is_beyond_checkouts && !put_away.contains(&inside) {
                continue;
            }
            let own = match self.is_as_checked_out(&path, &inside, bases, after)? {
                true => None,
                false => {
                    self.copy.store_new(self.blobs, &path, after)?;
                    self.own_change(&inside, bases, after, was_reset)?
                }
            };
            match own {
                Some(change) => drop(work.files.insert(path, change)),
                None => {
                    work.files.remove(&path);
                    work.checked_out.insert(path);
                }
            }
        }
        Ok(())
    }

    /// Whether HEAD moved without the files, as in a soft reset. A hard one would have replaced all that differ.
    fn files_stayed(&mut self, bases: &[ObjectId], changes: &Changes) -> Result<bool> {
        if bases.len() != 1 || self.commits.moves().any(|kind| kind != StepKind::Reset) {
            return Ok(false);
        }
        let differing = self.versions.between(self.commits.start, Some(bases[0]))?;
        let mut paths = differing.iter().map(|path| self.prefix.join(path.bytes()));
        let began_with = &self.copy.baseline.files;
        Ok(paths.any(|path| began_with.contains_key(&path) && !changes.contains_key(&path)))
    }

    /// Whether the ids alone show that the file on disk is its base's, which spares reading all that a checkout changed.
    fn is_as_checked_out(
        &mut self,
        path: &RepoPath,
        inside: &RepoPath,
        bases: &[ObjectId],
        on_disk: Option<FileVersion>,
    ) -> Result<bool> {
        let [base] = *bases else { return Ok(false) };
        let stored = self.versions.stored(Some(base), inside)?;
        let (Some(stored), Some(on_disk)) = (stored, on_disk) else {
            return Ok(stored.is_none() && on_disk.is_none());
        };
        let head = self.commits.repository.head.map(|head| head.commit);
        // A scan of some paths compares them with the index alone.
        let state = &self.copy.state;
        let is_clean = matches!(state.files.get(path), None | Some(FileState::Clean(..)))
            && !state.holder(path).staged.contains_key(inside);
        Ok(stored.kind == on_disk.kind
            && (stored.id == on_disk.id
                || (is_clean && self.versions.stored(head, inside)? == Some(stored))))
    }

    /// What the task did to get the stored version `after`, if anything. After a reset, the file need not
    /// have followed HEAD to `bases`.
    fn own_change(
        &mut self,
        inside: &RepoPath,
        bases: &[ObjectId],
        after: Option<FileVersion>,
        was_reset: bool,
    ) -> Result<Option<Diff<FileVersion>>> {
        let original = self.original(inside)?;
        let base = self.versions.merged(bases, inside, after.or(original))?;
        if is_same(base, after) || is_same(original, after) {
            return Ok(None);
        }
        // Where the commits agree, the task may have edited the user's uncommitted version or the committed one.
        let at_start = (self.versions).checked_out(self.commits.start, inside, base)?;
        let is_in_doubt = was_reset || is_same(at_start, base);
        if is_in_doubt && self.distance(original, after) <= self.distance(base, after) {
            return Ok(Some(Diff::new(original, after)));
        }
        let change = Diff::new(base, after);
        Ok(match merge_cleanly(self.blobs, change, original)? {
            Some(merged) => (!is_same(original, merged)).then_some(Diff::new(original, merged)),
            None => Some(change),
        })
    }

    /// The files that a piece of work may change.
    fn paths_of(&mut self, piece: &Aside) -> Result<BTreeSet<RepoPath>> {
        let base = piece.bases.first().copied();
        let mut paths = BTreeSet::from_iter(self.versions.between(base, piece.tip)?);
        paths.extend(self.versions.between(None, piece.untracked)?);
        let uncommitted = piece.worktree.iter().flat_map(|found| &found.uncommitted);
        paths.extend(uncommitted.cloned());
        paths.retain(|path| check_path(path).is_ok());
        Ok(paths)
    }

    /// The changes of a piece of work, without those that `main` makes too, as after a cherry-pick.
    fn changes_of(
        &mut self,
        piece: &Aside,
        paths: &BTreeSet<RepoPath>,
        main: &Changes,
    ) -> Result<Changes> {
        let mut changes = Changes::new();
        for inside in paths {
            let (path, after) = (self.prefix.join(inside.bytes()), self.left(piece, inside)?);
            let Some(change) = self.own_change(inside, &piece.bases, after, false)? else {
                continue;
            };
            if let Some(result) = main.get(&path).map(|change| change.after) {
                self.copy.store_new(self.blobs, &path, result)?;
                let merged = merge_cleanly(self.blobs, change, result)?;
                if merged.is_some_and(|merged| is_same(merged, result)) {
                    continue;
                }
            }
            changes.insert(path, change);
        }
        Ok(changes)
    }

    /// Stores a file as a piece of work left it.
    fn left(&mut self, piece: &Aside, inside: &RepoPath) -> Result<Option<FileVersion>> {
        let worktree = piece.worktree.as_ref();
        let Some(worktree) = worktree.filter(|found| found.uncommitted.contains(inside)) else {
            let like = self.original(inside)?;
            let untracked = self.versions.checked_out(piece.untracked, inside, like)?;
            return Ok(untracked.or(self.versions.checked_out(piece.tip, inside, like)?));
        };
        let root = Folder::open(&worktree.root).on("open", &worktree.root)?;
        let Some((holder, version)) = read_version(&root, inside, self.copy.baseline.hash())?
        else {
            return Ok(None);
        };
        if !self.blobs.put_file(version.id, &holder, inside.name())? {
            fail!(Conflict, "{inside} is still being written {}", piece.place);
        }
        Ok(Some(version))
    }

    /// Stores the file as the task got it.
    fn original(&self, inside: &RepoPath) -> Result<Option<FileVersion>> {
        let path = self.prefix.join(inside.bytes());
        let known = self.copy.baseline.files.get(&path);
        let original = known.map(|known| known.original);
        self.copy.store_original(self.blobs, &path, original)?;
        Ok(original)
    }

    /// How many lines differ between two stored versions. Those that are no texts are as far apart as can be.
    fn distance(&self, old: Option<FileVersion>, new: Option<FileVersion>) -> u64 {
        let text = |version: Option<FileVersion>| match version {
            Some(version) => read_stored(self.blobs, version.id, MAX_MERGED_BYTES).ok(),
            None => Some(Vec::new()),
        };
        let texts = text(old).zip(text(new));
        let texts = texts.filter(|(old, new)| is_text(old) && is_text(new));
        texts.map_or(u64::MAX, |(old, new)| {
            let (added, removed) = LineDiff::new(&old, &new, Instant::now() + DIFF_TIME).counts();
            added + removed
        })
    }
}

/// Whether git would take the two for the same.
fn is_same(left: Option<FileVersion>, right: Option<FileVersion>) -> bool {
    let [left, right] = [left, right].map(|side| side.map(|version| (version.kind, version.id)));
    left == right
}
