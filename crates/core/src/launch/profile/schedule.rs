//! What follows from a launch for the one who queues and runs it.

use super::launch::{Launch, ModelCandidate};
use super::settings::WorkspaceKind;
use crate::base::json::{apply, record};

/// How a launch is queued, and what may be tried when it fails.
#[apply(record)]
pub struct LaunchSchedule {
    /// The models to try, in order. Empty for an external runner.
    pub models: Vec<ModelCandidate>,
    /// Whether it may start over after an error. Pooled, resumed and isolated tasks may not.
    pub restartable: bool,
    /// Whether its changes are meant for the user's files, so that it is ordered among the writers.
    pub is_writer: bool,
}

impl LaunchSchedule {
    /// The schedule of `launch`.
    pub fn of(launch: Launch) -> Self {
        let mut models = launch.model_candidates;
        // With every candidate excluded, trying them is still better than failing untried.
        if models.iter().any(|model| !model.excluded) {
            models.retain(|model| !model.excluded);
        }
        Self {
            models,
            restartable: launch.session_id.is_none()
                && launch.resume_from.is_none()
                && launch.workspace != WorkspaceKind::Isolated,
            is_writer: launch.can_write
                && launch.read_only != Some(true)
                && launch.workspace != WorkspaceKind::Scratch,
        }
    }
}
