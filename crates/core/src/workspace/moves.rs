//! Finding the project's files that a task has moved to a path that git ignores.
//!
//! Ignored files stay in a workspace. So after `mv keys.json keys.local.json`, a proposal would hold
//! the deletion alone, and applying it would leave the user with neither file.

use std::path::Path;

use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::WorkspaceSettings;
use super::baseline::Baseline;
use super::listing::{Item, Listing};
use crate::Cancel;
use crate::base::path::RepoPath;
use crate::change::FileVersion;
use crate::disk::{Folder, birth_time, read_content};
use crate::store::transaction::check_path;
use crate::worktree::TreeState;

/// The ignored files in the scanned workspace that began as one of the baseline's `deleted` files.
pub fn moved_out_of_sight<'a>(
    baseline: &Baseline,
    state: &TreeState,
    deleted: impl Iterator<Item = &'a RepoPath>,
) -> Vec<(RepoPath, FileVersion)> {
    let by_inode: FxHashMap<&str, Identity> = deleted
        .filter_map(|path| Identity::of(&baseline.files.get(path)?.stamp))
        .map(|identity| (identity.inode, identity))
        .collect();
    if by_inode.is_empty() {
        return Vec::new();
    }
    let everything = WorkspaceSettings {
        max_ignored_bytes: u64::MAX,
        ..WorkspaceSettings::default()
    };
    let cancel = Cancel::default();
    let listing = Listing::of_repository(state, &everything, Path::new(""), &cancel);
    let (Ok(listing), Ok(root)) = (listing, Folder::open(&state.root)) else {
        return Vec::new();
    };
    let if_moved = |Item { path, .. }: Item| {
        let holder = root.holder(&path).ok()??;
        let stamp = holder.stat(path.name()).ok()??.stamp();
        let now = Identity::of(&stamp)?;
        // A new file often gets the inode of one that was just deleted.
        let is_same_file = *by_inode.get(now.inode)? == now
            || birth_time(&path.under(&state.root)).is_some_and(|born| born < baseline.made_at);
        let read = || read_content(&holder, path.name(), baseline.hash(), &cancel).ok()?;
        let content = (is_same_file && check_path(&path).is_ok()).then(read)??;
        Some((path, FileVersion::new(&content.stat, content.id)))
    };
    listing
        .files
        .into_par_iter()
        .filter(|item| item.is_ignored && !item.is_symlink)
        .filter_map(if_moved)
        .collect()
}

/// The parts of a [stamp](crate::disk::Stat::stamp) that a move leaves as they are.
#[derive(PartialEq)]
struct Identity<'a> {
    size: &'a str,
    inode: &'a str,
    modified: &'a str,
}

impl<'a> Identity<'a> {
    /// Gives `None` where the system tells no inodes.
    fn of(stamp: &'a str) -> Option<Self> {
        let mut parts = stamp.split('.');
        let (size, inode, modified) = (parts.next()?, parts.next()?, parts.next()?);
        (inode != "0").then_some(Self {
            size,
            inode,
            modified,
        })
    }
}
