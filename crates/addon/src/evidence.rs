//! Mutation evidence.

use napi::Env;
use napi_derive::napi;
use subagents_core::Cancel;
use subagents_core::evidence::{
    self, Evidence as TrackedMutationEvidence, RecoveryInput as TimeoutRecoveryInput,
    RecoverySummary as TimeoutRecoverySummary, Snapshot as TrackedMutationSnapshot,
};

use crate::boundary::{Canceller, Json, Promise, Result, catch_panic, spawn_promise};

/// Records the state of the tracked files in the repository that holds `cwd`, on the calling thread.
/// It writes nothing. Where there is no answer (no repository, a damaged index), it sets `unavailable`.
#[napi]
pub fn snapshot_tracked_mutations(cwd: String) -> Result<Json<TrackedMutationSnapshot>> {
    catch_panic(|| evidence::snapshot(&cwd, &Cancel::default()).map(Json::from))
}

/// The raw half of `snapshotTrackedMutationsAsync`.
#[napi(namespace = "raw")]
pub fn snapshot_later(
    env: &Env,
    cwd: String,
    canceller: &Canceller,
) -> Result<Promise<Json<TrackedMutationSnapshot>>> {
    let cancel = canceller.token();
    spawn_promise(env, move || {
        evidence::snapshot(&cwd, &cancel).map(Json::from)
    })
}

/// Lists the tracked files whose bytes, executable bit, type or existence changed since `snapshot`,
/// off the JS thread. `cwd` defaults to the snapshot's.
#[napi]
pub fn collect_tracked_mutation_evidence(
    env: &Env,
    snapshot: Json<TrackedMutationSnapshot>,
    cwd: Option<String>,
) -> Result<Promise<Json<TrackedMutationEvidence>>> {
    spawn_promise(env, move || collect(snapshot, cwd))
}

/// Collects evidence as `collectTrackedMutationEvidence` does, but on the calling thread.
#[napi]
pub fn collect_tracked_mutation_evidence_sync(
    snapshot: Json<TrackedMutationSnapshot>,
    cwd: Option<String>,
) -> Result<Json<TrackedMutationEvidence>> {
    catch_panic(|| collect(snapshot, cwd))
}

fn collect(
    snapshot: Json<TrackedMutationSnapshot>,
    cwd: Option<String>,
) -> subagents_core::Result<Json<TrackedMutationEvidence>> {
    let snapshot = snapshot
        .read()
        .map_err(|error| error.about("not a snapshot"))?;
    evidence::collect(&snapshot, cwd.as_deref(), &Cancel::default()).map(Json::from)
}

/// Summarises what a child that timed out or was stopped left behind.
#[napi]
pub fn build_timeout_recovery_summary(
    input: Json<TimeoutRecoveryInput>,
) -> Result<Json<TimeoutRecoverySummary>> {
    catch_panic(|| Ok(evidence::recovery_summary(input.read()?).into()))
}
