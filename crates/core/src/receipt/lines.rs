//! Comparing texts line by line, in a way that a formatter does not disturb.

use std::collections::{BTreeMap, BTreeSet};

use bstr::ByteSlice;
use memchr::memmem;
use rustc_hash::FxHashMap;

/// How many bytes are searched for the lines of one text that may only have been wrapped anew.
const MAX_SEARCHED_BYTES: usize = 64 << 20;

/// A line without what formatters change: spacing, quotes, commas, semicolons and parentheses.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Wording(Vec<u8>);

impl Wording {
    /// Each word and operator stands between spaces of its own, so that a search finds only whole ones.
    pub fn of(text: &[u8]) -> Self {
        let mut tokens = Vec::with_capacity(2 * text.len());
        for token in text.chunk_by(|left, right| is_in_word(left) && is_in_word(right)) {
            if !token[0].is_ascii_whitespace() && !b"\"'`,;()".contains(&token[0]) {
                tokens.push(b' ');
                tokens.extend(token);
                tokens.push(b' ');
            }
        }
        Self(tokens)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether it holds more than punctuation.
    pub fn has_words(&self) -> bool {
        self.0.iter().any(is_in_word)
    }

    fn count_in(&self, text: &Self) -> usize {
        memmem::find_iter(&text.0, &self.0).count()
    }
}

fn is_in_word(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric() || *byte == b'_' || !byte.is_ascii()
}

/// The lines, not blank, that `text` has more often than `other`.
pub fn surplus<'a>(text: &'a [u8], other: &[u8]) -> BTreeSet<&'a [u8]> {
    let mut counts: FxHashMap<&[u8], isize> = FxHashMap::default();
    other
        .lines()
        .for_each(|line| *counts.entry(line.trim_ascii()).or_default() += 1);
    let is_extra = |line: &&[u8]| {
        let left = counts.get_mut(*line).map_or(-1, |count| {
            *count -= 1;
            *count
        });
        !line.is_empty() && left < 0
    };
    text.lines()
        .map(<[u8]>::trim_ascii)
        .filter(is_extra)
        .collect()
}

/// The lines of `text` that `other` does not have, even reformatted or wrapped in another way.
pub fn only_in<'a>(text: &'a [u8], other: &[u8]) -> BTreeMap<Wording, &'a [u8]> {
    let worded = |line| (Wording::of(line), line);
    let mut lines: BTreeMap<_, _> = surplus(text, other).into_iter().map(worded).collect();
    lines.retain(|wording, _| !wording.is_empty());
    if lines.is_empty() {
        return lines;
    }
    let replacements = surplus(other, text);
    for line in &replacements {
        lines.remove(&Wording::of(line));
    }
    if !lines.is_empty() && !replacements.is_empty() {
        let [text, other] = [text, other].map(Wording::of);
        let mut searches = MAX_SEARCHED_BYTES / (text.0.len() + other.0.len());
        lines.retain(|wording, _| {
            searches = searches.saturating_sub(1);
            searches == 0 || wording.count_in(&other) < wording.count_in(&text)
        });
    }
    lines
}
