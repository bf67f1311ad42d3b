//! Ceilings on what a child may be and how hard it may think. They refuse; they never quietly reduce.

use super::models::ThinkingLevel;
use super::names;
use super::refusal::{Ruling, refuse};
use super::tools::expand_tools;
use crate::base::json::{self, apply, record};

/// What launches may use. An unset member allows everything.
#[apply(record)]
#[derive(Default)]
#[serde(default)]
pub struct CapabilityCeiling {
    /// The agents that may run. A task without an agent is `inline`.
    #[serde(deserialize_with = "names::list")]
    #[ts(type = "string[]", optional)]
    pub allowed_agents: Option<Vec<String>>,
    /// The tools that a child may have.
    #[serde(deserialize_with = "names::tools")]
    #[ts(type = "string[]", optional)]
    pub allowed_tools: Option<Vec<String>>,
    /// Whether children may load no extension, fast mode's included.
    pub deny_extensions: Option<bool>,
}

impl CapabilityCeiling {
    /// What both ceilings allow.
    pub fn and(self, other: Self) -> Self {
        let both = |left: Option<Vec<String>>, right: Option<Vec<String>>| match (left, right) {
            (Some(left), Some(right)) => Some(
                left.into_iter()
                    .filter(|name| right.contains(name))
                    .collect(),
            ),
            (left, right) => left.or(right),
        };
        Self {
            allowed_agents: both(self.allowed_agents, other.allowed_agents),
            allowed_tools: both(
                self.allowed_tools.as_deref().map(expand_tools),
                other.allowed_tools.as_deref().map(expand_tools),
            ),
            deny_extensions: self.deny_extensions.max(other.deny_extensions),
        }
    }

    pub(crate) fn check_agent(&self, agent: &str) -> Ruling<()> {
        match &self.allowed_agents {
            Some(allowed) if !allowed.iter().any(|name| name == agent) => {
                refuse!(
                    RestrictedAgent,
                    "The capability ceiling does not allow the agent '{agent}'. It allows: {}",
                    listed(allowed)
                )
            }
            _ => Ok(()),
        }
    }
}

/// Refuses an agent, tools or extensions that `ceiling` does not allow.
pub fn check_capabilities(
    ceiling: &CapabilityCeiling,
    agent: &str,
    tools: &[String],
    has_extensions: bool,
) -> Ruling<()> {
    ceiling.check_agent(agent)?;
    if let Some(allowed) = ceiling.allowed_tools.as_deref().map(expand_tools) {
        let denied: Vec<String> = expand_tools(tools)
            .into_iter()
            .filter(|tool| !allowed.contains(tool))
            .collect();
        if !denied.is_empty() {
            refuse!(
                DeniedRequiredTool,
                "The capability ceiling does not allow the tools: {}. It allows: {}",
                listed(&denied),
                listed(&allowed)
            );
        }
    }
    if has_extensions && ceiling.deny_extensions == Some(true) {
        refuse!(
            DeniedRequiredTool,
            "The capability ceiling denies extensions, which this launch needs (fast mode is one)"
        );
    }
    Ok(())
}

/// Refuses a thinking level above `ceiling`.
pub fn check_thinking(level: ThinkingLevel, ceiling: Option<ThinkingLevel>) -> Ruling<()> {
    match ceiling {
        Some(ceiling) if level > ceiling => {
            refuse!(
                ThinkingCeiling,
                "Thinking level '{}' exceeds configured maximum '{}'",
                json::name(level),
                json::name(ceiling)
            )
        }
        _ => Ok(()),
    }
}

fn listed(names: &[String]) -> String {
    if names.is_empty() {
        "none".into()
    } else {
        names.join(", ")
    }
}
