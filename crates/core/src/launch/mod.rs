//! Resolving a task into a launch: which agent, models and tools it runs with, or why it may not run.
//!
//! The tool and preflight share [`resolve`], so the digest that preflight promises is the one that the
//! result carries.

pub mod agents;
pub mod call;
pub mod config;
pub mod outcome;
pub mod run;

mod ceiling;
mod exclusions;
mod fast;
mod models;
mod pool;
mod preflight;
mod profile;
mod resolver;
mod tools;
mod typed_file;

use serde_json::Value;

pub use ceiling::{CapabilityCeiling, check_capabilities, check_thinking};
pub use exclusions::{exclude_model, excluded_models};
pub use fast::{check_fast, fast_allowlist};
pub use models::{ModelId, ThinkingLevel, resolve_model, split_thinking, verify_model};
pub use pool::check_pool_reuse;
pub use preflight::{LaunchContract, PreflightResult, preflight};
pub use resolver::resolve;
pub use tools::{can_write as tool_can_write, expand_tools};

use crate::base::json::{apply, kebab_choice, record, snake_choice};
use crate::launch::agents::{AgentCatalog, AgentSource, ExternalRunner};
use crate::launch::call::{ContextMode, WorkspaceKind};
use crate::launch::config::DelegateConfig;
use crate::launch::outcome::AcceptancePlan;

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
    fn name(&self) -> String {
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
    pub writes: Option<Vec<String>>,
    pub session_id: Option<String>,
    pub resume_from: Option<String>,
    pub deadline_ms: Option<f64>,
    pub completion_guard: bool,
    pub output_schema: Option<Value>,
    pub acceptance: Option<AcceptancePlan>,
    pub runner: Option<ExternalRunner>,
    pub launch_contract_digest: String,
}

/// Why a launch is refused.
#[apply(snake_choice)]
#[allow(missing_docs)]
pub enum RefusalCode {
    InvalidCwd,
    UnsupportedMode,
    AmbiguousAgent,
    MissingAgent,
    InvalidExtensionBindings,
    RestrictedAgent,
    UnavailableModel,
    ThinkingCeiling,
    DeniedRequiredTool,
    InvalidRecoveryDescriptor,
}

/// A launch that may not start.
#[apply(record)]
pub struct Refusal {
    /// The reason, for programs.
    pub code: RefusalCode,
    /// The reason, for people.
    pub message: String,
}

/// A task's launch, or why it has none.
#[apply(record)]
pub struct Resolution {
    /// The launch.
    pub launch: Option<Launch>,
    /// Why there is none.
    pub refusal: Option<Refusal>,
}

impl From<Ruling<Launch>> for Resolution {
    fn from(ruling: Ruling<Launch>) -> Self {
        Self {
            refusal: ruling.as_ref().err().cloned(),
            launch: ruling.ok(),
        }
    }
}

/// The outcome of a rule about launches.
pub type Ruling<T> = Result<T, Refusal>;

impl RefusalCode {
    fn because(self, message: impl ToString) -> Refusal {
        Refusal {
            code: self,
            message: message.to_string(),
        }
    }
}

/// Returns early with a [`Refusal`].
macro_rules! refuse {
    ($code:ident, $($message:tt)+) => {
        return Err($crate::launch::RefusalCode::$code.because(format!($($message)+)))
    };
}
use refuse;
