//! The tree that applying several proposals would give, so that it can be verified first.

use std::collections::BTreeMap;
use std::path::Path;

use gix_hash::ObjectId;
use rayon::prelude::*;
use sha2::{Digest, Sha256};

use super::Workspace;
use super::comparison::read_version;
use super::listing::project_files;
use crate::base::error::{IoContext, fail};
use crate::base::json::{apply, record};
use crate::base::path::RepoPath;
use crate::change::plan::{Plan, Planner};
use crate::change::{ChangeSet, Diff, FileVersion};
use crate::disk::{FileKind, Folder};
use crate::git::trees::Stored;
use crate::receipt::proposal::StoredProposal;
use crate::store::blobs::Blobs;
use crate::worktree::{FileState, scan_paths};
use crate::{Cancel, Result};

/// The user's files as they are now, with proposals merged into them.
#[apply(record)]
pub struct MergedTree {
    /// Two trees with the same digest have the same files, apart from ignored ones.
    pub digest: String,
    /// The proposals that it holds. The others conflict with the user's files or with an earlier one.
    pub merged: Vec<String>,
}

impl Workspace {
    /// Stores the proposal for [`merge_proposals`], and gives the digest of the workspace's own files.
    /// Gives `None` if there is nothing to apply.
    pub fn offer(&self) -> Result<Option<String>> {
        let proposal = self.proposed()?.main;
        if proposal.files.is_empty() {
            return Ok(None);
        }
        let root = self.root();
        let folder = Folder::open(&root).on("open", &root)?;
        let mut changed = BTreeMap::new();
        for (path, diff) in &proposal.files {
            let found = read_version(&folder, path, diff.hash())?;
            changed.insert(path, found.map(|(_, version)| version));
        }
        digest(&root, changed).map(Some)
    }
}

/// Works out what applying these proposals of one project in turn would give. With `into`, the root of a
/// fresh copy of that project, the result is written there. The project itself never changes.
pub fn merge_proposals(
    agent_dir: &Path,
    ids: &[String],
    into: Option<&Path>,
) -> Result<MergedTree> {
    let _store = Blobs::at(agent_dir).hold()?;
    let load = |id: &String| StoredProposal::load(agent_dir, id);
    let proposals = ids.iter().map(load).collect::<Result<Vec<_>>>()?;
    let Some(root) = proposals.first().map(|first| Path::new(&first.root)) else {
        fail!(Invalid, "there is no proposal to merge");
    };
    let (mut merged, mut plan) = (Vec::new(), plan_all(agent_dir, root, &[])?);
    for proposal in &proposals {
        merged.push(proposal);
        let with_it = plan_all(agent_dir, root, &merged)?;
        if with_it.conflicts().next().is_none() {
            plan = with_it;
        } else {
            merged.pop();
        }
    }
    if let Some(copy) = into {
        write_result(agent_dir, &plan, copy)?;
    }
    let changed = (plan.files.iter()).map(|(path, file)| (path, file.diff.after));
    Ok(MergedTree {
        digest: digest(root, changed.collect())?,
        merged: merged.iter().map(|found| found.id.clone()).collect(),
    })
}

fn plan_all(agent_dir: &Path, root: &Path, proposals: &[&StoredProposal]) -> Result<Plan> {
    let mut planner = Planner::new(agent_dir, root)?;
    for proposal in proposals {
        planner.add(proposal.changes())?;
    }
    Ok(planner.finish())
}

/// Gives the files in `copy` the versions that `plan` would give the user's.
fn write_result(agent_dir: &Path, plan: &Plan, copy: &Path) -> Result<()> {
    let mut planner = Planner::new(agent_dir, copy)?;
    for (path, diff) in plan.changes() {
        let current = planner.current(path, diff.hash())?;
        planner.add_file(path, Diff::new(current, diff.after))?;
    }
    planner.add(ChangeSet {
        folders: plan.folders.clone(),
        ..ChangeSet::default()
    })?;
    let purpose = "the merge of proposals in a workspace".into();
    planner.finish().commit(agent_dir, purpose, Vec::new())
}

/// A digest of the project's files under `root`, with `changed` in place of what is there. Only the files that
/// the index cannot vouch for are read.
fn digest(root: &Path, changed: BTreeMap<&RepoPath, Option<FileVersion>>) -> Result<String> {
    let state = scan_paths(root, &[RepoPath::default()], &Cancel::default())?;
    let (folder, hash) = (
        Folder::open(root).on("open", root)?,
        state.outermost().repository.hash,
    );
    let mut indexed = BTreeMap::new();
    for (prefix, checkout) in &state.checkouts {
        let entries = checkout.index.state.entries().iter();
        indexed.extend(entries.filter_map(|entry| {
            Some((prefix.join(checkout.index.path(entry)), Stored::of(entry)?))
        }));
    }
    let describe = |version: FileVersion| (version.kind, version.id);
    let look_at = |path: RepoPath| {
        let is_vouched =
            (state.files.get(&path)).is_none_or(|file| matches!(file, FileState::Clean(..)));
        let found = match indexed.get(&path).filter(|_| is_vouched) {
            Some(stored) => Some((stored.kind, stored.id)),
            None => read_version(&folder, &path, hash)?.map(|(_, version)| describe(version)),
        };
        Ok((path, found))
    };
    let paths = Vec::from_iter(project_files(&state).into_keys());
    let mut files: BTreeMap<RepoPath, Option<(FileKind, ObjectId)>> =
        paths.into_par_iter().map(look_at).collect::<Result<_>>()?;
    files
        .extend((changed.into_iter()).map(|(path, version)| (path.clone(), version.map(describe))));

    let mut digest = Sha256::new();
    for (path, file) in files {
        if let Some((kind, id)) = file {
            digest.update([path.bytes(), &[0, kind as u8], id.as_bytes()].concat());
        }
    }
    Ok(hex::encode(digest.finalize()))
}
