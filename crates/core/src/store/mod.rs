//! What we keep in Pi's agent folder, and changing a work tree safely with its help.

pub(crate) mod blobs;
pub mod files;
mod limits;
pub mod transaction;

pub use limits::ReceiptLimits;
