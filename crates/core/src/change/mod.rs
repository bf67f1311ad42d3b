//! Changes to files, and all that is done with them whoever made them.

pub(crate) mod merge;
pub(crate) mod moves;
pub(crate) mod patch;
mod rebuilt;
mod version;

pub use rebuilt::is_rebuilt_folder;
pub(crate) use version::{Diff, FileVersion};

use gix_hash::ObjectId;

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
