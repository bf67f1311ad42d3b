//! A receipt's changes laid out for review, from the stored versions of its files.

mod generated;
mod hunks;
mod words;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::time::{Duration, Instant};

use super::{FileDiff, HistoryEntry, ReceiptDiff};
use crate::Result;
use crate::change::FileVersion;
use crate::change::patch::is_binary;
use crate::disk::FileKind;
use crate::receipt::records::{Edit, StoredReceipt};
use crate::receipt::{Attribution, ReceiptFile};
use crate::store::blobs::Blobs;

/// Once a diff has this many lines, further files come without their hunks.
const MAX_LINES: usize = 20_000;
/// How long to look for the shortest hunks and the changed words, in all.
const BUDGET: Duration = Duration::from_secs(2);

pub fn of(stored: &StoredReceipt, entry: HistoryEntry, blobs: &Blobs) -> ReceiptDiff {
    let receipt = &stored.receipt;
    // What the patch leaves out, such as the content of an ignored file, is left out here too.
    let omitted: BTreeSet<&str> = receipt
        .files
        .iter()
        .filter(|file| file.omitted.is_some())
        .map(|file| file.path.as_str())
        .collect();
    let edits = stored
        .edits
        .iter()
        .map(|edit| (edit.path.to_string(), edit));
    let edits: BTreeMap<String, &Edit> = edits
        .filter(|(path, _)| !omitted.contains(path.as_str()))
        .collect();
    let diffs = edits
        .values()
        .map(|edit| {
            (
                edit.path.clone(),
                crate::change::Diff {
                    before: edit.before,
                    after: edit.after,
                },
            )
        })
        .collect();
    let known = edits
        .values()
        .filter_map(|edit| Some((edit.moved_from.as_ref()?, &edit.path)));
    let renames: BTreeMap<String, String> = crate::change::moves::pair(&diffs, known, blobs)
        .iter()
        .map(|(new, old)| (new.to_string(), old.to_string()))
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
            [source.before, edit.after],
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
    sides: [Option<FileVersion>; 2],
    may_guess_generated: bool,
    blobs: &Blobs,
    deadline: Instant,
) -> Result<()> {
    let [old, new] = sides.map(|side| side.map_or(Ok(Vec::new()), |side| blobs.read(side.id)));
    let (old, new) = (old?, new?);
    file.notes.extend(kind_note(sides));
    if is_binary(&old) || is_binary(&new) {
        let sizes = format!("binary: {} to {} bytes", old.len(), new.len());
        file.notes.extend((old != new).then_some(sizes));
        (file.lines_added, file.lines_removed) = (0, 0);
        return Ok(());
    }
    // A marker that the task itself put on a written file must not hide its other changes.
    let original = if sides[0].is_some() { &old } else { &new };
    file.is_generated |= may_guess_generated && generated::has_marker(original);
    hunks::fill(file, &old, &new, deadline);
    Ok(())
}

fn kind_note(sides: [Option<FileVersion>; 2]) -> Option<String> {
    let is_link = sides.map(|side| side.map(|side| side.kind == FileKind::Symlink));
    match (is_link, sides) {
        ([Some(false), Some(true)], _) => Some("a file became a symlink".into()),
        ([Some(true), Some(false)], _) => Some("a symlink became a file".into()),
        _ if is_link.contains(&Some(true)) => Some("symlink".into()),
        (_, [Some(old), Some(new)]) if old.mode != new.mode => {
            Some(format!("mode {:o} to {:o}", old.mode, new.mode))
        }
        _ => None,
    }
}
