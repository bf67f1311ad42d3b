//! Where agent files are kept, and which files there are agents.

use std::collections::{BTreeSet, VecDeque};
use std::path::{Path, PathBuf};

use crate::base::json::{apply, kebab_choice, record};
use crate::base::path;
use crate::launch::profile::AgentSource;
use crate::store::files;

/// The most agent files that are read from one agents folder and the folders in it.
pub const MAX_FILES: usize = 1000;
/// The most folders that are searched below one agents folder.
const MAX_FOLDERS: usize = 1000;
/// What other tools keep in `.agents`. Their Markdown files have frontmatter too.
const NOT_AGENTS: [&str; 6] = [
    "skills",
    "commands",
    "prompts",
    "rules",
    "plugins",
    "workflows",
];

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

/// What can be said of agent files without reading any.
#[apply(record)]
pub struct AgentLocations {
    /// The folder whose agents count as the project's.
    pub project: Option<String>,
    /// Whether there is any agent file at all.
    pub has_files: bool,
}

/// Finds the project whose agents would load, so that the caller can ask Pi whether it is trusted.
pub fn locate(places: &AgentPlaces) -> AgentLocations {
    let project = project_root(places);
    AgentLocations {
        has_files: folders(places, project.as_deref())
            .iter()
            .any(|(folder, _)| !agent_files(folder).is_empty()),
        project: project.map(|root| path::text(&root)),
    }
}

pub(super) fn project_root(places: &AgentPlaces) -> Option<PathBuf> {
    let home = path::real_path(Path::new(&places.home_dir));
    let cwd = path::real_path(Path::new(&places.cwd));
    let has_agents = |folder: &&Path| {
        [
            ".pi/agents",
            ".claude/agents",
            ".agents/agents",
            ".opencode/agents",
            ".opencode/agent",
        ]
        .iter()
        .any(|name| folder.join(name).is_dir())
    };
    let root = cwd
        .ancestors()
        .filter(|folder| *folder != home)
        .find(has_agents);
    root.filter(|_| places.agent_scope != Some(AgentScope::User))
        .map(Path::to_owned)
}

/// The agents folders, in order of precedence.
pub(super) fn folders(places: &AgentPlaces, project: Option<&Path>) -> Vec<(PathBuf, AgentSource)> {
    let home = path::real_path(Path::new(&places.home_dir));
    let of_project = |name: &str| project.map(|root| (root.join(name), AgentSource::Project));
    let of_user = |folder: PathBuf| {
        (places.agent_scope != Some(AgentScope::Project)).then_some((folder, AgentSource::User))
    };
    let all = [
        of_project(".pi/agents"),
        of_project(".agents/agents"),
        of_user(Path::new(&places.agent_dir).join("agents")),
        of_user(home.join(".agents")),
        of_project(".claude/agents"),
        of_user(home.join(".claude/agents")),
        of_project(".opencode/agents"),
        of_project(".opencode/agent"),
        of_user(home.join(".config/opencode/agents")),
        of_user(home.join(".config/opencode/agent")),
    ];
    all.into_iter().flatten().collect()
}

/// The agent files in a folder and below it, the shallowest first. It stops soon after [`MAX_FILES`].
pub(super) fn agent_files(root: &Path) -> Vec<PathBuf> {
    let (mut found, mut pending) = (Vec::new(), VecDeque::from([root.to_owned()]));
    // People link collections into their folders, and a link can lead back up.
    let mut visited = BTreeSet::new();
    while let Some(folder) = pending
        .pop_front()
        .filter(|_| found.len() <= MAX_FILES && visited.len() < MAX_FOLDERS)
    {
        if !visited.insert(path::real_path(&folder)) {
            continue;
        }
        for entry in files::entries(&folder) {
            let name = entry
                .file_name()
                .unwrap_or_default()
                .to_string_lossy()
                .to_lowercase();
            let is_for_others = folder.ends_with(".agents") && NOT_AGENTS.contains(&name.as_str());
            if name.starts_with('.') || name == "node_modules" || is_for_others {
                continue;
            }
            if entry.is_dir() {
                // A skill's folder holds its references, wherever it lies.
                pending.extend((!entry.join("SKILL.md").exists()).then_some(entry));
            } else if is_agent_file(&name) {
                found.push(entry);
            }
        }
    }
    found
}

fn is_agent_file(name: &str) -> bool {
    name.ends_with(".md") && !name.ends_with(".chain.md")
}
