//! Finding what a task changed in its workspace, and storing it as a proposal.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use bstr::ByteSlice;
use rayon::prelude::*;

use super::baseline::Baseline;
use super::home::{Home, remove_tree};
use super::links::moved;
use super::listing::project_files;
use super::moves::moved_out_of_sight;
use super::touched::Touched;
use crate::base::error::{IoContext, fail};
use crate::base::path::{RepoPath, real_path};
use crate::change::committed::Committed;
use crate::change::merge::MAX_MERGED_BYTES;
use crate::change::{Diff, FileVersion};
use crate::disk::{FileKind, Folder, Spellings, blob_id, read_content};
use crate::git::program::Git;
use crate::git::trees::Trees;
use crate::git::{Repository, library, parse_id};
use crate::receipt::proposal::{StoredProposal, survey_private_files};
use crate::store::blobs::Blobs;
use crate::store::files;
use crate::store::transaction::check_path;
use crate::worktree::TreeState;
use crate::{Cancel, Code, Result};

/// Compares the workspace with its baseline. Unless no file differs, the proposal is in the store
/// when this returns.
pub fn propose(agent_dir: &Path, home: &Home, baseline: &Baseline) -> Result<StoredProposal> {
    let tree = home.tree();
    // Everything below would go through such a link, which may lead to the user's own project.
    if real_path(&tree) != tree {
        fail!(
            Refused,
            "the task has put a symlink in its workspace's place"
        );
    }
    let touched = home.touched(baseline);
    let comparison = Comparison {
        home,
        baseline,
        root: Folder::open(&tree).on("open", &tree)?,
        state: scan_copy(&tree, &touched)?,
        touched,
        spellings: Spellings::default(),
    };
    let mut proposal = StoredProposal::new(&home.id, &home.source, baseline.task.clone());
    proposal.files = comparison.files()?;
    if proposal.files.is_empty() {
        return Ok(proposal);
    }
    survey_private_files(
        agent_dir,
        &home.source,
        &comparison.state,
        baseline.task.as_ref(),
    );
    proposal.folders = comparison.folders(&proposal.files)?;

    match comparison.store(agent_dir, &proposal) {
        // If the disk is full, the copies of the dependencies are the first thing that can go.
        Err(error) if error.code == Code::Io => {
            baseline.remove_ignored(&tree, &proposal);
            comparison.store(agent_dir, &proposal)?;
        }
        stored => stored?,
    }
    Ok(proposal)
}

/// Scans a workspace. The scan is wanted for its ignore rules, so if the task has removed or broken
/// the git folder, an empty one will do.
fn scan_copy(tree: &Path, touched: &Touched) -> Result<TreeState> {
    let cancel = Cancel::default();
    match touched.scan(tree, &cancel) {
        Ok(state) if state.root == tree => return Ok(state),
        Err(error) if error.code == Code::Limit => return Err(error),
        _ => {}
    }
    let git = tree.join(".git");
    if fs::remove_file(&git).is_err() {
        remove_tree(&git);
    }
    library::start();
    git2::Repository::init(tree)?;
    touched.scan(tree, &cancel)
}

struct Comparison<'a> {
    home: &'a Home,
    baseline: &'a Baseline,
    /// The root of the workspace.
    root: Folder,
    /// A scan of the touched paths alone.
    state: TreeState,
    touched: Touched,
    spellings: Spellings,
}

impl Comparison<'_> {
    /// The baseline's files are compared whatever the index and the ignore rules now say of them.
    fn files(&self) -> Result<BTreeMap<RepoPath, Diff<FileVersion>>> {
        let present = project_files(&self.state);
        let unreadable = self.state.unreadable.iter();
        if let Some((_, found)) = unreadable
            .into_iter()
            .find(|(path, _)| !path.is_within(&self.baseline.hidden))
        {
            fail!(Io, "{}", found.reason);
        }
        let new = present
            .keys()
            .filter(|path| !self.baseline.files.contains_key(*path) && check_path(path).is_ok());
        let known = self.baseline.files.keys();
        let paths = Vec::from_iter(known.filter(|path| self.touched.holds(path)).chain(new));
        let compare = |path: &RepoPath| {
            let is_listed = present.contains_key(path) || self.spellings.is_exact(&self.root, path);
            let change = self.file(path, is_listed).on("read", path.to_string());
            Some(change.transpose()?.map(|change| (path.clone(), change)))
        };
        let mut changes: BTreeMap<_, _> = paths
            .into_par_iter()
            .filter_map(compare)
            .collect::<Result<_>>()?;
        self.drop_widened_checkout(&mut changes);
        self.drop_initialised_submodules(&mut changes);
        let deleted = changes.iter().filter(|(_, change)| change.after.is_none());
        let moved = moved_out_of_sight(self.baseline, &self.state, deleted.map(|(path, _)| path));
        for (path, after) in moved.unwrap_or_default() {
            changes.entry(path).or_insert(Diff {
                before: None,
                after: Some(after),
            });
        }
        Ok(changes)
    }

    /// `is_listed` is false where the file system would answer with a file of another spelling.
    fn file(&self, path: &RepoPath, is_listed: bool) -> std::io::Result<Option<Diff<FileVersion>>> {
        let (known, holder) = (self.baseline.files.get(path), self.root.holder(path)?);
        let before = known.map(|known| known.original);
        let stat = holder
            .as_ref()
            .filter(|_| is_listed)
            .map(|holder| holder.stat(path.name()))
            .transpose()?
            .flatten();
        let Some((holder, stat)) = holder.zip(stat.filter(|stat| stat.kind.has_content())) else {
            // A sparse pattern that takes a file off the disk does not delete it.
            let is_deleted = before.is_some() && !self.is_sparse(path);
            return Ok(is_deleted.then_some(Diff {
                before,
                after: None,
            }));
        };
        let is_from_copy = stat.is_older_than(self.baseline.made_at);
        let is_untouched = match known {
            Some(known) => is_from_copy && stat.stamp() == known.stamp,
            None => self.was_hidden(path, is_from_copy),
        };
        if is_untouched {
            return Ok(None);
        }
        let content = read_content(
            &holder,
            path.name(),
            self.baseline.hash(),
            &Cancel::default(),
        )?;
        let mut after = content.map(|content| FileVersion::new(&content.stat, content.id));
        if let Some(link) = after.as_mut().filter(|after| after.is_symlink()) {
            if known.is_some_and(|known| known.retargeted == Some(link.id)) {
                return Ok(None);
            }
            link.id = blob_id(self.baseline.hash(), &self.target_at_home(&holder, path)?);
        }
        Ok((before != after).then_some(Diff { before, after }))
    }

    /// Whether the task's sparse checkout leaves out a tracked file.
    fn is_sparse(&self, path: &RepoPath) -> bool {
        path.is_within(&self.state.sparse) && !self.state.files.contains_key(path)
    }

    /// Whether the path is one of the user's ignored ones, even if the task has changed the rules since.
    fn was_hidden(&self, path: &RepoPath, is_from_copy: bool) -> bool {
        path.is_within(&self.baseline.hidden)
            && (is_from_copy || path.under(&self.home.source).symlink_metadata().is_ok())
    }

    /// Committed files that appeared only because the task widened a sparse checkout are not new.
    fn drop_widened_checkout(&self, changes: &mut BTreeMap<RepoPath, Diff<FileVersion>>) {
        let sparse = &self.baseline.sparse;
        if !sparse.is_empty()
            && let Ok(repository) = Repository::discover(&self.home.source, &Cancel::default())
        {
            let mut trees = Trees::new(&repository.objects);
            changes.retain(|path, change| {
                let is_new_there = change.before.is_none() && path.is_within(sparse);
                let committed =
                    is_new_there.then(|| trees.find_file(repository.tree(), path.bytes()).ok()?);
                committed
                    .flatten()
                    .is_none_or(|found| Some(found.id) != change.after.map(|after| after.id))
            });
        }
    }

    /// The files of a submodule are not new if the task checked it out at the commit which the project names.
    /// Git would refuse to check it out for the user in a folder that they had filled.
    fn drop_initialised_submodules(&self, changes: &mut BTreeMap<RepoPath, Diff<FileVersion>>) {
        let mut initialised = BTreeSet::new();
        let at_home = &self.baseline.repositories;
        for (prefix, checkout) in self
            .state
            .checkouts
            .iter()
            .filter(|(prefix, _)| !at_home.contains(*prefix))
        {
            let outer = &self.state.holder(prefix).prefix;
            let outer_root = match initialised.contains(outer) {
                true => outer.under(&self.state.root),
                false => outer.under(&self.home.source),
            };
            let name = [b"HEAD:", prefix.below(outer).unwrap_or_default()].concat();
            let named = Git::at(&outer_root)
                .args(["rev-parse", "--verify"])
                .args([name.to_os_str_lossy()])
                .run(&Cancel::default())
                .and_then(parse_id);
            let repository = &checkout.repository;
            if !repository
                .head
                .is_some_and(|head| named.is_ok_and(|id| id == head.commit))
            {
                continue;
            }
            initialised.insert(prefix);
            let mut trees = Trees::new(&repository.objects);
            changes.retain(|path, change| {
                let inside = path.below(prefix).filter(|_| change.before.is_none());
                let committed =
                    inside.and_then(|inside| trees.find_file(repository.tree(), inside).ok()?);
                committed.is_none_or(|found| Some(found.id) != change.after.map(|after| after.id))
            });
        }
    }

    /// The target of a symlink, with the project's root in place of the workspace's.
    fn target_at_home(&self, holder: &Folder, path: &RepoPath) -> std::io::Result<Vec<u8>> {
        let target = holder.read_link(path.name())?.unwrap_or_default();
        let at_home = moved(&target.to_path_lossy(), &self.state.root, &self.home.source);
        Ok(at_home.map_or(target, |place| place.into_os_string().into_encoded_bytes()))
    }

    fn folders(
        &self,
        files: &BTreeMap<RepoPath, Diff<FileVersion>>,
    ) -> Result<BTreeMap<RepoPath, Diff<u32>>> {
        let unignored = self
            .state
            .folders
            .iter()
            .filter(|(_, folder)| !folder.is_ignored);
        let paths: BTreeSet<&RepoPath> = self
            .baseline
            .folders
            .keys()
            .filter(|path| self.touched.holds(path))
            .chain(unignored.map(|(path, _)| path))
            .collect();
        let mut changes = BTreeMap::new();
        for path in paths.into_iter().filter(|path| check_path(path).is_ok()) {
            let stat = self.root.stat_below(path).on("stat", path.to_string())?;
            let change = Diff {
                before: self.baseline.folders.get(path).copied(),
                after: stat
                    .filter(|stat| stat.kind == FileKind::Folder)
                    .filter(|_| {
                        self.state.folders.contains_key(path)
                            || self.spellings.is_exact(&self.root, path)
                    })
                    .map(|stat| stat.mode),
            };
            // A new folder with only ignored files in it, such as a cache, stays behind with them.
            let is_wanted = || {
                files.range(path.descendants()).next().is_some()
                    || (!path.is_within(&self.baseline.hidden)
                        && files::entries(&path.under(&self.state.root)).is_empty())
            };
            if change.before != change.after && (change.before.is_some() || is_wanted()) {
                changes.insert(path.clone(), change);
            }
        }
        Ok(changes)
    }

    /// Puts the proposal and both sides of its files in the store.
    fn store(&self, agent_dir: &Path, proposal: &StoredProposal) -> Result<()> {
        files::prepare(agent_dir, "receipts")?;
        let blobs = Blobs::at(agent_dir);
        let _store = blobs.hold()?;
        let committed = [&self.state.root, &self.home.source].map(|root| Committed::under(root));
        for (path, change) in &proposal.files {
            if let Some(after) = change.after {
                self.store_new(&blobs, path, after)?;
            }
            // Without its old content a file can still be applied, but not merged.
            if let Some(before) = change.before
                && let Some(bytes) = self.original(path, before, &committed)
            {
                blobs.put(before.id, &bytes, u64::MAX)?;
            }
        }
        proposal.save(agent_dir)
    }

    fn store_new(&self, blobs: &Blobs, path: &RepoPath, version: FileVersion) -> Result<()> {
        let is_stored = match self.root.holder(path).on("open", path.to_string())? {
            Some(holder) if version.is_symlink() => {
                let target = self
                    .target_at_home(&holder, path)
                    .on("read", path.to_string())?;
                blob_id(version.id.kind(), &target) == version.id
                    && blobs.put(version.id, &target, u64::MAX)?
            }
            Some(holder) => blobs.put_file(version.id, &holder, path.name())?,
            None => false,
        };
        if !is_stored {
            fail!(Conflict, "{path} is still being written in the workspace");
        }
        Ok(())
    }

    /// The bytes that a file began with: kept with the workspace, or else in one of the `committed` places.
    fn original(
        &self,
        path: &RepoPath,
        version: FileVersion,
        committed: &[Committed],
    ) -> Option<Vec<u8>> {
        let kept = fs::read(self.home.originals().join(version.id.to_string())).ok();
        let read = |committed: &Committed| committed.read(path, version.id, MAX_MERGED_BYTES);
        let bytes = kept.or_else(|| committed.iter().find_map(read));
        // Git need not store the empty blob of a file that is only intended to be added.
        Some(bytes.unwrap_or_default())
            .filter(|bytes| blob_id(version.id.kind(), bytes) == version.id)
    }
}
