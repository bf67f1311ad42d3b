//! The move detector: which file that left its path is the one that turned up at another.

use std::collections::{BTreeMap, BTreeSet};

use bstr::ByteSlice;
use gix_hash::ObjectId;
use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::{Diff, FileVersion, read_stored};
use crate::base::path::RepoPath;
use crate::store::blobs::Blobs;

/// As in git, half of a file must stay for it to count as renamed.
const MIN_SIMILARITY: f64 = 0.5;
/// Contents are compared only among so many files, of at most this size.
pub const MAX_COMPARED_FILES: usize = 100;
pub const MAX_COMPARED_BYTES: u64 = 256 << 10;

/// The files that left their paths.
#[derive(Default)]
pub struct Departures {
    by_content: FxHashMap<ObjectId, Vec<RepoPath>>,
    /// By the low bits of the inode, which are all that git's index keeps.
    by_inode: FxHashMap<u32, RepoPath>,
}

impl Departures {
    /// Notes a file that left `path`, with as much as is known of it.
    pub fn add(&mut self, path: &RepoPath, id: Option<ObjectId>, inode: Option<u32>) {
        if let Some(id) = id {
            self.by_content.entry(id).or_default().push(path.clone());
        }
        self.by_inode
            .extend(inode.map(|inode| (inode, path.clone())));
    }

    /// Where the file with this inode was. A new file often gets the inode of one that was just
    /// deleted, so ask only about a file that is known to be older than the change.
    pub fn with_inode(&self, inode: u32) -> Option<&RepoPath> {
        self.by_inode.get(&inode)
    }

    /// Where files with this content were.
    pub fn with_content(&self, id: ObjectId) -> &[RepoPath] {
        self.by_content.get(&id).map_or(&[], Vec::as_slice)
    }
}

/// Pairs the files that a change deletes with those that they became, and gives each old path by its
/// new one. The `known` pairs come first, then equal contents, then the most alike.
pub fn pair<'a>(
    files: &'a BTreeMap<RepoPath, Diff<FileVersion>>,
    known: impl Iterator<Item = (&'a RepoPath, &'a RepoPath)>,
    blobs: &Blobs,
) -> BTreeMap<RepoPath, RepoPath> {
    let (mut departures, mut pairs) = (Departures::default(), Pairs::default());
    for (path, diff) in files {
        match (diff.before, diff.after) {
            (Some(old), None) => {
                departures.add(path, Some(old.id).filter(|id| !id.is_empty_blob()), None);
                pairs.deleted.insert(path, old.id);
            }
            (None, Some(new)) => _ = pairs.added.insert(path, new.id),
            _ => {}
        }
    }
    known.for_each(|(old, new)| _ = pairs.join(old, new));
    for (new, id) in pairs.added.clone() {
        let mut sources = departures.with_content(id).iter();
        sources.any(|old| pairs.join(old, new));
    }
    for (old, new) in similar(&pairs.deleted, &pairs.added, blobs) {
        pairs.join(old, new);
    }
    pairs.sources
}

type Files<'a> = BTreeMap<&'a RepoPath, ObjectId>;

/// The pairs so far, and the files that are in none yet.
#[derive(Default)]
struct Pairs<'a> {
    sources: BTreeMap<RepoPath, RepoPath>,
    deleted: Files<'a>,
    added: Files<'a>,
}

impl Pairs<'_> {
    /// Pairs two files, and tells whether both were still free.
    fn join(&mut self, old: &RepoPath, new: &RepoPath) -> bool {
        let are_free = self.added.contains_key(new) && self.deleted.remove(old).is_some();
        if are_free {
            self.added.remove(new);
            self.sources.insert(new.clone(), old.clone());
        }
        are_free
    }
}

/// The pairs of a deleted and an added file that share enough lines, the most alike first.
fn similar<'a>(
    deleted: &Files<'a>,
    added: &Files<'a>,
    blobs: &Blobs,
) -> Vec<(&'a RepoPath, &'a RepoPath)> {
    if deleted.is_empty() || deleted.len().max(added.len()) > MAX_COMPARED_FILES {
        return Vec::new();
    }
    let read = |(path, id): (&&'a RepoPath, &ObjectId)| {
        Some((*path, read_stored(blobs, *id, MAX_COMPARED_BYTES).ok()?))
    };
    let contents = [deleted, added].map(|files| files.iter().filter_map(read).collect_vec());
    let [old, new] = contents.each_ref().map(|files| {
        let lines = files
            .iter()
            .map(|(path, bytes)| (*path, bytes.lines().collect()));
        lines.collect::<Vec<(&RepoPath, BTreeSet<&[u8]>)>>()
    });
    let mut pairs = Vec::new();
    for ((old_path, old_lines), (new_path, new_lines)) in old.iter().cartesian_product(&new) {
        let similarity = similarity(old_lines, new_lines);
        if similarity >= MIN_SIMILARITY {
            pairs.push((similarity, (*old_path, *new_path)));
        }
    }
    pairs.sort_by(|left, right| right.0.total_cmp(&left.0));
    pairs.into_iter().map(|(_, pair)| pair).collect()
}

/// The file that `text` may have been, among `candidates`. The likeliest must come first, because only
/// so many are read.
pub fn most_like<T>(
    text: &[u8],
    candidates: impl Iterator<Item = (T, ObjectId)>,
    blobs: &Blobs,
) -> Option<T> {
    let (lines, mut best) = (text.lines().collect(), None);
    for (file, id) in candidates.take(MAX_COMPARED_FILES) {
        let old = read_stored(blobs, id, MAX_COMPARED_BYTES).unwrap_or_default();
        let found = similarity(&old.lines().collect(), &lines);
        if found >= MIN_SIMILARITY && best.as_ref().is_none_or(|(most, _)| found > *most) {
            best = Some((found, file));
        }
    }
    best.map(|(_, file)| file)
}

/// Whether one text may be an edit of the other. Words tell that of a file with too few lines to compare.
pub fn share_most_words(old: &[u8], new: &[u8]) -> bool {
    let [old, new] = [old, new].map(|text| {
        let words = text.split(|byte| byte.is_ascii() && !byte.is_ascii_alphanumeric());
        words.collect::<BTreeSet<_>>()
    });
    similarity(&old, &new) >= MIN_SIMILARITY
}

/// The share of the larger text that is in both.
fn similarity(old: &BTreeSet<&[u8]>, new: &BTreeSet<&[u8]>) -> f64 {
    size(old.intersection(new)) / size(old).max(size(new)).max(1.0)
}

fn size<'a>(lines: impl IntoIterator<Item = &'a &'a [u8]>) -> f64 {
    lines.into_iter().map(|line| line.len()).sum::<usize>() as f64
}
