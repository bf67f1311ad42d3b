//! What a shell command reads, names for writing and may destroy, judged from its text alone.
//!
//! [`read`] parses the command as Bash and follows it, without running it or looking at the disk.
//! It takes every branch, and assumes that each `cd` succeeds and that a program is what its name
//! says. Paths are absolute and free of `..`, but symlinks are not resolved.
//!
//! What it cannot follow sets [`Effects::unknown`]: a script, a program that it has no rule for, a
//! syntax error, or a command past a limit. The limits are [`MAX_BYTES`] of text, 64 levels of
//! nesting, 4,096 steps, 1,024 paths and 1 MiB of expanded words.

mod args;
mod files;
mod git;
mod programs;
mod shell;
mod target;
mod tools;
mod word;

use std::path::Path;

use serde::{Deserialize, Serialize};

use shell::Shell;
pub use target::{Naming, Target};

/// The longest command that is read. Linux passes no longer argument to a shell.
pub const MAX_BYTES: usize = 128 << 10;
/// The most stack that one byte of a command can take to parse, in a build that is not optimised.
const STACK_PER_BYTE: usize = 16 << 10;

/// What a command may do to files.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Effects {
    /// Whether a part was not understood, and may do anything. The other fields describe the rest.
    pub unknown: bool,
    /// The paths that the command names for writing or deleting.
    pub writes: Vec<Target>,
    /// Those of `writes` that it gives to a formatter, which changes only some of their files.
    pub formats: Vec<Target>,
    /// The ways in which it may take uncommitted work out of the work tree.
    pub destroys: Vec<Destruction>,
    /// Whether it may move HEAD to commits that it did not write. What git checks out on the way is
    /// not in `writes`.
    pub moves_head: bool,
    /// Whether it may write commits. A merge or rebase that runs unaided counts only as a move.
    pub commits: bool,
}

/// One way in which a command may destroy work.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Destruction {
    /// What happens to the work.
    pub action: Action,
    /// Where it happens.
    pub target: Target,
    /// Which kinds of work it happens to.
    pub reach: Reach,
    /// What it leaves alone within `target`. [`Target::Unknown`] here means that it may leave anything.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub spares: Vec<Target>,
}

/// What a command does to the work that it reaches.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Action {
    /// Removes files, as `rm` and `git clean` do.
    Delete,
    /// Replaces all that a file holds, as `>` and `cp` do.
    Overwrite,
    /// Puts back what git holds, as `git restore` does.
    Discard,
    /// Moves changes to the stash.
    Stash,
    /// Drops entries of the stash. It reaches nothing in the work tree.
    DropStash,
    /// Puts changes in a commit.
    Commit,
}

/// The kinds of uncommitted work that an [`Action`] reaches.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Reach {
    /// Changes that are in the index.
    pub staged: bool,
    /// Changes to tracked files that are not in the index.
    pub unstaged: bool,
    /// Files that git neither tracks nor ignores.
    pub untracked: bool,
    /// Files that git ignores.
    pub ignored: bool,
}

impl Reach {
    const TRACKED: Self = Self::tracked_and(false, false);
    const ALL: Self = Self::tracked_and(true, true);

    const fn tracked_and(untracked: bool, ignored: bool) -> Self {
        Self {
            staged: true,
            unstaged: true,
            untracked,
            ignored,
        }
    }
}

impl Effects {
    /// Whether the command was understood in full, and writes nothing in the work tree at `root`.
    pub fn only_reads(&self, root: &Path) -> bool {
        !(self.unknown || self.moves_head || self.writes.iter().any(|target| target.overlaps(root)))
    }

    /// How closely the command names `path` for writing, if it does. `root` is the work tree that
    /// holds `path`.
    pub fn names(&self, path: &Path, root: &Path) -> Option<Naming> {
        self.writes
            .iter()
            .filter_map(|target| target.names(path, root))
            .max()
    }
}

/// The parts of a command line, with no regard to what each program does.
#[derive(Debug, Default)]
pub struct Outline {
    /// Every simple command, also those in substitutions.
    pub commands: Vec<SimpleCommand>,
    /// What it redirects output to.
    pub redirections: Vec<Target>,
}

/// One program with its arguments, or one assignment.
#[derive(Debug)]
pub struct SimpleCommand {
    /// As it is written, without its redirections.
    pub text: String,
    /// The program and its arguments, expanded and without quotes.
    pub words: Vec<String>,
}

/// Reads the command `text`, which starts in the absolute `folder`. `home` is what `~` stands for.
pub fn read(text: &str, folder: &Path, home: Option<&Path>) -> Effects {
    let effects = with_stack_for(text, || Shell::default().read(text, folder, home).effects);
    effects.unwrap_or(Effects {
        unknown: true,
        ..Effects::default()
    })
}

/// Takes the command `text` apart, unless some of it cannot be followed. See [`read`] for the arguments.
pub fn outline(text: &str, folder: &Path, home: Option<&Path>) -> Option<Outline> {
    let (effects, listed) = with_stack_for(text, || {
        let shell = Shell::listing().read(text, folder, home);
        (shell.effects, shell.listed)
    })?;
    listed.filter(|_| !effects.unknown).map(|commands| Outline {
        commands,
        redirections: effects.writes,
    })
}

fn with_stack_for<T: Send>(text: &str, parse: impl FnOnce() -> T + Send) -> Option<T> {
    if text.len() > MAX_BYTES || text.contains(word::is_mark) {
        return None;
    }
    // The parser recurses at most once for each byte, so it gets a stack in proportion to the text.
    // The system commits only the pages that are used. A panic ends with the thread.
    let thread = std::thread::Builder::new().stack_size((4 << 20) + text.len() * STACK_PER_BYTE);
    std::thread::scope(|scope| thread.spawn_scoped(scope, parse).ok()?.join().ok())
}
