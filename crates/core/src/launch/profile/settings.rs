//! The settings that a task, an agent file and `delegate.json` have in common.

use super::models::ThinkingLevel;
use super::names;
use super::rules::dollars;
use crate::base::json::{apply, kebab_choice, record};

/// Where a task's writes go.
#[apply(kebab_choice)]
#[derive(Default)]
pub enum WorkspaceKind {
    /// To the user's files.
    #[default]
    Shared,
    /// To a copy that is then deleted.
    Scratch,
    /// To a git worktree, and from there to the user's files if the task succeeds.
    Isolated,
}

/// What a child knows of the parent's conversation.
#[apply(kebab_choice)]
#[derive(Default)]
pub enum ContextMode {
    /// Nothing.
    #[default]
    Fresh,
    /// The user's and the assistant's text.
    WithParentTranscript,
}

/// Where an agent comes from.
#[apply(kebab_choice)]
#[allow(missing_docs)]
pub enum AgentSource {
    Builtin,
    Project,
    User,
    /// No agent was named: the task says everything.
    Inline,
}

/// What `agentOverrides` in `delegate.json` may set for an agent, as its own file may.
#[apply(record)]
#[derive(Default)]
#[serde(default)]
#[allow(missing_docs)]
pub struct AgentOverride {
    pub model: Option<String>,
    #[serde(deserialize_with = "names::list")]
    #[ts(type = "string[]", optional)]
    pub fallback_models: Option<Vec<String>>,
    pub thinking: Option<ThinkingLevel>,
    #[serde(deserialize_with = "names::tools")]
    #[ts(type = "string[]", optional)]
    pub tools: Option<Vec<String>>,
    pub fast: Option<bool>,
    pub completion_guard: Option<bool>,
    pub read_only: Option<bool>,
    pub max_turns: Option<u32>,
    pub max_tokens: Option<u64>,
    #[serde(deserialize_with = "dollars")]
    #[ts(type = "number", optional)]
    pub max_cost: Option<f64>,
}

impl AgentOverride {
    /// These settings, with `lower`'s wherever they have none.
    pub fn or(self, lower: Self) -> Self {
        Self {
            model: self.model.or(lower.model),
            fallback_models: self.fallback_models.or(lower.fallback_models),
            thinking: self.thinking.or(lower.thinking),
            tools: self.tools.or(lower.tools),
            fast: self.fast.or(lower.fast),
            completion_guard: self.completion_guard.or(lower.completion_guard),
            read_only: self.read_only.or(lower.read_only),
            max_turns: self.max_turns.or(lower.max_turns),
            max_tokens: self.max_tokens.or(lower.max_tokens),
            max_cost: self.max_cost.or(lower.max_cost),
        }
    }
}

/// A program that stands in for a Pi child. It gets the instructions and the task on standard input.
#[apply(record)]
#[serde(deny_unknown_fields)]
pub struct ExternalRunner {
    /// Always `external-cli`.
    #[serde(rename = "type")]
    pub kind: String,
    /// The program. No shell reads it.
    pub command: String,
    /// Its arguments.
    #[serde(default)]
    pub args: Vec<String>,
    /// Always `stdin`.
    pub prompt_delivery: Option<String>,
}
