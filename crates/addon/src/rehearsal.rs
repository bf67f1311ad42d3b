//! Rehearsals of the git commands that pi-subagents runs on Pi's thread.

use std::collections::BTreeMap;
use std::path::Path;

use napi::Env;
use napi::bindgen_prelude::Buffer;
use napi_derive::napi;
use serde::Deserialize;
use subagents_core::OrLog;
use subagents_core::rehearsal::{self, AcceptanceChecks, EndedWorktree, Environment, Rehearsal};

use crate::boundary::{Json, Promise, Result, catch_panic, spawn_promise};

/// How a git command ended, and what it printed.
#[napi(object)]
pub struct GitReply {
    /// The exit status.
    pub status: i32,
    /// The standard output.
    #[napi(ts_type = "Uint8Array")]
    pub stdout: Buffer,
    /// The standard error.
    #[napi(ts_type = "Uint8Array")]
    pub stderr: Buffer,
}

/// A worktree of pi-subagents whose child has ended.
#[napi(object)]
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct WorktreeToEnd {
    /// Its root.
    pub path: String,
    /// The commit that its patch starts from.
    pub base_commit: String,
    /// What pi-subagents deletes before it captures the patch.
    pub synthetic_paths: Vec<String>,
    /// When it was checked out, in milliseconds since 1970, if `convertsFiles` then said no.
    pub unconverted_at_ms: Option<f64>,
    /// Whether to rehearse the check of the patch even where that reads every file.
    pub may_read_everything: bool,
}

/// What an acceptance of pi-subagents will ask git.
#[napi(object)]
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct AcceptanceQuestions {
    /// The child's folder.
    pub cwd: String,
    /// Whether it looks for staged files.
    pub staged_files: bool,
    /// Whether it identifies the work tree's content.
    pub content: bool,
    /// Whether it asks again after other commands have run.
    pub asks_later: bool,
}

/// Git's replies to commands that are about to be run in one work tree.
#[napi]
pub struct GitRehearsal(Rehearsal);

#[napi]
impl GitRehearsal {
    /// Whether a command with these arguments was rehearsed in `folder`.
    #[napi]
    pub fn covers(&self, folder: String, args: Vec<String>) -> Result<bool> {
        catch_panic(|| Ok(self.0.covers(Path::new(&folder), &args)))
    }

    /// Whether a scan finds the files and HEAD as they were in the rehearsal.
    #[napi]
    pub fn is_current(&self) -> Result<bool> {
        catch_panic(|| Ok(self.0.is_current()))
    }

    /// Gives git's reply to a command, and leaves the index as the command would. Gives `null`, and changes
    /// nothing, if the command was not rehearsed on the index as it is now. It does not look at the files.
    #[napi]
    pub fn replay(
        &self,
        folder: String,
        args: Vec<String>,
        index_file: Option<String>,
    ) -> Result<Option<GitReply>> {
        catch_panic(|| {
            let index_file = index_file.as_deref().map(Path::new);
            let reply = self.0.replay(Path::new(&folder), &args, index_file);
            Ok(reply.map(|reply| GitReply {
                status: reply.status,
                stdout: reply.stdout.into(),
                stderr: reply.stderr.into(),
            }))
        })
    }
}

/// Whether line-ending rules or filters may apply to any file that the work tree at `path` tracks.
#[napi]
pub fn converts_files(env: &Env, path: String) -> Result<Promise<bool>> {
    spawn_promise(env, move || rehearsal::converts_files(Path::new(&path)))
}

/// Rehearses the capture and the check of a worktree's patch, under the environment `variables`. Gives `null`
/// where that cannot be done, and the debug log says why.
#[napi]
pub fn rehearse_worktree_end(
    env: &Env,
    worktree: Json<WorktreeToEnd>,
    variables: Json<BTreeMap<String, String>>,
) -> Result<Promise<Option<GitRehearsal>>> {
    rehearse(env, variables, move |environment| {
        let worktree = worktree.read()?;
        let worktree = EndedWorktree {
            path: worktree.path.into(),
            base_commit: worktree.base_commit,
            synthetic_paths: worktree.synthetic_paths,
            unconverted_at_ms: worktree.unconverted_at_ms.map(|ms| ms as u64),
            may_read_everything: worktree.may_read_everything,
        };
        rehearsal::rehearse_worktree_end(&worktree, environment)
    })
}

/// Rehearses the git commands of an acceptance, under the environment `variables`. Gives `null` where that
/// cannot be done, and the debug log says why.
#[napi]
pub fn rehearse_acceptance(
    env: &Env,
    questions: Json<AcceptanceQuestions>,
    variables: Json<BTreeMap<String, String>>,
) -> Result<Promise<Option<GitRehearsal>>> {
    rehearse(env, variables, move |environment| {
        let questions = questions.read()?;
        let checks = AcceptanceChecks {
            cwd: questions.cwd.into(),
            staged_files: questions.staged_files,
            content: questions.content,
            asks_later: questions.asks_later,
        };
        rehearsal::rehearse_acceptance(&checks, environment)
    })
}

fn rehearse(
    env: &Env,
    variables: Json<BTreeMap<String, String>>,
    work: impl FnOnce(&Environment) -> subagents_core::Result<Rehearsal> + Send + 'static,
) -> Result<Promise<Option<GitRehearsal>>> {
    spawn_promise(env, move || {
        let rehearsed =
            Environment::new(variables.read()?).and_then(|environment| work(&environment));
        Ok(rehearsed
            .or_log("rehearsing pi-subagents' git commands")
            .map(GitRehearsal))
    })
}

/// Does what `git worktree remove --force` does in `cwd`, but deletes the files in the background. Gives false,
/// and leaves the worktree as it was, where that cannot be done.
#[napi]
pub fn remove_worktree(
    agent_dir: String,
    cwd: String,
    worktree: String,
    variables: Json<BTreeMap<String, String>>,
) -> Result<bool> {
    catch_panic(|| {
        let [agent_dir, cwd, worktree] = [&agent_dir, &cwd, &worktree].map(Path::new);
        let removed = Environment::new(variables.read()?).and_then(|environment| {
            rehearsal::remove_worktree(agent_dir, cwd, worktree, &environment)
        });
        Ok(removed
            .or_log("removing a worktree of pi-subagents")
            .is_some())
    })
}

/// Starts deleting the files of worktrees that earlier processes removed and could not finish deleting.
#[napi]
pub fn empty_worktree_trash(agent_dir: String) -> Result<()> {
    catch_panic(|| {
        rehearsal::empty_trash(Path::new(&agent_dir));
        Ok(())
    })
}
