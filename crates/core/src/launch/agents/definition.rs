//! What defines an agent, and the agents that are built in.

use serde_json::Value;

use crate::base::json::{apply, record};
use crate::launch::profile::{
    AcceptanceRequest, AgentOverride, AgentRules, AgentSource, ContextMode, ExternalRunner,
    WorkspaceKind,
};

/// An agent as its file defines it. `docs/agents.md` describes each field.
#[apply(record)]
#[allow(missing_docs)]
pub struct AgentDefinition {
    pub name: String,
    pub description: String,
    pub source: AgentSource,
    pub path: Option<String>,
    pub file_content_digest: Option<String>,
    pub system_prompt: Option<String>,
    pub settings: AgentOverride,
    pub workspace: Option<WorkspaceKind>,
    pub review: Option<bool>,
    pub extensions: Vec<String>,
    pub runner: Option<ExternalRunner>,
    pub acceptance: Option<AcceptanceRequest>,
    pub output_schema: Option<Value>,
    pub aliases: Option<Vec<String>>,
    pub context: Option<ContextMode>,
    pub deadline_ms: Option<f64>,
    pub rules: Option<AgentRules>,
    /// What its file asks for that children lack here.
    pub notices: Option<Vec<String>>,
}

impl AgentDefinition {
    /// An agent that sets nothing.
    pub(crate) fn blank(name: &str, source: AgentSource) -> Self {
        Self {
            name: name.to_owned(),
            description: String::new(),
            source,
            path: None,
            file_content_digest: None,
            system_prompt: None,
            settings: AgentOverride::default(),
            workspace: None,
            review: None,
            extensions: Vec::new(),
            runner: None,
            acceptance: None,
            output_schema: None,
            aliases: None,
            context: None,
            deadline_ms: None,
            rules: None,
            notices: None,
        }
    }

    /// Whether this is a built-in agent, or a file that overrides one.
    pub(crate) fn is_builtin(&self) -> bool {
        BUILTINS.iter().any(|builtin| builtin.name == self.name)
    }
}

struct Builtin {
    name: &'static str,
    description: &'static str,
    tools: &'static [&'static str],
    prompt: Option<&'static str>,
}

const BUILTINS: [Builtin; 4] = [
    Builtin {
        name: "default",
        description: "Works as the parent does, with its tools and prompt",
        tools: &[],
        prompt: None,
    },
    Builtin {
        name: "scout",
        description: "Investigates without changing anything",
        tools: &["ro"],
        prompt: Some(
            "You investigate code for another agent and change nothing. Answer its question briefly, give the path and line for each finding, and say what you could not establish.",
        ),
    },
    Builtin {
        name: "coder",
        description: "Implements a change; fails if it changes nothing",
        tools: &["*"],
        prompt: Some(
            "You make one change for another agent. Read the code first, follow its conventions, keep to the task, and run the checks that apply. End with what you changed and what you ran.",
        ),
    },
    Builtin {
        name: "reviewer",
        description: "Reviews code and may run checks",
        tools: &["read", "bash"],
        prompt: Some(
            "You review code for another agent and change no files. Report real faults, the worst first, each with its path, line and consequence. If you find none, say so.",
        ),
    },
];

/// The built-in agent of that name.
pub(super) fn builtin(name: &str) -> Option<AgentDefinition> {
    let builtin = BUILTINS.iter().find(|builtin| builtin.name == name)?;
    let tools = (!builtin.tools.is_empty())
        .then(|| builtin.tools.iter().map(ToString::to_string).collect());
    Some(AgentDefinition {
        description: builtin.description.to_owned(),
        system_prompt: builtin.prompt.map(String::from),
        settings: AgentOverride {
            tools,
            completion_guard: (name == "coder").then_some(true),
            read_only: (name == "reviewer").then_some(true),
            ..AgentOverride::default()
        },
        ..AgentDefinition::blank(name, AgentSource::Builtin)
    })
}

/// All the built-in agents.
pub(super) fn builtins() -> impl Iterator<Item = AgentDefinition> {
    BUILTINS.iter().filter_map(|found| builtin(found.name))
}
