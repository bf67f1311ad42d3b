//! The three-way merge: making a recorded change to a file that may have changed since.

use std::ops::Range;

use git2::{MergeFileInput, MergeFileOptions};
use gix_hash::ObjectId;

use super::{Diff, FileVersion, count_lines, neighbours};
use crate::base::debug_log::log_error;
use crate::base::json::{apply, kebab_choice};
use crate::base::path::{RepoPath, some_of};
use crate::disk::{FileKind, blob_id};
use crate::git::library;
use crate::{Code, Result};

/// The most memory that one merge may need. libgit2 crashes when an allocation fails.
const MAX_MEMORY: usize = 512 << 20;
/// What a merge needs for each byte and each line of its three inputs, rounded up from measurements.
const MEMORY_PER_BYTE: usize = 4;
const MEMORY_PER_LINE: usize = 200;
/// No larger file can take part in a merge.
pub const MAX_MERGED_BYTES: u64 = (MAX_MEMORY / MEMORY_PER_BYTE / 2) as u64;

/// What to do if some files conflict.
#[apply(kebab_choice)]
#[derive(Default)]
pub enum OnConflict {
    /// Change nothing.
    #[default]
    Stop,
    /// Write both sides between conflict markers. Files that cannot hold markers are left out.
    Markers,
    /// Change the other files, and leave those that conflict out.
    Skip,
}

/// Why a change cannot be made to a file as it is now.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum Conflict {
    /// It holds those lines of the file as it is now, counted from zero.
    #[error("a later edit touches the same lines, at {}", line_numbers(.0))]
    SameLines(Vec<Range<usize>>),
    #[error("another file has taken its place")]
    BothAdded,
    #[error("it has been deleted since, or a symlink now leads to it")]
    Deleted,
    #[error("it has been edited since, and would be deleted")]
    Edited,
    #[error("it has been replaced since, and a symlink cannot be merged")]
    Symlink,
    #[error("it has changed since, and a binary file cannot be merged")]
    Binary,
    #[error("it has changed since, and is too large to merge")]
    TooLarge,
    #[error("it has changed since, and the content that a merge needs is missing or damaged")]
    MissingContent,
    #[error("{0} is in its way")]
    Obstructed(RepoPath),
    #[error("it would move to {0}, which conflicts")]
    HalfOfMove(RepoPath),
}

impl Conflict {
    /// Whether both sides can be written between conflict markers.
    pub fn can_mark(&self) -> bool {
        matches!(self, Self::SameLines(_) | Self::BothAdded)
    }
}

/// As in `3, 7-9`. Where lines were deleted, it names the one before.
fn line_numbers(ranges: &[Range<usize>]) -> String {
    let name = |lines: &Range<usize>| match lines.len() {
        0 | 1 => lines.end.max(1).to_string(),
        _ => format!("{}-{}", lines.start + 1, lines.end),
    };
    some_of(&Vec::from_iter(ranges.iter().map(name)), 5)
}

/// A file with the change made to it.
pub struct Merged {
    pub version: Option<FileVersion>,
    /// The bytes of `version`, if they are new. The caller stores them.
    pub bytes: Option<Vec<u8>>,
    /// The conflict whose two sides `bytes` holds between markers.
    pub marked: Option<Conflict>,
}

/// Makes the change `diff` to the file `current`. `read` gives a content unless it is larger than a limit.
pub fn merge(
    diff: Diff<FileVersion>,
    current: Option<FileVersion>,
    read: impl Fn(ObjectId, u64) -> Result<Vec<u8>>,
) -> std::result::Result<Merged, Conflict> {
    merge_labelled(diff, current, "change", read)
}

/// Does as [`merge`], and calls the change's side `label` in conflict markers.
pub fn merge_labelled(
    diff: Diff<FileVersion>,
    current: Option<FileVersion>,
    label: &str,
    read: impl Fn(ObjectId, u64) -> Result<Vec<u8>>,
) -> std::result::Result<Merged, Conflict> {
    let Diff { before, after } = diff;
    let is_same = |left: Option<FileVersion>, right: Option<FileVersion>| match (left, right) {
        (Some(left), Some(right)) => left.same_content(right),
        (left, right) => left.is_none() && right.is_none(),
    };
    let whole = |version: Option<FileVersion>| {
        Ok(Merged {
            version: version.map(|version| with_merged_mode(version, diff, current)),
            bytes: None,
            marked: None,
        })
    };
    if is_same(current, before) {
        return whole(after);
    }
    if is_same(current, after) || is_same(before, after) {
        return whole(current);
    }
    let ours = current.ok_or(Conflict::Deleted)?;
    let theirs = after.ok_or(Conflict::Edited)?;
    if diff.sides().chain(current).any(FileVersion::is_symlink) {
        return Err(Conflict::Symlink);
    }

    let mut memory = 0;
    let mut read = |version: FileVersion| {
        let bytes = read(version.id, MAX_MERGED_BYTES).map_err(|error| {
            log_error("reading a file to merge", &error);
            match error.code {
                Code::Limit => Conflict::TooLarge,
                _ => Conflict::MissingContent,
            }
        })?;
        memory += bytes.len() * MEMORY_PER_BYTE + count_lines(&bytes) * MEMORY_PER_LINE;
        match (bytes.contains(&0), memory > MAX_MEMORY) {
            (true, _) => Err(Conflict::Binary),
            (_, true) => Err(Conflict::TooLarge),
            _ => Ok(bytes),
        }
    };
    let base = before.map(&mut read).transpose()?.unwrap_or_default();
    let (bytes, clash) = merge_text(&base, &read(ours)?, &read(theirs)?, label)?;
    let id = blob_id(diff.hash(), &bytes);
    Ok(Merged {
        version: Some(with_merged_mode(
            FileVersion { id, ..theirs },
            diff,
            current,
        )),
        bytes: Some(bytes),
        marked: match before {
            None => Some(Conflict::BothAdded),
            Some(_) => clash,
        },
    })
}

/// The permissions `current`, with the bits that `diff` changes set as it leaves them.
pub fn merge_mode(diff: Diff<u32>, current: u32) -> u32 {
    match (diff.before, diff.after) {
        (Some(before), Some(after)) => {
            let changed = before ^ after;
            (current & !changed) | (after & changed)
        }
        _ => current,
    }
}

/// Gives `wanted` the permissions of `current`, but for the bits that the change alters.
fn with_merged_mode(
    wanted: FileVersion,
    diff: Diff<FileVersion>,
    current: Option<FileVersion>,
) -> FileVersion {
    let Some(current) = current else {
        return wanted;
    };
    if current.is_symlink() || wanted.is_symlink() {
        // A symlink has no permissions of its own.
        return if current.same_content(wanted) {
            current
        } else {
            wanted
        };
    }
    let mode_of =
        |side: Option<FileVersion>| side.filter(|side| !side.is_symlink()).map(|side| side.mode);
    let mode = merge_mode(
        Diff::new(mode_of(diff.before), mode_of(diff.after)),
        current.mode,
    );
    let kind = match mode {
        _ if mode == current.mode => current.kind,
        _ if mode & 0o100 == 0 => FileKind::File,
        _ => FileKind::Executable,
    };
    FileVersion {
        kind,
        mode,
        ..wanted
    }
}

/// Gives the merged text, and the conflict if that took markers.
fn merge_text(
    base: &[u8],
    ours: &[u8],
    theirs: &[u8],
    label: &str,
) -> std::result::Result<(Vec<u8>, Option<Conflict>), Conflict> {
    let inputs = [base, ours, theirs].map(|bytes| {
        let mut input = MergeFileInput::new();
        input.content(bytes);
        input
    });
    library::start();
    let mut options = MergeFileOptions::new();
    options.our_label("yours").their_label(label);
    let merged = git2::merge_file(&inputs[0], &inputs[1], &inputs[2], Some(&mut options))
        .map_err(|_| Conflict::TooLarge)?;
    if merged.is_automergeable() {
        return Ok((merged.content().to_vec(), None));
    }
    // By now libgit2 has freed its tables, which are larger than those of this second pass.
    Ok(match neighbours::merge(base, ours, theirs) {
        Ok(text) => (text, None),
        Err(lines) => (merged.content().to_vec(), Some(Conflict::SameLines(lines))),
    })
}
