//! Opening a repository with libgit2 as git would, without letting libgit2 read the environment.

use std::path::Path;
use std::sync::Once;

use git2::{ConfigLevel, RepositoryOpenFlags};

use crate::base::env;

/// Starts libgit2, which reads `HOME` and `XDG_CONFIG_HOME` as it does so.
pub fn start() {
    static STARTED: Once = Once::new();
    STARTED.call_once(|| {
        let has_own_global = env::variable("GIT_CONFIG_GLOBAL").is_some();
        let has_own_system =
            is_set("GIT_CONFIG_NOSYSTEM") || env::variable("GIT_CONFIG_SYSTEM").is_some();
        let replaced = [
            (ConfigLevel::Global, has_own_global),
            (ConfigLevel::XDG, has_own_global),
            (ConfigLevel::System, has_own_system),
        ];
        // SAFETY: these options may not change while libgit2 is in use, and every use waits for `STARTED`.
        unsafe {
            // On Unix, libgit2's ownership check reads `SUDO_UID`. `open` makes the check instead.
            drop(git2::opts::set_verify_owner_validation(!cfg!(unix)));
            for (level, _) in replaced.into_iter().filter(|(_, is_replaced)| *is_replaced) {
                drop(git2::opts::set_search_path(level, ""));
            }
        }
    });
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
    let system = env::variable("GIT_CONFIG_SYSTEM").filter(|_| !is_set("GIT_CONFIG_NOSYSTEM"));
    for (file, level) in [
        (system, ConfigLevel::System),
        (env::variable("GIT_CONFIG_GLOBAL"), ConfigLevel::Global),
    ] {
        if let Some(file) = file {
            repository
                .config()?
                .add_file(Path::new(file), level, true)?;
        }
    }
    Ok(repository)
}

fn is_set(variable: &str) -> bool {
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
