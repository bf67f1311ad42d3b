//! Scratch and isolated workspaces, and the proposals that are held.

use std::cell::Cell;
use std::path::Path;
use std::sync::Arc;

use napi::Env;
use napi_derive::napi;
use subagents_core::OrLog;
use subagents_core::base::json;
use subagents_core::history::ReceiptDiff;
use subagents_core::workspace::{
    self, ApplyOutcome, ApplyRequest, IdleStatus, Integration, LeftOut, Proposal, SettleRequest,
    Settlement, Workspace, WorkspaceOptions,
};

use crate::boundary::{Canceller, Held, Json, Promise, Result, spawn_promise};

fn text(path: &Path) -> String {
    path.to_string_lossy().into_owned()
}

/// Has a program that runs out of work wait for the copies that it gave back. `process.exit` does not wait.
fn tidy_before_exit(env: &Env) {
    thread_local!(static IS_ARRANGED: Cell<bool> = const { Cell::new(false) });
    if !IS_ARRANGED.replace(true) {
        let hook = env.add_env_cleanup_hook((), |()| workspace::finish_tidying());
        hook.or_log("adding an exit hook");
    }
}

/// The copies under this agent folder that wait for reuse.
#[napi]
pub fn idle_workspaces(env: &Env, agent_dir: String) -> Result<Promise<Json<IdleStatus>>> {
    spawn_promise(env, move || {
        Ok(workspace::idle_status(Path::new(&agent_dir)).into())
    })
}

/// A throwaway copy of a project.
#[napi]
pub struct ScratchWorkspace {
    /// The folder in the copy that stands for the task's.
    #[napi(readonly)]
    pub cwd: String,
    /// The root of the copy.
    #[napi(readonly)]
    pub root: String,
    /// The real root of the user's project.
    #[napi(readonly)]
    pub source: String,
    left_out: Vec<LeftOut>,
    pub(crate) confinement: Arc<workspace::Confinement>,
    copy: Held<Workspace>,
}

#[napi]
impl ScratchWorkspace {
    /// What the copy lacks.
    #[napi(getter)]
    pub fn left_out(&self) -> Json<Vec<LeftOut>> {
        self.left_out.clone().into()
    }

    /// Ends the workspace. Its folder is gone once this resolves.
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
    options: Json<WorkspaceOptions>,
    canceller: &Canceller,
) -> Result<Promise<ScratchWorkspace>> {
    tidy_before_exit(env);
    let cancel = canceller.token();
    spawn_promise(env, move || {
        let copy = Workspace::scratch(
            Path::new(&agent_dir),
            Path::new(&cwd),
            &options.read()?,
            &cancel,
        )?;
        Ok(ScratchWorkspace {
            cwd: text(&copy.cwd),
            root: text(&copy.root()),
            source: text(copy.source()),
            left_out: copy.left_out.clone(),
            confinement: copy.confinement.clone(),
            copy: Held::new(copy),
        })
    })
}

/// A copy of a repository, whose changes can be applied to the original.
#[napi]
pub struct IsolatedWorkspace {
    /// The id that its proposal will have.
    #[napi(readonly)]
    pub id: String,
    /// The folder in the copy that stands for the task's.
    #[napi(readonly)]
    pub cwd: String,
    /// The root of the copy.
    #[napi(readonly)]
    pub root: String,
    /// The real root of the user's repository.
    #[napi(readonly)]
    pub source: String,
    left_out: Vec<LeftOut>,
    pub(crate) confinement: Arc<workspace::Confinement>,
    copy: Held<Workspace>,
}

#[napi]
impl IsolatedWorkspace {
    /// What the copy lacks.
    #[napi(getter)]
    pub fn left_out(&self) -> Json<Vec<LeftOut>> {
        self.left_out.clone().into()
    }

    /// Call it before a tool writes `file` in the copy. That file is then proposed even if git ignores it.
    #[napi]
    pub fn note_write(&self, env: &Env, file: String) -> Result<Promise<()>> {
        self.copy
            .lend(env, move |copy| copy.note_write(Path::new(&file)))
    }

    /// Applies the task's changes whole, holds them or discards them, and ends the workspace. A request
    /// can also name the task, so that its apply has a receipt. A bad argument changes nothing.
    #[napi]
    pub fn settle(
        &self,
        env: &Env,
        #[napi(ts_arg_type = "Settlement | SettleRequest")] request: Json<serde_json::Value>,
    ) -> Result<Promise<Json<Integration>>> {
        let read = request.read().and_then(|value| match value.is_object() {
            true => json::convert::<SettleRequest>(value),
            false => json::convert::<Settlement>(value).map(Into::into),
        });
        match read {
            Ok(request) => self
                .copy
                .consume(env, move |copy| Ok(copy.settle(request).into())),
            Err(error) => spawn_promise(env, move || Err(error)),
        }
    }
}

/// The native half of `createIsolatedWorkspaces`.
#[napi(namespace = "raw")]
pub fn create_isolated(
    env: &Env,
    agent_dir: String,
    cwds: Json<Vec<String>>,
    options: Json<WorkspaceOptions>,
    canceller: &Canceller,
) -> Result<Promise<Vec<IsolatedWorkspace>>> {
    tidy_before_exit(env);
    let cancel = canceller.token();
    spawn_promise(env, move || {
        let wrap = |copy: Workspace| IsolatedWorkspace {
            id: copy.id().into(),
            cwd: text(&copy.cwd),
            root: text(&copy.root()),
            source: text(copy.source()),
            left_out: copy.left_out.clone(),
            confinement: copy.confinement.clone(),
            copy: Held::new(copy),
        };
        let made = Workspace::isolated(
            Path::new(&agent_dir),
            &cwds.read()?,
            &options.read()?,
            &cancel,
        )?;
        Ok(made.into_iter().map(wrap).collect())
    })
}

/// Stores a workspace's proposal for `mergeProposals`, and gives the digest of its files, or null if there is nothing to apply.
#[napi]
pub fn offer_proposal(env: &Env, workspace: &IsolatedWorkspace) -> Result<Promise<Option<String>>> {
    workspace.copy.lend(env, |copy| copy.offer())
}

/// Works out what applying these proposals in turn would give. With `into`, the result is written to that fresh copy.
#[napi]
pub fn merge_proposals(
    env: &Env,
    agent_dir: String,
    ids: Vec<String>,
    into: Option<&ScratchWorkspace>,
) -> Result<Promise<Json<workspace::MergedTree>>> {
    let into = into.map(|copy| copy.root.clone());
    spawn_promise(env, move || {
        workspace::merge_proposals(Path::new(&agent_dir), &ids, into.as_deref().map(Path::new))
            .map(Json::from)
    })
}

/// If a write to `file` would reach the project at `source`, the path to write instead in its copy at `root`.
#[napi]
pub fn place_in_workspace(
    env: &Env,
    source: String,
    root: String,
    file: String,
) -> Result<Promise<Option<String>>> {
    spawn_promise(env, move || {
        Ok(workspace::place_in_workspace(
            Path::new(&source),
            Path::new(&root),
            Path::new(&file),
        ))
    })
}

/// The proposals that are held under one agent folder. Any number of instances and processes can share it.
#[napi]
pub struct Proposals(Arc<workspace::Proposals>);

#[napi]
impl Proposals {
    /// Touches nothing until it is used.
    #[napi(constructor)]
    pub fn new(agent_dir: String) -> Self {
        Self(Arc::new(workspace::Proposals::new(Path::new(&agent_dir))))
    }

    /// The proposals for the project that holds `cwd`, newest first.
    #[napi]
    pub fn list(&self, env: &Env, cwd: String) -> Result<Promise<Json<Vec<Proposal>>>> {
        let proposals = self.0.clone();
        spawn_promise(env, move || proposals.list(Path::new(&cwd)).map(Json::from))
    }

    /// The proposal with this id. Rejects with `ERR_NOT_FOUND` if there is none.
    #[napi]
    pub fn get(&self, env: &Env, id: String) -> Result<Promise<Json<Proposal>>> {
        let proposals = self.0.clone();
        spawn_promise(env, move || proposals.get(&id).map(Json::from))
    }

    /// Its changes to `files`, or else to all, with a note on each file that now clashes with the user's.
    #[napi]
    pub fn diff(
        &self,
        env: &Env,
        id: String,
        files: Option<Vec<String>>,
    ) -> Result<Promise<Json<ReceiptDiff>>> {
        let proposals = self.0.clone();
        spawn_promise(env, move || proposals.diff(&id, files).map(Json::from))
    }

    /// What `apply` would do to the files as they are now. It changes nothing.
    #[napi]
    pub fn preview(
        &self,
        env: &Env,
        request: Json<ApplyRequest>,
    ) -> Result<Promise<Json<ApplyOutcome>>> {
        let proposals = self.0.clone();
        spawn_promise(env, move || {
            proposals.preview(&request.read()?).map(Json::from)
        })
    }

    /// Merges a proposal with the user's files, with a receipt. What is not applied stays held.
    #[napi]
    pub fn apply(
        &self,
        env: &Env,
        request: Json<ApplyRequest>,
    ) -> Result<Promise<Json<ApplyOutcome>>> {
        let proposals = self.0.clone();
        spawn_promise(env, move || {
            proposals.apply(&request.read()?).map(Json::from)
        })
    }

    /// Deletes a proposal, and the workspace that was kept with it.
    #[napi]
    pub fn discard(&self, env: &Env, id: String) -> Result<Promise<()>> {
        let proposals = self.0.clone();
        spawn_promise(env, move || proposals.discard(&id))
    }
}
