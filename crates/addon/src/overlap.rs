//! Overlap analysis.

use napi_derive::napi;
use subagents_core::coordination::overlap::{self, TaskWrites, Touched};

use crate::boundary::{Json, Result, catch_panic};

/// The native half of `findTouchedOverlaps`. `text` holds every result's files as UTF-8, each followed
/// by NUL: that crosses N-API far faster than arrays of strings. Result `i` has `counts[i]` files and
/// was ordered in `groups[i]`, if that is not negative. Gives the overlapping files in the same form,
/// or `null` if a name held NUL itself.
#[napi(namespace = "raw")]
pub fn joined_overlaps(text: &[u8], counts: &[u32], groups: &[i32]) -> Result<Option<String>> {
    catch_panic(|| {
        let total = counts.iter().map(|count| *count as usize).sum();
        let (mut files, mut start) = (Vec::with_capacity(total), 0);
        for end in memchr::memchr_iter(0, text) {
            files.push(&text[start..=end]);
            start = end + 1;
        }
        if files.len() != total {
            return Ok(None);
        }
        let mut rest = &files[..];
        let tasks = counts.iter().zip(groups).map(|(count, group)| Touched {
            files: rest.split_off(..*count as usize).unwrap_or_default(),
            ordered_in: u32::try_from(*group).ok(),
        });
        let overlapping: Vec<&[u8]> = overlap::overlaps(&tasks.collect::<Vec<_>>())
            .into_iter()
            .copied()
            .collect();
        Ok(Some(
            String::from_utf8_lossy(&overlapping.concat()).into_owned(),
        ))
    })
}

/// The warning about the files that `findTouchedOverlaps` gave, or `null` if there are none.
#[napi]
pub fn format_touched_overlap_warning(files: Json<Vec<String>>) -> Result<Option<String>> {
    catch_panic(|| Ok(overlap::warning(&files.read()?)))
}

/// The warning about files that two tasks of a batch wrote without a known order, or `null` if there are none.
#[napi]
pub fn batch_overlap_warning(
    tasks: Json<Vec<TaskWrites>>,
    is_workflow: bool,
) -> Result<Option<String>> {
    catch_panic(|| Ok(overlap::batch_warning(&tasks.read()?, is_workflow)))
}
