//! Which tools the parent can pass on to a child.

use std::path::Path;

use crate::base::json::{apply, kebab_choice, record};
use crate::launch::lenient::fold;
use crate::launch::profile::tools;

/// Whether the parent can call a tool.
#[apply(kebab_choice)]
pub enum ToolAccess {
    /// It can.
    Usable,
    /// The tool is there, but not switched on.
    Inactive,
    /// A flag such as `--exclude-tools` has taken the tool away.
    Excluded,
}

/// A tool of the parent's Pi.
#[apply(record)]
pub struct ParentTool {
    /// Its name.
    pub name: String,
    /// Whether the parent can call it.
    pub access: ToolAccess,
    /// The path of the extension that provides it. Unset for Pi's own.
    pub extension: Option<String>,
}

/// The parent's tools, and those that the user grants to one agent beyond them.
pub struct ToolAuthority {
    /// Unset if nothing is known of the parent, which then bounds nothing.
    pub parent_tools: Option<Vec<ParentTool>>,
    /// What `grantTools` gives the agent.
    pub granted: Vec<String>,
}

impl ToolAuthority {
    /// The parent's tool of that name.
    fn find(&self, name: &str) -> Option<&ParentTool> {
        self.parent_tools
            .iter()
            .flatten()
            .find(|tool| tool.name == name)
    }

    fn is_usable(&self, name: &str) -> bool {
        self.find(name)
            .is_some_and(|tool| tool.access == ToolAccess::Usable)
    }

    /// Whether the parent can call Pi's own tool of that name, and not an extension's stand-in.
    fn has_original(&self, name: &str) -> bool {
        self.is_usable(name) && self.find(name).is_some_and(|tool| tool.extension.is_none())
    }

    fn is_granted(&self, name: &str) -> bool {
        self.granted
            .iter()
            .any(|selector| self.selects(selector, name))
    }

    /// Whether a child may have a tool. One that is neither Pi's nor the parent's can only come from
    /// an extension that the agent loads itself, and must not make a writer of a read-only parent's child.
    pub fn allows(&self, name: &str) -> bool {
        let is_search = tools::SEARCH.contains(&name);
        if self.parent_tools.is_none()
            || self.is_usable(name)
            || self.is_granted(name)
            || (is_search && self.is_granted("read"))
        {
            return true;
        }
        match self.find(name) {
            Some(tool) if tools::asks_parent(name) => tool.access != ToolAccess::Excluded,
            // Pi leaves the search tools off by default. They show nothing that the parent cannot see,
            // unless an extension has confined the parent's tools and not these.
            Some(tool) if is_search && tool.access == ToolAccess::Inactive => {
                self.has_original("read")
                    || self.has_original("bash")
                    || (tool.extension.is_some() && self.is_usable("read"))
            }
            Some(_) => false,
            None => !tools::is_native(name) && (self.parent_can_write() || !tools::can_write(name)),
        }
    }

    fn parent_can_write(&self) -> bool {
        self.parent_tools.iter().flatten().any(|tool| {
            tool.access == ToolAccess::Usable
                && tools::can_write(&tool.name)
                && !tools::is_launcher(&tool.name)
        })
    }

    /// Whether verification commands may be run for the agent. They go through the parent's shell.
    pub(super) fn allows_commands(&self) -> bool {
        tools::SHELLS.iter().any(|shell| self.allows(shell))
    }

    /// Whether an external runner may be started. It runs outside any shell that an extension provides.
    pub(super) fn allows_programs(&self) -> bool {
        self.parent_tools.is_none()
            || tools::SHELLS
                .iter()
                .any(|shell| self.has_original(shell) || self.is_granted(shell))
    }

    /// The tools that `selector` stands for: Pi's own, else the parent's.
    pub(super) fn select(&self, selector: &str) -> Vec<String> {
        let native = tools::native_tools(selector);
        if !native.is_empty() {
            return native.into_iter().map(String::from).collect();
        }
        let names = self
            .parent_tools
            .iter()
            .flatten()
            .map(|tool| tool.name.clone());
        let lendable = Vec::from_iter(names.filter(|name| !tools::is_launcher(name)));
        if tools::asks_parent(selector) || lendable.iter().any(|name| name == selector) {
            return vec![selector.to_owned()];
        }
        lendable
            .into_iter()
            .filter(|name| self.selects(selector, name))
            .collect()
    }

    /// Whether `selector` stands for the tool `name`. `docs/agents.md` lists the forms.
    pub(super) fn selects(&self, selector: &str, name: &str) -> bool {
        let native = tools::native_tools(selector);
        if !native.is_empty() || tools::is_native(name) {
            return native.contains(&name);
        }
        if let Some(rest) = selector.strip_prefix("ext:") {
            let (extension, tool) = rest.split_once('/').unwrap_or((rest, name));
            let is_from = |path: &String| {
                Path::new(path)
                    .ancestors()
                    .filter_map(Path::file_stem)
                    .any(|part| part.eq_ignore_ascii_case(extension))
            };
            return tool == name
                && self
                    .find(name)
                    .is_some_and(|found| extension == "*" || found.extension.iter().any(is_from));
        }
        // Pi names an MCP tool `mcp__server__tool`, with `_` for any other punctuation.
        let selector = selector
            .strip_prefix("mcp:")
            .map_or(selector.to_owned(), |rest| {
                format!("mcp__{}", rest.replace('/', "__"))
            });
        let (selector, name) = (selector.replace('-', "_"), name.replace('-', "_"));
        match selector.strip_suffix('*') {
            Some(prefix) => name.starts_with(prefix),
            None => {
                fold(&selector) == fold(&name)
                    || (selector.starts_with("mcp__") && name.starts_with(&format!("{selector}__")))
            }
        }
    }
}
