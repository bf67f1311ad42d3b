//! Agents: the built-in ones, and Markdown files in the project's and the user's folders.

mod catalog;
mod definition;
mod file;
mod folders;
mod frontmatter;
mod keys;
mod permissions;
mod restrictions;
mod roster;

pub use catalog::{AgentCatalog, UnavailableAgent, discover};
pub use definition::AgentDefinition;
pub use file::parse_agent_file;
pub use folders::{AgentLocations, AgentPlaces, AgentScope, locate};
pub use roster::roster;
