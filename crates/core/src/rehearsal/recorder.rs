//! Running the commands of a rehearsal, and writing down what each does.

use std::io::{self, Read, Seek};
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::Arc;

use super::saved_index::SavedIndex;
use super::{Environment, Reply, Step};
use crate::base::error::{IoContext, fail};
use crate::git::program::Git;
use crate::{OrLog, Result};

/// The most output that is kept of one command. pi-subagents itself gives up at 50 MB.
const MAX_OUTPUT_BYTES: u64 = 64 << 20;

/// Runs commands on a private index, so that the work tree's own stays as it is.
pub struct Recorder<'a> {
    environment: &'a Environment,
    folder: &'a Path,
    index_file: PathBuf,
    /// What `index_file` holds.
    index: Option<Arc<SavedIndex>>,
    pub steps: Vec<Step>,
}

impl<'a> Recorder<'a> {
    /// Starts from a copy of `index` at `index_file`, or from no index.
    pub fn new(
        environment: &'a Environment,
        folder: &'a Path,
        index_file: PathBuf,
        index: Option<SavedIndex>,
    ) -> Result<Self> {
        if let Some(index) = &index {
            index.replace(&index_file, None)?;
        }
        Ok(Self {
            environment,
            folder,
            index_file,
            index: index.map(Arc::new),
            steps: Vec::new(),
        })
    }

    /// A git command that uses the private index.
    pub fn git(&self, args: &[&str]) -> Git {
        let git = self.environment.git(self.folder);
        git.env("GIT_INDEX_FILE", &self.index_file).args(args)
    }

    /// Rehearses a command.
    pub fn run(&mut self, args: &[&str]) -> Result<&Reply> {
        self.run_as(args, |this| reply_of(this.git(args)))
    }

    /// Rehearses a command by doing `work`, which must come to the same.
    pub fn run_as(
        &mut self,
        args: &[&str],
        work: impl FnOnce(&Self) -> Result<Reply>,
    ) -> Result<&Reply> {
        let reply = work(self)?;
        let before = self.index.clone();
        let now = SavedIndex::read(&self.index_file)?.map(Arc::new);
        let after = now.filter(|now| Some(now) != before.as_ref());
        self.index = after.clone().or_else(|| before.clone());
        let step = Step {
            folder: self.folder.to_owned(),
            args: args.iter().map(ToString::to_string).collect(),
            before,
            after,
            reply,
        };
        Ok(&self.steps.push_mut(step).reply)
    }
}

/// Runs a command to its end. A status of 1 is a reply, since that is how `git diff --quiet` says yes. Git's
/// failures are left for pi-subagents to meet, so that they are reported in its words.
pub fn reply_of(mut git: Git) -> Result<Reply> {
    let io = |result: io::Result<usize>| result.on("read the output of", "git");
    // A file cannot fill up and block git, as a second pipe could.
    let mut errors = tempfile::tempfile().on("create a file for", "git")?;
    let mut child = git.spawn(Stdio::from(
        errors.try_clone().on("create a file for", "git")?,
    ))?;
    drop(child.stdin.take());
    let mut reply = Reply::default();
    // The pipe closes after this, which ends a git that has more to say.
    let read = child.stdout.take().map_or(Ok(0), |pipe| {
        pipe.take(MAX_OUTPUT_BYTES).read_to_end(&mut reply.stdout)
    });
    let status = child.wait().or_log("waiting for git");
    if io(read)? as u64 == MAX_OUTPUT_BYTES {
        fail!(Limit, "git printed {MAX_OUTPUT_BYTES} bytes or more");
    }
    io(errors
        .rewind()
        .and_then(|()| errors.read_to_end(&mut reply.stderr)))?;
    match status.and_then(|status| status.code()) {
        Some(status @ (0 | 1)) => Ok(Reply { status, ..reply }),
        _ => fail!(Git, "git failed: {}", reply.stderr.escape_ascii()),
    }
}
