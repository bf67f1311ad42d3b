//! Workspaces: places where a task writes without touching the user's files. They are not sandboxes.

mod apply;
mod isolated;
mod scratch;

use std::path::{Path, PathBuf};

pub use isolated::{Integration, IntegrationStatus, Isolated, Settlement};
pub use scratch::{Scratch, remove_abandoned};

use crate::Result;
use crate::base::env;
use crate::base::error::IoContext;
use crate::store::files;

/// A new private folder for one workspace: under Pi's agent folder, else among the temporary files.
fn new_home(agent_dir: &Path, kind: &str) -> Result<PathBuf> {
    let create_in = |parent: &Path| {
        let home = parent.join(format!("pi-{kind}-{}", files::new_id()));
        files::create_folder(&home).and_then(|()| dunce::canonicalize(&home).on("open", &home))
    };
    files::prepare(agent_dir, kind)
        .and_then(|parent| create_in(&parent))
        .or_else(|_| create_in(env::temp_dir()))
}

/// The folder in `copy` that stands for `cwd` in `source`.
fn corresponding(cwd: &Path, source: &Path, copy: &Path) -> Result<PathBuf> {
    let real = dunce::canonicalize(cwd).on("open", cwd)?;
    let folder: PathBuf = copy
        .join(real.strip_prefix(source).unwrap_or(Path::new("")))
        .components()
        .collect();
    std::fs::create_dir_all(&folder)
        .on("create", &folder)
        .map(|()| folder)
}
