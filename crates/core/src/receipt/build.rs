//! Net changes as a receipt: its files, the edits that undo needs, and its patch.

use std::collections::BTreeSet;
use std::path::Path;
use std::time::{Duration, Instant};

use rayon::prelude::*;

use super::net_change::NetChange;
use super::records::{Edit, FolderEdit, RECEIPT_VERSION, Records, StoredReceipt};
use super::task_file::StoredTask;
use super::{Attribution, Coverage, FileChange, Receipt, ReceiptFile};
use crate::Cancel;
use crate::base::path::{self, RepoPath, js_order, sorted_names};
use crate::change::FileVersion;
use crate::change::patch::{self, FilePatch};
use crate::git::{Repository, conversions};
use crate::log::Origin;
use crate::log::contents::Contents;
use crate::log::observed::{Location, Missing, ObservedVersion};
use crate::store::files;

/// How long to look for the shortest diff of one file, and of all.
const FILE_BUDGET: Duration = Duration::from_millis(200);
const RECEIPT_BUDGET: Duration = Duration::from_secs(1);

pub struct BuiltReceipt {
    pub stored: StoredReceipt,
    pub patch: Vec<u8>,
}

/// What the patch holds of a file that can be restored.
enum Diff {
    Shown(FilePatch),
    Omitted(&'static str),
}

pub fn build_receipt(
    task: &StoredTask,
    id: &str,
    changes: &[NetChange],
    folders: Vec<FolderEdit>,
    contents: &Contents,
) -> BuiltReceipt {
    let (root, options) = (&task.places.root, &task.options);
    let (filtered, deadline) = (filtered(root, changes), Instant::now() + RECEIPT_BUDGET);
    let diff = |net: &NetChange| diff(net, filtered.contains(net.path), deadline, contents);
    let deleted: BTreeSet<&RepoPath> = changes
        .iter()
        .filter(|net| net.kind() == FileChange::Deleted)
        .map(|net| net.path)
        .collect();
    let (mut files, mut edits, mut patch) = (Vec::new(), Vec::new(), Vec::new());
    // A few files at a time, so that the patch stops growing at the store's limit.
    for batch in changes.chunks(64) {
        let diffs: Vec<_> = batch.par_iter().with_min_len(8).map(diff).collect();
        let size = |diff: &Result<Diff, _>| match diff {
            Ok(Diff::Shown(shown)) => shown.text.len() as u64,
            _ => 0,
        };
        let has_room_for_all = contents.reserve(diffs.iter().map(size).sum());
        for (net, diff) in batch.iter().zip(diffs) {
            let moved_from = match &net.origin {
                Some(Origin::MovedFrom(source)) => Some(source),
                _ => None,
            };
            let mut file = ReceiptFile {
                path: net.path.to_string(),
                change: net.kind(),
                lines_added: 0,
                lines_removed: 0,
                attribution: net.attribution,
                restorable: diff.is_ok() && net.is_own(),
                reason: diff.as_ref().err().map(|reason| (*reason).into()),
                omitted: None,
                moved_from: moved_from
                    .filter(|source| deleted.contains(source))
                    .map(RepoPath::to_string),
            };
            match diff {
                Ok(Diff::Shown(shown)) => {
                    (file.lines_added, file.lines_removed) =
                        (shown.lines_added, shown.lines_removed);
                    if net.is_own()
                        && (has_room_for_all || contents.reserve(shown.text.len() as u64))
                    {
                        patch.extend(shown.text);
                    } else if net.is_own() {
                        file.omitted =
                            Some("there was no room within receipts.maxTotalBytes".into());
                    }
                }
                Ok(Diff::Omitted(reason)) => {
                    file.omitted = Some(reason.into()).filter(|_| net.is_own())
                }
                Err(_) => {}
            }
            if let Some(reason) = &file.omitted {
                patch.extend(
                    format!("# {} is left out: {reason}\n", path::word(&file.path)).bytes(),
                );
            }
            if file.restorable {
                edits.push(Edit {
                    path: net.path.clone(),
                    ambiguous: net.attribution == Attribution::Ambiguous,
                    suspects: net.suspects(),
                    before: net.before.and_then(ObservedVersion::kept),
                    after: net.after.and_then(ObservedVersion::kept),
                    moved_from: moved_from.cloned(),
                    is_foreign: net.origin == Some(Origin::Unknown),
                    earlier: net.earlier.iter().filter_map(stored_change).collect(),
                });
            }
            files.push(file);
        }
    }
    files.sort_by(|left, right| js_order(&left.path, &right.path));

    let source_root = options.source_cwd.as_ref().map(|cwd| {
        Repository::root_or_folder(Path::new(cwd), &Cancel::default())
            .unwrap_or_else(|_| cwd.into())
    });
    let strays = changes
        .iter()
        .filter(|net| net.steps.iter().any(|step| step.by.is_out_of_scope));
    let receipt = Receipt {
        id: id.into(),
        label: options.label.clone(),
        created_at: files::now_ms(),
        root: path::text(source_root.as_ref().unwrap_or(root)),
        coverage: if task.places.all[0].uses_git {
            Coverage::Repository
        } else {
            Coverage::FileTools
        },
        applied: source_root.is_none(),
        committed: false,
        files,
        out_of_scope: sorted_names(strays.map(|net| net.path)),
        patch_path: path::text(&Records::at(&contents.blobs.folder).file(id, "patch")),
        about: options.about.clone(),
    };
    let started_at = Some(task.created.0 as u64 / 1_000_000);
    let stored = StoredReceipt {
        version: RECEIPT_VERSION,
        receipt,
        edits,
        folders,
        report: None,
        started_at,
        is_rescue: false,
        kept_folders: BTreeSet::new(),
    };
    BuiltReceipt { stored, patch }
}

/// Fails with the reason why the file cannot be restored.
fn diff(
    net: &NetChange,
    is_filtered: bool,
    deadline: Instant,
    contents: &Contents,
) -> Result<Diff, &'static str> {
    const DAMAGED: &str = "its stored content is damaged";
    net.obstacle().map_or(Ok(()), Err)?;
    // An apply keeps files of any size, which must not be read into memory.
    let is_huge = |version: Option<ObservedVersion>| {
        let stored = version.and_then(|version| contents.blobs.path(version.id?).metadata().ok());
        stored.is_some_and(|found| found.len() > contents.limits.max_file_bytes)
    };
    if is_huge(net.before) || is_huge(net.after) {
        return Ok(Diff::Omitted(Missing::TooLarge.reason()));
    }
    let (before, after) = contents
        .read(net.before)
        .zip(contents.read(net.after))
        .ok_or(DAMAGED)?;
    Ok(if net.is_private {
        Diff::Omitted("git ignores it, so it may hold secrets")
    } else if is_filtered {
        Diff::Omitted("git filters or re-encodes it, so a patch of its bytes would not apply")
    } else if patch::is_too_large(&before, &after) {
        Diff::Omitted("it is a binary file of more than 4 MiB")
    } else {
        let (before, after) = (
            net.before
                .and_then(ObservedVersion::kept)
                .zip(Some(&before[..])),
            net.after
                .and_then(ObservedVersion::kept)
                .zip(Some(&after[..])),
        );
        Diff::Shown(
            patch::file_patch(
                net.path,
                before,
                after,
                deadline.min(Instant::now() + FILE_BUDGET),
            )
            .map_err(|_| DAMAGED)?,
        )
    })
}

fn filtered(root: &Path, changes: &[NetChange]) -> BTreeSet<RepoPath> {
    let paths: Vec<&RepoPath> = changes
        .iter()
        .filter(|net| net.is_own())
        .map(|net| net.path)
        .collect();
    let repository = (!paths.is_empty())
        .then(|| Repository::find(root, &Cancel::default()).ok()?)
        .flatten();
    let repository = repository.filter(|found| found.root == root);
    repository
        .and_then(|repository| conversions::filtered(&repository, &paths).ok())
        .unwrap_or_default()
}

/// Gives `None` unless both sides were kept.
fn stored_change(sides: &[Option<ObservedVersion>; 2]) -> Option<[Option<FileVersion>; 2]> {
    let is_kept = |version: &ObservedVersion| version.location == Location::Store;
    let are_kept = sides.iter().flatten().all(is_kept);
    are_kept.then(|| sides.map(|side| side.and_then(ObservedVersion::kept)))
}
