//! The project's files as an isolated workspace began with them.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io::ErrorKind;
use std::path::Path;

use gix_hash::{Kind, ObjectId};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use serde_with::{DisplayFromStr, serde_as, skip_serializing_none};

use super::copy::Copied;
use super::home::{Home, remove_tree};
use super::listing::{Item, ignored_paths};
use crate::base::error::IoContext;
use crate::base::path::RepoPath;
use crate::change::FileVersion;
use crate::change::merge::MAX_MERGED_BYTES;
use crate::disk::{Folder, Moment, blob_id, read_content};
use crate::git::Repository;
use crate::receipt::RecordOptions;
use crate::receipt::proposal::StoredProposal;
use crate::store::files;
use crate::store::transaction::check_path;
use crate::worktree::TreeState;
use crate::{Cancel, Code, Result};

/// Version 1 lacks `heads`.
const VERSION: u32 = 2;

#[skip_serializing_none]
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Baseline {
    version: u32,
    /// The task that the workspace is for.
    pub task: Option<RecordOptions>,
    /// No file of the copy was written after this, except by the task.
    pub made_at: Moment,
    is_sha256: bool,
    pub files: BTreeMap<RepoPath, BaselineFile>,
    /// The unignored folders, with the modes of their copies.
    pub folders: BTreeMap<RepoPath, u32>,
    /// What was ignored or unreadable.
    pub hidden: BTreeSet<RepoPath>,
    /// What a sparse checkout left off the disk.
    pub sparse: BTreeSet<RepoPath>,
    /// The root and the repositories inside it, whose objects hold the contents that were not kept.
    pub repositories: BTreeSet<RepoPath>,
    /// The commit that each of those repositories was at, or the null id before its first. The reflogs
    /// of the copy go on from there.
    #[serde(default)]
    pub heads: BTreeMap<RepoPath, String>,
}

#[serde_as]
#[skip_serializing_none]
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct BaselineFile {
    /// The user's file.
    pub original: FileVersion,
    /// The stat data of its copy.
    pub stamp: String,
    /// The content of the copy, if it is a symlink that was given another target.
    #[serde_as(as = "Option<DisplayFromStr>")]
    pub retargeted: Option<ObjectId>,
}

impl Baseline {
    /// Reads the fresh copy of the tree that `state` describes, and keeps the contents that git lacks.
    pub fn capture(
        home: &Home,
        state: &TreeState,
        copied: &[(&Item, Copied)],
        task: Option<RecordOptions>,
        cancel: &Cancel,
    ) -> Result<Self> {
        let (tree, originals) = (home.tree(), home.originals());
        let (root, hash) = (
            Folder::open(&tree).on("open", &tree)?,
            state.outermost().repository.hash,
        );
        files::create_folder(&originals)?;
        let indexed =
            |(prefix, checkout): (&RepoPath, &std::sync::Arc<crate::worktree::Checkout>)| {
                let entries = checkout.index.state.entries().iter();
                Vec::from_iter(
                    entries.map(|entry| (prefix.join(checkout.index.path(entry)), entry.id)),
                )
            };
        let in_git: rustc_hash::FxHashMap<RepoPath, ObjectId> =
            state.checkouts.iter().flat_map(indexed).collect();

        // Only one thread keeps each content, because Windows refuses a second writer.
        let claimed = parking_lot::Mutex::new(rustc_hash::FxHashSet::default());
        let describe = |(item, copied): &(&Item, Copied)| {
            let (path, gone) = (&item.path, || std::io::Error::from(ErrorKind::NotFound));
            let holder = root.holder(path)?.ok_or_else(gone)?;
            let copy = read_content(&holder, path.name(), hash, cancel)?.ok_or_else(gone)?;
            let id = match copied {
                Copied::Symlink(_, target) => blob_id(hash, target),
                _ => copy.id,
            };
            if in_git.get(path) != Some(&id)
                && copy.stat.size <= MAX_MERGED_BYTES
                && claimed.lock().insert(id)
            {
                let kept = originals.join(id.to_string());
                match copied {
                    Copied::Symlink(_, target) => fs::write(kept, target)?,
                    _ => reflink_copy::reflink_or_copy(path.under(&tree), kept).map(drop)?,
                }
            }
            let file = BaselineFile {
                original: FileVersion::new(&copy.stat, id),
                stamp: copy.stat.stamp(),
                retargeted: (copy.id != id).then_some(copy.id),
            };
            std::io::Result::Ok((path.clone(), file))
        };
        let files = copied
            .par_iter()
            .filter(|(item, copied)| {
                !item.is_ignored && matches!(copied, Copied::File(_) | Copied::Symlink(..))
            })
            .map(|file| describe(file).on("read", file.0.path.under(&tree)))
            .collect::<Result<_>>()?;

        let unreadable = copied
            .iter()
            .filter(|(_, copied)| matches!(copied, Copied::Unreadable));
        let hidden = ignored_paths(state)
            .chain(state.unreadable.keys())
            .chain(unreadable.map(|(item, _)| &item.path));
        let folders = state
            .folders
            .iter()
            .filter(|(_, folder)| !folder.is_ignored);
        Ok(Self {
            version: VERSION,
            task,
            made_at: Moment::now(),
            is_sha256: hash == Kind::Sha256,
            files,
            folders: folders
                .map(|(path, folder)| (path.clone(), folder.mode | 0o700))
                .collect(),
            hidden: hidden.cloned().collect(),
            sparse: state.sparse.clone(),
            repositories: state.checkouts.keys().cloned().collect(),
            heads: (state.checkouts.iter())
                .map(|(prefix, checkout)| {
                    let Repository { head, hash, .. } = checkout.repository;
                    let commit = head.map_or(hash.null(), |head| head.commit);
                    (prefix.clone(), commit.to_string())
                })
                .collect(),
        })
    }

    pub fn hash(&self) -> Kind {
        if self.is_sha256 {
            Kind::Sha256
        } else {
            Kind::Sha1
        }
    }

    /// Frees the room of the dependencies in the copy at `tree`, once its task has ended.
    pub fn remove_ignored(&self, tree: &Path, proposal: &StoredProposal) {
        let Ok(root) = Folder::open(tree) else { return };
        // The ignore rules stay, because the workspace may have to be scanned again.
        let may_go = |path: &&RepoPath| check_path(path).is_ok() && path.name() != b".gitignore";
        for path in self.hidden.iter().filter(may_go) {
            let holds_project_files = proposal.files.contains_key(path)
                || proposal.files.range(path.descendants()).next().is_some()
                || self.files.range(path.descendants()).next().is_some();
            // `stat_below` goes through no symlink, which the task could have pointed at the user's files.
            if !holds_project_files && matches!(root.stat_below(path), Ok(Some(_))) {
                let place = path.under(tree);
                fs::remove_file(&place).unwrap_or_else(|_| remove_tree(&place));
            }
        }
    }

    pub fn save(&self, home: &Home) -> Result<()> {
        files::save(&home.baseline_file(), self)
    }

    /// Fails with [`Code::NotFound`] if the workspace has no baseline, or none any more.
    pub fn load(home: &Home) -> Result<Self> {
        files::load(&home.baseline_file(), VERSION)?
            .ok_or_else(|| Code::NotFound.error(format!("workspace {} has no baseline", home.id)))
    }
}
