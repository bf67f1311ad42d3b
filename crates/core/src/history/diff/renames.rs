//! Pairing a receipt's deleted files with the added files that they became.

use std::collections::{BTreeMap, BTreeSet};

use bstr::ByteSlice;
use gix_hash::ObjectId;
use itertools::Itertools;

use crate::receipt::records::Edit;
use crate::store::blobs::Blobs;

/// As in git, half of a file must stay for it to count as renamed.
const MIN_SIMILARITY: f64 = 0.5;
/// Contents are compared only among so many files, of at most this size.
const MAX_COMPARED_FILES: usize = 100;
const MAX_COMPARED_BYTES: u64 = 256 << 10;

/// The old path of each renamed file, by its new path.
pub fn find(edits: &BTreeMap<String, &Edit>, blobs: &Blobs) -> BTreeMap<String, String> {
    let (mut deleted, mut added) = (BTreeMap::new(), BTreeMap::new());
    for (path, edit) in edits {
        match (edit.before, edit.after) {
            (Some(old), None) => deleted.insert(path.clone(), old.id),
            (None, Some(new)) => added.insert(path.clone(), new.id),
            _ => None,
        };
    }
    let mut renames = BTreeMap::new();
    type Finder<'a> = &'a dyn Fn(&Files, &Files) -> Vec<Pair>;
    let finders: [Finder; 3] = [
        &|_, added| {
            let source = |new: &String| Some(edits[new].moved_from.as_ref()?.to_string());
            added
                .keys()
                .filter_map(|new| Some((source(new)?, new.clone())))
                .collect()
        },
        &identical,
        &|deleted, added| similar(deleted, added, blobs),
    ];
    for finder in finders {
        for (old, new) in finder(&deleted, &added) {
            if added.contains_key(&new) && deleted.remove(&old).is_some() {
                added.remove(&new);
                renames.insert(new, old);
            }
        }
    }
    renames
}

type Files = BTreeMap<String, ObjectId>;
/// An old path and a new one.
type Pair = (String, String);

fn identical(deleted: &Files, added: &Files) -> Vec<Pair> {
    let by_content = deleted.iter().rev().map(|(path, id)| (id, path));
    let mut sources = by_content
        .filter(|(id, _)| !id.is_empty_blob())
        .into_group_map();
    let pair =
        |(new, id): (&String, &ObjectId)| Some((sources.get_mut(id)?.pop()?.clone(), new.clone()));
    added.iter().filter_map(pair).collect()
}

/// The most alike come first.
fn similar(deleted: &Files, added: &Files, blobs: &Blobs) -> Vec<Pair> {
    if deleted.is_empty() || deleted.len().max(added.len()) > MAX_COMPARED_FILES {
        return Vec::new();
    }
    let read = |(path, id): (&String, &ObjectId)| {
        let is_small = blobs.path(*id).metadata().ok()?.len() <= MAX_COMPARED_BYTES;
        Some((path.clone(), is_small.then(|| blobs.read(*id).ok())??))
    };
    let contents = [deleted, added].map(|files| files.iter().filter_map(read).collect_vec());
    let [old, new] = contents.each_ref().map(|files| {
        let lines = files
            .iter()
            .map(|(path, bytes)| (path, bytes.lines().collect()));
        lines.collect::<Vec<(&String, BTreeSet<&[u8]>)>>()
    });
    let mut pairs = Vec::new();
    for ((old_path, old_lines), (new_path, new_lines)) in old.iter().cartesian_product(&new) {
        let shared = size(old_lines.intersection(new_lines));
        let similarity = shared / size(old_lines).max(size(new_lines)).max(1.0);
        if similarity >= MIN_SIMILARITY {
            pairs.push((similarity, ((*old_path).clone(), (*new_path).clone())));
        }
    }
    pairs.sort_by(|left, right| right.0.total_cmp(&left.0));
    pairs.into_iter().map(|(_, pair)| pair).collect()
}

fn size<'a>(lines: impl IntoIterator<Item = &'a &'a [u8]>) -> f64 {
    lines.into_iter().map(|line| line.len()).sum::<usize>() as f64
}
