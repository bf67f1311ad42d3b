//! Write admission and write scopes.

use std::path::Path;
use std::sync::Arc;

use napi::Env;
use napi_derive::napi;
use subagents_core::base::path::real_path;
use subagents_core::coordination::admission::{Admission, Ledger, WriterClaim};
use subagents_core::coordination::scope::WriteScope;

use crate::boundary::{Json, Promise, Result, catch_panic, spawn_promise};

/// The writers that are admitted: those that could touch the same files are put in order, or refused.
#[napi]
#[derive(Default)]
pub struct WriteLedger(Arc<Ledger>);

#[napi]
impl WriteLedger {
    /// An empty ledger.
    #[napi(constructor)]
    pub fn new() -> Self {
        Self::default()
    }

    /// Admits all of `claims` for the call `owner` in one step, or rejects with `ERR_REFUSED`.
    #[napi]
    pub fn admit(
        &self,
        env: &Env,
        owner: String,
        claims: Json<Vec<WriterClaim>>,
    ) -> Result<Promise<Json<Admission>>> {
        let ledger = self.0.clone();
        spawn_promise(env, move || {
            ledger.admit(&owner, claims.read()?).map(Json::from)
        })
    }

    /// Frees a writer's territory.
    #[napi]
    pub fn release(&self, owner: String, index: u32) -> Result<()> {
        self.with(|ledger| ledger.release(&owner, index))
    }

    /// Keeps the territory of a writer that was given up on from everyone, until it is released.
    #[napi]
    pub fn quarantine(&self, owner: String, index: u32) -> Result<()> {
        self.with(|ledger| ledger.quarantine(&owner, index))
    }

    /// Forgets a call that has ended, except for its quarantined writers.
    #[napi]
    pub fn close(&self, owner: String) -> Result<()> {
        self.with(|ledger| ledger.close(&owner))
    }

    /// The label of a writer whose territory overlaps the real path `root`, or `null`.
    #[napi]
    pub fn writer_in(&self, root: String) -> Result<Option<String>> {
        self.with(|ledger| ledger.writer_in(Path::new(&root)))
    }

    fn with<T>(&self, work: impl FnOnce(&Ledger) -> T) -> Result<T> {
        catch_panic(|| Ok(work(&self.0)))
    }
}

/// Whether a task in `cwd` whose scope is `writes` may write `path`. Symlinks are followed first.
#[napi]
pub fn is_in_write_scope(
    env: &Env,
    cwd: String,
    writes: Json<Vec<String>>,
    path: String,
) -> Result<Promise<bool>> {
    spawn_promise(env, move || {
        let cwd = real_path(Path::new(&cwd));
        Ok(WriteScope::new(&cwd, &writes.read()?)?.allows(&real_path(&cwd.join(path))))
    })
}
