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

use crate::base::env;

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
