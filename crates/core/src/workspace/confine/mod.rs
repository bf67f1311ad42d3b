//! Keeping what runs in a workspace from writing the user's files.
//!
//! The protected paths are the project, its git folders and what its [links](linked) lead to. On
//! Linux the kernel refuses writes to them. That stops mistakes, and not a program that means to get
//! out: it can still ask a daemon to write for it.

mod linked;
#[cfg(target_os = "linux")]
mod linux;
#[cfg(not(target_os = "linux"))]
mod unsupported;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

#[cfg(target_os = "linux")]
use linux as system;
#[cfg(not(target_os = "linux"))]
use unsupported as system;

use super::home::{Home, remove_tree};
use super::listing::Listing;
use super::{LeftOut, WorkspaceSettings};
use crate::base::error::fail;
use crate::base::json::{apply, kebab_choice, record};
use crate::base::path::real_path;
use crate::git::Repository;
use crate::worktree::TreeState;
use crate::{Cancel, OrLog, Result};
use system::Boundary;
pub use system::Process;

/// Each protected path costs every command a mount. More targets of links than this are copied instead.
const MAX_PROTECTED_TARGETS: usize = 64;

/// How the kernel keeps commands from the user's files.
#[apply(kebab_choice)]
pub enum BoundaryKind {
    /// The files are mounted read-only, in a mount namespace that each command gets.
    Mount,
    /// Landlock allows writes everywhere else.
    Landlock,
}

/// A program to start behind the boundary.
#[apply(record)]
pub struct Program {
    /// Its path, or a name to look for on the `PATH` of `env`.
    pub command: String,
    /// Its arguments.
    pub args: Vec<String>,
    /// The folder that it starts in.
    pub cwd: String,
    /// Its whole environment.
    pub env: BTreeMap<String, String>,
    /// What it reads from standard input. Nothing, if unset.
    pub input: Option<String>,
    /// How long the processes that it leaves behind may be silent before their output is no longer read.
    pub linger_ms: u32,
}

/// What a [`Process`] did next.
#[derive(Debug, PartialEq)]
pub enum ProcessEvent {
    /// It wrote to standard output.
    Stdout(Vec<u8>),
    /// It wrote to standard error.
    Stderr(Vec<u8>),
    /// It exited with this code. More output may follow.
    Exited(i32),
    /// The signal with this number ended it. More output may follow.
    Killed(i32),
}

/// What one workspace may not write, and the kernel's boundary around that, if there is one.
pub struct Confinement {
    protected: Vec<PathBuf>,
    /// Holds the copies of what links lead to. They are no part of a proposal.
    linked: PathBuf,
    /// The workspace's own files, which may lie inside a protected folder.
    own: PathBuf,
    boundary: Option<Boundary>,
}

impl Confinement {
    /// Protects nothing, and starts no program.
    pub(super) fn none(home: &Home) -> Self {
        Self {
            protected: Vec::new(),
            linked: home.files().join("linked"),
            own: home.files().into(),
            boundary: None,
        }
    }

    /// Sets up the boundary for a fresh copy of `listing`. Where that does not protect what the links
    /// lead to, they are pointed at copies instead, and those that do not fit are given as left out.
    pub(super) fn establish(
        home: &Home,
        listing: &Listing,
        state: Option<&TreeState>,
        settings: &WorkspaceSettings,
        cancel: &Cancel,
    ) -> Result<(Self, Vec<LeftOut>)> {
        let mut this = Self::none(home);
        let temp = this.own.join("tmp");
        // An earlier task may have had this home.
        remove_tree(&this.linked);
        remove_tree(&temp);

        let links = linked::outward_links(listing, state, &home.source);
        let targets = outermost(links.iter().map(|link| link.target.clone()));
        let protects_targets = targets.len() <= MAX_PROTECTED_TARGETS;
        this.protected = outermost(
            git_folders(listing, state, &home.source, cancel)
                .into_iter()
                .chain([home.source.clone()])
                .chain(targets.into_iter().filter(|_| protects_targets)),
        );
        if settings.confine {
            this.boundary = Boundary::new(&this.protected, &this.own, &temp)
                .or_log("setting up a workspace's boundary");
        }
        let left_out = match this.boundary.is_some() && protects_targets {
            true => Vec::new(),
            false => linked::copy_targets(links, home, &this.linked, listing, settings, cancel)?,
        };
        Ok((this, left_out))
    }

    /// The kind of its boundary. Without one, nothing can be [started](Self::spawn).
    pub fn boundary(&self) -> Option<BoundaryKind> {
        self.boundary.as_ref().map(Boundary::kind)
    }

    /// Whether `file` leads to a protected path, or to the copy that stands in for one.
    pub fn is_read_only(&self, file: &Path) -> bool {
        let real = real_path(file);
        real.starts_with(&self.linked)
            || (is_under_any(&real, &self.protected) && !real.starts_with(&self.own))
    }

    /// Starts a program behind the boundary, in a session of its own. If the boundary does not come up,
    /// this fails and the program has not run.
    pub fn spawn(&self, program: Program) -> Result<Process> {
        let Some(boundary) = &self.boundary else {
            fail!(Refused, "this workspace has no boundary");
        };
        if !Path::new(&program.cwd).is_dir() {
            fail!(NotFound, "the folder {} does not exist", program.cwd);
        }
        boundary.spawn(program)
    }
}

/// The boundary that the kernel would put around `project`. The error says why there is none.
pub fn available_boundary(project: &Path) -> Result<BoundaryKind> {
    Boundary::probe(&real_path(project))
}

/// The real paths of the git folders of the project and of the repositories inside it.
fn git_folders(
    listing: &Listing,
    state: Option<&TreeState>,
    source: &Path,
    cancel: &Cancel,
) -> Vec<PathBuf> {
    let both = |found: &Repository| [real_path(&found.git_dir), real_path(&found.common_dir)];
    let folders = listing.repositories.iter().filter_map(|prefix| {
        match state.and_then(|state| state.checkouts.get(prefix)) {
            Some(checkout) => Some(both(&checkout.repository)),
            None => Some(both(
                &Repository::discover(&prefix.under(source), cancel).ok()?,
            )),
        }
    });
    folders.flatten().collect()
}

/// Those of `paths` that lie under no other.
fn outermost(paths: impl Iterator<Item = PathBuf>) -> Vec<PathBuf> {
    let mut paths = Vec::from_iter(paths);
    paths.sort();
    paths.dedup_by(|later, earlier| later.starts_with(earlier));
    paths
}

fn is_under_any(path: &Path, folders: &[PathBuf]) -> bool {
    folders.iter().any(|folder| path.starts_with(folder))
}
