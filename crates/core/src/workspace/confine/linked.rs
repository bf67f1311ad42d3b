//! Symlinks that git does not track and that lead out of the project, such as a `node_modules` that two
//! checkouts share. What they lead to is the user's as much as the project is.
//!
//! Untracked links count as well as ignored ones, because the pattern `node_modules/` matches no link.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};

use rayon::prelude::*;

use crate::base::env;
use crate::base::error::IoContext;
use crate::base::path::{RepoPath, real_path};
use crate::workspace::copy::Copier;
use crate::workspace::home::Home;
use crate::workspace::links::{leaves_root, moved};
use crate::workspace::listing::{Item, Listing};
use crate::workspace::{LeftOut, LeftOutReason, WorkspaceSettings, relocate};
use crate::worktree::{FileState, TreeState};
use crate::{Cancel, Result, disk};

pub struct OutwardLink {
    pub path: RepoPath,
    /// The real path of what it leads to.
    pub target: PathBuf,
}

/// The links of `listing` that lead to files of the user's outside `source`, sorted by target.
pub fn outward_links(
    listing: &Listing,
    state: Option<&TreeState>,
    source: &Path,
) -> Vec<OutwardLink> {
    let is_untracked = |item: &Item| {
        let found = state.and_then(|state| state.files.get(&item.path));
        item.is_ignored || matches!(found, Some(FileState::Untracked(_)))
    };
    let follow = |item: &Item| {
        let link = item.path.under(source);
        let target = leaves_root(&item.path, &link.read_link().ok()?).then(|| real_path(&link))?;
        (!target.starts_with(source) && is_data(&target, source)).then(|| OutwardLink {
            path: item.path.clone(),
            target,
        })
    };
    let mut links: Vec<_> = listing
        .files
        .par_iter()
        .filter(|item| item.is_symlink && is_untracked(item))
        .filter_map(follow)
        .collect();
    links.sort_by(|left, right| (&left.target, &left.path).cmp(&(&right.target, &right.path)));
    links
}

/// Whether `target` can be protected or copied. An installed program, such as the Python of a virtual
/// environment, finds its libraries from where it lies. The home and temporary folders must stay writable.
fn is_data(target: &Path, source: &Path) -> bool {
    if target.is_file() {
        return !target
            .parent()
            .is_some_and(|folder| folder.ends_with("bin"));
    }
    let mut shared = [source, env::temp_dir()].into_iter().chain(env::home());
    target.is_dir() && !shared.any(|folder| real_path(folder).starts_with(target))
}

/// Copies what `links` lead to into `folder`, as far as the budget of `listing` still goes, and points the
/// workspace's links there. A link whose target does not fit then leads nowhere, and is given as left out.
pub fn copy_targets(
    links: Vec<OutwardLink>,
    home: &Home,
    folder: &Path,
    listing: &Listing,
    settings: &WorkspaceSettings,
    cancel: &Cancel,
) -> Result<Vec<LeftOut>> {
    let (source, tree) = (&home.source, home.tree());
    let mut room = settings
        .max_ignored_bytes
        .saturating_sub(listing.ignored_bytes);
    // Each original that has a place in the workspace, with that place.
    let mut places = vec![(source.clone(), tree.clone())];
    let mut left_out = Vec::new();
    // Each link in the workspace, with the project's link through which it is reached.
    let mut pending = VecDeque::from_iter(
        links
            .into_iter()
            .map(|link| (link.path.under(&tree), link.target, link.path)),
    );
    while let Some((link, target, entry)) = pending.pop_front() {
        let known = places
            .iter()
            .find_map(|(original, place)| moved(&target, original, place));
        let place = match (known, target.parent().zip(target.file_name())) {
            (Some(place), _) => place,
            (None, Some((from, name))) if is_data(&target, source) => {
                let to = folder.join(places.len().to_string());
                match Listing::of_link_target(
                    &entry,
                    &target,
                    settings,
                    room,
                    home.files(),
                    cancel,
                )? {
                    Some(found) => {
                        room = room.saturating_sub(found.ignored_bytes);
                        Copier::new(from, &to, cancel)?.run(&found)?;
                        relocate::relocate(&found.files, from, &to)?;
                        let inner = found.files.iter().filter(|item| item.is_symlink);
                        pending.extend(inner.map(|Item { path, .. }| {
                            (path.under(&to), real_path(&path.under(from)), entry.clone())
                        }));
                    }
                    None => left_out.push(LeftOut::new(&entry, LeftOutReason::OverBudget)),
                }
                places.push((target.clone(), to.join(name)));
                to.join(name)
            }
            (None, _) => target.clone(),
        };
        // The link is missing if its original vanished while it was copied.
        if link.is_symlink() {
            disk::remove_file(&link)
                .or_else(|_| std::fs::remove_dir(&link))
                .and_then(|()| disk::symlink_like(&target, &place, &link))
                .on("write", &link)?;
        }
    }
    Ok(left_out)
}
