//! Resolving a task into a launch: which agent, models and tools it runs with, or why it may not run.
//!
//! The modules below are layers: each imports only from those above it in this list.

mod lenient;
mod typed_file;

pub mod profile;

pub mod config;

pub mod agents;

pub mod call;

pub mod resolver;

pub mod outcome;

pub mod recovery;
pub mod run;
pub mod ticket;

pub mod preflight;

pub mod inspect;

pub use profile::Launch;
