//! The project's files as an isolated workspace began with them.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use gix_hash::{Kind, ObjectId};
use rayon::prelude::*;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use serde_with::{DisplayFromStr, serde_as, skip_serializing_none};

use super::home::{Home, remove_tree};
use super::inventory::{CopiedFile, Inventory};
use super::listing::{Item, Listing, ignored_paths};
use super::trash::Trash;
use crate::base::error::IoContext;
use crate::base::path::RepoPath;
use crate::change::FileVersion;
use crate::change::merge::MAX_MERGED_BYTES;
use crate::disk::{Folder, Moment, blob_id};
use crate::git::Repository;
use crate::receipt::RecordOptions;
use crate::receipt::proposal::StoredProposal;
use crate::store::files;
use crate::store::transaction::check_path;
use crate::worktree::TreeState;
use crate::{Code, Result};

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
    /// Describes the fresh copy of `listing`, which `state` led to, and keeps the contents that git lacks.
    pub fn capture(
        home: &Home,
        state: &TreeState,
        listing: &Listing,
        inventory: &Inventory,
        unreadable: &[RepoPath],
        task: Option<RecordOptions>,
    ) -> Result<Self> {
        let hash = state.outermost().repository.hash;
        let describe = |item: &'_ Item| {
            let file = inventory.file(&item.path)?;
            let copy = file.id?;
            let id = file
                .target
                .as_ref()
                .map_or(copy, |target| blob_id(hash, target));
            let described = BaselineFile {
                original: FileVersion::new(&file.copy, id),
                stamp: file.copy.stamp(),
                retargeted: (copy != id).then_some(copy),
            };
            let is_kept = item.indexed != Some(id) && file.copy.size <= MAX_MERGED_BYTES;
            let kept = is_kept.then(|| (id.to_string(), (item.path.clone(), file)));
            Some(((item.path.clone(), described), kept))
        };
        let unignored = listing.files.par_iter().filter(|item| !item.is_ignored);
        let (files, kept): (Vec<_>, Vec<_>) = unignored.filter_map(describe).unzip();
        keep_originals(home, kept.into_iter().flatten().collect())?;
        let files = BTreeMap::from_iter(files);

        let hidden = ignored_paths(state)
            .chain(state.unreadable.keys())
            .chain(unreadable);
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
        let trash = Trash(tree.with_file_name(files::new_id()));
        self.move_ignored(tree, proposal, &trash);
        remove_tree(&trash.0);
    }

    /// Does as [`Self::remove_ignored`], but leaves the deleting to whoever empties `trash`.
    pub fn move_ignored(&self, tree: &Path, proposal: &StoredProposal, trash: &Trash) {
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
                trash.take(&place).unwrap_or_else(|_| remove_tree(&place));
            }
        }
    }

    /// Fails with [`Code::NotFound`] if the workspace has no baseline, or none any more.
    pub fn load(home: &Home) -> Result<Self> {
        files::load(&home.baseline_file(), VERSION)?
            .ok_or_else(|| Code::NotFound.error(format!("workspace {} has no baseline", home.id)))
    }
}

/// Makes the home's originals those that are `wanted`, which are named by blob id. A reused copy brings some along.
fn keep_originals(
    home: &Home,
    mut wanted: FxHashMap<String, (RepoPath, &CopiedFile)>,
) -> Result<()> {
    let (tree, originals) = (home.tree(), home.originals());
    files::create_folder(&originals)?;
    for kept in files::list(&originals)? {
        let name = kept.file_name().unwrap_or_default().to_string_lossy();
        if wanted.remove(name.as_ref()).is_none() {
            fs::remove_file(&kept).on("remove", &kept)?;
        }
    }
    wanted.into_par_iter().try_for_each(|(id, (path, file))| {
        let kept = originals.join(id);
        match &file.target {
            Some(target) => fs::write(kept, target),
            None => reflink_copy::reflink_or_copy(path.under(&tree), kept).map(drop),
        }
        .on("read", path.under(&tree))
    })
}
