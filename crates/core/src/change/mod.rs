//! Changes to files, and all that is done with them whoever made them.

pub(crate) mod merge;
pub(crate) mod patch;
mod version;

pub(crate) use version::{Diff, FileVersion};
