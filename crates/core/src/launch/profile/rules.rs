//! What an agent's file holds its child to, and how much a task may spend.

use serde::{Deserialize, Deserializer};

use super::names;
use super::permissions::PermissionList;
use crate::base::json::{apply, record};

/// What an agent may not do, and what it takes from its parent.
#[apply(record)]
#[derive(Default)]
#[serde(default, deny_unknown_fields)]
pub struct AgentRules {
    /// The tools that it never has, whatever its task asks for.
    pub denied_tools: Option<Vec<String>>,
    /// Its permission rules. Each list must allow a call.
    pub permissions: Option<Vec<PermissionList>>,
    /// Whether it may have only tools that cannot write.
    pub only_reads: Option<bool>,
    /// Whether its prompt goes after the parent's base prompt, rather than in its place.
    pub append_prompt: Option<bool>,
    /// Whether it gets context files such as `AGENTS.md`. By default it does.
    pub inherit_project_context: Option<bool>,
    /// Whether those include the one in Pi's agent folder. By default they do.
    pub inherit_global_context: Option<bool>,
    /// Whether it is told of the parent's skills. By default it is, unless it names its own.
    pub inherit_skills: Option<bool>,
    /// The skills whose text is put in its prompt.
    pub skills: Option<Vec<String>>,
    /// How long one tool call may run.
    pub tool_timeout_ms: Option<u64>,
    /// How many tool calls it may make.
    pub tool_budget: Option<ToolBudget>,
}

impl AgentRules {
    /// Adds to the tools that the agent never has.
    pub(crate) fn deny(&mut self, tools: impl IntoIterator<Item = impl Into<String>>) {
        for tool in tools {
            self.denied_tools.get_or_insert_default().push(tool.into());
        }
    }

    /// The lists of permission rules, of which there may be none.
    pub(crate) fn permission_lists(&self) -> &[PermissionList] {
        self.permissions.as_deref().unwrap_or_default()
    }

    /// These rules, unless none is set. A launch without rules is stored as it was before there were any.
    pub(crate) fn if_any(self) -> Option<Self> {
        (self != Self::default()).then_some(self)
    }
}

/// After `hard` tool calls, calls to the tools in `block` are blocked.
#[apply(record)]
pub struct ToolBudget {
    /// How many calls are allowed.
    pub hard: u32,
    /// Tool names, or `*` for all. By default read, grep, find and ls.
    #[serde(default, deserialize_with = "names::tools")]
    #[ts(type = "string[]", optional)]
    pub block: Option<Vec<String>>,
}

/// How much a task may spend before its child is asked to wrap up. An unset member is no limit.
#[apply(record)]
#[derive(Default)]
#[serde(default, deny_unknown_fields)]
pub struct TaskLimits {
    /// Responses of the model.
    pub max_turns: Option<u32>,
    /// Tokens, in and out, cached ones included.
    pub max_tokens: Option<u64>,
    /// Dollars.
    pub max_cost: Option<f64>,
}

/// Reads an amount of dollars, which cannot be negative.
pub(crate) fn dollars<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<f64>, D::Error> {
    match Option::<f64>::deserialize(deserializer)? {
        Some(amount) if amount < 0.0 => {
            Err(serde::de::Error::custom("expected dollars, zero or more"))
        }
        amount => Ok(amount),
    }
}
