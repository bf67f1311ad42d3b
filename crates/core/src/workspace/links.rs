//! Where symlinks lead once they have moved between a project and its workspace.

use std::path::{Component, Path, PathBuf};

use crate::base::path::{RepoPath, real_path};

/// The target that the link at `path` in `source` gets in `copy`. A link to one of the project's
/// files leads to the copy's, and any other leads where it did.
pub fn target_in_copy(path: &RepoPath, target: &Path, source: &Path, copy: &Path) -> PathBuf {
    if !leaves_root(path, target) {
        return target.into();
    }
    let link = path.under(source);
    let absolute = link.parent().unwrap_or(source).join(target);
    // The last part is not followed at first, so that a chain of links stays a chain.
    let next = match (absolute.parent(), absolute.file_name()) {
        (Some(folder), Some(name)) => real_path(folder).join(name),
        _ => real_path(&absolute),
    };
    moved(&next, source, copy)
        .or_else(|| moved(&real_path(&next), source, copy))
        .unwrap_or(if target.is_absolute() {
            target.into()
        } else {
            next
        })
}

/// The place under `to` that stands for `path`, if that lies under `from`.
pub fn moved(path: &Path, from: &Path, to: &Path) -> Option<PathBuf> {
    Some(
        to.join(path.strip_prefix(from).ok()?)
            .components()
            .collect(),
    )
}

/// Whether the target is absolute, or climbs above the root on its way.
pub fn leaves_root(link: &RepoPath, target: &Path) -> bool {
    let step = |depth: usize, part| match part {
        Component::Normal(_) => Some(depth + 1),
        Component::CurDir => Some(depth),
        Component::ParentDir => depth.checked_sub(1),
        Component::RootDir | Component::Prefix(_) => None,
    };
    target
        .components()
        .try_fold(link.folders().count(), step)
        .is_none()
}
