//! Support for probing an unknown release of pi-subagents.

use std::path::Path;

use napi::Env;
use napi_derive::napi;
use subagents_core::probe::{self, Verdict as ContractVerdict};

use crate::boundary::{Json, Promise, Result, catch_panic, spawn_promise};

/// Makes `folder` a git repository with one commit of the files `clean`, `dirty` and `edited`.
#[napi]
pub fn create_probe_repository(env: &Env, folder: String) -> Result<Promise<()>> {
    spawn_promise(env, move || probe::create_repository(Path::new(&folder)))
}

/// The verdict that this release remembered under `key`, or `null`.
#[napi]
pub fn recall_contract_verdict(
    agent_dir: String,
    key: String,
) -> Result<Json<Option<ContractVerdict>>> {
    catch_panic(|| Ok(probe::recall(Path::new(&agent_dir), &key).into()))
}

/// Remembers a probe's verdict under `key`, in Pi's agent folder.
#[napi]
pub fn remember_contract_verdict(
    agent_dir: String,
    key: String,
    verdict: Json<ContractVerdict>,
) -> Result<()> {
    catch_panic(|| probe::remember(Path::new(&agent_dir), &key, verdict.read()?))
}
