//! The settings, and their defaults.

use std::collections::BTreeMap;
use std::num::NonZeroU32;

use serde::{Deserialize, Deserializer};
use serde_json::Value;

use crate::base::json::{apply, kebab_choice, record};
use crate::launch::profile::{AgentOverride, CapabilityCeiling, ThinkingLevel, dollars, names};
use crate::receipt::ReceiptLimits;
use crate::workspace::WorkspaceSettings;

/// When the `delegate` tool is offered to the model.
#[apply(kebab_choice)]
pub enum ToolOffer {
    /// Unless pi-subagents or another `delegate` tool is installed.
    Auto,
    /// Beside pi-subagents too.
    Always,
    /// Not at all.
    Never,
}

/// The settings of the `delegate` tool, with defaults filled in. `docs/configuration.md` describes each.
#[apply(record)]
#[serde(default)]
#[allow(missing_docs)]
pub struct DelegateConfig {
    pub tool: ToolOffer,
    pub max_concurrent: NonZeroU32,
    pub max_async_tickets: NonZeroU32,
    pub concurrency: ConcurrencyLimits,
    pub stall_timeout_ms: u64,
    pub question_timeout_ms: u64,
    pub abort_grace_ms: u64,
    pub retry: RetryLimits,
    pub output: OutputLimits,
    pub allow_unsafe_shared_writes: bool,
    pub agent_overrides: BTreeMap<String, AgentOverride>,
    pub agent_overrides_by_parent_model: BTreeMap<String, BTreeMap<String, AgentOverride>>,
    pub agent: BTreeMap<String, Option<String>>,
    pub provider_extensions: BTreeMap<String, Vec<String>>,
    pub default_provider: Option<String>,
    pub model_exclusion_ms: u64,
    pub model_response_aliases: BTreeMap<String, Vec<String>>,
    pub max_thinking: Option<ThinkingLevel>,
    pub capability_ceiling: Option<CapabilityCeiling>,
    #[serde(deserialize_with = "grants")]
    #[ts(type = "Record<string, string[]>", optional)]
    pub grant_tools: Option<BTreeMap<String, Vec<String>>>,
    pub max_turns: Option<u32>,
    pub max_tokens: Option<u64>,
    #[serde(deserialize_with = "dollars")]
    #[ts(type = "number", optional)]
    pub max_cost: Option<f64>,
    pub fast_models: Vec<String>,
    pub acceptance: AcceptanceCommands,
    pub workflow: WorkflowLimits,
    pub receipts: ReceiptSettings,
    pub runs: RunLimits,
    pub workspaces: WorkspaceSettings,
    /// Set by the reader, never by the file. Launches are refused while one applies to them.
    pub unreadable_restrictions: Option<Vec<UnreadableRestriction>>,
    /// Whether the limits on receipts and transcripts were read cleanly. While they were not, nothing
    /// may be deleted for its age or to make room. Set by the reader, never by the file.
    pub may_clean_up: bool,
}

/// A value of `delegate.json` that would hold children back, but cannot be read.
#[apply(record)]
pub struct UnreadableRestriction {
    /// The one agent that it is for. Unset if it may be for any.
    pub agent: Option<String>,
    /// What is wrong with it.
    pub cause: String,
}

/// Reads `grantTools`: tools by agent, or a list of tools for every agent.
fn grants<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<BTreeMap<String, Vec<String>>>, D::Error> {
    let by_agent = match Value::deserialize(deserializer)? {
        Value::Object(by_agent) => by_agent,
        tools => [("*".to_owned(), tools)].into_iter().collect(),
    };
    let read = |(agent, tools)| {
        Ok((
            agent,
            names::tools(tools)
                .map_err(serde::de::Error::custom)?
                .unwrap_or_default(),
        ))
    };
    by_agent
        .into_iter()
        .map(read)
        .collect::<Result<_, _>>()
        .map(Some)
}

impl DelegateConfig {
    /// The tools that the user grants to an agent beyond the parent's.
    pub fn granted_to(&self, agent: &str) -> Vec<String> {
        let grants = self.grant_tools.iter().flatten();
        grants
            .filter(|(name, _)| *name == agent || *name == "*")
            .flat_map(|(_, tools)| tools.clone())
            .collect()
    }
}

/// How many tasks of one batch may use a model at once: by `provider/id`, else by provider, else `default`.
#[apply(record)]
#[serde(default)]
#[allow(missing_docs)]
pub struct ConcurrencyLimits {
    pub models: BTreeMap<String, NonZeroU32>,
    pub providers: BTreeMap<String, NonZeroU32>,
    pub default: NonZeroU32,
}

/// How often, and after how long, a whole task starts again.
#[apply(record)]
#[serde(default)]
#[allow(missing_docs)]
pub struct RetryLimits {
    pub whole_task_max_retries: u32,
    pub whole_task_base_delay_ms: u64,
}

/// When output goes to a file, and how much of its end the model still gets.
#[apply(record)]
#[serde(default)]
#[allow(missing_docs)]
pub struct OutputLimits {
    pub spill_threshold_chars: u32,
    pub spill_tail_chars: u32,
}

/// The commands of `verified` acceptance, for agents that name none.
#[apply(record)]
#[serde(default)]
#[allow(missing_docs)]
pub struct AcceptanceCommands {
    #[serde(deserialize_with = "names::commands")]
    #[ts(type = "string[]")]
    pub verify: Vec<String>,
    pub timeout_ms: u64,
}

/// What a workflow script may use.
#[apply(record)]
#[serde(default)]
#[allow(missing_docs)]
pub struct WorkflowLimits {
    pub timeout_ms: u64,
    pub compute_ms: u64,
    pub memory_bytes: NonZeroU32,
    pub max_launches: u32,
}

/// A kind of work that can get a receipt.
#[apply(kebab_choice)]
pub enum RecordedWork {
    /// The tasks of the `delegate` tool.
    Delegate,
    /// The children of other extensions.
    Subagents,
    /// What the main agent does for each of the user's prompts.
    Prompts,
}

/// Which work gets receipts, and what they keep.
#[apply(record)]
#[serde(default)]
#[allow(missing_docs)]
pub struct ReceiptSettings {
    pub max_file_bytes: u64,
    pub max_total_bytes: u64,
    pub max_age_days: f64,
    /// Gitignore-style patterns for the names of ignored files that are recorded all the same.
    pub keep_ignored: Vec<String>,
    pub record: Vec<RecordedWork>,
    /// Whether a call that would destroy someone else's work is stopped once.
    pub guard: bool,
}

impl Default for ReceiptSettings {
    fn default() -> Self {
        let limits = ReceiptLimits::default();
        Self {
            max_file_bytes: limits.max_file_bytes,
            max_total_bytes: limits.max_total_bytes,
            max_age_days: limits.max_age_days,
            keep_ignored: [".env", ".env.*", "*.local", "*.local.*"]
                .map(String::from)
                .into(),
            record: vec![
                RecordedWork::Delegate,
                RecordedWork::Subagents,
                RecordedWork::Prompts,
            ],
            guard: true,
        }
    }
}

/// How long the folder of a run that has ended is kept. Zero keeps it for good.
#[apply(record)]
#[serde(default)]
#[allow(missing_docs)]
pub struct RunLimits {
    pub max_age_days: f64,
}

impl Default for RunLimits {
    fn default() -> Self {
        Self { max_age_days: 30.0 }
    }
}

const THREE: NonZeroU32 = NonZeroU32::new(3).unwrap();
const MINUTE: u64 = 60_000;

impl Default for DelegateConfig {
    fn default() -> Self {
        Self {
            tool: ToolOffer::Auto,
            max_concurrent: THREE,
            max_async_tickets: const { NonZeroU32::new(5).unwrap() },
            concurrency: ConcurrencyLimits::default(),
            stall_timeout_ms: 15 * MINUTE,
            question_timeout_ms: 10 * MINUTE,
            abort_grace_ms: 30_000,
            retry: RetryLimits::default(),
            output: OutputLimits::default(),
            allow_unsafe_shared_writes: false,
            agent_overrides: BTreeMap::new(),
            agent_overrides_by_parent_model: BTreeMap::new(),
            agent: BTreeMap::new(),
            provider_extensions: BTreeMap::new(),
            default_provider: None,
            model_exclusion_ms: 24 * 60 * MINUTE,
            model_response_aliases: BTreeMap::new(),
            max_thinking: None,
            capability_ceiling: None,
            grant_tools: None,
            max_turns: None,
            max_tokens: None,
            max_cost: None,
            fast_models: vec!["openai-codex/*".into()],
            acceptance: AcceptanceCommands::default(),
            workflow: WorkflowLimits::default(),
            receipts: ReceiptSettings::default(),
            runs: RunLimits::default(),
            workspaces: WorkspaceSettings::default(),
            unreadable_restrictions: None,
            may_clean_up: true,
        }
    }
}

impl Default for ConcurrencyLimits {
    fn default() -> Self {
        Self {
            models: BTreeMap::new(),
            providers: BTreeMap::new(),
            default: THREE,
        }
    }
}

impl Default for RetryLimits {
    fn default() -> Self {
        Self {
            whole_task_max_retries: 3,
            whole_task_base_delay_ms: 1000,
        }
    }
}

impl Default for OutputLimits {
    fn default() -> Self {
        Self {
            spill_threshold_chars: 8000,
            spill_tail_chars: 2000,
        }
    }
}

impl Default for AcceptanceCommands {
    fn default() -> Self {
        Self {
            verify: Vec::new(),
            timeout_ms: 10 * MINUTE,
        }
    }
}

impl Default for WorkflowLimits {
    fn default() -> Self {
        let memory_bytes = const { NonZeroU32::new(64 << 20).unwrap() };
        Self {
            timeout_ms: 120 * MINUTE,
            compute_ms: 10_000,
            memory_bytes,
            max_launches: 64,
        }
    }
}

impl ConcurrencyLimits {
    /// The limit for one model.
    pub fn of(&self, provider: &str, model: &str) -> NonZeroU32 {
        *find(&self.models, model)
            .or(find(&self.providers, provider))
            .unwrap_or(&self.default)
    }
}

/// Looks up a model or provider, whose names are the same in any case.
pub(crate) fn find<'a, T>(map: &'a BTreeMap<String, T>, name: &str) -> Option<&'a T> {
    map.iter()
        .find(|(key, _)| key.eq_ignore_ascii_case(name))
        .map(|(_, value)| value)
}
