//! Files that two tasks both wrote without a known order.
//!
//! ```
//! use subagents_core::overlap::{Touched, overlaps};
//!
//! let task = |files: &'static [&'static str], ordered_in| Touched { files: files.iter().copied(), ordered_in };
//! assert_eq!(overlaps([task(&["a", "b"], None), task(&["b"], None)]), ["b"]);
//! assert!(overlaps([task(&["a"], Some(0)), task(&["a"], Some(0))]).is_empty());
//! ```

use std::hash::Hash;

use rustc_hash::FxHashMap;

/// The files that one task wrote.
pub struct Touched<Files> {
    /// The files. One named twice is no overlap.
    pub files: Files,
    /// The group whose tasks ran one after another, if this one was in such a group and is known to have ended.
    pub ordered_in: Option<u32>,
}

/// The files, sorted, that two different tasks name, unless both were ordered in the same group.
pub fn overlaps<File: Hash + Ord, Files: Iterator<Item = File>>(
    tasks: impl IntoIterator<Item = Touched<Files>>,
) -> Vec<File> {
    struct First {
        task: usize,
        ordered_in: Option<u32>,
        overlaps: bool,
    }
    // Sharing a group is transitive, so each writer need only be compared with the first.
    let mut seen: FxHashMap<File, First> = FxHashMap::default();
    for (task, Touched { files, ordered_in }) in tasks.into_iter().enumerate() {
        for file in files {
            let first = seen.entry(file).or_insert(First { task, ordered_in, overlaps: false });
            first.overlaps |= first.task != task && (ordered_in.is_none() || first.ordered_in != ordered_in);
        }
    }
    let mut files: Vec<File> = seen.into_iter().filter(|(_, first)| first.overlaps).map(|(file, _)| file).collect();
    files.sort_unstable();
    files
}

/// The warning about overlapping files, or `None` if there are none.
pub fn warning(files: &[String]) -> Option<String> {
    (!files.is_empty()).then(|| {
        format!(
            "WARNING: Tasks without a verified ordering wrote the same files: {}. One may have overwritten another's work, so check them.",
            files.join(", ")
        )
    })
}
