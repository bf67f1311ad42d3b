//! What we keep in Pi's agent folder, and changing a work tree safely with its help.

pub(crate) mod blobs;
pub mod files;
mod limits;
mod lock;
pub(crate) mod project;
pub(crate) mod retention;
pub mod transaction;

pub use limits::ReceiptLimits;
