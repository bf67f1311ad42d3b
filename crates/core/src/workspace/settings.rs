//! The `workspaces` section of the settings.

use crate::base::json::{apply, record};

/// Which ignored files come along into a workspace, whether it is confined, and whether its changes wait for review.
#[apply(record)]
#[serde(default)]
pub struct WorkspaceSettings {
    /// Holds every isolated task's proposal instead of applying it.
    pub review: bool,
    /// Has the kernel keep a workspace's commands from writing the user's files, where it can.
    pub confine: bool,
    /// The most that the ignored files of one workspace take together.
    pub max_ignored_bytes: u64,
    /// Gitignore-style patterns for ignored files that come along whatever the budget and `exclude` say.
    pub include: Vec<String>,
    /// Gitignore-style patterns for ignored files that are left out.
    pub exclude: Vec<String>,
}

impl Default for WorkspaceSettings {
    fn default() -> Self {
        Self {
            review: false,
            confine: true,
            max_ignored_bytes: 2 << 30,
            include: Vec::new(),
            exclude: Vec::new(),
        }
    }
}
