//! What a path means as a person types it.

use std::path::{Component, Path, PathBuf};

use itertools::Itertools;

use crate::base::env;
use crate::base::path::real_path;

/// The absolute paths that a typed name can mean: as it stands, and as Pi's editor or a shell would read it.
pub fn meanings(base: &Path, name: &str) -> Vec<PathBuf> {
    let bare = name
        .strip_prefix('@')
        .unwrap_or(name)
        .trim_matches(['"', '\'']);
    let from_home = bare.strip_prefix("~/").zip(env::home());
    let read = from_home.map_or_else(|| base.join(bare), |(rest, home)| home.join(rest));
    let literal = base.join(name);
    let resolve = |path: PathBuf| {
        let mut plain = PathBuf::new();
        for part in path.components() {
            match part {
                Component::ParentDir => drop(plain.pop()),
                part => plain.push(part),
            }
        }
        // A receipt can hold a symlink itself, so the last part is not followed.
        match plain.parent().zip(plain.file_name()) {
            Some((folder, name)) => real_path(folder).join(name),
            None => plain,
        }
    };
    // An empty name would mean the whole folder.
    [literal, read]
        .into_iter()
        .filter(|_| !bare.is_empty())
        .dedup()
        .map(resolve)
        .collect()
}
