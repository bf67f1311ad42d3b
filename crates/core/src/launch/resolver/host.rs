//! What the resolver knows of the parent.

use super::authority::{ParentTool, ToolAccess, ToolAuthority};
use crate::base::json::{apply, record};
use crate::launch::agents::AgentCatalog;
use crate::launch::config::DelegateConfig;
use crate::launch::profile::{ModelId, ThinkingLevel, tools};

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
    /// All of the parent's tools, active or not. Without it, `parentTools` says all that is known.
    pub parent_tool_details: Option<Vec<ParentTool>>,
    /// The models that can be used. Without it, models are taken on trust.
    pub available_models: Option<Vec<ModelId>>,
    /// The call's `fast`.
    pub fast: Option<bool>,
}

impl LaunchHost {
    /// What bounds the tools of the agent of that name.
    pub(super) fn authority(&self, agent: &str) -> ToolAuthority {
        let from_names = |active: &Vec<String>| {
            let tool = |name: &str, access| ParentTool {
                name: name.to_owned(),
                access,
                extension: None,
            };
            let others = tools::NATIVE
                .into_iter()
                .filter(|name| !active.iter().any(|known| known == name));
            let usable = active.iter().map(|name| tool(name, ToolAccess::Usable));
            usable
                .chain(others.map(|name| tool(name, ToolAccess::Inactive)))
                .collect()
        };
        ToolAuthority {
            parent_tools: self
                .parent_tool_details
                .clone()
                .or_else(|| self.parent_tools.as_ref().map(from_names)),
            granted: self.config.granted_to(agent),
        }
    }
}
