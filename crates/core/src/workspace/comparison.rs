//! Comparing the files of a workspace with its baseline.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use bstr::ByteSlice;
use gix_hash::{Kind, ObjectId};
use rayon::prelude::*;

use super::baseline::Baseline;
use super::home::{Home, remove_tree};
use super::links::moved;
use super::listing::project_files;
use super::touched::Touched;
use crate::base::error::{IoContext, fail};
use crate::base::path::{RepoPath, real_path};
use crate::change::committed::Committed;
use crate::change::merge::MAX_MERGED_BYTES;
use crate::change::{Diff, FileVersion};
use crate::disk::{FileKind, Folder, Spellings, blob_id, read_content};
use crate::git::program::Git;
use crate::git::trees::Trees;
use crate::git::{library, parse_id};
use crate::store::blobs::Blobs;
use crate::store::files;
use crate::store::transaction::check_path;
use crate::worktree::TreeState;
use crate::{Cancel, Code, OrLog, Result};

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

/// The file or symlink at `path` under `root`, with the folder that holds it.
pub fn read_version(
    root: &Folder,
    path: &RepoPath,
    hash: Kind,
) -> Result<Option<(Folder, FileVersion)>> {
    let Some(holder) = root.holder(path).on("open", path.to_string())? else {
        return Ok(None);
    };
    let content = read_content(&holder, path.name(), hash, &Cancel::default());
    let content = content.on("read", path.to_string())?;
    Ok(content.map(|content| (holder, FileVersion::new(&content.stat, content.id))))
}

pub type Changes = BTreeMap<RepoPath, Diff<FileVersion>>;

pub struct Comparison<'a> {
    pub home: &'a Home,
    pub baseline: &'a Baseline,
    /// The root of the workspace.
    root: Folder,
    /// A scan of the touched paths alone.
    pub state: TreeState,
    touched: Touched,
    spellings: Spellings,
    /// The workspace's repositories, and then the user's.
    committed: [Committed; 2],
}

impl<'a> Comparison<'a> {
    pub fn new(home: &'a Home, baseline: &'a Baseline) -> Result<Self> {
        let tree = home.tree();
        // Everything below would go through such a link, which may lead to the user's own project.
        if real_path(&tree) != tree {
            fail!(
                Refused,
                "the task has put a symlink in its workspace's place"
            );
        }
        let touched = home.touched(baseline);
        Ok(Self {
            home,
            baseline,
            root: Folder::open(&tree).on("open", &tree)?,
            state: scan_copy(&tree, &touched)?,
            touched,
            spellings: Spellings::default(),
            committed: [&tree, &home.source].map(|root| Committed::under(root)),
        })
    }

    /// The baseline's files are compared whatever the index and the ignore rules now say of them.
    pub fn files(&self) -> Result<Changes> {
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
        Ok(changes)
    }

    /// The change to an ignored file that was `original` at first, unless the task has deleted it.
    pub fn ignored_file(
        &self,
        path: &RepoPath,
        original: Option<FileVersion>,
    ) -> Result<Option<Diff<FileVersion>>> {
        let found = read_version(&self.root, path, self.baseline.hash())?;
        let after = found.map(|(_, version)| version);
        let after = after.filter(|after| !after.is_symlink() && Some(*after) != original);
        Ok(after.map(|after| Diff::new(original, Some(after))))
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
    fn drop_widened_checkout(&self, changes: &mut Changes) {
        let is_new_there = |path: &RepoPath, change: &Diff<FileVersion>| {
            change.before.is_none() && path.is_within(&self.baseline.sparse)
        };
        if !changes
            .iter()
            .any(|(path, change)| is_new_there(path, change))
        {
            return;
        }
        let Some(tree) = self.at_start(&RepoPath::default(), b"") else {
            return;
        };
        let mut trees = Trees::new(&self.state.outermost().repository.objects);
        changes.retain(|path, change| {
            let committed = is_new_there(path, change)
                .then(|| trees.find_file(Some(tree), path.bytes()).ok()?);
            committed
                .flatten()
                .is_none_or(|found| Some(found.id) != change.after.map(|after| after.id))
        });
    }

    /// The id of what a repository's HEAD held at `path` when the task began. Of one that the task made, what it holds now.
    fn at_start(&self, repository: &RepoPath, path: &[u8]) -> Option<ObjectId> {
        let commit = self
            .baseline
            .heads
            .get(repository)
            .map_or("HEAD", String::as_str);
        let name = [commit.as_bytes(), b":", path].concat();
        Git::at(&repository.under(&self.state.root))
            .args(["rev-parse", "--verify"])
            .args([name.to_os_str_lossy()])
            .run(&Cancel::default())
            .and_then(parse_id)
            .or_log("looking a path up in a workspace's first commit")
    }

    /// The files of a submodule are not new if the task checked it out at the commit which the project names.
    /// Git would refuse to check it out for the user in a folder that they had filled.
    fn drop_initialised_submodules(&self, changes: &mut Changes) {
        let at_home = &self.baseline.repositories;
        for (prefix, checkout) in self
            .state
            .checkouts
            .iter()
            .filter(|(prefix, _)| !at_home.contains(*prefix))
        {
            let outer = &self.state.holder(prefix).prefix;
            let named = self.at_start(outer, prefix.below(outer).unwrap_or_default());
            let repository = &checkout.repository;
            if repository
                .head
                .is_none_or(|head| named != Some(head.commit))
            {
                continue;
            }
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

    pub fn folders(&self, files: &Changes) -> Result<BTreeMap<RepoPath, Diff<u32>>> {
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

    /// Puts the version of a file that the task left in the store, from the workspace if it is not there yet.
    pub fn store_new(
        &self,
        blobs: &Blobs,
        path: &RepoPath,
        version: Option<FileVersion>,
    ) -> Result<()> {
        let Some(version) = version.filter(|version| blobs.open(version.id).is_none()) else {
            return Ok(());
        };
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

    /// Puts the version that a file began with in the store. Without it a file can still be applied, but not merged.
    pub fn store_original(
        &self,
        blobs: &Blobs,
        path: &RepoPath,
        version: Option<FileVersion>,
    ) -> Result<()> {
        if let Some(version) = version
            && let Some(bytes) = self.original(path, version)
        {
            blobs.put(version.id, &bytes, u64::MAX)?;
        }
        Ok(())
    }

    /// The bytes that a file began with: kept with the workspace, or else in git.
    pub fn original(&self, path: &RepoPath, version: FileVersion) -> Option<Vec<u8>> {
        let kept = fs::read(self.home.originals().join(version.id.to_string())).ok();
        let read = |committed: &Committed| committed.read(path, version.id, MAX_MERGED_BYTES);
        let bytes = kept.or_else(|| self.committed.iter().find_map(read));
        // Git need not store the empty blob of a file that is only intended to be added.
        Some(bytes.unwrap_or_default())
            .filter(|bytes| blob_id(version.id.kind(), bytes) == version.id)
    }
}
