//! Finding the tracked files that differ from HEAD: stat everything, then read the suspects.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use rayon::prelude::*;

use super::fingerprint::{Fingerprint, Fingerprinter, equal_once_converted};
use super::stat_pass::{Finding, stat_pass};
use super::{Base, Checkout};
use crate::base::error::IoContext;
use crate::base::path::RepoPath;
use crate::disk::{Folder, Moment};
use crate::git::Repository;
use crate::git::index::Index;
use crate::git::trees::{Differences, Stored, Trees, check_depth};
use crate::{Cancel, Result};

pub type Fingerprints = BTreeMap<RepoPath, Fingerprint>;

/// A repository and its submodules. All paths are from the outermost root.
pub struct Scan {
    pub started: Moment,
    pub repositories: BTreeMap<RepoPath, Repository>,
    pub dirty: Fingerprints,
    pub sparse: BTreeSet<RepoPath>,
}

/// Scans the repository that holds `cwd`. Files that `known` is still good for are not read.
pub fn scan(cwd: &Path, known: &Fingerprints, cancel: &Cancel) -> Result<Scan> {
    let mut scan = Scan {
        started: Moment::now(),
        repositories: BTreeMap::new(),
        dirty: BTreeMap::new(),
        sparse: BTreeSet::new(),
    };
    scan.add(
        RepoPath::default(),
        Repository::discover(cwd, cancel)?,
        known,
        cancel,
    )?;
    Ok(scan)
}

impl Scan {
    pub fn outermost(&self) -> &Repository {
        &self.repositories[&RepoPath::default()]
    }

    pub fn base(&self) -> Base {
        let checkout = |repository: &Repository| Checkout {
            git_dir: repository.git_dir.to_string_lossy().into_owned(),
            tree: repository.tree().map(|id| id.to_string()),
        };
        Base {
            root: self.outermost().root.to_string_lossy().into_owned(),
            taken_at: self.started.0.to_string(),
            checkouts: self
                .repositories
                .iter()
                .map(|(path, repository)| (path.clone(), checkout(repository)))
                .collect(),
            sparse: self.sparse.clone(),
        }
    }

    fn add(
        &mut self,
        prefix: RepoPath,
        repository: Repository,
        known: &Fingerprints,
        cancel: &Cancel,
    ) -> Result<()> {
        check_depth(&prefix)?;
        let root = Folder::open(&repository.root).on("open", &repository.root)?;
        let index = Index::read(&repository)?;
        let (findings, staged) = rayon::join(
            || stat_pass(&repository, &root, &index, cancel),
            || Trees::new(&repository.objects).staged(repository.tree(), &index),
        );

        // Each suspect with what HEAD holds for it: the index's entry, unless the two differ.
        let mut suspects = Differences::new();
        let (mut same_size, mut submodules) = (BTreeSet::new(), Vec::new());
        for finding in findings? {
            match finding {
                Finding::Suspect {
                    entry,
                    same_size: is_same,
                } => {
                    suspects.insert(index.path(entry).into(), Stored::of(entry));
                    same_size.extend(is_same.then(|| index.path(entry)));
                }
                Finding::Sparse(path) => drop(self.sparse.insert(prefix.join(path.bytes()))),
                Finding::Uncollapsed(path, entry) => {
                    Trees::new(&repository.objects).diff(
                        &path,
                        Stored::of(entry),
                        None,
                        &mut suspects,
                    )?;
                }
                Finding::Submodule(path) => submodules.push(path),
            }
        }
        suspects.extend(staged?);

        let fingerprinter = Fingerprinter {
            root: &root,
            hash: repository.hash,
            started: self.started,
            cancel,
        };
        let read = suspects.into_par_iter().map(|(path, committed)| {
            let found = fingerprinter.take(&path, known.get(&prefix.join(path.bytes())))?;
            Ok(
                (!committed.is_some_and(|stored| found.is(stored, &repository)))
                    .then_some((path, found, committed)),
            )
        });
        let differing: Vec<_> = read.filter_map(Result::transpose).collect::<Result<_>>()?;

        let maybe_converted = differing
            .iter()
            .filter(|(path, ..)| same_size.contains(path.bytes()));
        let maybe_converted = maybe_converted
            .filter_map(|(path, found, committed)| Some((path, found, (*committed)?)));
        // Should a filter fail, its files stay listed as dirty, with their exact bytes.
        let clean = equal_once_converted(&repository, maybe_converted.collect(), cancel)
            .unwrap_or_default();
        let clean: BTreeSet<_> = clean.into_iter().collect();
        let dirty = differing.iter().filter(|(path, ..)| !clean.contains(path));
        self.dirty
            .extend(dirty.map(|(path, found, _)| (prefix.join(path.bytes()), found.clone())));

        for path in submodules {
            if let Some(submodule) = repository.submodule(&path, cancel)? {
                self.add(prefix.join(path.bytes()), submodule, known, cancel)?;
            }
        }
        self.repositories.insert(prefix, repository);
        Ok(())
    }
}
