//! Untracked files that are newer than a snapshot, which evidence proper leaves out.

use std::path::Path;

use bstr::ByteSlice;

use super::Snapshot;
use crate::base::path::{RepoPath, sorted_names};
use crate::disk::{Folder, Moment};
use crate::git::program::Git;
use crate::{Cancel, OrLog};

/// The unignored untracked files whose timestamps do not show that they were already there, as they
/// are, at `snapshot`. None where git cannot tell. For a report after a crash, when nothing better is left.
pub fn new_untracked_files(snapshot: &Snapshot) -> Vec<String> {
    let list = || {
        let base = snapshot.base.as_ref()?;
        let (root, taken_at) = (Path::new(&base.root), Moment(base.taken_at.parse().ok()?));
        let listing = Git::at(root)
            .args(["ls-files", "-z", "--others", "--exclude-standard"])
            .run(&Cancel::default())
            .or_log("listing untracked files")?;
        let folder = Folder::open(root).or_log("opening the work tree")?;
        let paths = listing
            .split_str("\0")
            .filter(|path| !path.is_empty() && !path.ends_with(b"/"))
            .map(RepoPath::from);
        Some(sorted_names(paths.filter(|path| {
            !folder
                .has_held_since(path, taken_at)
                .or_log("dating an untracked file")
                .unwrap_or(false)
        })))
    };
    list().unwrap_or_default()
}
