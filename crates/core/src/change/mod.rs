//! Changes to files, and all that is done with them whoever made them.
//!
//! Undo, redo, rewind and apply are one operation:
//!
//! 1. Take a `ChangeSet`: for each path, a version before and a version after.
//! 2. Select files or hunks from it, and reverse it for an undo.
//! 3. Give it to a `Planner`, which merges it three ways with the files as they are now.
//! 4. Show the `Plan`, or commit it in one transaction.
//!
//! A change leaves the store only as a patch, and the patch writer asks `Privacy` about each file.

pub(crate) mod committed;
pub(crate) mod hunks;
pub(crate) mod merge;
pub(crate) mod moves;
pub(crate) mod neighbours;
pub(crate) mod patch;
pub(crate) mod place;
pub(crate) mod plan;
pub(crate) mod privacy;
mod rebuilt;
mod set;
mod version;

use gix_hash::ObjectId;

pub use hunks::{DiffLineKind, Hunk};
pub use merge::OnConflict;
pub(crate) use rebuilt::is_rebuilt_file;
pub use rebuilt::is_rebuilt_folder;
pub(crate) use set::ChangeSet;
pub use version::FileChange;
pub(crate) use version::{Diff, FileVersion};

use crate::Result;
use crate::base::error::{IoContext, fail};
use crate::store::blobs::Blobs;

/// Reads stored content into memory. Fails with [`Code::Limit`](crate::Code::Limit) past `limit`.
pub(crate) fn read_stored(blobs: &Blobs, id: ObjectId, limit: u64) -> Result<Vec<u8>> {
    let file = blobs.path(id);
    if file.metadata().on("read", &file)?.len() > limit {
        fail!(Limit, "it is too large");
    }
    blobs.read(id)
}

/// Whether git would take these bytes for a binary file, which it does if a zero comes early.
pub(crate) fn is_binary(bytes: &[u8]) -> bool {
    bytes[..bytes.len().min(8000)].contains(&0)
}

fn count_lines(bytes: &[u8]) -> usize {
    memchr::memchr_iter(b'\n', bytes).count()
}
