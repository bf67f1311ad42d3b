//! Finding the tracked files that differ from HEAD: the scanner names the suspects, and reading them decides.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;

use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::fingerprint::{Fingerprint, Fingerprinter};
use super::{Base, Checkout};
use crate::base::error::{IoContext, fail};
use crate::base::path::{RepoPath, innermost};
use crate::disk::{Content, FileKind, Folder, Moment};
use crate::git::Repository;
use crate::git::conversions::{Conversions, stored_ids};
use crate::git::trees::Stored;
use crate::worktree::{self, Coverage, FileState, Suspect, Thoroughness, TreeState};
use crate::{Cancel, OrLog, Result};

/// Files that one thread reads at a time. A few are read sooner than another thread wakes.
pub const FILES_PER_JOB: usize = 4;

pub type Fingerprints = BTreeMap<RepoPath, Fingerprint>;

/// A repository and its submodules. All paths are from the outermost root.
pub struct Scan {
    pub started: Moment,
    pub root: Folder,
    pub checkouts: BTreeMap<RepoPath, Arc<worktree::Checkout>>,
    pub dirty: Fingerprints,
    pub sparse: BTreeSet<RepoPath>,
}

/// Scans the repository that holds `cwd`. Files that `known` is still good for are not read.
pub fn scan(cwd: &Path, known: &Fingerprints, cancel: &Cancel) -> Result<Scan> {
    let started = Moment::now();
    let state = worktree::scan(cwd, Coverage::Tracked, Thoroughness::Monitored, cancel)?;
    if let Some(unreadable) = state.unreadable.values().find(|found| found.hides_tracked) {
        fail!(Io, "{}", unreadable.reason);
    }
    let is_tracked = |path: &RepoPath| {
        innermost(&state.checkouts, path)
            .is_some_and(|(prefix, _)| state.checkouts[prefix].is_tracked_by_root)
    };
    let mut checkouts = state.checkouts.clone();
    checkouts.retain(|_, checkout| checkout.is_tracked_by_root);
    let mut scan = Scan {
        started,
        root: Folder::open(&state.root).on("open", &state.root)?,
        checkouts,
        dirty: BTreeMap::new(),
        sparse: state
            .sparse
            .iter()
            .filter(|path| is_tracked(path))
            .cloned()
            .collect(),
    };
    let suspects = scan.read_suspects(&state, known, cancel)?;
    scan.dirty = scan.without_clean(suspects, cancel);
    Ok(scan)
}

type ReadSuspect<'a> = (&'a RepoPath, &'a Suspect, Fingerprint);

impl Scan {
    pub fn outermost(&self) -> &Repository {
        &self.checkouts[&RepoPath::default()].repository
    }

    /// The innermost repository that holds `path`, with its prefix.
    pub fn holder(&self, path: &RepoPath) -> (&RepoPath, &Repository) {
        let prefix = innermost(&self.checkouts, path).map(|(prefix, _)| prefix.bytes());
        let checkout = &self.checkouts[prefix.unwrap_or_default()];
        (&checkout.prefix, &checkout.repository)
    }

    pub fn fingerprinter<'a>(&'a self, cancel: &'a Cancel) -> Fingerprinter<'a> {
        Fingerprinter {
            root: &self.root,
            started: self.started,
            cancel,
        }
    }

    pub fn base(&self) -> Base {
        let describe = |repository: &Repository| Checkout {
            git_dir: repository.git_dir.to_string_lossy().into_owned(),
            tree: repository.tree().map(|id| id.to_string()),
        };
        Base {
            root: self.outermost().root.to_string_lossy().into_owned(),
            taken_at: self.started.0.to_string(),
            checkouts: self
                .checkouts
                .iter()
                .map(|(path, checkout)| (path.clone(), describe(&checkout.repository)))
                .collect(),
            sparse: self.sparse.clone(),
        }
    }

    fn read_suspects<'a>(
        &self,
        state: &'a TreeState,
        known: &Fingerprints,
        cancel: &Cancel,
    ) -> Result<Vec<ReadSuspect<'a>>> {
        let suspects = state.files.iter().filter_map(|(path, file)| match file {
            FileState::Suspect(suspect) if suspect.is_tracked_by_root => Some((path, suspect)),
            _ => None,
        });
        let fingerprinter = self.fingerprinter(cancel);
        let mut hashes: FxHashMap<RepoPath, Content> = std::mem::take(&mut state.hashes.lock());
        hashes.retain(|path, content| {
            state.files.get(path).and_then(FileState::stat) == Some(content.stat)
        });

        let (mut done, mut unread) = (Vec::new(), Vec::new());
        for (path, suspect) in suspects {
            let remembered = hashes.get(path).map(|content| fingerprinter.of(content));
            match remembered.or_else(|| Fingerprint::from_stat(suspect.stat, known.get(path))) {
                Some(found) => done.push((path, suspect, found)),
                None => unread.push((path, suspect)),
            }
        }
        let read = unread.par_iter().with_min_len(FILES_PER_JOB);
        let read = read.map(|(path, _)| fingerprinter.read(path, self.holder(path).1.hash));
        for (content, (path, suspect)) in read.collect::<Result<Vec<_>>>()?.into_iter().zip(unread)
        {
            done.push((
                path,
                suspect,
                content
                    .as_ref()
                    .map_or_else(Fingerprint::absent, |found| fingerprinter.of(found)),
            ));
            let settled = content.filter(|content| content.stat.is_older_than(self.started));
            hashes.extend(settled.map(|content| (path.clone(), content)));
        }
        *state.hashes.lock() = hashes;
        Ok(done)
    }

    /// The suspects that are not as committed, even after git's conversions.
    fn without_clean(&self, mut suspects: Vec<ReadSuspect>, cancel: &Cancel) -> Fingerprints {
        suspects.retain(|(path, suspect, found)| {
            !suspect
                .committed
                .is_some_and(|stored| found.is(stored, self.holder(path).1))
        });
        // Git takes a file for dirty once its size differs from the index's, whatever a conversion makes of it.
        let maybe_converted = suspects.iter().filter_map(|(path, suspect, found)| {
            let has_same_size = [0, suspect.stat?.size as u32].contains(&suspect.indexed?.size);
            has_same_size.then_some((*path, found, suspect.committed?))
        });
        // Should a filter fail, its files stay listed as dirty, with their exact bytes.
        let clean = equal_once_converted(self, maybe_converted, cancel)
            .or_log("running git's filters")
            .unwrap_or_default();
        suspects
            .into_iter()
            .filter(|(path, ..)| !clean.contains(*path))
            .map(|(path, _, found)| (path.clone(), found))
            .collect()
    }
}

/// Of `files`, whose bytes are not those of their blobs, the ones that git's conversions turn into them.
pub fn equal_once_converted<'a>(
    scan: &Scan,
    files: impl Iterator<Item = (&'a RepoPath, &'a Fingerprint, Stored)>,
    cancel: &Cancel,
) -> Result<BTreeSet<RepoPath>> {
    let mut by_checkout: BTreeMap<&RepoPath, Vec<_>> = BTreeMap::new();
    for (path, found, stored) in files {
        let (prefix, repository) = scan.holder(path);
        if matches!(found.kind(), FileKind::File | FileKind::Executable)
            && repository.settings.same_kind(found.kind(), stored.kind)
        {
            let within_checkout = RepoPath::from(path.below(prefix).unwrap_or_default());
            by_checkout
                .entry(prefix)
                .or_default()
                .push((within_checkout, found.has_cr, stored.id));
        }
    }
    let mut equal = BTreeSet::new();
    for (prefix, mut files) in by_checkout {
        let repository = &scan.checkouts[prefix].repository;
        let conversions = Conversions::around(repository, files.iter().map(|(path, ..)| path));
        files.retain(|(_, has_cr, _)| conversions.can_alter(*has_cr));
        let paths: Vec<&RepoPath> = files.iter().map(|(path, ..)| path).collect();
        let ids = stored_ids(repository, &paths, cancel)?;
        let matching = files
            .iter()
            .zip(ids)
            .filter(|((.., committed), id)| committed == id);
        equal.extend(matching.map(|((path, ..), _)| prefix.join(path.bytes())));
    }
    Ok(equal)
}
