//! What the resolver knows of the parent.

use crate::base::json::{apply, record};
use crate::launch::agents::AgentCatalog;
use crate::launch::config::DelegateConfig;
use crate::launch::profile::{ModelId, ThinkingLevel};

/// What the parent brings to its launches.
#[apply(record)]
pub struct LaunchHost {
    /// The parent's folder.
    pub cwd: String,
    /// Pi's agent folder.
    pub agent_dir: String,
    /// The user's home, for `~`.
    pub home_dir: String,
    /// The settings.
    pub config: DelegateConfig,
    /// The agents.
    pub catalog: AgentCatalog,
    /// The parent's model.
    pub parent_model: Option<ModelId>,
    /// The parent's thinking level.
    pub parent_thinking: Option<ThinkingLevel>,
    /// The parent's active tools.
    pub parent_tools: Option<Vec<String>>,
    /// The models that can be used. Without it, models are taken on trust.
    pub available_models: Option<Vec<ModelId>>,
    /// The call's `fast`.
    pub fast: Option<bool>,
}
