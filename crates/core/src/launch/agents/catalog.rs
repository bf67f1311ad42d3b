//! Every agent that was found, and the files that give none.

use std::collections::BTreeSet;
use std::path::Path;

use super::definition::{self, AgentDefinition};
use super::folders::{self, AgentPlaces, MAX_FILES};
use super::{file, frontmatter, keys};
use crate::base::json::{apply, record};
use crate::base::path;
use crate::launch::profile::AgentSource;
use crate::launch::typed_file;

/// The usual names of Markdown files that describe a folder.
const NOTES: [&str; 3] = ["readme", "agents", "claude"];

/// Every agent that was found.
#[apply(record)]
#[derive(Default)]
pub struct AgentCatalog {
    /// In order of precedence: the first of a name wins.
    pub agents: Vec<AgentDefinition>,
    /// Each names a file or folder that did not load, and why.
    pub warnings: Vec<String>,
    /// The names that a broken or switched-off file holds. No other agent runs under such a name.
    pub unavailable: Option<Vec<UnavailableAgent>>,
}

/// An agent whose file is broken, or switches it off.
#[apply(record)]
pub struct UnavailableAgent {
    /// Its name.
    pub name: String,
    /// Where it comes from.
    pub source: AgentSource,
    /// Its file.
    pub path: String,
    /// What is wrong with the file. Unset if the file switches the agent off.
    pub problem: Option<String>,
}

/// Reads all agent files. A broken one is a warning, and the others still load.
pub fn discover(places: &AgentPlaces) -> AgentCatalog {
    let mut catalog = AgentCatalog::default();
    let mut project = folders::project_root(places);
    if let Some(untrusted) = project.take_if(|_| !places.project_trusted) {
        catalog.warnings.push(format!(
            "The agents of {} are not loaded, because the project is not trusted. Pi's --approve trusts it for one run.",
            untrusted.display()
        ));
    }
    for (folder, source) in folders::folders(places, project.as_deref()) {
        let files = folders::agent_files(&folder);
        if let Some(first_skipped) = files.get(MAX_FILES) {
            catalog.warnings.push(format!(
                "{}: it and later files are past the limit of {MAX_FILES} a folder.",
                first_skipped.display()
            ));
        }
        for file in files.iter().take(MAX_FILES) {
            catalog.add_file(file, source, file.parent() != Some(&folder));
        }
    }
    definition::builtins().for_each(|agent| catalog.add(agent));
    catalog
}

impl AgentCatalog {
    /// The agents that can be named: the first of each name.
    pub fn offered(&self) -> impl Iterator<Item = &AgentDefinition> {
        let mut seen = BTreeSet::new();
        self.agents
            .iter()
            .filter(move |agent| seen.insert(&agent.name))
    }

    /// The broken or switched-off file that holds `name`.
    pub fn unavailable(&self, name: &str) -> Option<&UnavailableAgent> {
        self.unavailable
            .iter()
            .flatten()
            .find(|agent| agent.name == name)
    }

    fn add(&mut self, agent: AgentDefinition) {
        if self.unavailable(&agent.name).is_none() {
            self.agents.push(agent);
        }
    }

    fn add_file(&mut self, file: &Path, source: AgentSource, is_nested: bool) {
        let bytes = typed_file::read(file);
        let (text, _) = typed_file::decode_lossy(bytes.as_deref().unwrap_or_default());
        // Collections keep notes and examples beside their agents.
        let stem = file::name_of_file(file).to_lowercase();
        let may_be_note = is_nested || NOTES.contains(&stem.as_str());
        if may_be_note && bytes.is_ok() && !frontmatter::has_key(&text, keys::is_known) {
            return;
        }
        let problem = match bytes.and_then(|bytes| file::parse_agent_file(&bytes, file, source)) {
            Ok(Some(agent)) => return self.add(agent),
            Ok(None) => None,
            Err(error) => Some(error.message),
        };
        self.warnings.extend(
            problem
                .iter()
                .map(|problem| format!("{}: {problem}.", file.display())),
        );
        // The file may restrict an agent of that name, so a later, freer one must not run in its place.
        let name =
            frontmatter::stated_name(&text).map_or_else(|| file::name_of_file(file), String::from);
        if self.unavailable(&name).is_none() && self.agents.iter().all(|agent| agent.name != name) {
            let agent = UnavailableAgent {
                name,
                source,
                path: path::text(file),
                problem,
            };
            self.unavailable.get_or_insert_default().push(agent);
        }
    }
}
