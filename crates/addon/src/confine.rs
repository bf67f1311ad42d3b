//! Running programs behind a workspace's boundary.

use std::path::Path;
use std::sync::Arc;

use napi::Env;
use napi::bindgen_prelude::{Buffer, Either};
use napi_derive::napi;
use subagents_core::workspace::{self, BoundaryKind, Process, ProcessEvent, Program};

use crate::boundary::{Held, Json, Promise, Result, spawn_promise};
use crate::workspace::{IsolatedWorkspace, ScratchWorkspace};

/// What one workspace may not write, and the kernel's boundary around that, if there is one.
#[napi]
pub struct Confinement(Arc<workspace::Confinement>);

#[napi]
impl Confinement {
    /// The kind of its boundary. Without one, `spawn` rejects.
    #[napi(getter)]
    pub fn boundary(&self) -> Json<Option<BoundaryKind>> {
        self.0.boundary().into()
    }

    /// Whether `file` leads to the user's files, or to the copy that stands in for what a link leads to.
    #[napi]
    pub fn is_read_only(&self, env: &Env, file: String) -> Result<Promise<bool>> {
        let confinement = self.0.clone();
        spawn_promise(env, move || Ok(confinement.is_read_only(Path::new(&file))))
    }

    /// Starts a program behind the boundary, in a process group of its own. If the boundary does not come
    /// up, it rejects and the program has not run.
    #[napi]
    pub fn spawn(&self, env: &Env, program: Json<Program>) -> Result<Promise<ConfinedProcess>> {
        let confinement = self.0.clone();
        spawn_promise(env, move || {
            let process = confinement.spawn(program.read()?)?;
            Ok(ConfinedProcess {
                pid: process.id(),
                process: Held::new(process),
            })
        })
    }
}

/// What keeps the commands of `workspace` from the user's files.
#[napi]
pub fn confinement_of(workspace: Either<&ScratchWorkspace, &IsolatedWorkspace>) -> Confinement {
    Confinement(match workspace {
        Either::A(scratch) => scratch.confinement.clone(),
        Either::B(isolated) => isolated.confinement.clone(),
    })
}

/// A program that runs behind a boundary.
#[napi]
pub struct ConfinedProcess {
    /// The id of the process and of its group.
    #[napi(readonly)]
    pub pid: u32,
    process: Held<Process>,
}

/// What a confined process did next. One member is set.
#[napi(object)]
#[derive(Default)]
pub struct ConfinedEvent {
    /// What it wrote to standard output.
    #[napi(ts_type = "Uint8Array")]
    pub stdout: Option<Buffer>,
    /// What it wrote to standard error.
    #[napi(ts_type = "Uint8Array")]
    pub stderr: Option<Buffer>,
    /// The code that it exited with. More output may follow.
    pub exit_code: Option<i32>,
    /// The number of the signal that ended it. More output may follow.
    pub signal: Option<i32>,
}

impl From<ProcessEvent> for ConfinedEvent {
    fn from(event: ProcessEvent) -> Self {
        let mut flat = Self::default();
        match event {
            ProcessEvent::Stdout(bytes) => flat.stdout = Some(bytes.into()),
            ProcessEvent::Stderr(bytes) => flat.stderr = Some(bytes.into()),
            ProcessEvent::Exited(code) => flat.exit_code = Some(code),
            ProcessEvent::Killed(signal) => flat.signal = Some(signal),
        }
        flat
    }
}

#[napi]
impl ConfinedProcess {
    /// What the process does next, or `null` once it has exited and its output has ended.
    #[napi]
    pub fn next_event(&self, env: &Env) -> Result<Promise<Option<ConfinedEvent>>> {
        self.process
            .lend(env, |process| Ok(process.next_event()?.map(Into::into)))
    }

    /// Closes its output. If it has not exited, its group is killed.
    #[napi]
    pub fn close(&self, env: &Env) -> Result<Promise<()>> {
        self.process.consume(env, |_| Ok(()))
    }
}

/// The boundary that the kernel would put around `project`. It rejects with the reason if there is none.
#[napi]
pub fn available_boundary(env: &Env, project: String) -> Result<Promise<Json<BoundaryKind>>> {
    spawn_promise(env, move || {
        workspace::available_boundary(Path::new(&project)).map(Json::from)
    })
}

/// The variables that point git at another repository than that of its working folder.
#[napi]
pub fn git_location_variables() -> Vec<&'static str> {
    workspace::GIT_LOCATION_VARIABLES.into()
}
