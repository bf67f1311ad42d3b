//! Comparing a snapshot with the work tree as it is now.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use gix_hash::ObjectId;
use rayon::prelude::*;

use super::Base;
use super::fingerprint::Fingerprint;
use super::scan::{FILES_PER_JOB, Fingerprints, Scan, equal_once_converted, scan};
use crate::base::error::{IoContext, fail};
use crate::base::path::{RepoPath, innermost};
use crate::disk::Moment;
use crate::git::trees::{Differences, Stored, Trees};
use crate::git::{Objects, parse_id};
use crate::{Cancel, Code, Result};

/// What the snapshot says was at a path.
enum Before {
    OnDisk(Fingerprint),
    /// The file was clean, so its bytes were this blob's, or became them through git's conversions.
    Clean(Stored),
    Untracked,
}

pub fn changed_since(
    base: &Base,
    dirty: &Fingerprints,
    cwd: &Path,
    cancel: &Cancel,
) -> Result<Vec<RepoPath>> {
    let now = scan(cwd, dirty, cancel)?;
    let repository = now.outermost();
    if repository.root.to_string_lossy() != base.root {
        fail!(
            Invalid,
            "the snapshot is of {}, not of {}",
            base.root,
            repository.root.display()
        );
    }
    let taken_at = Moment(base.taken_at.parse().map_err(|cause| {
        Code::Damaged
            .error("the snapshot's time is damaged")
            .caused_by(cause)
    })?);
    let candidates = candidates(base, dirty, &now)
        .map_err(|error| error.about("cannot read the snapshot's commit"))?;

    let fingerprinter = now.fingerprinter(cancel);
    let compare = |(path, before): (RepoPath, Before)| {
        let (_, repository) = now.holder(&path);
        let found = match now.dirty.get(&path) {
            Some(found) => found.clone(),
            None => fingerprinter.take(&path, repository.hash, dirty.get(&path))?,
        };
        let same = match &before {
            Before::OnDisk(then) => then.same_as(&found, repository),
            Before::Clean(stored) => found.is(*stored, repository),
            Before::Untracked if path.is_within(&now.sparse) => true,
            Before::Untracked => now
                .root
                .has_held_since(&path, taken_at)
                .on("stat", path.to_string())?,
        };
        Ok((!same).then_some((path, found, before)))
    };
    let compared = candidates
        .into_par_iter()
        .with_min_len(FILES_PER_JOB)
        .map(compare);
    let differing: Vec<_> = compared
        .filter_map(Result::transpose)
        .collect::<Result<_>>()?;

    let clean_before = differing
        .iter()
        .filter_map(|(path, found, before)| match before {
            Before::Clean(stored) => Some((path, found, *stored)),
            _ => None,
        });
    let unchanged = equal_once_converted(&now, clean_before, cancel)?;
    let paths = differing.into_iter().map(|(path, ..)| path);
    Ok(paths.filter(|path| !unchanged.contains(path)).collect())
}

/// Every path that can have changed: dirty at either moment, different between the two commits, or
/// moved into or out of a sparse checkout.
fn candidates(base: &Base, dirty: &Fingerprints, now: &Scan) -> Result<Vec<(RepoPath, Before)>> {
    // A submodule that is gone from the work tree usually still has its objects: where they were, or
    // where `git rm` moves them.
    let objects_of = |prefix: &RepoPath, recorded: &Path| match recorded.exists() {
        true => Objects::at(recorded),
        false => Objects::at(&prefix.under(&now.outermost().git_dir.join("modules"))),
    };
    let gone = base
        .checkouts
        .iter()
        .filter(|(prefix, _)| !now.checkouts.contains_key(*prefix));
    let gone: Vec<_> = gone
        .map(|(prefix, checkout)| (prefix, objects_of(prefix, Path::new(&checkout.git_dir))))
        .collect();
    let present = now
        .checkouts
        .iter()
        .map(|(prefix, checkout)| (prefix, &checkout.repository.objects));

    let is_as_before = |path: &RepoPath| {
        dirty
            .get(path)
            .zip(now.dirty.get(path))
            .is_some_and(|(then, found)| then.same_as(found, now.holder(path).1))
    };
    let mut paths: BTreeSet<RepoPath> = dirty
        .keys()
        .chain(now.dirty.keys())
        .filter(|path| !is_as_before(path))
        .cloned()
        .collect();
    let mut committed: BTreeMap<RepoPath, (Trees, Option<ObjectId>)> = BTreeMap::new();
    for (prefix, objects) in present.chain(gone.iter().map(|(prefix, objects)| (*prefix, objects)))
    {
        let old = base
            .checkouts
            .get(prefix)
            .and_then(|checkout| checkout.tree.as_ref())
            .map(parse_id)
            .transpose()?;
        let new = now
            .checkouts
            .get(prefix)
            .and_then(|checkout| checkout.repository.tree());
        let (mut trees, mut differences) = (Trees::new(objects), Differences::new());
        trees.diff(
            prefix,
            old.map(Stored::folder),
            new.map(Stored::folder),
            &mut differences,
        )?;
        for moved in base.sparse.symmetric_difference(&now.sparse) {
            if let Some(rest) = moved.below(prefix) {
                let held = trees.find(old, rest)?;
                trees.diff(moved, held, None, &mut differences)?;
            }
        }
        paths.extend(differences.into_keys());
        if base.checkouts.contains_key(prefix) {
            committed.insert(prefix.clone(), (trees, old));
        }
    }

    let mut before = |path: &RepoPath| {
        if let Some(fingerprint) = dirty.get(path) {
            return Ok(Before::OnDisk(fingerprint.clone()));
        }
        if path.is_within(&base.sparse) {
            return Ok(Before::OnDisk(Fingerprint::absent()));
        }
        let holder = innermost(&base.checkouts, path)
            .and_then(|(prefix, rest)| Some((committed.get_mut(prefix)?, rest)));
        let Some(((trees, tree), rest)) = holder else {
            return Ok(Before::Untracked);
        };
        Ok(trees
            .find_file(*tree, rest)?
            .map_or(Before::Untracked, Before::Clean))
    };
    paths
        .into_iter()
        .map(|path| before(&path).map(|before| (path, before)))
        .collect()
}
