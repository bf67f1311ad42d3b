//! The hunks of one text file, as lines that are safe to draw.

use std::time::Instant;

use bstr::ByteSlice;
use itertools::Itertools;

use super::words;
use crate::change::hunks::{Line, LineDiff};
use crate::history::visible::visible;
use crate::history::{DiffHunk, DiffLine, FileDiff};

const MAX_FILE_LINES: usize = 10_000;

/// Gives `file` the hunks between its `old` and `new` text, and their counts.
pub fn fill(file: &mut FileDiff, old: &[u8], new: &[u8], deadline: Instant) {
    let diff = LineDiff::new(old, new, deadline);
    (file.lines_added, file.lines_removed) = diff.counts();
    // Where every line ends in CR LF, the CR is no news.
    let hides_cr = [old, new].iter().all(|text| {
        let mut ends = text.find_iter("\n");
        ends.all(|end| text[..end].ends_with(b"\r"))
    });
    let draw = |Line { kind, number, text }: Line| {
        let text = text
            .strip_suffix(if hides_cr { &b"\r\n"[..] } else { b"\n" })
            .unwrap_or(text);
        DiffLine {
            kind,
            number: number as u64,
            parts: vec![visible(text)],
        }
    };
    let mut singles = diff.single_lines().into_iter().peekable();
    let (mut hunks, mut room, mut rest) = (Vec::new(), MAX_FILE_LINES, 0);
    for (range, mut all) in diff.hunks() {
        let mut lines: Vec<DiffLine> = all.by_ref().take(room).map(draw).collect();
        let mut single_lines =
            Vec::from_iter(singles.peeking_take_while(|single| range.covers(*single)));
        single_lines.truncate(room);
        room -= lines.len();
        rest += all.count();
        words::mark(&mut lines, deadline);
        hunks.extend((!lines.is_empty()).then(|| DiffHunk {
            header: range.header(),
            range,
            single_lines,
            lines,
            authors: None,
        }));
    }
    file.notes
        .extend((rest > 0).then(|| format!("the last {rest} lines are only in the patch")));
    file.hunks = Some(hunks);
}
