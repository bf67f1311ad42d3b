//! A launch: a task with its agent, models and tools decided.

use serde_json::Value;

use super::acceptance::AcceptancePlan;
use super::models::ThinkingLevel;
use super::rules::{AgentRules, TaskLimits};
use super::settings::{AgentSource, ContextMode, ExternalRunner, WorkspaceKind};
use crate::base::json::{apply, kebab_choice, record};

/// Whether a child's system prompt is the parent's own base prompt, or replaces it.
#[apply(kebab_choice)]
#[allow(missing_docs)]
pub enum SystemPromptMode {
    Append,
    Replace,
}

/// A model that a launch may use.
#[apply(record)]
#[serde(deny_unknown_fields)]
pub struct ModelCandidate {
    /// The provider.
    pub provider: String,
    /// The model's id there, with any variant tag.
    pub id: String,
    /// The thinking level to use with it.
    pub thinking: ThinkingLevel,
    /// The extensions that `providerExtensions` loads for its provider.
    pub extensions: Vec<String>,
    /// How many tasks of one batch may use it at once.
    pub concurrency: u32,
    /// Whether it failed lately, and is passed over.
    pub excluded: bool,
}

impl ModelCandidate {
    pub(crate) fn name(&self) -> String {
        format!("{}/{}", self.provider, self.id)
    }
}

/// Which agent a launch runs.
#[apply(record)]
#[serde(deny_unknown_fields)]
pub struct AgentIdentity {
    /// Its name, or `inline`.
    pub name: String,
    /// Where it comes from.
    pub source: AgentSource,
    /// Its file.
    pub path: Option<String>,
    /// The digest of its definition.
    pub definition_digest: String,
    /// Files of the same name that it hides.
    pub shadowed_candidates: Vec<String>,
}

/// A task with everything decided. Fields named as a task's are that field, resolved.
#[apply(record)]
#[allow(missing_docs)]
pub struct Launch {
    pub id: Option<String>,
    pub agent: AgentIdentity,
    /// What the run is for. A resumed run keeps the one it began with.
    pub task: String,
    /// What is sent now.
    pub prompt: String,
    pub cwd: String,
    pub context: ContextMode,
    pub system_prompt: Option<String>,
    pub system_prompt_mode: SystemPromptMode,
    /// The model, then its fallbacks. None for an external runner.
    pub model_candidates: Vec<ModelCandidate>,
    /// Whether the model is the parent's because nothing named one.
    pub model_inherited: bool,
    pub tools: Vec<String>,
    /// Whether it has a tool that can change files.
    pub can_write: bool,
    pub extensions: Vec<String>,
    pub extension_bindings: Option<Value>,
    pub fast: Option<bool>,
    pub workspace: WorkspaceKind,
    /// Set if its proposal is held for the user instead of being applied.
    pub review: Option<bool>,
    pub writes: Option<Vec<String>>,
    pub session_id: Option<String>,
    pub resume_from: Option<String>,
    pub deadline_ms: Option<f64>,
    pub completion_guard: bool,
    pub output_schema: Option<Value>,
    pub acceptance: Option<AcceptancePlan>,
    pub runner: Option<ExternalRunner>,
    /// Whether it is expected to change nothing, and so is not ordered among the writers.
    pub read_only: Option<bool>,
    pub rules: Option<AgentRules>,
    pub limits: Option<TaskLimits>,
    /// What its agent asks for and does not get.
    pub notices: Option<Vec<String>>,
    pub launch_contract_digest: String,
}
