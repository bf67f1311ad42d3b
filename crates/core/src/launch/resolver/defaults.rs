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
    AcceptanceRequest, AgentIdentity, AgentOverride, AgentSource, ExternalRunner, Launch,
    RefusalCode, Ruling, ThinkingLevel, WorkspaceKind, refuse, tools,
};

pub struct Profile {
    pub agent: AgentIdentity,
    pub system_prompt: Option<String>,
    pub settings: AgentOverride,
    /// The level when neither a setting nor a model's suffix gives one.
    pub default_thinking: ThinkingLevel,
    pub workspace: Option<WorkspaceKind>,
    pub extensions: Vec<String>,
    pub runner: Option<ExternalRunner>,
    pub acceptance: Option<AcceptanceRequest>,
    pub output_schema: Option<Value>,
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
        let settings = settings(&agent, host);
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
            extensions: agent.extensions,
            runner: agent.runner,
            acceptance: agent.acceptance,
            output_schema: agent.output_schema,
        })
    }

    /// The contract of an earlier run, whatever has become of its agent file since.
    pub fn of_run(run: Launch) -> Self {
        let mut models = run
            .model_candidates
            .iter()
            .map(|model| format!("{}:{}", model.name(), json::name(model.thinking)));
        Self {
            settings: AgentOverride {
                model: models.next(),
                fallback_models: Some(models.collect()),
                thinking: None,
                tools: Some(run.tools),
                fast: run.fast,
                completion_guard: Some(run.completion_guard),
            },
            default_thinking: run
                .model_candidates
                .first()
                .map_or(ThinkingLevel::Off, |model| model.thinking),
            agent: run.agent,
            system_prompt: run.system_prompt,
            workspace: Some(run.workspace),
            extensions: run.extensions,
            runner: run.runner,
            acceptance: run.acceptance.map(AcceptanceRequest::from),
            output_schema: run.output_schema,
        }
    }
}

/// The agent of that name, and the files that it hides.
fn find_agent(name: &str, host: &LaunchHost) -> Ruling<(AgentDefinition, Vec<String>)> {
    let mut named = host
        .catalog
        .agents
        .iter()
        .filter(|agent| agent.name == name);
    let Some(agent) = named.next() else {
        let mut names: Vec<&str> = host
            .catalog
            .agents
            .iter()
            .map(|agent| agent.name.as_str())
            .collect();
        names.sort_unstable();
        names.dedup();
        refuse!(
            MissingAgent,
            "Unknown agent '{name}'. There are: {}",
            some_of(&names, 50)
        );
    };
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

/// `agentOverridesByParentModel`, then `agentOverrides`, then the agent's own, then the older `agent` map.
fn settings(agent: &AgentDefinition, host: &LaunchHost) -> AgentOverride {
    let (config, own) = (&host.config, agent.settings.clone());
    let legacy = |name: &str| config.agent.get(name).cloned().flatten();
    if agent.name == "default" {
        let tools = host.parent_tools.as_ref().map(|tools| {
            tools
                .iter()
                .filter(|tool| tools::is_native(tool))
                .cloned()
                .collect()
        });
        return own.or(AgentOverride {
            model: legacy("default"),
            tools,
            ..AgentOverride::default()
        });
    }
    let by_parent = host
        .parent_model
        .as_ref()
        .and_then(|model| find(&config.agent_overrides_by_parent_model, &model.name()));
    let maps = by_parent.into_iter().chain([&config.agent_overrides]);
    let overrides = maps
        .filter_map(|map| map.get(&agent.name).cloned())
        .fold(AgentOverride::default(), AgentOverride::or);
    if agent.is_builtin() {
        return overrides.or(own);
    }
    // A custom agent's own `fast` stands: an override only fills it.
    let (fast, model) = (
        own.fast.or(overrides.fast),
        legacy(&agent.name)
            .or(own.model.clone())
            .or(legacy("default")),
    );
    AgentOverride {
        fast,
        ..overrides.or(AgentOverride { model, ..own })
    }
}
