//! Merging a proposal, a file at a time, with what the user has changed since the task began.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use git2::{MergeFileInput, MergeFileOptions};

use crate::base::error::IoContext;
use crate::base::json::{apply, record};
use crate::base::path::RepoPath;
use crate::change::{Diff, FileVersion};
use crate::disk::{FileKind, Folder, Spellings, blob_id, read_bytes, read_content};
use crate::git::library;
use crate::store::blobs::Blobs;
use crate::store::files;
use crate::{Cancel, Result};

/// The largest file in which two sides' changes are merged.
pub const MAX_MERGED_BYTES: u64 = 64 << 20;

/// A file that keeps a proposal from being applied.
#[apply(record)]
pub struct IntegrationConflict {
    /// From the repository root.
    pub path: String,
    /// What clashes.
    pub reason: String,
    /// Set if it can be applied with conflict markers.
    pub can_mark: Option<bool>,
}

/// What to put in place of one of the user's files.
pub struct Step {
    /// The user's file as it is now.
    pub current: Option<FileVersion>,
    pub wanted: Option<FileVersion>,
    /// The bytes of `wanted`, if they come from a merge.
    pub merged: Option<Vec<u8>>,
}

pub enum Merge {
    Clean(Step),
    /// The same lines differ. The step writes both sides, between conflict markers.
    Marked(Step),
    Blocked(String),
}

impl Step {
    pub fn changes_nothing(&self) -> bool {
        self.current == self.wanted
    }
}

impl Merge {
    pub fn conflict(&self, path: &RepoPath) -> Option<IntegrationConflict> {
        let (reason, can_mark) = match self {
            Self::Clean(_) => return None,
            Self::Marked(_) => (
                "the same lines have changed since the task began",
                Some(true),
            ),
            Self::Blocked(reason) => (reason.as_str(), None),
        };
        Some(IntegrationConflict {
            path: path.to_string(),
            reason: reason.into(),
            can_mark,
        })
    }
}

/// Merges each of `changes` with the user's file under `root`. It changes nothing.
pub fn merge_all<'a>(
    root: &Path,
    blobs: &Blobs,
    changes: &BTreeMap<&'a RepoPath, &Diff<FileVersion>>,
    writes_markers: bool,
) -> Result<BTreeMap<&'a RepoPath, Merge>> {
    let folder = Folder::open(root).on("open", root)?;
    let (spellings, mut merges) = (Spellings::default(), BTreeMap::new());
    let is_listed = |path: &RepoPath| spellings.is_exact(&folder, path);
    for (&path, change) in changes {
        // Where names fold, `A.txt` must not be taken for the user's `a.txt`.
        let holder = folder
            .holder(path)
            .map(|found| found.filter(|_| is_listed(path)));
        let merge = holder.and_then(|holder| merge_file(holder, blobs, path, change));
        merges.insert(path, merge.on("read", path.to_string())?);
    }
    // A file that is not deleted after all can be in the way of another, which can be the end of a move in turn.
    loop {
        block_obstructed(root, is_listed, &mut merges);
        if !block_half_moves(changes, &mut merges, writes_markers) {
            return Ok(merges);
        }
    }
}

/// Blocks each new file that something of the user's is in the way of. `is_listed` tells whether a
/// path is spelled as on disk.
fn block_obstructed(
    root: &Path,
    is_listed: impl Fn(&RepoPath) -> bool,
    merges: &mut BTreeMap<&RepoPath, Merge>,
) {
    let deleted: BTreeSet<RepoPath> = merges
        .iter()
        .filter(|(_, merge)| matches!(merge, Merge::Clean(Step { wanted: None, .. })))
        .map(|(path, _)| (*path).clone())
        .collect();
    for (path, merge) in merges {
        if matches!(
            merge,
            Merge::Clean(Step {
                current: None,
                wanted: Some(_),
                ..
            })
        ) && let Some(obstacle) = obstacle(root, path, &deleted)
            // The deletion of `a.txt` makes room for `A.txt`. The transaction checks that it has.
            && (is_listed(&obstacle) || deleted.is_empty())
        {
            *merge = Merge::Blocked(format!("{obstacle} is in its way"));
        }
    }
}

/// Blocks the deletion of each file that the task moved to a path that cannot be applied, since
/// its bytes would then be at neither path. Tells whether there was any.
fn block_half_moves(
    changes: &BTreeMap<&RepoPath, &Diff<FileVersion>>,
    merges: &mut BTreeMap<&RepoPath, Merge>,
    writes_markers: bool,
) -> bool {
    let is_stuck = |merge: &Merge| match merge {
        Merge::Clean(_) => false,
        Merge::Marked(_) => !writes_markers,
        Merge::Blocked(_) => true,
    };
    let stuck: BTreeMap<_, &RepoPath> = merges
        .iter()
        .filter(|(_, merge)| is_stuck(merge))
        .filter_map(|(&path, _)| Some((changes[path].after?.id, path)))
        .collect();
    let mut has_blocked = false;
    for merge in merges.values_mut() {
        if let Merge::Clean(Step {
            current: Some(current),
            wanted: None,
            ..
        }) = merge
            && !current.id.is_empty_blob()
            && let Some(target) = stuck.get(&current.id)
        {
            *merge = Merge::Blocked(format!("the task moves it to {target}, which conflicts"));
            has_blocked = true;
        }
    }
    has_blocked
}

fn merge_file(
    holder: Option<Folder>,
    blobs: &Blobs,
    path: &RepoPath,
    change: &Diff<FileVersion>,
) -> std::io::Result<Merge> {
    let Diff { before, after } = *change;
    let hash = before
        .or(after)
        .map(|version| version.id.kind())
        .unwrap_or_default();
    let found = holder
        .as_ref()
        .map(|holder| read_content(holder, path.name(), hash, &Cancel::default()));
    let current = found
        .transpose()?
        .flatten()
        .map(|found| FileVersion::new(&found.stat, found.id));
    let step = |wanted: Option<FileVersion>, merged| Step {
        current,
        wanted: wanted.map(|wanted| with_merged_mode(wanted, change, current)),
        merged,
    };
    let content = |version: Option<FileVersion>| version.map(FileVersion::content);
    if content(current) == content(before) || content(current) == content(after) {
        return Ok(Merge::Clean(step(after, None)));
    }
    let blocked = |reason: &str| Ok(Merge::Blocked(reason.into()));
    let (Some(current), Some(holder)) = (current, holder) else {
        return blocked("it has been deleted since the task began");
    };
    let Some(after) = after else {
        return blocked("the task deletes it, but it has changed since the task began");
    };
    if current.is_symlink() || after.is_symlink() || before.is_some_and(FileVersion::is_symlink) {
        return blocked("it has changed since the task began, and a symlink cannot be merged");
    }
    if content(before) == Some(after.content()) {
        return Ok(Merge::Clean(step(Some(current), None)));
    }

    let stored = |version: FileVersion| {
        let size = blobs.path(version.id).metadata().ok()?.len();
        (size <= MAX_MERGED_BYTES).then(|| blobs.read(version.id).ok())?
    };
    let ours = read_bytes(&holder, path.name(), MAX_MERGED_BYTES)
        .ok()
        .flatten();
    let (Some(base), Some((_, ours)), Some(theirs)) =
        (before.map_or(Some(Vec::new()), stored), ours, stored(after))
    else {
        return blocked("it has changed since the task began, and is too large to merge");
    };
    let Some((bytes, is_clean)) = merge_text([&base, &ours, &theirs]) else {
        return blocked("it has changed since the task began, and a binary file cannot be merged");
    };
    let id = blob_id(hash, &bytes);
    let merged = step(Some(FileVersion { id, ..after }), Some(bytes));
    Ok(if is_clean {
        Merge::Clean(merged)
    } else {
        Merge::Marked(merged)
    })
}

/// Gives `wanted` the user's permissions, but for the bits that the task changed.
fn with_merged_mode(
    wanted: FileVersion,
    change: &Diff<FileVersion>,
    current: Option<FileVersion>,
) -> FileVersion {
    let mode_of = |version: Option<FileVersion>| {
        version
            .filter(|found| !found.is_symlink())
            .map(|found| found.mode)
    };
    let Some((ours, theirs)) = mode_of(current).zip(mode_of(change.after)) else {
        return wanted;
    };
    let changed = mode_of(change.before).map_or(0, |base| base ^ theirs);
    let mode = (ours & !changed) | (theirs & changed);
    let kind = if mode & 0o100 == 0 {
        FileKind::File
    } else {
        FileKind::Executable
    };
    FileVersion {
        kind,
        mode,
        ..wanted
    }
}

/// Merges the base, the user's side and the task's, and tells whether that took no conflict markers.
fn merge_text(sides: [&[u8]; 3]) -> Option<(Vec<u8>, bool)> {
    if sides.iter().any(|bytes| bytes.contains(&0)) {
        return None;
    }
    let [base, ours, theirs] = sides.map(|bytes| {
        let mut input = MergeFileInput::new();
        input.content(bytes);
        input
    });
    library::start();
    let mut options = MergeFileOptions::new();
    let merged = git2::merge_file(
        &base,
        &ours,
        &theirs,
        Some(options.our_label("yours").their_label("proposal")),
    )
    .ok()?;
    Some((merged.content().to_vec(), merged.is_automergeable()))
}

/// What keeps a new file from being created at `path`, once the files in `deleted` are gone.
fn obstacle(root: &Path, path: &RepoPath, deleted: &BTreeSet<RepoPath>) -> Option<RepoPath> {
    let is_folder = |path: &RepoPath| {
        path.under(root)
            .symlink_metadata()
            .ok()
            .map(|found| found.is_dir())
    };
    for folder in path.folders().map(RepoPath::from) {
        if !is_folder(&folder)? {
            return (!deleted.contains(&folder)).then_some(folder);
        }
    }
    let mut pending = vec![path.clone()];
    while let Some(path) = pending.pop() {
        match is_folder(&path) {
            Some(true) => pending.extend(
                files::entries(&path.under(root))
                    .iter()
                    .filter_map(|entry| RepoPath::between(root, entry)),
            ),
            Some(false) if !deleted.contains(&path) => return Some(path),
            _ => {}
        }
    }
    None
}
