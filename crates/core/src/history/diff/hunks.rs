//! The hunks of one text file, as lines that are safe to draw.

use std::time::Instant;

use bstr::ByteSlice;
use itertools::Itertools;

use super::words;
use crate::change::hunks::{Line, LineDiff};
use crate::history::{DiffHunk, DiffLine, FileDiff};

const MAX_FILE_LINES: usize = 10_000;
const MAX_LINE_CHARACTERS: usize = 2000;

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

/// A reviewer must see what a terminal would act on or hide, so those characters become symbols.
pub fn visible(line: &[u8]) -> String {
    let (mut text, mut characters) = (String::new(), line.chars());
    for character in characters.by_ref().take(MAX_LINE_CHARACTERS) {
        match character {
            '\t' => text.push('\t'),
            // Unicode's control pictures, such as ␛, are in the order of the controls.
            '\0'..='\x1f' => text.extend(char::from_u32(0x2400 + u32::from(character))),
            '\x7f'..='\u{9f}'
            | '\u{200b}'
            | '\u{2028}'..='\u{202e}'
            | '\u{2066}'..='\u{2069}'
            | '\u{feff}' => text += &format!("<U+{:04X}>", u32::from(character)),
            _ => text.push(character),
        }
    }
    match characters.as_bytes().len() {
        0 => text,
        rest => format!("{text}… ({rest} more bytes)"),
    }
}
