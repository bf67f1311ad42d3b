//! Scratch and isolated workspaces.

use std::path::Path;

use napi::Env;
use napi_derive::napi;
use subagents_core::workspace::{Integration, Isolated, Scratch, Settlement};

use crate::boundary::{Canceller, Held, Json, Promise, Result, spawn_promise};

/// A throwaway copy of a project.
#[napi]
pub struct ScratchWorkspace {
    /// The folder in the copy that stands for the task's.
    #[napi(readonly)]
    pub cwd: String,
    copy: Held<Scratch>,
}

#[napi]
impl ScratchWorkspace {
    /// Deletes the copy.
    #[napi]
    pub fn remove(&self, env: &Env) -> Result<Promise<()>> {
        self.copy.consume(env, |_| Ok(()))
    }
}

/// The native half of `createScratchWorkspace`.
#[napi(namespace = "raw")]
pub fn create_scratch(
    env: &Env,
    agent_dir: String,
    cwd: String,
    canceller: &Canceller,
) -> Result<Promise<ScratchWorkspace>> {
    let cancel = canceller.token();
    spawn_promise(env, move || {
        let copy = Scratch::create(Path::new(&agent_dir), Path::new(&cwd), &cancel)?;
        Ok(ScratchWorkspace {
            cwd: copy.cwd.to_string_lossy().into_owned(),
            copy: Held::new(copy),
        })
    })
}

/// A git worktree that started from the user's dirty state.
#[napi]
pub struct IsolatedWorkspace {
    /// The folder in the worktree that stands for the task's.
    #[napi(readonly)]
    pub cwd: String,
    worktree: Held<Isolated>,
}

#[napi]
impl IsolatedWorkspace {
    /// Fixes the task's changes as its proposal, and gives the user's files that it would touch.
    #[napi]
    pub fn propose(&self, env: &Env) -> Result<Promise<Json<Vec<String>>>> {
        self.worktree
            .lend(env, |worktree| worktree.propose().map(Json::from))
    }

    /// Applies the proposal whole, keeps it or discards it, and ends the workspace.
    #[napi]
    pub fn settle(
        &self,
        env: &Env,
        settlement: Json<Settlement>,
    ) -> Result<Promise<Json<Integration>>> {
        // Should the argument be wrong, nothing is thrown away.
        self.worktree.consume(env, move |worktree| {
            Ok(worktree
                .settle(settlement.read().unwrap_or(Settlement::Retain))
                .into())
        })
    }
}

/// The native half of `createIsolatedWorkspaces`.
#[napi(namespace = "raw")]
pub fn create_isolated(
    env: &Env,
    agent_dir: String,
    cwds: Json<Vec<String>>,
    canceller: &Canceller,
) -> Result<Promise<Vec<IsolatedWorkspace>>> {
    let cancel = canceller.token();
    spawn_promise(env, move || {
        let wrap = |worktree: Isolated| IsolatedWorkspace {
            cwd: worktree.cwd.to_string_lossy().into_owned(),
            worktree: Held::new(worktree),
        };
        Ok(
            Isolated::prepare(Path::new(&agent_dir), &cwds.read()?, &cancel)?
                .into_iter()
                .map(wrap)
                .collect(),
        )
    })
}
