//! Files that two tasks both wrote without a known order.
//!
//! ```
//! use subagents_core::overlap::{Touched, overlaps};
//!
//! let task = |files, ordered_in| Touched { files, ordered_in };
//! assert_eq!(overlaps(&[task(&["a", "b"][..], None), task(&["b"], None)]), [&"b"]);
//! assert!(overlaps(&[task(&["a"], Some(0)), task(&["a"], Some(0))]).is_empty());
//! ```

use std::hash::Hash;

use rustc_hash::{FxBuildHasher, FxHashMap};

/// The files that one task wrote.
pub struct Touched<'a, File> {
    /// The files. One named twice is no overlap.
    pub files: &'a [File],
    /// The group whose tasks ran one after another, if this one was in such a group and is known to have ended.
    pub ordered_in: Option<u32>,
}

/// The files, sorted, that two different tasks name, unless both were ordered in the same group.
pub fn overlaps<'a, File: Hash + Ord>(tasks: &[Touched<'a, File>]) -> Vec<&'a File> {
    // Sharing a group is transitive, so each writer need only be compared with the first.
    let mut first_writers =
        FxHashMap::with_capacity_and_hasher(tasks.iter().map(|task| task.files.len()).sum(), FxBuildHasher);
    let mut found = Vec::new();
    for (position, task) in tasks.iter().enumerate() {
        for file in task.files {
            let first = *first_writers.entry(file).or_insert(position);
            if first != position && (task.ordered_in.is_none() || tasks[first].ordered_in != task.ordered_in) {
                found.push(file);
            }
        }
    }
    found.sort_unstable();
    found.dedup();
    found
}

/// The warning about overlapping files, or `None` if there are none.
pub fn warning(files: &[String]) -> Option<String> {
    (!files.is_empty()).then(|| {
        format!(
            "WARNING: Tasks without a verified ordering wrote the same files: {}. One may have overwritten another's work, so check them.",
            crate::path::some_of(files, 50)
        )
    })
}
