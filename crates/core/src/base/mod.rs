//! What every other layer uses: errors, cancellation, paths and JSON.

pub mod cancel;
pub mod error;
pub mod json;
pub mod path;
