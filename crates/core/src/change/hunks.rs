//! The lines in which two texts differ, and taking only some of those differences.

use std::time::Instant;

use bstr::ByteSlice;
use similar::{Algorithm, DiffOp, DiffTag};

use super::{Diff, FileVersion, count_lines, is_binary, read_stored};
use crate::Result;
use crate::base::error::fail;
use crate::base::json::{apply, kebab_choice, record};
use crate::disk::blob_id;
use crate::store::blobs::Blobs;

const CONTEXT_LINES: usize = 3;
/// A diff takes about 100 bytes of memory for each line, and several are made at once.
pub const MAX_LINES: usize = 1_000_000;
const MAX_SELECTED_BYTES: u64 = 64 << 20;

/// A run of a file's old lines, and the new lines that replace it. Lines count from zero.
#[apply(record)]
#[derive(Copy)]
#[allow(missing_docs)]
pub struct Hunk {
    pub old_start: usize,
    pub old_lines: usize,
    pub new_start: usize,
    pub new_lines: usize,
}

/// What became of a line.
#[apply(kebab_choice)]
#[allow(missing_docs)]
pub enum DiffLineKind {
    Context,
    Added,
    Removed,
}

impl Hunk {
    /// The same hunk in the reversed change.
    pub(crate) fn reversed(self) -> Self {
        Self {
            old_start: self.new_start,
            old_lines: self.new_lines,
            new_start: self.old_start,
            new_lines: self.old_lines,
        }
    }

    /// As in a patch: `@@ -1,3 +1,4 @@`.
    pub(crate) fn header(self) -> String {
        let range = |start: usize, lines| match lines {
            0 => format!("{start},0"),
            1 => format!("{}", start + 1),
            _ => format!("{},{lines}", start + 1),
        };
        let old = range(self.old_start, self.old_lines);
        format!("@@ -{old} +{} @@", range(self.new_start, self.new_lines))
    }
}

/// One line of a hunk.
pub struct Line<'a> {
    pub kind: DiffLineKind,
    /// Its number in the new text, or in the old one if it was removed.
    pub number: usize,
    /// Its bytes, with its line ending if it has one.
    pub text: &'a [u8],
}

/// The difference between two texts.
pub struct LineDiff<'a> {
    old: Vec<&'a [u8]>,
    new: Vec<&'a [u8]>,
    groups: Vec<Vec<DiffOp>>,
}

impl<'a> LineDiff<'a> {
    /// After `deadline` the diff is still right, but may replace lines that a shorter one would keep.
    pub fn new(old: &'a [u8], new: &'a [u8], deadline: Instant) -> Self {
        let [old, new] = [old, new].map(|text| text.lines_with_terminator().collect::<Vec<_>>());
        // Most changes to a large file are small, and the lines around them need no diff.
        let is_same = |(left, right): &(_, _)| left == right;
        let start = old.iter().zip(&new).take_while(is_same).count();
        let ends = old[start..].iter().rev().zip(new[start..].iter().rev());
        let end = ends.take_while(is_same).count();
        let (old_end, new_end) = (old.len() - end, new.len() - end);
        let middle = similar::capture_diff_deadline(
            Algorithm::Myers,
            &old,
            start..old_end,
            &new,
            start..new_end,
            Some(deadline),
        );
        let equal = |old_index, new_index, len| {
            (len > 0).then_some(DiffOp::Equal {
                old_index,
                new_index,
                len,
            })
        };
        let operations = equal(0, 0, start).into_iter().chain(middle);
        let operations = operations.chain(equal(old_end, new_end, end)).collect();
        let groups = similar::group_diff_ops(operations, CONTEXT_LINES);
        Self { old, new, groups }
    }

    /// How many lines were added, and how many removed.
    pub fn counts(&self) -> (u64, u64) {
        let operations = self.groups.iter().flatten();
        let changed = operations.filter(|operation| operation.tag() != DiffTag::Equal);
        changed.fold((0, 0), |(added, removed), operation| {
            let (_, old, new) = operation.as_tag_tuple();
            (added + new.len() as u64, removed + old.len() as u64)
        })
    }

    /// Each hunk, with its lines.
    pub fn hunks(&self) -> impl Iterator<Item = (Hunk, impl Iterator<Item = Line<'a>>)> {
        self.groups.iter().map(|group| {
            let hunk = Hunk {
                old_start: group[0].old_range().start,
                old_lines: group.iter().map(|found| found.old_range().len()).sum(),
                new_start: group[0].new_range().start,
                new_lines: group.iter().map(|found| found.new_range().len()).sum(),
            };
            (hunk, group.iter().flat_map(|found| self.lines(found)))
        })
    }

    fn lines(&self, operation: &DiffOp) -> impl Iterator<Item = Line<'a>> {
        let (removed, kind, new) = match operation.as_tag_tuple() {
            (DiffTag::Equal, _, new) => (0..0, DiffLineKind::Context, new),
            (_, old, new) => (old, DiffLineKind::Added, new),
        };
        let line = |kind, side: &[&'a [u8]], index: usize| Line {
            kind,
            number: index + 1,
            text: side[index],
        };
        let removed = removed.map(move |index| line(DiffLineKind::Removed, &self.old, index));
        removed.chain(new.map(move |index| line(kind, &self.new, index)))
    }
}

/// The part of `diff` that `hunks` name. Its new version is put in the store.
pub fn select(diff: Diff<FileVersion>, hunks: &[Hunk], blobs: &Blobs) -> Result<Diff<FileVersion>> {
    let (Some(before), Some(after)) = (diff.before, diff.after) else {
        fail!(
            Invalid,
            "it was added or deleted, so it has no hunks to choose from"
        );
    };
    let old = read_stored(blobs, before.id, MAX_SELECTED_BYTES)?;
    let new = read_stored(blobs, after.id, MAX_SELECTED_BYTES)?;
    let is_text = |bytes: &[u8]| !is_binary(bytes) && count_lines(bytes) <= MAX_LINES;
    if before.is_symlink() || after.is_symlink() || !is_text(&old) || !is_text(&new) {
        fail!(
            Invalid,
            "its change is not shown as lines, so it has no hunks to choose from"
        );
    }
    let [old, new] = [&old, &new].map(|text| text.lines_with_terminator().collect::<Vec<_>>());
    let mut hunks = hunks.to_vec();
    hunks.sort_by_key(|hunk| hunk.old_start);
    let (mut lines, mut taken) = (Vec::<&[u8]>::new(), 0);
    for hunk in hunks {
        let old_end = hunk.old_start.saturating_add(hunk.old_lines);
        let kept = old
            .get(taken..hunk.old_start)
            .filter(|_| old_end <= old.len());
        let added = new.get(hunk.new_start..hunk.new_start.saturating_add(hunk.new_lines));
        let Some((kept, added)) = kept.zip(added) else {
            fail!(
                Invalid,
                "a hunk overlaps another, or lies past the file's end"
            );
        };
        lines.extend(kept.iter().chain(added));
        taken = old_end;
    }
    lines.extend(&old[taken..]);
    let bytes = lines.concat();
    let id = blob_id(diff.hash(), &bytes);
    blobs.put(id, &bytes, u64::MAX)?;
    Ok(Diff::new(Some(before), Some(FileVersion { id, ..before })))
}
