//! The scanner: where a work tree differs from what git's index says of it.
//!
//! Evidence and receipts are both views of the [`TreeState`] that a scan gives. A scan is one
//! parallel walk. Where a file monitor runs, the same walk visits only the paths that the monitor
//! names, and the rest of the last state stands.

mod checkout;
mod children;
mod ignore;
mod monitor;
mod scanner;
mod selection;
mod state;
mod update;
mod walk;

pub(crate) use checkout::{Checkout, CleanFiles};
pub(crate) use ignore::Patterns;
pub(crate) use monitor::Monitor;
pub use scanner::{MonitorStatus, MonitoredTree, monitor_status};
pub(crate) use scanner::{can_monitor, scan, scan_paths};
pub(crate) use selection::Selection;
pub(crate) use state::{Coverage, FileState, FolderState, Indexed, Suspect, TreeState};

/// Whether recording may skip scans, put them off, and go by the sizes of blobs.
pub(crate) fn shortcuts_are_on() -> bool {
    let switch = crate::base::env::variable("PI_NATIVE_SUBAGENTS_SCAN_SHORTCUTS");
    !switch.is_some_and(|value| value.eq_ignore_ascii_case("off"))
}

/// How much a scan may rely on the file monitor.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Thoroughness {
    /// Paths that the monitor does not name are taken to be as they were.
    Monitored,
    /// Every path is looked at.
    Full,
}
