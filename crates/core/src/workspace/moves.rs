//! Finding the project's files that a task has moved to a path that git ignores.
//!
//! Ignored files stay in a workspace. So after `mv keys.json keys.local.json`, a proposal would hold
//! the deletion alone, and applying it would leave the user with neither file.

use std::path::Path;

use rayon::prelude::*;

use super::WorkspaceSettings;
use super::baseline::Baseline;
use super::listing::{Item, Listing};
use crate::base::path::RepoPath;
use crate::change::FileVersion;
use crate::change::moves::Departures;
use crate::disk::{Folder, birth_time, read_content};
use crate::store::transaction::check_path;
use crate::worktree::TreeState;
use crate::{Cancel, OrLog};

/// The ignored files in the scanned workspace that began as one of the baseline's `deleted` files.
pub fn moved_out_of_sight<'a>(
    baseline: &Baseline,
    state: &TreeState,
    deleted: impl Iterator<Item = &'a RepoPath>,
) -> Option<Vec<(RepoPath, FileVersion)>> {
    let mut departures = None;
    for path in deleted {
        let inode = inode_of(&baseline.files.get(path)?.stamp);
        departures
            .get_or_insert_with(Departures::default)
            .add(path, None, inode);
    }
    let (departures, cancel) = (departures?, Cancel::default());
    let everything = WorkspaceSettings {
        max_ignored_bytes: u64::MAX,
        ..WorkspaceSettings::default()
    };
    let listing = Listing::of_repository(state, &everything, Path::new(""), &cancel);
    let listing = listing.or_log("listing a workspace's ignored files")?;
    let root = Folder::open(&state.root).or_log("opening a workspace")?;
    let if_moved = |Item { path, .. }: Item| {
        let holder = root.holder(&path).ok()??;
        let stamp = holder.stat(path.name()).ok()??.stamp();
        let source = &baseline.files[departures.with_inode(inode_of(&stamp)?)?];
        // A new file often gets the inode of one that was just deleted. A move keeps the size and the
        // modification time, which a stamp holds beside the inode.
        let is_same_file = stamp.split('.').take(3).eq(source.stamp.split('.').take(3))
            || birth_time(&path.under(&state.root)).is_some_and(|born| born < baseline.made_at);
        let read = || read_content(&holder, path.name(), baseline.hash(), &cancel).ok()?;
        let content = (is_same_file && check_path(&path).is_ok()).then(read)??;
        Some((path, FileVersion::new(&content.stat, content.id)))
    };
    let ignored = listing
        .files
        .into_par_iter()
        .filter(|item| item.is_ignored && !item.is_symlink);
    Some(ignored.filter_map(if_moved).collect())
}

/// The low bits of the inode in a [stamp](crate::disk::Stat::stamp), where the system tells inodes.
fn inode_of(stamp: &str) -> Option<u32> {
    let inode = u64::from_str_radix(stamp.split('.').nth(1)?, 16).ok()?;
    (inode != 0).then_some(inode as u32)
}
