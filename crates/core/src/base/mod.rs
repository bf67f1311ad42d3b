//! What every other layer uses: errors, cancellation, the environment, paths and JSON.

pub mod cancel;
pub(crate) mod env;
pub mod error;
pub mod json;
pub mod path;
