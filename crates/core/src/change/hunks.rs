//! The lines in which two texts differ, and taking only some of those differences.

use std::cmp::Reverse;
use std::ops::Range;
use std::time::{Duration, Instant};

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
pub const MAX_SELECTED_BYTES: u64 = 64 << 20;
/// How long to look for the shortest diff of a file that is merged, or whose hunks are chosen.
pub const BUDGET: Duration = Duration::from_secs(2);
/// How many new lines are tried as the partner of one old line.
const MAX_COMPARED_LINES: usize = 50;

/// A run of a file's old lines, and the new lines that replace it. Lines count from zero.
#[apply(record)]
#[derive(Copy, Eq, PartialOrd, Ord)]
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
    /// The lines that it covers in the old text.
    pub(crate) fn old(self) -> Range<usize> {
        self.old_start..self.old_start.saturating_add(self.old_lines)
    }

    /// The lines that it covers in the new text.
    pub(crate) fn replacement(self) -> Range<usize> {
        self.new_start..self.new_start.saturating_add(self.new_lines)
    }

    /// Whether it covers a line of `single`, which is one of [`LineDiff::single_lines`].
    pub(crate) fn covers(self, single: Self) -> bool {
        (single.old_lines > 0 && self.old().contains(&single.old_start))
            || (single.new_lines > 0 && self.replacement().contains(&single.new_start))
    }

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

    /// Each run of changed lines, without the lines around it.
    pub fn runs(&self) -> Vec<Hunk> {
        let (mut runs, mut end) = (Vec::<Hunk>::new(), (0, 0));
        for operation in self.groups.iter().flatten() {
            let (tag, old, new) = operation.as_tag_tuple();
            if tag == DiffTag::Equal {
                end = (old.end, new.end);
                continue;
            }
            // A deletion and an insertion in a row are one run. Their own empty sides are not always in order.
            let earlier = runs.pop_if(|run| run.old().end == end.0);
            let (old_start, new_start) = earlier.map_or(end, |run| (run.old_start, run.new_start));
            end = (end.0 + old.len(), end.1 + new.len());
            runs.push(Hunk {
                old_start,
                old_lines: end.0 - old_start,
                new_start,
                new_lines: end.1 - new_start,
            });
        }
        runs
    }

    /// The smallest parts that can be chosen, in order: each is one line that was added, removed or changed.
    pub fn single_lines(&self) -> Vec<Hunk> {
        let runs = self.runs().into_iter();
        runs.flat_map(|run| split(run, &self.old, &self.new))
            .collect()
    }

    /// The lines that `hunk` removes, and those that it adds.
    pub fn sides(&self, hunk: Hunk) -> [&[&'a [u8]]; 2] {
        [&self.old[hunk.old()], &self.new[hunk.replacement()]]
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

/// A change's two texts. A side without a file is empty.
pub struct Texts {
    pub old: Vec<u8>,
    pub new: Vec<u8>,
}

impl Texts {
    /// Fails unless the change is one of lines.
    pub fn read(diff: Diff<FileVersion>, blobs: &Blobs) -> Result<Self> {
        let read = |side: Option<FileVersion>| {
            side.map_or(Ok(Vec::new()), |side| {
                read_stored(blobs, side.id, MAX_SELECTED_BYTES)
            })
        };
        let (old, new) = (read(diff.before)?, read(diff.after)?);
        if diff.sides().any(FileVersion::is_symlink) || !is_text(&old) || !is_text(&new) {
            fail!(
                Invalid,
                "its change is not shown as lines, so it has no hunks to choose from"
            );
        }
        Ok(Self { old, new })
    }

    pub fn diff(&self) -> LineDiff<'_> {
        LineDiff::new(&self.old, &self.new, Instant::now() + BUDGET)
    }

    /// The old text with only these hunks' changes made to it.
    pub fn with(&self, hunks: &[Hunk]) -> Result<Vec<u8>> {
        let [old, new] =
            [&self.old, &self.new].map(|text| text.lines_with_terminator().collect::<Vec<_>>());
        let mut hunks = hunks.to_vec();
        hunks.sort_by_key(|hunk| (hunk.old_start, hunk.new_start));
        let (mut lines, mut taken) = (Vec::<&[u8]>::new(), 0);
        for hunk in hunks {
            let kept = old
                .get(taken..hunk.old_start)
                .filter(|_| hunk.old().end <= old.len());
            let Some((kept, added)) = kept.zip(new.get(hunk.replacement())) else {
                fail!(
                    Invalid,
                    "a hunk overlaps another, or lies past the file's end"
                );
            };
            lines.extend(kept.iter().chain(added));
            taken = hunk.old().end;
        }
        lines.extend(&old[taken..]);
        let (mut text, ending) = (Vec::new(), line_ending(&[&self.old, &self.new]));
        for line in lines {
            // A last line without a newline may no longer be the last.
            if !text.is_empty() && !text.ends_with(b"\n") {
                text.extend(ending);
            }
            text.extend(line);
        }
        Ok(text)
    }
}

/// Whether these bytes can be split into hunks.
pub fn is_text(bytes: &[u8]) -> bool {
    !is_binary(bytes) && count_lines(bytes) <= MAX_LINES
}

/// The line ending that these versions of a file use.
pub fn line_ending(texts: &[&[u8]]) -> &'static [u8] {
    match texts.iter().any(|text| text.contains_str("\r\n")) {
        true => b"\r\n",
        false => b"\n",
    }
}

/// Stores `text` as a version with the kind and the mode of `like`.
pub fn store(text: &[u8], like: FileVersion, blobs: &Blobs) -> Result<FileVersion> {
    let id = blob_id(like.id.kind(), text);
    blobs.put(id, text, u64::MAX)?;
    Ok(FileVersion { id, ..like })
}

/// The part of `diff` that `hunks` name. Its new version is put in the store.
pub fn select(diff: Diff<FileVersion>, hunks: &[Hunk], blobs: &Blobs) -> Result<Diff<FileVersion>> {
    let texts = Texts::read(diff, blobs)?;
    let text = texts.with(hunks)?;
    let after = match diff.before.or(diff.after) {
        _ if text == texts.new => diff.after,
        Some(like) if text != texts.old => Some(store(&text, like, blobs)?),
        _ => diff.before,
    };
    Ok(Diff::new(diff.before, after))
}

/// Splits a run of changed lines into hunks of at most one old and one new line. An old line goes with the
/// new line that it is most like, so that rejecting a changed line brings its old text back.
fn split(run: Hunk, old: &[&[u8]], new: &[&[u8]]) -> Vec<Hunk> {
    if run.old_lines > run.new_lines {
        let reversed = split(run.reversed(), new, old).into_iter();
        return reversed.map(Hunk::reversed).collect();
    }
    let single = |old_start, old_lines, new_start| Hunk {
        old_start,
        old_lines,
        new_start,
        new_lines: 1,
    };
    let (mut singles, mut next) = (Vec::new(), run.new_start);
    for line in run.old() {
        let latest = run.replacement().end - (run.old().end - line);
        let partner = (next..=latest)
            .take(MAX_COMPARED_LINES)
            .min_by_key(|other| Reverse(likeness(old[line], new[*other])))
            .unwrap_or(next);
        singles.extend((next..partner).map(|added| single(line, 0, added)));
        singles.push(single(line, 1, partner));
        next = partner + 1;
    }
    singles.extend((next..run.replacement().end).map(|added| single(run.old().end, 0, added)));
    singles
}

/// How many bytes two lines share at their starts and their ends, apart from blanks there.
fn likeness(left: &[u8], right: &[u8]) -> usize {
    let (left, right) = (left.trim_ascii().iter(), right.trim_ascii().iter());
    let is_same = |(left, right): &(&u8, &u8)| left == right;
    let starts = left.clone().zip(right.clone()).take_while(is_same);
    starts.count() + left.rev().zip(right.rev()).take_while(is_same).count()
}
