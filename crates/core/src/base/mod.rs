//! What every other layer uses: errors, the debug log, cancellation, the environment, paths and JSON.

pub mod cancel;
pub mod debug_log;
pub(crate) mod env;
pub mod error;
pub mod json;
pub mod path;
