//! A receipt's changes laid out for review, from the stored versions of its files.

mod authors;
mod combined;
mod generated;
mod hunks;
mod words;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::time::{Duration, Instant};

use super::{FileDiff, HistoryEntry, ReceiptDiff};
use crate::Result;
use crate::base::path::RepoPath;
use crate::change::{Diff, FileVersion, is_binary, moves};
use crate::receipt::records::StoredReceipt;
use crate::receipt::{Attribution, ReceiptFile};
use crate::store::blobs::Blobs;
pub(super) use combined::of_combined;

/// Once a diff has this many lines, further files come without their hunks.
const MAX_LINES: usize = 20_000;
/// How long to look for the shortest hunks and the changed words, in all.
const BUDGET: Duration = Duration::from_secs(2);

pub fn of_receipt(stored: &StoredReceipt, entry: HistoryEntry, blobs: &Blobs) -> ReceiptDiff {
    let files = stored
        .edits
        .iter()
        .map(|(path, edit)| (path.clone(), edit.step.diff));
    let moves = stored
        .edits
        .iter()
        .filter_map(|(path, edit)| Some((edit.moved_from.as_ref()?, path)));
    of(entry, files.collect(), moves.collect(), blobs)
}

/// Lays out the `changes` behind `entry`. `moves` are the renames that are known, each from old to new.
pub fn of(
    entry: HistoryEntry,
    mut changes: BTreeMap<RepoPath, Diff<FileVersion>>,
    moves: Vec<(&RepoPath, &RepoPath)>,
    blobs: &Blobs,
) -> ReceiptDiff {
    let receipt = &entry.receipt;
    // What the patch leaves out, such as the content of a private file, is left out here too.
    let omitted = receipt.files.iter().filter(|file| file.omitted.is_some());
    let omitted: BTreeSet<&String> = omitted.map(|file| &file.path).collect();
    changes.retain(|path, _| !omitted.contains(&path.to_string()));
    let renames = moves::pair(&changes, moves.into_iter(), blobs).into_iter();
    let renames: BTreeMap<String, String> = renames
        .map(|(new, old)| (new.to_string(), old.to_string()))
        .collect();
    let edits: BTreeMap<String, _> = changes
        .iter()
        .map(|(path, diff)| (path.to_string(), *diff))
        .collect();
    let sources: BTreeSet<&String> = renames.values().collect();
    let asked: Option<BTreeSet<&String>> = entry.matched_files.as_ref().map(BTreeSet::from_iter);
    let is_shown = |file: &&ReceiptFile| {
        let mut paths = [&file.path].into_iter().chain(renames.get(&file.path));
        !sources.contains(&file.path)
            && asked
                .as_ref()
                .is_none_or(|asked| paths.any(|path| asked.contains(path)))
    };
    let shown: Vec<&ReceiptFile> = receipt.files.iter().filter(is_shown).collect();
    let declared = generated::declared(Path::new(&receipt.root), &shown);
    let mut files: Vec<FileDiff> = shown
        .iter()
        .map(|file| outline(file, renames.get(&file.path), &declared))
        .collect();

    let order = |file: &FileDiff| (!file.is_own, file.is_generated);
    files.sort_by_key(order);
    let (mut lines, deadline) = (0, Instant::now() + BUDGET);
    for file in &mut files {
        let Some(edit) = edits.get(&file.path) else {
            continue;
        };
        if lines >= MAX_LINES {
            file.hunks = None;
            continue;
        }
        let source = file.renamed_from.as_ref().map_or(edit, |path| &edits[path]);
        let may_guess = !declared.contains_key(&file.path);
        if let Err(error) = fill(
            file,
            Diff::new(source.before, edit.after),
            may_guess,
            blobs,
            deadline,
        ) {
            file.notes.push(format!("not shown: {}", error.message));
        }
        let hunks = file.hunks.iter().flatten();
        lines += hunks.map(|hunk| hunk.lines.len()).sum::<usize>();
    }
    files.sort_by_key(order);
    ReceiptDiff { entry, files }
}

/// All that can be said of a file without reading it.
fn outline(
    file: &ReceiptFile,
    renamed_from: Option<&String>,
    declared: &BTreeMap<String, bool>,
) -> FileDiff {
    let notes = [
        match file.attribution {
            Attribution::Certain => None,
            Attribution::Ambiguous => {
                Some("ambiguous: someone else may have made this change".into())
            }
            Attribution::External => Some("not by this task".into()),
        },
        file.reason
            .as_ref()
            .map(|why| format!("not restorable: {why}")),
        file.omitted.as_ref().map(|why| format!("not shown: {why}")),
    ];
    let by_name = || generated::has_generated_name(&file.path);
    FileDiff {
        path: file.path.clone(),
        renamed_from: renamed_from.cloned(),
        change: file.change,
        lines_added: file.lines_added,
        lines_removed: file.lines_removed,
        is_own: file.attribution != Attribution::External,
        is_generated: declared.get(&file.path).copied().unwrap_or_else(by_name),
        notes: notes.into_iter().flatten().collect(),
        hunks: Some(Vec::new()),
    }
}

fn fill(
    file: &mut FileDiff,
    diff: Diff<FileVersion>,
    may_guess_generated: bool,
    blobs: &Blobs,
    deadline: Instant,
) -> Result<()> {
    let read = |side: Option<FileVersion>| side.map_or(Ok(Vec::new()), |side| blobs.read(side.id));
    let (old, new) = (read(diff.before)?, read(diff.after)?);
    file.notes.extend(notes(diff, &old, &new));
    if is_binary(&old) || is_binary(&new) {
        let sizes = format!("binary: {} to {} bytes", old.len(), new.len());
        file.notes.extend((old != new).then_some(sizes));
        (file.lines_added, file.lines_removed) = (0, 0);
        return Ok(());
    }
    // A marker that the task itself put on a written file must not hide its other changes.
    let original = if diff.before.is_some() { &old } else { &new };
    file.is_generated |= may_guess_generated && generated::has_marker(original);
    hunks::fill(file, &old, &new, deadline);
    Ok(())
}

/// What the lines of a change do not show: its type, its mode and its last newline.
fn notes(diff: Diff<FileVersion>, old: &[u8], new: &[u8]) -> Vec<String> {
    let Diff { before, after } = diff.map(FileVersion::is_symlink);
    match (before, after) {
        (Some(false), Some(true)) => return vec!["a file became a symlink".into()],
        (Some(true), Some(false)) => return vec!["a symlink became a file".into()],
        (Some(true), _) | (_, Some(true)) => return vec!["symlink".into()],
        _ => {}
    }
    let modes = diff
        .before
        .zip(diff.after)
        .filter(|(old, new)| old.mode != new.mode);
    let mode = modes.map(|(old, new)| format!("mode {:o} to {:o}", old.mode, new.mode));
    let lacks_newline = |text: &[u8]| !text.is_empty() && !text.ends_with(b"\n");
    let newline = match [old, new].map(lacks_newline) {
        _ if is_binary(old) || is_binary(new) => None,
        [false, true] => Some("no newline at the end".into()),
        [true, false] if !new.is_empty() => Some("now ends with a newline".into()),
        _ => None,
    };
    mode.into_iter().chain(newline).collect()
}
