//! The change log of one work tree: every scan, and every tool call that was open during it.
//!
//! Each process that records in a tree appends to the same file under a lock, and first reads what
//! the others have appended. [`LogState`] is what the entries add up to. It credits each change to the
//! calls that were open, so all processes agree, and a killed one's receipt can be made by the next.

mod authorship;
pub mod contents;
mod entry;
mod event;
mod evidence;
mod file;
pub mod observe;
pub mod observed;
pub mod places;
mod state;
mod tree;
mod unkept;

pub use entry::{Call, Entry, Move, ScanEntry, TaskId, TaskInfo};
pub use event::{Authorship, Event, FolderEvent, Origin};
pub use file::{ChangeLog, LogFile};
pub use state::{LogState, Task};
pub use tree::{KnownFile, Layout, LoggedCheckout, LoggedTree, PathState, StashEntry};
