//! What a task gets wherever it says nothing: its agent with the user's overrides, or the run that it resumes.

use std::path::Path;

use serde_json::Value;

use super::host::LaunchHost;
use crate::base::json;
use crate::base::path::some_of;
use crate::digest;
use crate::launch::agents::AgentDefinition;
use crate::launch::config::find;
use crate::launch::profile::{
    AcceptanceRequest, AgentIdentity, AgentOverride, AgentRules, AgentSource, ContextMode,
    ExternalRunner, Launch, RefusalCode, Ruling, ThinkingLevel, WorkspaceKind, refuse, tools,
};

pub struct Profile {
    pub agent: AgentIdentity,
    pub system_prompt: Option<String>,
    pub settings: AgentOverride,
    /// The level when neither a setting nor a model's suffix gives one.
    pub default_thinking: ThinkingLevel,
    pub workspace: Option<WorkspaceKind>,
    pub review: Option<bool>,
    pub extensions: Vec<String>,
    pub runner: Option<ExternalRunner>,
    pub acceptance: Option<AcceptanceRequest>,
    pub output_schema: Option<Value>,
    pub context: Option<ContextMode>,
    pub deadline_ms: Option<f64>,
    pub rules: AgentRules,
}

impl Profile {
    pub fn of_agent(name: Option<&str>, host: &LaunchHost) -> Ruling<Self> {
        let (agent, shadowed_candidates) = match name {
            Some(name) => find_agent(name, host)?,
            None => (
                AgentDefinition::blank("inline", AgentSource::Inline),
                Vec::new(),
            ),
        };
        let definition_digest =
            digest::of_record(&agent).map_err(|error| RefusalCode::MissingAgent.because(error))?;
        let overrides = overrides(&agent, host);
        let mut rules = agent.rules.clone().unwrap_or_default();
        // The user's own list of tools outranks the agent's file, denials included.
        if overrides.tools.is_some() {
            (rules.denied_tools, rules.permissions, rules.only_reads) = (None, None, None);
        }
        // A task or a file may give the built-in reviewer `edit`, which makes it a writer.
        let is_strict = !agent.is_builtin() || overrides.read_only.is_some();
        let settings = settings(&agent, overrides, host);
        if is_strict && settings.read_only == Some(true) && agent.runner.is_none() {
            rules.deny(tools::FILE_WRITERS);
        }
        let inherited_thinking = host.parent_thinking.filter(|_| agent.is_builtin());
        Ok(Self {
            agent: AgentIdentity {
                name: agent.name,
                source: agent.source,
                path: agent.path,
                definition_digest,
                shadowed_candidates,
            },
            system_prompt: agent.system_prompt,
            settings,
            default_thinking: inherited_thinking.unwrap_or(ThinkingLevel::Off),
            workspace: agent.workspace,
            review: agent.review,
            extensions: agent.extensions,
            runner: agent.runner,
            acceptance: agent.acceptance,
            output_schema: agent.output_schema,
            context: agent.context,
            deadline_ms: agent.deadline_ms,
            rules,
        })
    }

    /// The contract of an earlier run, whatever has become of its agent file since.
    pub fn of_run(run: Launch) -> Self {
        let mut models = run
            .model_candidates
            .iter()
            .map(|model| format!("{}:{}", model.name(), json::name(model.thinking)));
        let limits = run.limits.unwrap_or_default();
        Self {
            settings: AgentOverride {
                model: models.next(),
                fallback_models: Some(models.collect()),
                thinking: None,
                tools: Some(run.tools),
                fast: run.fast,
                completion_guard: Some(run.completion_guard),
                read_only: run.read_only,
                max_turns: limits.max_turns,
                max_tokens: limits.max_tokens,
                max_cost: limits.max_cost,
            },
            default_thinking: run
                .model_candidates
                .first()
                .map_or(ThinkingLevel::Off, |model| model.thinking),
            agent: run.agent,
            system_prompt: run.system_prompt,
            workspace: Some(run.workspace),
            review: run.review,
            extensions: run.extensions,
            runner: run.runner,
            acceptance: run.acceptance.map(AcceptanceRequest::from),
            output_schema: run.output_schema,
            context: None,
            deadline_ms: None,
            rules: run.rules.unwrap_or_default(),
        }
    }
}

/// The agent of that name, and the files that it hides.
fn find_agent(name: &str, host: &LaunchHost) -> Ruling<(AgentDefinition, Vec<String>)> {
    let catalog = &host.catalog;
    if let Some(agent) = catalog.unavailable(name) {
        match &agent.problem {
            Some(problem) => refuse!(
                MissingAgent,
                "The agent '{name}' cannot run. {}: {problem}",
                agent.path
            ),
            None => refuse!(
                MissingAgent,
                "The agent '{name}' is switched off by {}",
                agent.path
            ),
        }
    }
    let found = (catalog.offered().find(|agent| agent.name == name)).or_else(|| {
        catalog
            .offered()
            .find(|agent| agent.aliases.iter().flatten().any(|alias| alias == name))
    });
    let Some(agent) = found else {
        let mut names = Vec::from_iter(catalog.offered().map(|agent| agent.name.as_str()));
        names.sort_unstable();
        refuse!(
            MissingAgent,
            "Unknown agent '{name}'. There are: {}",
            some_of(&names, 50)
        );
    };
    let named = catalog
        .agents
        .iter()
        .filter(|other| other.name == agent.name)
        .skip(1);
    let hidden: Vec<String> = named.filter_map(|other| other.path.clone()).collect();
    if let Some(file) = &agent.path
        && let Some(twin) = hidden
            .iter()
            .find(|other| Path::new(other).parent() == Path::new(file).parent())
    {
        refuse!(
            AmbiguousAgent,
            "The agent '{name}' is defined by both {file} and {twin}"
        );
    }
    Ok((agent.clone(), hidden))
}

/// What `agentOverridesByParentModel`, and then `agentOverrides`, set for an agent. `default` skips both.
fn overrides(agent: &AgentDefinition, host: &LaunchHost) -> AgentOverride {
    let config = &host.config;
    let by_parent = host
        .parent_model
        .as_ref()
        .and_then(|model| find(&config.agent_overrides_by_parent_model, &model.name()));
    let maps = by_parent
        .into_iter()
        .chain([&config.agent_overrides])
        .filter(|_| agent.name != "default");
    maps.filter_map(|map| map.get(&agent.name).cloned())
        .fold(AgentOverride::default(), AgentOverride::or)
}

/// The overrides, then the older `agent` map of models, then the agent's own settings, then the default limits.
fn settings(
    agent: &AgentDefinition,
    mut overrides: AgentOverride,
    host: &LaunchHost,
) -> AgentOverride {
    let config = &host.config;
    let mut defaults = AgentOverride {
        max_turns: config.max_turns,
        max_tokens: config.max_tokens,
        max_cost: config.max_cost,
        ..AgentOverride::default()
    };
    if agent.name == "default" {
        defaults.tools = host.parent_tools.as_ref().map(|active| {
            let native = active.iter().filter(|tool| tools::is_native(tool)).cloned();
            native.chain(config.granted_to("default")).collect()
        });
    }
    if agent.name == "default" || !agent.is_builtin() {
        let legacy = |name: &str| config.agent.get(name).cloned().flatten();
        overrides.model = overrides
            .model
            .or(legacy(&agent.name))
            .or(legacy("default"));
        // A custom agent's own `fast` stands: an override only fills it.
        overrides.fast = agent.settings.fast.or(overrides.fast);
    }
    overrides.or(agent.settings.clone()).or(defaults)
}
