//! The `workspaces` section of the settings.

use crate::base::json::{apply, record};

/// What a workspace holds, whether it is confined and reused, and whether its changes wait for review.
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
    /// The most that the copies which wait for reuse take together. With zero, none is kept.
    pub max_idle_bytes: u64,
    /// How long a copy waits for reuse.
    pub max_idle_hours: u32,
}

impl Default for WorkspaceSettings {
    fn default() -> Self {
        Self {
            review: false,
            confine: true,
            max_ignored_bytes: 2 << 30,
            include: Vec::new(),
            exclude: Vec::new(),
            max_idle_bytes: 4 << 30,
            max_idle_hours: 24,
        }
    }
}
