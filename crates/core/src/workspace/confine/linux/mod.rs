//! The kernel's two boundaries, and starting a program behind one.
//!
//! A process enters its boundary between `fork` and `exec`. Pi has many threads, whose locks the fork
//! copies as they are, so that code only makes system calls: it must not allocate, lock or panic.

mod landlock;
mod mount;
mod process;

use std::io;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use super::{BoundaryKind, Program, is_under_any};
use crate::base::path::real_path;
use crate::store::files;
use crate::{Code, Result};
use landlock::Landlock;
use mount::Mounts;
pub use process::Process;

/// Puts the calling process behind a boundary. It is async-signal-safe.
type Entry = Box<dyn FnMut() -> io::Result<()> + Send + Sync>;

pub struct Boundary {
    protected: Vec<PathBuf>,
    own: PathBuf,
    /// The temporary folder for commands that cannot use their usual one.
    temp: PathBuf,
    /// Unset if the boundary is made of mounts.
    landlock: Option<Landlock>,
}

impl Boundary {
    /// The first boundary that a process can really enter. It protects the real paths `protected`, except for `own`.
    pub fn new(protected: &[PathBuf], own: &Path, temp: &Path) -> Result<Self> {
        let kind = choose(protected, Some(own))?;
        Ok(Self {
            protected: protected.into(),
            own: own.into(),
            temp: temp.into(),
            landlock: (kind == BoundaryKind::Landlock).then(|| Landlock::new(protected, own)),
        })
    }

    pub fn probe(project: &Path) -> Result<BoundaryKind> {
        choose(&[project.into()], None)
    }

    pub fn kind(&self) -> BoundaryKind {
        match self.landlock {
            Some(_) => BoundaryKind::Landlock,
            None => BoundaryKind::Mount,
        }
    }

    pub fn spawn(&self, mut program: Program) -> Result<Process> {
        let usual_temp = program.env.get("TMPDIR").filter(|path| !path.is_empty());
        let usual_temp = Path::new(&program.cwd).join(usual_temp.map_or("/tmp", String::as_str));
        if !self.allows_new_files_in(&real_path(&usual_temp)) {
            files::create_folder(&self.temp)?;
            let temp = self.temp.to_string_lossy();
            program.env.insert("TMPDIR".into(), temp.into());
        }
        let name = program.command.clone();
        let entry = match &self.landlock {
            Some(landlock) => landlock.entry(),
            None => Mounts::entry(&self.protected, Some(&self.own), program.cwd.as_ref()),
        };
        entry
            .and_then(|entry| Process::spawn(program, entry))
            .map_err(|error| {
                let message = format!("cannot start {name} behind the workspace's boundary");
                Code::Io
                    .error(format!("{message}: {error}"))
                    .caused_by(error)
            })
    }

    fn allows_new_files_in(&self, folder: &Path) -> bool {
        let is_above = self.protected.iter().any(|path| path.starts_with(folder));
        !(is_under_any(folder, &self.protected) || (is_above && self.landlock.is_some()))
    }
}

/// Tries each boundary in a process of its own. No setting tells whether one works: a security module
/// may allow a namespace and then refuse its mounts, and a filter of system calls may kill the caller.
fn choose(protected: &[PathBuf], own: Option<&Path>) -> Result<BoundaryKind> {
    let Err(no_mount) = Mounts::entry(protected, own, Path::new("/")).and_then(try_out) else {
        return Ok(BoundaryKind::Mount);
    };
    let Err(no_landlock) = try_out(Box::new(landlock::check_support)) else {
        return Ok(BoundaryKind::Landlock);
    };
    Err(Code::Refused.error(format!(
        "the kernel refuses a read-only mount ({no_mount}) and Landlock ({no_landlock})"
    )))
}

/// Runs `entry` in a forked process, which then exits.
fn try_out(mut entry: Entry) -> io::Result<()> {
    let mut command = Command::new("/");
    command.env_clear().stdin(Stdio::null());
    // SAFETY: an `Entry` is async-signal-safe, and so is `_exit`.
    unsafe { command.pre_exec(move || entry().map(|()| libc::_exit(0))) };
    match command.status()? {
        status if status.success() => Ok(()),
        status => Err(io::Error::other(status.to_string())),
    }
}

/// The result of a raw system call.
fn checked(result: libc::c_long) -> io::Result<libc::c_long> {
    match result {
        ..0 => Err(io::Error::last_os_error()),
        _ => Ok(result),
    }
}
