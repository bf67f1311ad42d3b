//! The core of pi-native-subagents: every rule, and all work on git and stored state.
//!
//! The crate takes options and returns values. It never prints and knows nothing of Node.

pub mod admission;
pub mod agents;
pub mod call;
pub mod cancel;
pub mod config;
pub mod digest;
pub mod error;
pub mod evidence;
pub mod json;
pub mod launch;
pub mod outcome;
pub mod overlap;
pub mod path;
pub mod pause;
pub mod probe;
pub mod receipt;
pub mod run;
pub mod scope;
pub mod state;
pub mod transaction;
pub mod workspace;

mod disk;
mod git;
mod merge;
mod typed_file;

pub use cancel::Cancel;
pub use error::{Code, Error, Result};
