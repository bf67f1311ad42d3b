//! Agents: the built-in ones, and Markdown files in the project's and the user's folders.

mod definition;
mod frontmatter;

use std::path::{Path, PathBuf};

pub use definition::AgentDefinition;
pub use frontmatter::parse_agent_file;

use crate::base::json::{apply, kebab_choice, record};
use crate::base::path;
use crate::launch::profile::AgentSource;
use crate::launch::typed_file;
use crate::store::files;

/// The most agent files that are read from one folder.
const MAX_FILES_PER_FOLDER: usize = 1000;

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
    catalog.agents.extend(definition::builtins());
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
