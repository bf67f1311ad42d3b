//! Reading git repositories: through libgit2 and gix where they can answer, else through the git program.

pub mod conversions;
pub mod index;
pub mod library;
pub mod program;
pub mod trees;

mod objects;
mod repository;

pub use objects::Objects;
pub use repository::Repository;

use gix_hash::ObjectId;

use crate::{Code, Result};

/// Reads an object id from hex.
pub fn parse_id(hex: impl AsRef<[u8]>) -> Result<ObjectId> {
    let hex = hex.as_ref().trim_ascii();
    ObjectId::from_hex(hex)
        .map_err(|_| Code::Git.error(format!("'{}' is not an object id", hex.escape_ascii())))
}
