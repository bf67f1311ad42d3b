//! Running git in the environment that JavaScript would give it.

use std::collections::BTreeMap;
use std::path::Path;

use crate::Result;
use crate::base::env;
use crate::base::error::fail;
use crate::git::program::Git;

/// Variables that point git away from the repository of its working folder. The scanner does not follow them.
const REDIRECTIONS: [&str; 9] = [
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_ATTR_SOURCE",
    "GIT_COMMON_DIR",
    "GIT_CONFIG",
    "GIT_DIR",
    "GIT_INDEX_FILE",
    "GIT_NAMESPACE",
    "GIT_OBJECT_DIRECTORY",
    "GIT_WORK_TREE",
];

/// The process's variables as JavaScript has them now.
pub struct Environment(BTreeMap<String, String>);

impl Environment {
    /// Refuses variables under which pi-subagents' git could see another repository or config than the
    /// scanner, which goes by the environment that the addon was loaded in.
    pub fn new(variables: impl IntoIterator<Item = (String, String)>) -> Result<Self> {
        let now = BTreeMap::from_iter(variables);
        if let Some(name) = REDIRECTIONS.iter().find(|name| now.contains_key(**name)) {
            fail!(Refused, "{name} is set");
        }
        let at_load = env::variables()
            .map(|(name, value)| (name.to_string_lossy(), value.to_string_lossy()))
            .map(|(name, value)| (name.into_owned(), value.into_owned()))
            .collect();
        if for_git(&now) != for_git(&at_load) {
            fail!(Refused, "git's variables have changed since Pi started");
        }
        Ok(Self(now))
    }

    /// A git command as pi-subagents would start it in `folder`.
    pub(super) fn git(&self, folder: &Path) -> Git {
        let set = |git: Git, (name, value): (&String, _)| git.env(name, value);
        self.0.iter().fold(Git::as_user(folder), set)
    }
}

/// The variables that choose the git program and its config, or that git reads as its own.
fn for_git(variables: &BTreeMap<String, String>) -> Vec<(&String, &String)> {
    let matters = |(name, _): &(&String, _)| {
        let name = name.to_ascii_uppercase();
        name.starts_with("GIT_") || ["PATH", "HOME", "XDG_CONFIG_HOME"].contains(&&*name)
    };
    variables.iter().filter(matters).collect()
}
