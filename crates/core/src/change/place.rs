//! `<file>:<line>`: which hunks of a change are at some lines of the file as it is now.

use std::ops::{Range, RangeInclusive};
use std::time::Instant;

use bstr::ByteSlice;

use super::Hunk;
use super::hunks::{BUDGET, LineDiff, Texts};
use crate::Result;
use crate::base::error::fail;

/// Lines of a file as it is now, counted from one.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Place {
    /// `:12`, which means the whole hunk that is there.
    Hunk(usize),
    /// `:12-14`, which means only the changes to those lines.
    Lines(usize, usize),
}

impl Place {
    /// Splits a name such as `src/cart.js:12` into its file and its place. Gives `None` if it ends in no place.
    pub fn split(name: &str) -> Option<(&str, Self)> {
        let (file, lines) = name.rsplit_once(':')?;
        let place = match lines.split_once('-') {
            Some((first, last)) => Self::Lines(first.parse().ok()?, last.parse().ok()?),
            None => Self::Hunk(lines.parse().ok()?),
        };
        Some((file, place))
    }

    /// The hunks of `change` at this place of `current`, which may have been edited since. Fails if there are none.
    pub fn pick(self, change: &Texts, current: &[u8]) -> Result<Vec<Hunk>> {
        let (first, last) = match self {
            Self::Hunk(line) => (line, line),
            Self::Lines(first, last) => (first.min(last), first.max(last)),
        };
        let length = current.lines_with_terminator().count();
        if first == 0 || last > length.max(1) {
            fail!(Invalid, "the file has lines 1 to {length}");
        }
        let (diff, since) = (change.diff(), edits_since(change, current));
        let span = span(&since, first - 1..last);
        let picked: Vec<Hunk> = match self {
            Self::Hunk(_) => {
                let hunks = diff.hunks().map(|(hunk, _)| hunk);
                hunks.filter(|hunk| lies_in(*hunk, &span)).collect()
            }
            Self::Lines(..) => {
                let singles = diff.single_lines().into_iter();
                singles.filter(|hunk| lies_in(*hunk, &span)).collect()
            }
        };
        if picked.is_empty() {
            fail!(NotFound, "none of the changes is there");
        }
        Ok(picked)
    }
}

/// Whether `change` made any of the `lines` of `current`, which count from zero, or removed lines next to them.
pub fn touches(change: &Texts, current: &[u8], lines: &[Range<usize>]) -> bool {
    let (runs, since) = (change.diff().runs(), edits_since(change, current));
    lines.iter().any(|lines| {
        let span = span(&since, lines.clone());
        let with_edges = span.start() & !1..=span.end().next_multiple_of(2);
        runs.iter().any(|run| lies_in(*run, &with_edges))
    })
}

fn edits_since(change: &Texts, current: &[u8]) -> Vec<Hunk> {
    LineDiff::new(&change.new, current, Instant::now() + BUDGET).runs()
}

/// Where the current `lines` were before the edits `since`. Removed lines have a place too, so positions
/// count in halves: `2n` is the gap before line `n`, and `2n + 1` is that line.
fn span(since: &[Hunk], lines: Range<usize>) -> RangeInclusive<usize> {
    let earlier = |line: usize| match since.iter().rfind(|edit| edit.new_start <= line) {
        Some(edit) if edit.replacement().contains(&line) => 2 * edit.old_start..=2 * edit.old().end,
        edit => {
            let line = edit.map_or(line, |edit| line - edit.replacement().end + edit.old().end);
            2 * line + 1..=2 * line + 1
        }
    };
    let first = *earlier(lines.start).start();
    match lines.is_empty() {
        // Whatever has been removed from this gap was in it.
        true => {
            (lines.start.checked_sub(1)).map_or(0, |above| earlier(above).end().next_multiple_of(2))
                ..=first & !1
        }
        false => first..=*earlier(lines.end - 1).end(),
    }
}

fn lies_in(hunk: Hunk, span: &RangeInclusive<usize>) -> bool {
    let (start, end) = (2 * hunk.new_start, 2 * hunk.replacement().end);
    let (first, last) = match hunk.new_lines {
        0 => (start, end),
        _ => (start + 1, end - 1),
    };
    first <= *span.end() && *span.start() <= last
}
