//! Merging edits to neighbouring lines, which git's merge takes for a conflict.

use std::borrow::Cow;
use std::ops::Range;
use std::time::Instant;

use bstr::ByteSlice;
use itertools::Itertools;

use super::Hunk;
use super::hunks::{BUDGET, LineDiff, line_ending};

/// Lines of the base that one side has replaced.
struct Edit<'a> {
    hunk: Hunk,
    removed: &'a [&'a [u8]],
    added: &'a [&'a [u8]],
}

/// Makes both sides' edits to `base`. If some clash, it gives their lines in `ours`, counted from zero.
pub fn merge(base: &[u8], ours: &[u8], theirs: &[u8]) -> Result<Vec<u8>, Vec<Range<usize>>> {
    merge_edits(base, ours, theirs, false)
}

/// Does as [`merge`], and keeps what `theirs` inserts among lines that `ours` removes. It is for a caller
/// who knows that the inserted lines do not depend on those around them.
pub fn merge_keeping_insertions(base: &[u8], ours: &[u8], theirs: &[u8]) -> Option<Vec<u8>> {
    merge_edits(base, ours, theirs, true).ok()
}

fn merge_edits(
    base: &[u8],
    ours: &[u8],
    theirs: &[u8],
    keeps_insertions: bool,
) -> Result<Vec<u8>, Vec<Range<usize>>> {
    // The last newline is merged apart, since adding a line after an unended one does not change that one.
    let (texts, ending) = ([base, ours, theirs], line_ending(&[base, ours, theirs]));
    let is_unended = texts.map(|text| !text.is_empty() && !text.ends_with(b"\n"));
    let [base, ours, theirs] = [0, 1, 2].map(|side| match is_unended[side] {
        true => Cow::Owned([texts[side], ending].concat()),
        false => Cow::Borrowed(texts[side]),
    });
    let diffs = [&ours, &theirs].map(|side| LineDiff::new(&base, side, Instant::now() + BUDGET));
    let [mut our_edits, their_edits] = diffs.each_ref().map(edits);
    if keeps_insertions {
        our_edits = our_edits.into_iter().flat_map(Edit::line_by_line).collect();
    }

    let clashes = our_edits.iter().filter_map(|our| {
        let first = their_edits.partition_point(|their| their.hunk.old().end < our.hunk.old_start);
        let mut touching = (their_edits[first..].iter())
            .take_while(|their| their.hunk.old_start <= our.hunk.old().end);
        (touching.any(|their| our.clashes_with(their))).then(|| our.hunk.replacement())
    });
    let clashes = clashes.collect_vec();
    if !clashes.is_empty() {
        return Err(clashes);
    }

    let lines = base.lines_with_terminator().collect_vec();
    let place = |edit: &Edit| (edit.hunk.old_start, edit.hunk.old_lines);
    let all = (our_edits.iter()).merge_by(&their_edits, |our, their| place(our) <= place(their));
    let (mut merged, mut taken) = (Vec::<&[u8]>::new(), 0);
    for edit in all.dedup_by(|left, right| left.is_same(right)) {
        merged.extend(lines[taken..edit.hunk.old_start].iter().chain(edit.added));
        taken = edit.hunk.old().end;
    }
    merged.extend(&lines[taken..]);
    let mut text = merged.concat();
    if is_unended[if is_unended[0] == is_unended[1] { 2 } else { 1 }] {
        let unended = text.strip_suffix(ending).or(text.strip_suffix(b"\n"));
        text.truncate(unended.map_or(0, <[u8]>::len));
    }
    Ok(text)
}

fn edits<'a>(diff: &'a LineDiff) -> Vec<Edit<'a>> {
    let edit = |hunk| {
        let [removed, added] = diff.sides(hunk);
        Edit {
            hunk,
            removed,
            added,
        }
    };
    diff.runs().into_iter().map(edit).collect()
}

impl Edit<'_> {
    /// An edit that only removes lines, as one edit for each. Any other stays whole.
    fn line_by_line(self) -> Vec<Self> {
        if !self.added.is_empty() {
            return vec![self];
        }
        let single = |(old_start, removed)| Self {
            hunk: Hunk {
                old_start,
                old_lines: 1,
                ..self.hunk
            },
            removed,
            added: self.added,
        };
        self.hunk
            .old()
            .zip(self.removed.chunks(1))
            .map(single)
            .collect()
    }

    fn is_same(&self, other: &Self) -> bool {
        self.hunk.old() == other.hunk.old() && self.added == other.added
    }

    /// Whether it cannot be made along with `other`, which it overlaps or is next to.
    fn clashes_with(&self, other: &Self) -> bool {
        let (left, right) = (self.hunk.old(), other.hunk.old());
        // Two insertions at one place have no right order.
        let overlaps = left == right || (left.start < right.end && right.start < left.end);
        // Both sides may have made one change, which their diffs put a line apart. It must not be made twice.
        let repeats =
            shares_lines(self.added, other.added) || shares_lines(self.removed, other.removed);
        !self.is_same(other) && (overlaps || repeats)
    }
}

/// Whether the shorter run of lines is a part of the longer.
fn shares_lines(left: &[&[u8]], right: &[&[u8]]) -> bool {
    let (short, long) = if left.len() < right.len() {
        (left, right)
    } else {
        (right, left)
    };
    let framed = |lines: &[&[u8]]| [&b"\n"[..], &lines.concat()].concat();
    !short.is_empty() && framed(long).contains_str(framed(short))
}

#[cfg(test)]
mod tests {
    #[test]
    fn neighbours_merge_and_real_clashes_do_not() {
        for (base, ours, theirs, expected) in [
            ("h A ", "h A B ", "h ", Ok("h B ")),
            ("h A B ", "h B ", "h A b ", Ok("h b ")),
            ("a b ", "A b ", "a B ", Ok("A B ")),
            ("a b ", "a x b ", "a B ", Ok("a x B ")),
            ("h A", "h A B", "h", Ok("h B")),
            ("a b c d ", "A b c D ", "a B c D ", Ok("A B c D ")),
            ("h A ", "h A2 ", "h ", Err((1, 2))),
            ("a ", "a x ", "a y ", Err((1, 2))),
            ("a b c ", "a x b c ", "c ", Err((1, 2))),
            ("a b ", "A x b ", "a x b ", Err((0, 2))),
            ("a b ", "b ", "A b ", Err((0, 0))),
        ] {
            for ending in ["\n", "\r\n"] {
                let text = |words: &str| words.replace(' ', ending).into_bytes();
                let merged = super::merge(&text(base), &text(ours), &text(theirs));
                let merged = merged.map_err(|lines| (lines[0].start, lines[0].end));
                assert_eq!(merged, expected.map(text), "{base}| {ours}| {theirs}");
            }
        }
    }
}
