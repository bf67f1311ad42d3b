//! The change log of one work tree: every scan, and every tool call that was open during it.
//!
//! Each process that records in a tree appends to the same file under a lock, and first reads what
//! the others have appended. [`LogState`] is what the entries add up to. It credits each change to the
//! calls that were open, so all processes agree, and a killed one's receipt can be made by the next.

mod attribute;
mod entry;
mod file;
mod state;
mod tree;

pub use attribute::{Event, FolderEvent, Origin};
pub use entry::{Call, Entry, Scan, TaskId, TaskInfo};
pub use file::{ChangeLog, LogFile};
pub use state::{LogState, Task};
pub use tree::{KnownFile, Layout, LoggedCheckout, LoggedTree, PathState};
