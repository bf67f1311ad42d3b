//! The core of pi-native-subagents: every rule, and all work on git and stored state.
//!
//! The crate takes options and returns values. It never prints and knows nothing of Node.
//!
//! The modules below are layers: each imports only from those above it in this list.

pub mod base;

mod disk;

mod git;

pub mod digest;

pub mod coordination;

pub mod worktree;

pub mod evidence;

pub mod store;

pub mod change;

pub mod command;

mod log;

pub mod receipt;

pub mod history;

pub mod workspace;

pub mod launch;

pub mod storage;

pub mod probe;

pub mod rehearsal;

pub use base::cancel::Cancel;
pub use base::debug_log::OrLog;
pub use base::error::{Code, Error, Result};

/// Reads all that this crate and its libraries need of the environment. A host that changes its
/// environment calls this once, on the thread that makes those changes, before anything else.
pub fn capture_environment() {
    base::env::capture();
    git::library::start();
}
