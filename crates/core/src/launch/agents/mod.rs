//! Agents: the built-in ones, and Markdown files in the project's and the user's folders.

mod frontmatter;
pub(crate) mod names;

use std::path::{Path, PathBuf};

use serde_json::Value;

pub use frontmatter::parse_agent_file;

use crate::base::json::{apply, kebab_choice, record};
use crate::base::path;
use crate::launch::ThinkingLevel;
use crate::launch::call::WorkspaceKind;
use crate::launch::outcome::AcceptanceRequest;
use crate::launch::typed_file;
use crate::store::files;

/// The most agent files that are read from one folder.
const MAX_FILES_PER_FOLDER: usize = 1000;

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

/// Which folders of agent files count.
#[apply(kebab_choice)]
#[derive(Default)]
#[allow(missing_docs)]
pub enum AgentScope {
    #[default]
    Both,
    Project,
    User,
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
    #[serde(deserialize_with = "names::list")]
    #[ts(type = "string[]", optional)]
    pub tools: Option<Vec<String>>,
    pub fast: Option<bool>,
    pub completion_guard: Option<bool>,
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
    pub extensions: Vec<String>,
    pub runner: Option<ExternalRunner>,
    pub acceptance: Option<AcceptanceRequest>,
    pub output_schema: Option<Value>,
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
            extensions: Vec::new(),
            runner: None,
            acceptance: None,
            output_schema: None,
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

fn builtin(name: &str) -> Option<AgentDefinition> {
    let builtin = BUILTINS.iter().find(|builtin| builtin.name == name)?;
    let tools = (!builtin.tools.is_empty())
        .then(|| builtin.tools.iter().map(ToString::to_string).collect());
    Some(AgentDefinition {
        description: builtin.description.to_owned(),
        system_prompt: builtin.prompt.map(String::from),
        settings: AgentOverride {
            tools,
            completion_guard: (name == "coder").then_some(true),
            ..AgentOverride::default()
        },
        ..AgentDefinition::blank(name, AgentSource::Builtin)
    })
}

/// Where to look for agent files.
#[apply(record)]
pub struct AgentPlaces {
    /// The parent's folder. The project is it or its nearest ancestor with an agents folder.
    pub cwd: String,
    /// Pi's agent folder.
    pub agent_dir: String,
    /// The user's home.
    pub home_dir: String,
    /// Whether the project's own agents may load.
    pub project_trusted: bool,
    /// Which folders count. Both by default.
    pub agent_scope: Option<AgentScope>,
}

/// Every agent that was found.
#[apply(record)]
pub struct AgentCatalog {
    /// In order of precedence: the first of a name wins.
    pub agents: Vec<AgentDefinition>,
    /// Each names a file or folder that did not load, and why.
    pub warnings: Vec<String>,
}

/// Reads all agent files. A broken one is a warning, and the others still load.
pub fn discover(places: &AgentPlaces) -> AgentCatalog {
    let home = path::real_path(Path::new(&places.home_dir));
    let cwd = path::real_path(Path::new(&places.cwd));
    let has_agents = |folder: &&Path| {
        *folder != home
            && [".pi/agents", ".claude/agents"]
                .iter()
                .any(|name| folder.join(name).is_dir())
    };
    let scope = places.agent_scope.unwrap_or_default();
    let mut catalog = AgentCatalog {
        agents: Vec::new(),
        warnings: Vec::new(),
    };
    let mut project = cwd
        .ancestors()
        .find(has_agents)
        .filter(|_| scope != AgentScope::User);
    if let Some(untrusted) = project.take_if(|_| !places.project_trusted) {
        catalog.warnings.push(format!(
            "The agents of {} are not loaded, because the project is not trusted.",
            untrusted.display()
        ));
    }
    let user = |folder: PathBuf| (scope != AgentScope::Project).then_some(folder);
    let folders = [
        (
            project.map(|root| root.join(".pi/agents")),
            AgentSource::Project,
            false,
        ),
        (
            user(Path::new(&places.agent_dir).join("agents")),
            AgentSource::User,
            false,
        ),
        (user(home.join(".agents")), AgentSource::User, false),
        (
            project.map(|root| root.join(".claude/agents")),
            AgentSource::Project,
            true,
        ),
        (user(home.join(".claude/agents")), AgentSource::User, true),
    ];
    for (folder, source, is_claude) in folders {
        let files: Vec<PathBuf> = folder
            .iter()
            .flat_map(|folder| files::entries(folder))
            .filter(|file| is_agent_file(file))
            .collect();
        if let Some(first_skipped) = files.get(MAX_FILES_PER_FOLDER) {
            catalog.warnings.push(format!(
                "{}: it and later files are past the limit of {MAX_FILES_PER_FOLDER} a folder.",
                first_skipped.display()
            ));
        }
        for file in files.iter().take(MAX_FILES_PER_FOLDER) {
            match typed_file::read(file)
                .and_then(|bytes| parse_agent_file(&bytes, file, source, is_claude))
            {
                Ok(agent) => catalog.agents.push(agent),
                Err(error) => catalog
                    .warnings
                    .push(format!("{}: {error}.", file.display())),
            }
        }
    }
    catalog
        .agents
        .extend(BUILTINS.iter().filter_map(|found| builtin(found.name)));
    catalog
}

fn is_agent_file(file: &Path) -> bool {
    let name = file
        .file_name()
        .unwrap_or_default()
        .to_string_lossy()
        .to_lowercase();
    let is_other = name.starts_with('.')
        || name.ends_with(".chain.md")
        || ["readme.md", "agents.md", "claude.md"].contains(&name.as_str());
    name.ends_with(".md") && !is_other
}
