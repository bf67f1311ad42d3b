//! Git's configuration, from every place that git reads it.
//!
//! gix reads the files and follows their includes. Where it fails, or might not give git's answer,
//! the git program lists the configuration instead.

use std::ffi::OsStr;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use bstr::{BStr, ByteSlice};
use gix_config::file::{Metadata, includes, init};
use gix_config::path::interpolate;
use gix_config::{File, KeyRef, Source};

use super::program::Git;
use super::{library, program};
use crate::base::env;
use crate::base::error::{IoContext, fail};
use crate::{Cancel, Code, Error, OrLog, Result};

/// The folder that `~` stands for. Git resolves its symlinks before it compares a `gitdir:~/` condition.
static HOME: LazyLock<Option<PathBuf>> = LazyLock::new(|| {
    let home = env::variable("HOME").map(Path::new);
    let home = home.or(env::home().filter(|_| cfg!(windows)))?;
    Some(dunce::canonicalize(home).unwrap_or(home.into()))
});

/// The config file of the git on `PATH`. Homebrew, conda and Git for Windows keep it under their own prefix.
static INSTALLED: LazyLock<Option<PathBuf>> = LazyLock::new(|| {
    let own = program::prefix().map(|prefix| prefix.join("etc/gitconfig"));
    own.filter(|file| file.exists())
        .or_else(library::system_config)
});

/// A repository, as far as its configuration depends on it.
pub struct Location<'a> {
    pub root: &'a Path,
    pub git_dir: &'a Path,
    pub common_dir: &'a Path,
    /// The full name of the branch that HEAD points to.
    pub branch: Option<&'a [u8]>,
}

/// The configuration of one repository.
pub struct Config<'a> {
    root: &'a Path,
    values: File,
}

impl<'a> Config<'a> {
    /// Reads the configuration, usually without starting a process.
    pub fn read(location: &Location<'a>, cancel: &Cancel) -> Result<Self> {
        let root = location.root;
        match from_files(location).or_log("reading git's config without git") {
            Some(values) => Ok(Self { root, values }),
            None => Self::from_program(root, cancel),
        }
    }

    /// Has git list the configuration of the work tree at `root`.
    pub fn from_program(root: &'a Path, cancel: &Cancel) -> Result<Self> {
        let listing = Git::at(root).args(["config", "--list", "-z"]).run(cancel)?;
        let mut values = File::new(Metadata::api());
        // Only `core` is asked for, and gix refuses some names that git allows in other sections.
        for entry in listing
            .split_str("\0")
            .filter(|entry| entry.starts_with(b"core."))
        {
            let (key, value) = entry.split_once_str("\n").unwrap_or((entry, b"true"));
            push(&mut values, key, value)?;
        }
        Ok(Self { root, values })
    }

    /// Whether a `core` setting is on. Whatever is not plainly false is, such as `core.autocrlf=input`.
    pub fn is_on(&self, name: &str, default: bool) -> bool {
        let value = self.values.boolean_by("core", None, name);
        value.map_or(true, |value| value.unwrap_or(default))
    }

    /// The file that a `core` setting names, or else `default` in git's folder under `XDG_CONFIG_HOME`.
    pub fn file(&self, name: &str, default: &str, cancel: &Cancel) -> Result<Option<PathBuf>> {
        let Some(value) = self.values.path_by("core", None, name) else {
            return Ok(xdg_file(default));
        };
        if value.is_empty() {
            return Ok(None);
        }
        let expanded = (!value.is_optional).then(|| value.interpolate(interpolation()));
        let path = match expanded {
            Some(Ok(path)) => path,
            // Only git knows what `~user/`, `%(prefix)/` and `:(optional)` come to.
            _ => {
                let answer = Git::at(self.root)
                    .args(["config", "-z", "--type=path", "--default=", "--get"])
                    .args([format!("core.{name}")])
                    .run(cancel)?;
                match answer.trim_end_with(|end| end == '\0') {
                    b"" => return Ok(xdg_file(default)),
                    path => path.to_path_lossy().into_owned(),
                }
            }
        };
        // Git runs in the root of the work tree, so a relative path starts there.
        Ok(Some(self.root.join(path)))
    }
}

/// The attributes file that applies to every repository on this machine.
pub fn system_attributes() -> PathBuf {
    let config = INSTALLED.as_deref().unwrap_or(Path::new("/etc/gitconfig"));
    config.with_file_name("gitattributes")
}

/// The system's, the user's, the repository's and the environment's values, in that order.
fn from_files(location: &Location) -> Result<File> {
    if env::variable("GIT_CONFIG_PARAMETERS").is_some() {
        fail!(Git, "gix does not read the values that `git -c` passes on");
    }
    let mut values = File::new(Metadata::api());
    if let Some(system) = system_file() {
        append(&mut values, system, Source::System)?;
    }
    for user in user_files() {
        append(&mut values, user, Source::User)?;
    }
    append(
        &mut values,
        location.common_dir.join("config"),
        Source::Local,
    )?;
    let is_local = |origin: &Metadata| origin.source == Source::Local;
    if let Ok(Some(true)) = values.boolean_filter("extensions.worktreeConfig", is_local) {
        let own = location.git_dir.join("config.worktree");
        append(&mut values, own, Source::Worktree)?;
    }
    let count = env::variable("GIT_CONFIG_COUNT").and_then(|count| count.to_str()?.parse().ok());
    for position in 0..count.unwrap_or(0u32) {
        let [key, value] = ["KEY", "VALUE"].map(|part| {
            env::variable_or_empty(&format!("GIT_CONFIG_{part}_{position}"))
                .map_or(&b""[..], OsStr::as_encoded_bytes)
        });
        push(&mut values, key, value)?;
    }
    follow_includes(&mut values, location)?;
    Ok(values)
}

/// Follows the includes of all files at once, because a condition in one can ask for a remote in another.
fn follow_includes(values: &mut File, location: &Location) -> Result<()> {
    let has = |name| values.sections_by_name(name).is_some();
    if !has("include") && !has("includeIf") {
        return Ok(());
    }
    let git_dir = as_git_sees_it(location.git_dir);
    let conditions = includes::conditional::Context {
        git_dir: Some(&git_dir),
        branch_name: location
            .branch
            .and_then(|name| name.as_bstr().try_into().ok()),
    };
    let options = init::Options {
        includes: includes::Options::follow(interpolation(), conditions).strict(),
        ..lossy()
    };
    values.resolve_includes(options).map_err(unreadable)?;

    // Git compares `hasconfig:` with every remote. gix sees only those of the file that holds the
    // condition's file, as far as it has read it.
    let depths = |name, is_wanted: fn(&BStr) -> bool| {
        let sections = values.sections_by_name(name).into_iter().flatten();
        sections
            .filter(|section| section.header().subsection_name().is_some_and(is_wanted))
            .map(|section| section.meta().level)
            .max()
    };
    let conditions = depths("includeIf", |condition| {
        condition.starts_with(b"hasconfig:")
    });
    let remotes = depths("remote", |_| true);
    if conditions > Some(1) || (conditions.is_some() && remotes > Some(0)) {
        fail!(Git, "gix may not see the remote that an include asks for");
    }
    Ok(())
}

/// The git folder as `gitdir:` conditions first see it: through the symlinks by which the user's shell
/// reached the work tree. gix goes on to try the real path, as git does.
fn as_git_sees_it(git_dir: &Path) -> PathBuf {
    let through_shell = env::variable("PWD").map(|folder| Path::new(folder).join(".git"));
    through_shell
        .filter(|path| dunce::canonicalize(path).is_ok_and(|real| real == git_dir))
        // libgit2 ends a folder's path with a slash, which a pattern would take for a further level.
        .unwrap_or_else(|| git_dir.components().collect())
}

fn system_file() -> Option<PathBuf> {
    if library::is_set("GIT_CONFIG_NOSYSTEM") {
        return None;
    }
    env::variable_or_empty("GIT_CONFIG_SYSTEM")
        .map_or_else(|| INSTALLED.clone(), |file| Some(file.into()))
}

fn user_files() -> Vec<PathBuf> {
    if let Some(file) = env::variable_or_empty("GIT_CONFIG_GLOBAL") {
        return vec![file.into()];
    }
    let in_home = HOME.as_ref().map(|home| home.join(".gitconfig"));
    xdg_file("config").into_iter().chain(in_home).collect()
}

fn xdg_file(name: &str) -> Option<PathBuf> {
    let folder = env::variable("XDG_CONFIG_HOME").map(PathBuf::from);
    let folder = folder.or_else(|| Some(HOME.as_ref()?.join(".config")))?;
    Some(folder.join("git").join(name))
}

/// Adds the values of a file, if it exists.
fn append(values: &mut File, path: PathBuf, source: Source) -> Result<()> {
    let text = match std::fs::read(&path) {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            return Ok(());
        }
        read => read.on("read", &path)?,
    };
    let file = File::from_bytes_no_includes(&text, Metadata::from(source).at(path), lossy());
    values
        .append(file.map_err(unreadable)?)
        .map_err(unreadable)?;
    Ok(())
}

/// Adds one value, which overrides those before it.
fn push(values: &mut File, key: &[u8], value: &[u8]) -> Result<()> {
    let Some(key) = KeyRef::parse_unvalidated(key.as_bstr()) else {
        fail!(Git, "'{}' is not a key of git's config", key.as_bstr());
    };
    let subsection = key.subsection_name.map(BStr::to_owned);
    let mut section = values
        .new_section(key.section_name, subsection)
        .map_err(unreadable)?;
    section
        .push(key.value_name, Some(value.as_bstr()))
        .map_err(unreadable)?;
    Ok(())
}

/// Expands `~/` alone. Looking up another user's home is not safe while other threads run.
fn interpolation() -> interpolate::Context<'static> {
    interpolate::Context {
        git_install_dir: None,
        home_dir: HOME.as_deref(),
        home_for_user: None,
    }
}

/// Options that leave comments and spacing out.
fn lossy() -> init::Options<'static> {
    init::Options {
        lossy: true,
        ..init::Options::default()
    }
}

#[track_caller]
fn unreadable(cause: impl std::error::Error + Send + Sync + 'static) -> Error {
    Code::Git
        .error(format!("cannot read git's config: {cause}"))
        .caused_by(cause)
}
