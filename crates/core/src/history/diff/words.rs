//! Marking the words that changed between removed lines and the lines that replace them.

use std::time::Instant;

use similar::{Algorithm, DiffTag};

use crate::change::DiffLineKind;
use crate::history::DiffLine;

/// A longer run of changed lines is a rewrite, in which marks would only be noise.
const MAX_RUN_LINES: usize = 200;
/// A line is marked only if at least this share of its text stayed.
const MIN_KEPT_SHARE: f64 = 0.3;

/// Splits each line, which must be in one part, at its changed words.
pub fn mark(lines: &mut [DiffLine], deadline: Instant) {
    let is_change = |line: &DiffLine| line.kind != DiffLineKind::Context;
    for run in lines.chunk_by_mut(|left, right| is_change(left) && is_change(right)) {
        let removed = run
            .iter()
            .take_while(|line| line.kind == DiffLineKind::Removed)
            .count();
        if removed == 0 || removed == run.len() || run.len() > MAX_RUN_LINES {
            continue;
        }
        let texts: Vec<String> = run.iter().map(|line| line.parts.concat() + "\n").collect();
        let [old, new] = [&texts[..removed], &texts[removed..]].map(|side| {
            side.iter()
                .flat_map(|text| tokens(text))
                .collect::<Vec<_>>()
        });
        let mut changed = vec![true; old.len() + new.len()];
        let operations =
            similar::capture_diff_slices_deadline(Algorithm::Myers, &old, &new, Some(deadline));
        for operation in operations
            .iter()
            .filter(|found| found.tag() == DiffTag::Equal)
        {
            changed[operation.old_range()].fill(false);
            changed[old.len()..][operation.new_range()].fill(false);
        }
        let all: Vec<(&str, bool)> = old.into_iter().chain(new).zip(changed).collect();
        for (line, tokens) in run.iter_mut().zip(all.split(|(token, _)| *token == "\n")) {
            if is_mostly_kept(tokens) {
                line.parts = parts(tokens);
            }
        }
    }
}

/// Words, runs of blanks, and each other character alone. Scripts without spaces go by character.
fn tokens(mut text: &str) -> impl Iterator<Item = &str> {
    let is_word = |found: char| found == '_' || (found.is_alphanumeric() && found < '\u{2e80}');
    let is_blank = |found: char| matches!(found, ' ' | '\t');
    // Accents, joiners, variation selectors and skin tones belong to the character before them.
    let is_attached = |found: char| matches!(found, '\u{300}'..='\u{36f}' | '\u{200d}' | '\u{fe0f}' | '\u{1f3fb}'..='\u{1f3ff}');
    std::iter::from_fn(move || {
        let first = text.chars().next()?;
        let continues = |found: char| {
            (is_word(first) && is_word(found))
                || (is_blank(first) && is_blank(found))
                || is_attached(found)
        };
        let rest = text[first.len_utf8()..].trim_start_matches(continues);
        let token = &text[..text.len() - rest.len()];
        text = rest;
        Some(token)
    })
}

fn is_mostly_kept(tokens: &[(&str, bool)]) -> bool {
    let size = |only_kept: bool| {
        let counted = tokens
            .iter()
            .filter(|(_, changed)| !(only_kept && *changed));
        counted.map(|(token, _)| token.trim().len()).sum::<usize>() as f64
    };
    size(true) >= size(false) * MIN_KEPT_SHARE
}

/// Unchanged and changed text by turns.
fn parts(tokens: &[(&str, bool)]) -> Vec<String> {
    let mut parts = vec![String::new()];
    for (index, (token, changed)) in tokens.iter().enumerate() {
        let in_mark = parts.len().is_multiple_of(2);
        let joins_marks = in_mark
            && token.trim().is_empty()
            && tokens.get(index + 1).is_some_and(|(_, changed)| *changed);
        match parts.last_mut() {
            Some(last) if in_mark == *changed || joins_marks => last.push_str(token),
            _ => parts.push((*token).into()),
        }
    }
    parts
}
