//! `<file>:<line>`: which hunks of a change are at some lines of the file as it is now.

use std::ops::{Range, RangeInclusive};
use std::path::Path;
use std::time::Instant;

use bstr::ByteSlice;

use super::hunks::{BUDGET, LineDiff, MAX_SELECTED_BYTES, Texts};
use super::plan::Planner;
use super::{Diff, FileVersion, Hunk};
use crate::Result;
use crate::base::error::fail;
use crate::base::path::RepoPath;
use crate::store::blobs::Blobs;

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

    /// The single lines of `diff` at this place of the file at `path` under `root`, which may have been edited
    /// since. Fails if there are none.
    pub fn pick(
        self,
        diff: Diff<FileVersion>,
        agent_dir: &Path,
        root: &Path,
        path: &RepoPath,
    ) -> Result<Vec<Hunk>> {
        let mut planner = Planner::new(agent_dir, root)?;
        planner.current(path, diff.hash())?;
        let current = &planner.finish().read(path, MAX_SELECTED_BYTES)?;
        let change = &Texts::read(diff, &Blobs::at(agent_dir))?;
        let (first, last) = match self {
            Self::Hunk(line) => (line, line),
            Self::Lines(first, last) => (first.min(last), first.max(last)),
        };
        let length = current.lines_with_terminator().count();
        if first == 0 || last > length.max(1) {
            fail!(Invalid, "the file has lines 1 to {length}");
        }
        let lines = first - 1..last;
        let picked = match self {
            Self::Hunk(_) => {
                let (diff, span) = (change.diff(), span(&edits_since(change, current), lines));
                let hunks = diff.hunks().map(|(hunk, _)| hunk);
                let hunks = Vec::from_iter(hunks.filter(|hunk| lies_in(*hunk, &span)));
                let singles = diff.single_lines().into_iter();
                singles
                    .filter(|single| hunks.iter().any(|hunk| hunk.covers(*single)))
                    .collect()
            }
            Self::Lines(..) => singles_in(change, current, &[lines]),
        };
        if picked.is_empty() {
            fail!(NotFound, "none of the changes is there");
        }
        Ok(picked)
    }
}

/// The single lines of `change` that are among the `lines` of the later text `current`, which count from zero.
pub fn singles_in(change: &Texts, current: &[u8], lines: &[Range<usize>]) -> Vec<Hunk> {
    let since = edits_since(change, current);
    let spans = Vec::from_iter(lines.iter().map(|lines| span(&since, lines.clone())));
    let mut singles = change.diff().single_lines();
    singles.retain(|single| spans.iter().any(|span| lies_in(*single, span)));
    singles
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
