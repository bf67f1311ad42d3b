//! Files that two tasks both wrote without a known order.
//!
//! ```
//! use subagents_core::coordination::overlap::{Touched, overlaps};
//!
//! let task = |files, ordered_in| Touched { files, ordered_in };
//! assert_eq!(overlaps(&[task(&["a", "b"][..], None), task(&["b"], None)]), [&"b"]);
//! assert!(overlaps(&[task(&["a"], Some(0)), task(&["a"], Some(0))]).is_empty());
//! ```

use std::hash::{BuildHasher, Hash};

use hashbrown::hash_table::{Entry, HashTable};
use rustc_hash::FxBuildHasher;

/// The files that one task wrote.
pub struct Touched<'a, File> {
    /// The files. One named twice is no overlap.
    pub files: &'a [File],
    /// The group whose tasks ran one after another, if this one was in such a group and is known to have ended.
    pub ordered_in: Option<u32>,
}

/// The files, sorted, that two different tasks name, unless both were ordered in the same group.
pub fn overlaps<'a, File: Hash + Ord>(tasks: &[Touched<'a, File>]) -> Vec<&'a File> {
    // Files are numbered across all tasks. A table of numbers is small enough for the processor's cache.
    let ends: Vec<usize> = tasks
        .iter()
        .scan(0, |end, task| {
            *end += task.files.len();
            Some(*end)
        })
        .collect();
    let task_of = |number: u32| ends.partition_point(|end| *end <= number as usize);
    let file_of = |number: u32| {
        let task = task_of(number);
        &tasks[task].files[number as usize + tasks[task].files.len() - ends[task]]
    };
    let mut first_mentions = HashTable::with_capacity(ends.last().map_or(0, |total| *total));
    let (mut found, mut numbers) = (Vec::new(), 0..);
    for (position, task) in tasks.iter().enumerate() {
        for (file, number) in task.files.iter().zip(&mut numbers) {
            let rehash = |known: &u32| FxBuildHasher.hash_one(file_of(*known));
            match first_mentions.entry(
                FxBuildHasher.hash_one(file),
                |known| file_of(*known) == file,
                rehash,
            ) {
                Entry::Vacant(entry) => drop(entry.insert(number)),
                // Sharing a group is transitive, so each writer need only be compared with the first.
                Entry::Occupied(entry) => {
                    let first = task_of(*entry.get());
                    if first != position
                        && (task.ordered_in.is_none() || tasks[first].ordered_in != task.ordered_in)
                    {
                        found.push(file);
                    }
                }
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
            crate::base::path::some_of(files, 50)
        )
    })
}
