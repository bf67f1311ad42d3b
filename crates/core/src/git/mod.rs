//! Reading git repositories: through libgit2 and gix where they can answer, else through the git program.

pub mod conversions;
pub mod index;
pub mod library;
pub mod program;
pub mod reflog;
pub mod trees;

mod config;
mod objects;
mod repository;
mod settings;

pub use objects::Objects;
pub use repository::Repository;
pub use settings::Settings;

use std::path::Path;

use gix_hash::ObjectId;

use crate::base::error::IoContext;
use crate::{Code, OrLog, Result};

/// Git passes over an ignore or attributes file that is larger.
pub const MAX_RULES_BYTES: u64 = 100 << 20;

/// The text of an ignore or attributes file, or `None` where git would go on without it.
pub fn read_rules_file(file: &Path) -> Option<Vec<u8>> {
    let is_usable = |found: std::fs::Metadata| found.is_file() && found.len() <= MAX_RULES_BYTES;
    file.metadata().is_ok_and(is_usable).then(|| {
        std::fs::read(file)
            .on("read", file)
            .or_log("reading git's ignore rules or attributes")
    })?
}

/// Reads an object id from hex.
pub fn parse_id(hex: impl AsRef<[u8]>) -> Result<ObjectId> {
    let hex = hex.as_ref().trim_ascii();
    ObjectId::from_hex(hex).map_err(|cause| {
        Code::Git
            .error(format!("'{}' is not an object id", hex.escape_ascii()))
            .caused_by(cause)
    })
}
