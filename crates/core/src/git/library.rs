//! Opening a repository with libgit2 as git would, without letting libgit2 read the environment.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use git2::{ConfigLevel, RepositoryOpenFlags};

use crate::OrLog;
use crate::base::env;

/// Where libgit2 found the system's config file, before its search was turned off.
static STARTED: OnceLock<Option<PathBuf>> = OnceLock::new();

/// Starts libgit2, which reads `HOME` and `XDG_CONFIG_HOME` as it does so.
///
/// It is left to read a repository's own config alone. It does not know all of git's includes, so
/// settings come from [`Config`](super::config::Config).
pub fn start() {
    STARTED.get_or_init(|| {
        let system = git2::Config::find_system().ok();
        // SAFETY: these options may not change while libgit2 is in use, and every use waits for `STARTED`.
        unsafe {
            // On Unix, libgit2's ownership check reads `SUDO_UID`. `open` makes the check instead.
            git2::opts::set_verify_owner_validation(!cfg!(unix))
                .or_log("setting libgit2's ownership check");
            for level in [ConfigLevel::Global, ConfigLevel::XDG, ConfigLevel::System] {
                git2::opts::set_search_path(level, "").or_log("emptying libgit2's search path");
            }
        }
        system
    });
}

/// The system's config file, if libgit2 knows of one.
pub(super) fn system_config() -> Option<PathBuf> {
    start();
    STARTED.get()?.clone()
}

/// Opens the repository that holds `folder`. Fails for one that another user owns, since only git
/// knows whether `safe.directory` allows it.
pub fn open(folder: &Path) -> Result<git2::Repository, git2::Error> {
    start();
    let mut flags = RepositoryOpenFlags::empty();
    flags.set(
        RepositoryOpenFlags::CROSS_FS,
        is_set("GIT_DISCOVERY_ACROSS_FILESYSTEM"),
    );
    let ceilings = env::variable("GIT_CEILING_DIRECTORIES").map(std::env::split_paths);
    let repository = git2::Repository::open_ext(folder, flags, ceilings.into_iter().flatten())?;

    let work_tree = repository.workdir().unwrap_or(repository.path());
    let places = [work_tree, &work_tree.join(".git"), repository.path()];
    if places.into_iter().any(is_another_users) {
        return Err(git2::Error::from_str("another user owns the repository"));
    }
    Ok(repository)
}

/// Whether one of git's boolean environment variables is on.
pub(super) fn is_set(variable: &str) -> bool {
    env::variable(variable).is_some_and(|value| {
        !["0", "false", "no", "off"]
            .iter()
            .any(|off| value.eq_ignore_ascii_case(off))
    })
}

#[cfg(unix)]
fn is_another_users(path: &Path) -> bool {
    rustix::fs::lstat(path).is_ok_and(|stat| stat.st_uid != rustix::process::geteuid().as_raw())
}

#[cfg(not(unix))]
fn is_another_users(_: &Path) -> bool {
    false
}
