//! Looking for words in the lines that a receipt added or removed.
//!
//! Only the receipt's patch is read, so a file that the patch omits can never be found by its content.

use std::fs::File;
use std::io::Read;

use bstr::ByteSlice;

/// How much of one patch is searched.
const MAX_SEARCHED_BYTES: u64 = 4 << 20;

/// Whether each of the lower-case `words` is in a changed line of the patch at `path`.
pub fn has_all(path: &str, words: &[&str]) -> bool {
    let mut patch = Vec::with_capacity(8 << 10);
    // A running task has no patch yet.
    let read =
        File::open(path).and_then(|file| file.take(MAX_SEARCHED_BYTES).read_to_end(&mut patch));
    let patch = patch.to_lowercase();
    let has = |word: &&str| {
        patch.contains_str(word) && changed_lines(&patch).any(|line| line.contains_str(word))
    };
    read.is_ok() && words.iter().all(has)
}

fn changed_lines(patch: &[u8]) -> impl Iterator<Item = &[u8]> {
    // The lines that name a file begin with `+` and `-` too, but come before its first hunk.
    let mut is_in_hunk = false;
    patch.lines().filter_map(move |line| {
        let (sign, text) = line.split_first()?;
        is_in_hunk = *sign == b'@' || (is_in_hunk && b" +-\\".contains(sign));
        (is_in_hunk && b"+-".contains(sign)).then_some(text)
    })
}
