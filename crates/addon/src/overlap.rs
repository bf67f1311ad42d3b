//! Overlap analysis.

use napi::bindgen_prelude::Utf16String;
use napi_derive::napi;
use subagents_core::Code;
use subagents_core::overlap::{self, Touched};

use crate::boundary::{Json, Result, now};

/// One result. Its files come as one string, which crosses N-API far faster than an array of them.
#[napi(object, namespace = "raw")]
pub struct JoinedFiles {
    /// The files, separated by NUL. UTF-16, so that they sort as JavaScript sorts.
    pub files: Utf16String,
    /// How many there are.
    pub count: u32,
    /// The group in which the result was ordered.
    pub ordered_in: Option<u32>,
}

/// The raw half of `findTouchedOverlaps`: each overlapping file, followed by NUL.
#[napi(namespace = "raw")]
pub fn joined_overlaps(results: Vec<JoinedFiles>) -> Result<Utf16String> {
    now(|| {
        if results
            .iter()
            .any(|result| result.files.iter().filter(|unit| **unit == 0).count() + 1 != result.count as usize)
        {
            return Err(Code::Invalid.error("a path in attributedFiles holds a NUL character"));
        }
        let tasks = results
            .iter()
            .map(|result| Touched { files: result.files.split(|unit| *unit == 0), ordered_in: result.ordered_in });
        let mut joined = Vec::new();
        for file in overlap::overlaps(tasks) {
            joined.extend_from_slice(file);
            joined.push(0);
        }
        Ok(joined.into())
    })
}

/// The warning about the files that `findTouchedOverlaps` gave, or `null` if there are none.
#[napi]
pub fn format_touched_overlap_warning(files: Json<Vec<String>>) -> Result<Option<String>> {
    now(|| Ok(overlap::warning(&files.read()?)))
}
