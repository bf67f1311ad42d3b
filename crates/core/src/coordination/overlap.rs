//! Files that two tasks both wrote without a known order.
//!
//! ```
//! use subagents_core::coordination::overlap::{Touched, overlaps};
//!
//! let task = |files, ordered_in| Touched { files, ordered_in };
//! assert_eq!(overlaps(&[task(&["a", "b"][..], None), task(&["b"], None)]), [&"b"]);
//! assert!(overlaps(&[task(&["a"], Some(0)), task(&["a"], Some(0))]).is_empty());
//! ```

use std::collections::BTreeSet;
use std::hash::{BuildHasher, Hash};
use std::path::Path;

use itertools::Itertools;

use hashbrown::hash_table::{Entry, HashTable};
use rustc_hash::FxBuildHasher;

use crate::base::json::{apply, record};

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

/// What one task of a batch wrote to the user's files, and how it was ordered against the others.
#[apply(record)]
pub struct TaskWrites {
    /// The real paths that it wrote.
    pub files: Vec<String>,
    /// The group of writers that admission put it in.
    pub serialized_group: Option<u32>,
    /// Whether admission ordered it against the other writers.
    pub admitted: bool,
    /// Whether it did not stop when told to, and may still be writing.
    pub incomplete: bool,
    /// Whether it has a write scope.
    pub scoped: bool,
    /// The folder that `outOfScope` is relative to.
    pub root: String,
    /// The files that it changed outside its write scope.
    pub out_of_scope: Vec<String>,
    /// The files that someone else may have changed, from `root` too.
    pub ambiguous: Vec<String>,
}

/// The warning about files that two tasks of a batch wrote without a known order, if there are any.
pub fn batch_warning(tasks: &[TaskWrites], is_workflow: bool) -> Option<String> {
    // A script orders its runs by awaiting them, and admission orders those that it starts together.
    let group = |task: &TaskWrites| match task {
        TaskWrites {
            incomplete: true, ..
        } => None,
        TaskWrites { admitted: true, .. } if is_workflow => Some(0),
        _ => task.serialized_group,
    };
    let all = tasks.iter().map(|task| Touched {
        files: &task.files,
        ordered_in: group(task),
    });
    let mut found = BTreeSet::from_iter(overlaps(&Vec::from_iter(all)));

    // Writers with disjoint scopes share a group and yet run side by side, so a write that strays
    // outside its scope can collide.
    let scoped = tasks.iter().filter(|task| task.scoped).map(|task| Touched {
        files: &task.files,
        ordered_in: None,
    });
    let all_of = |list: fn(&TaskWrites) -> &[String]| {
        let paths = tasks.iter().flat_map(|task| {
            list(task)
                .iter()
                .map(|file| Path::new(&task.root).join(file))
        });
        paths.counts()
    };
    let (strays, in_doubt) = (
        all_of(|task| &task.out_of_scope),
        all_of(|task| &task.ambiguous),
    );
    let scoped_overlaps = overlaps(&Vec::from_iter(scoped)).into_iter();
    found.extend(scoped_overlaps.filter(|file| strays.contains_key(Path::new(file))));

    // One edit by hand is a stray in doubt on the receipt of every task that was running, and no collision.
    let writers = tasks.iter().flat_map(|task| &task.files).counts();
    found.retain(|file| {
        [&strays, &in_doubt]
            .iter()
            .any(|counts| counts.get(Path::new(file)) != writers.get(file))
    });
    warning(&Vec::from_iter(found.into_iter().cloned()))
}
