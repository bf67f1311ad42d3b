//! The file monitor, which tells a scan the paths that may have changed since the last one.
//!
//! Only Linux has one. inotify queues an event before the system call that caused it returns, so a
//! drained queue is complete. macOS's FSEvents promises no such thing.

#[cfg(target_os = "linux")]
mod inotify;
#[cfg(not(target_os = "linux"))]
mod unsupported;

#[cfg(target_os = "linux")]
pub use inotify::Monitor;
#[cfg(not(target_os = "linux"))]
pub use unsupported::Monitor;

use std::path::Path;

use crate::OrLog;
use crate::base::env;

impl Monitor {
    /// A monitor for work that can do without one. It gives up while scans still have watches to spare.
    pub fn optional(root: &Path) -> Option<Self> {
        let start = || Self::new(root).or_log("starting an optional file monitor");
        why_unavailable().is_none().then(start)?.map(Self::thrifty)
    }
}

/// Why no monitor may be started in this process.
pub fn why_unavailable() -> Option<&'static str> {
    let switch = env::variable("PI_NATIVE_SUBAGENTS_MONITOR");
    if !cfg!(target_os = "linux") {
        Some("only Linux reports file changes in order")
    } else if switch.is_some_and(|value| value.eq_ignore_ascii_case("off")) {
        Some("PI_NATIVE_SUBAGENTS_MONITOR is off")
    } else {
        None
    }
}
