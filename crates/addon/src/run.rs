//! Runs, their recovery descriptors, and recovery after a crash.

use std::path::Path;

use napi::Env;
use napi_derive::napi;
use subagents_core::evidence::Evidence as TrackedMutationEvidence;
use subagents_core::launch::Launch;
use subagents_core::launch::recovery::{self, InterruptedRun};
use subagents_core::launch::run::{self, RecoveryDescriptor, Run, RunOrigin};
use subagents_core::store::files;

use crate::boundary::{Held, Json, Promise, Result, spawn_promise};

/// A run in progress. Unless `end` is called, the next Pi in its project reports it as interrupted.
#[napi]
pub struct LiveRun {
    /// Its id.
    #[napi(readonly)]
    pub id: String,
    /// Its folder, private to the user.
    #[napi(readonly)]
    pub folder: String,
    /// Where its transcript belongs.
    #[napi(readonly)]
    pub session_file: String,
    run: Held<Run>,
}

#[napi]
impl LiveRun {
    /// Adds a snapshot of the tracked files to its descriptor.
    #[napi]
    pub fn take_snapshot(&self, env: &Env) -> Result<Promise<()>> {
        self.run.lend(env, Run::take_snapshot)
    }

    /// The tracked files that have changed since the run began, by anyone's hand.
    #[napi]
    pub fn evidence(&self, env: &Env) -> Result<Promise<Json<TrackedMutationEvidence>>> {
        self.run.lend(env, |run| run.evidence().map(Json::from))
    }

    /// Marks the run as ended. Its descriptor stays, for `resumeFrom`.
    #[napi]
    pub fn end(&self, env: &Env) -> Result<Promise<()>> {
        self.run.consume(env, Run::end)
    }
}

/// Writes a run's recovery descriptor privately and atomically. With
/// `transcript`, continues the run that owns it.
#[napi]
pub fn begin_run(
    env: &Env,
    agent_dir: String,
    launch: Json<Launch>,
    origin: Json<RunOrigin>,
    transcript: Option<String>,
) -> Result<Promise<LiveRun>> {
    spawn_promise(env, move || {
        let run = Run::begin(
            Path::new(&agent_dir),
            launch.read()?,
            origin.read()?,
            transcript.as_deref().map(Path::new),
        )?;
        let (id, session_file) = (
            run.descriptor.source_run_id.clone(),
            run.descriptor.session_file.clone(),
        );
        Ok(LiveRun {
            id,
            session_file,
            folder: run.folder.to_string_lossy().into_owned(),
            run: Held::new(run),
        })
    })
}

/// Reads a recovery descriptor, or gives `null` if there is no such file. A damaged one rejects with
/// `ERR_DAMAGED`, and is left in place.
#[napi]
pub fn read_recovery_descriptor(
    env: &Env,
    file: String,
) -> Result<Promise<Json<Option<RecoveryDescriptor>>>> {
    spawn_promise(env, move || {
        run::read_descriptor(Path::new(&file)).map(Json::from)
    })
}

/// Cleans up after any Pi that was killed: rolls back half-made undos and applies, makes the receipts of
/// killed tasks, deletes abandoned scratch copies,
/// and gives the interrupted runs of the project that holds `cwd`, each once.
#[napi]
pub fn recover_after_crash(
    env: &Env,
    agent_dir: String,
    cwd: String,
) -> Result<Promise<Json<Vec<InterruptedRun>>>> {
    spawn_promise(env, move || {
        Ok(recovery::recover(Path::new(&agent_dir), Path::new(&cwd)).into())
    })
}

/// Deletes the folders of the runs that ended more than `maxAgeDays` ago. Zero keeps them for good.
#[napi]
pub fn prune_runs(env: &Env, agent_dir: String, max_age_days: f64) -> Result<Promise<()>> {
    spawn_promise(env, move || {
        run::prune(Path::new(&agent_dir), max_age_days);
        Ok(())
    })
}

/// A new id: eight base-36 characters.
#[napi]
pub fn new_id() -> String {
    files::new_id()
}
