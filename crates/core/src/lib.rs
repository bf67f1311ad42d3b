//! The core of pi-native-subagents: every rule, and all work on git and stored state.
//!
//! The crate takes options and returns values. It never prints and knows nothing of Node.

pub mod cancel;
pub mod digest;
pub mod error;
pub mod evidence;
pub mod json;
pub mod overlap;
pub mod path;
pub mod pause;
pub mod probe;

mod disk;
mod git;
mod state;

pub use cancel::Cancel;
pub use error::{Code, Error, Result};
