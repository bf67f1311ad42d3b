//! The order of `String.prototype.localeCompare` in an English locale, which is ICU's root collation.

use std::cmp::Ordering;
use std::sync::LazyLock;

use icu_collator::CollatorBorrowed;

use super::reorder::{KeyOrder, units};

/// Each printable ASCII character's rank, with a letter's cases equal. Zero for a byte that needs ICU,
/// and for the backslash that starts an escape.
const RANK: [u8; 256] = {
    let order = b" _-,;:!?.'\"()[]{}@*/\\&#%`^+<=>|~$0123456789abcdefghijklmnopqrstuvwxyz";
    let mut rank = [0; 256];
    let mut at = 0;
    while at < order.len() {
        rank[order[at] as usize] = at as u8 + 1;
        rank[order[at].to_ascii_uppercase() as usize] = at as u8 + 1;
        at += 1;
    }
    rank[b'\\' as usize] = 0;
    rank
};

static ROOT: LazyLock<CollatorBorrowed> = LazyLock::new(|| {
    CollatorBorrowed::try_new(Default::default(), Default::default())
        .expect("the root collation is compiled in")
});

pub struct Locale;

impl KeyOrder for Locale {
    #[inline]
    fn compare(left: &[u8], right: &[u8]) -> Ordering {
        compare_ascii(left, right)
            .unwrap_or_else(|| ROOT.compare(&collatable(left), &collatable(right)))
    }
}

/// The key as text. Node's ICU sorts a lone surrogate as the unassigned code point that it is, and
/// ICU4X as U+FFFD, so it becomes the unassigned one just before it, then one that tells it apart.
fn collatable(key: &[u8]) -> String {
    let mut text = String::with_capacity(key.len());
    for decoded in char::decode_utf16(units(key)) {
        match decoded {
            Ok(character) => text.push(character),
            Err(lone) => text.extend(['\u{d7ff}'].into_iter().chain(char::from_u32(
                0x4_0000 + u32::from(lone.unpaired_surrogate()),
            ))),
        }
    }
    text
}

/// Compares the keys if printable ASCII decides it: by rank, then lower case first.
#[inline]
fn compare_ascii(left: &[u8], right: &[u8]) -> Option<Ordering> {
    let mut case = Ordering::Equal;
    for (&a, &b) in left.iter().zip(right) {
        match (RANK[a as usize], RANK[b as usize]) {
            (0, _) | (_, 0) => return None,
            (rank_a, rank_b) if rank_a != rank_b => return Some(rank_a.cmp(&rank_b)),
            _ => case = case.then(b.cmp(&a)),
        }
    }
    // What follows in the longer key decides only if collation does not ignore it.
    match left.get(right.len()).or(right.get(left.len())) {
        Some(&next) => (RANK[next as usize] != 0).then(|| left.len().cmp(&right.len())),
        None => Some(case),
    }
}
