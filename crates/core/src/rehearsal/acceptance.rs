//! Rehearses the git commands with which pi-subagents judges a child's acceptance.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::recorder::reply_of;
use super::saved_index::SavedIndex;
use super::stamp::Stamp;
use super::{Environment, Rehearsal, Step};
use crate::base::error::IoContext;
use crate::git::Repository;
use crate::{Cancel, Result};

/// What an acceptance will ask git.
pub struct AcceptanceChecks {
    /// The child's folder.
    pub cwd: PathBuf,
    /// Whether it looks for staged files.
    pub staged_files: bool,
    /// Whether it identifies the work tree's content, by which it remembers a verifying command's result.
    pub content: bool,
    /// Whether it asks again after other commands have run, which needs a scan to compare with.
    pub asks_later: bool,
}

/// Runs the commands on the work tree's own index, since all that they write to it is newer stat data.
pub fn rehearse_acceptance(
    checks: &AcceptanceChecks,
    environment: &Environment,
) -> Result<Rehearsal> {
    let cwd = dunce::canonicalize(&checks.cwd).on("open", &checks.cwd)?;
    let Repository { root, git_dir, .. } = Repository::discover(&cwd, &Cancel::default())?;
    let stamp = checks
        .asks_later
        .then(|| Stamp::take(&cwd, BTreeSet::new()));
    let stamp = stamp.transpose()?.map(|(stamp, _)| stamp);

    let mut commands: Vec<(&Path, &[&str])> = Vec::new();
    if checks.staged_files {
        commands.push((&cwd, &["status", "--short"]));
    }
    if checks.content {
        commands.push((&cwd, &["rev-parse", "--show-toplevel"]));
        commands.push((&root, &["rev-parse", "HEAD"]));
        commands.push((&root, &["diff", "--binary", "--full-index", "HEAD", "--"]));
    }
    let run = |(folder, args): &(&Path, &[&str])| reply_of(environment.git(folder).args(*args));
    let replies: Vec<_> = commands.iter().map(run).collect::<Result<_>>()?;

    let index_file = git_dir.join("index");
    let index = SavedIndex::read(&index_file)?.map(Arc::new);
    let steps = commands
        .iter()
        .zip(replies)
        .map(|((folder, args), reply)| Step {
            folder: folder.to_path_buf(),
            args: args.iter().map(ToString::to_string).collect(),
            before: index.clone(),
            after: None,
            reply,
        });
    Ok(Rehearsal {
        steps: steps.collect(),
        index_file,
        stamp,
    })
}
