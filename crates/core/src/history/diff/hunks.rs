//! The hunks of one text file, as lines that are safe to draw.

use std::time::Instant;

use bstr::ByteSlice;

use super::words;
use crate::change::patch::FilePatch;
use crate::history::{DiffHunk, DiffLine, DiffLineKind, FileDiff};

const MAX_FILE_LINES: usize = 10_000;
const MAX_LINE_CHARACTERS: usize = 2000;

pub fn fill(file: &mut FileDiff, old: &[u8], new: &[u8], deadline: Instant) {
    let mut patch = FilePatch::default();
    if old != new {
        patch.add_hunks(old, new, deadline);
    }
    (file.lines_added, file.lines_removed) = (patch.lines_added, patch.lines_removed);
    // Where every line ends in CR LF, the CR is no news.
    let hides_cr = [old, new].iter().all(|text| {
        let mut ends = text.find_iter("\n");
        ends.all(|end| text[..end].ends_with(b"\r"))
    });

    let (mut hunks, mut numbers) = (Vec::<DiffHunk>::new(), [0, 0]);
    let mut lines = patch.text.split_str("\n").filter(|line| !line.is_empty());
    for line in lines.by_ref().take(MAX_FILE_LINES) {
        let (kind, number) = match line[0] {
            b'@' => {
                let header = line.to_str_lossy().into_owned();
                numbers = ['-', '+'].map(|sign| first_number(&header, sign));
                hunks.push(DiffHunk {
                    header,
                    lines: Vec::new(),
                });
                continue;
            }
            b'-' => (DiffLineKind::Removed, numbers[0]),
            b'+' => (DiffLineKind::Added, numbers[1]),
            b' ' => (DiffLineKind::Context, numbers[1]),
            _ => continue,
        };
        numbers[0] += u64::from(kind != DiffLineKind::Added);
        numbers[1] += u64::from(kind != DiffLineKind::Removed);
        let text = &line[1..];
        let text = text
            .strip_suffix(b"\r")
            .filter(|_| hides_cr)
            .unwrap_or(text);
        if let Some(hunk) = hunks.last_mut() {
            hunk.lines.push(DiffLine {
                kind,
                number,
                parts: vec![visible(text)],
            });
        }
    }
    for hunk in &mut hunks {
        words::mark(&mut hunk.lines, deadline);
    }

    let lacks_newline = |text: &[u8]| !text.is_empty() && !text.ends_with(b"\n");
    let is_link = file.notes.iter().any(|note| note.contains("symlink"));
    match [old, new].map(lacks_newline) {
        [false, true] if !is_link => file.notes.push("no newline at the end".into()),
        [true, false] if !is_link && !new.is_empty() => {
            file.notes.push("now ends with a newline".into());
        }
        _ => {}
    }
    let rest = lines.count();
    file.notes
        .extend((rest > 0).then(|| format!("the last {rest} lines are only in the patch")));
    file.hunks = Some(hunks);
}

/// The line number that follows `sign` in a hunk's header.
fn first_number(header: &str, sign: char) -> u64 {
    let range = header.split(' ').find_map(|word| word.strip_prefix(sign));
    range
        .and_then(|range| range.split(',').next()?.parse().ok())
        .unwrap_or_default()
}

/// A reviewer must see what a terminal would act on or hide, so those characters become symbols.
fn visible(line: &[u8]) -> String {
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
