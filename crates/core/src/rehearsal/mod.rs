//! Takes pi-subagents' blocking git commands off Pi's thread.
//!
//! When a child ends, pi-subagents runs git synchronously to capture the patch of its worktree, to check
//! that patch, to remove the worktree and to judge acceptance. A [`Rehearsal`] runs those commands
//! beforehand on another thread, and hands over git's own replies when pi-subagents asks. So every patch
//! and verdict is still git's and pi-subagents'. The scanner proves that the replies are still true, and
//! a command without a true reply runs as it would without us.

mod acceptance;
mod environment;
mod recorder;
mod removal;
mod saved_index;
mod stamp;
mod worktree_end;

use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use acceptance::{AcceptanceChecks, rehearse_acceptance};
pub use environment::Environment;
pub use removal::{empty_trash, remove_worktree};
pub use worktree_end::{EndedWorktree, converts_files, rehearse_worktree_end};

use crate::OrLog;
use saved_index::SavedIndex;
use stamp::Stamp;

/// How a git command ended, and what it printed.
#[derive(Debug, Clone, Default)]
pub struct Reply {
    /// The exit status.
    pub status: i32,
    /// The standard output.
    pub stdout: Vec<u8>,
    /// The standard error.
    pub stderr: Vec<u8>,
}

/// Git's replies to commands that are about to be run in one work tree.
pub struct Rehearsal {
    /// The work tree's own index file.
    index_file: PathBuf,
    steps: Vec<Step>,
    /// `None` if the replies are meant to be used at once, and so cannot be proved true later.
    stamp: Option<Stamp>,
}

/// One rehearsed command.
struct Step {
    /// The real path of the folder that it runs in.
    folder: PathBuf,
    args: Vec<String>,
    /// The index that it starts from. `None` if there is no such file.
    before: Option<Arc<SavedIndex>>,
    /// The index that it writes, if it writes one.
    after: Option<Arc<SavedIndex>>,
    reply: Reply,
}

impl Rehearsal {
    /// Whether a command with these arguments was rehearsed in `folder`.
    pub fn covers(&self, folder: &Path, args: &[String]) -> bool {
        self.steps_for(folder, args).next().is_some()
    }

    /// Whether a scan finds the files and HEAD as they were in the rehearsal.
    pub fn is_current(&self) -> bool {
        let check = |stamp: &Stamp| stamp.holds().or_log("checking a rehearsal");
        self.stamp.as_ref().and_then(check).unwrap_or(false)
    }

    /// Gives git's reply to a command, and leaves the index as the command would. Gives `None`, and changes
    /// nothing, if the command was not rehearsed on the index as it is now. The caller vouches for the
    /// files, with [`Self::is_current`].
    ///
    /// `index_file` is the command's `GIT_INDEX_FILE`.
    pub fn replay(
        &self,
        folder: &Path,
        args: &[String],
        index_file: Option<&Path>,
    ) -> Option<Reply> {
        let file = index_file.unwrap_or(&self.index_file);
        let index = SavedIndex::read(file).or_log("reading an index")?;
        let step = self
            .steps_for(folder, args)
            .find(|step| step.before.as_deref() == index.as_ref())?;
        if let Some(after) = &step.after {
            after
                .replace(file, index.as_ref())
                .or_log("writing a rehearsed index")?;
        }
        Some(step.reply.clone())
    }

    fn steps_for(&self, folder: &Path, args: &[String]) -> impl Iterator<Item = &Step> {
        let folder = dunce::canonicalize(folder).ok();
        self.steps
            .iter()
            .filter(move |step| Some(&step.folder) == folder.as_ref() && step.args == args)
    }
}
