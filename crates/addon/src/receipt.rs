//! Receipts, undo and redo.

use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};

use napi::Env;
use napi_derive::napi;
use subagents_core::history::{History, RestorePlan, RestoreRequest};
use subagents_core::receipt::{
    self, Closing, GuardVerdict, GuardedCall, LateFacts, ReadingTest, Receipt, RecordOptions,
    Recorder, Report as ReceiptReport, ScanCanceller, TaskRecord, ToolCall as RecordedCall,
};
use subagents_core::storage;
use subagents_core::worktree::{self, MonitorStatus};

use crate::boundary::{Held, Json, Promise, Result, catch_panic, spawn_promise};

/// The receipts under one agent folder. Any number of instances and processes can share it.
#[napi]
pub struct Receipts {
    receipts: Arc<receipt::Receipts>,
    history: Arc<History>,
    agent_dir: String,
}

#[napi]
impl Receipts {
    /// Touches nothing until it is used.
    #[napi(constructor)]
    pub fn new(agent_dir: String) -> Self {
        Self {
            receipts: Arc::new(receipt::Receipts::new(Path::new(&agent_dir))),
            history: Arc::new(History::new(Path::new(&agent_dir))),
            agent_dir,
        }
    }

    /// Starts to record a task. Until its recorder is finished, undo is refused in its tree.
    #[napi]
    pub fn record(&self, env: &Env, options: Json<RecordOptions>) -> Result<Promise<TaskRecorder>> {
        let agent_dir = self.agent_dir.clone();
        spawn_promise(env, move || {
            let recorder = storage::record(Path::new(&agent_dir), options.read()?)?;
            Ok(TaskRecorder {
                id: recorder.id().into(),
                canceller: recorder.canceller(),
                reading_test: recorder.reading_test(),
                closing: Arc::default(),
                recorder: Held::new(recorder),
            })
        })
    }

    /// Makes the receipts of the tasks whose processes were killed in or around `cwd`.
    #[napi]
    pub fn recover(&self, env: &Env, cwd: String) -> Result<Promise<()>> {
        let receipts = self.receipts.clone();
        spawn_promise(env, move || {
            receipts.recover(Path::new(&cwd));
            Ok(())
        })
    }

    /// The newest receipts of the project that holds `cwd`, newest first.
    #[napi]
    pub fn list(&self, env: &Env, cwd: String, most: u32) -> Result<Promise<Json<Vec<Receipt>>>> {
        let receipts = self.receipts.clone();
        spawn_promise(env, move || {
            receipts
                .list(Path::new(&cwd), most as usize)
                .map(Json::from)
        })
    }

    /// The receipt with this id. Rejects with `ERR_NOT_FOUND` if there is none.
    #[napi]
    pub fn get(&self, env: &Env, id: String) -> Result<Promise<Json<Receipt>>> {
        let receipts = self.receipts.clone();
        spawn_promise(env, move || receipts.get(&id).map(Json::from))
    }

    /// The summary and the warnings that the task with this receipt ended with.
    #[napi]
    pub fn report(&self, env: &Env, id: String) -> Result<Promise<Json<ReceiptReport>>> {
        let receipts = self.receipts.clone();
        spawn_promise(env, move || receipts.report(&id).map(Json::from))
    }

    /// Deletes a receipt.
    #[napi]
    pub fn remove(&self, env: &Env, id: String) -> Result<Promise<()>> {
        let receipts = self.receipts.clone();
        spawn_promise(env, move || receipts.remove(&id))
    }

    /// What an undo or redo would do to the files as they are now. It changes nothing.
    #[napi]
    pub fn preview(
        &self,
        env: &Env,
        request: Json<RestoreRequest>,
    ) -> Result<Promise<Json<RestorePlan>>> {
        let history = self.history.clone();
        spawn_promise(env, move || {
            history.preview(&request.read()?).map(Json::from)
        })
    }

    /// Undoes or redoes a receipt, all or nothing. Rejects with `ERR_CONFLICT`, naming the file, or with
    /// `ERR_REFUSED` while a task is writing there.
    #[napi]
    pub fn restore(
        &self,
        env: &Env,
        request: Json<RestoreRequest>,
    ) -> Result<Promise<Json<RestorePlan>>> {
        let history = self.history.clone();
        spawn_promise(env, move || {
            history.restore(&request.read()?).map(Json::from)
        })
    }
}

/// Records one task. Await each of its methods before the tool runs, or the next one is called.
#[napi]
pub struct TaskRecorder {
    /// The id that the task's receipt will have.
    #[napi(readonly)]
    pub id: String,
    recorder: Held<Recorder>,
    canceller: ScanCanceller,
    reading_test: ReadingTest,
    /// What `finishEarly` has left to do. It stays locked while that is done.
    closing: Arc<Mutex<Option<Closing>>>,
}

fn check(closing: &Mutex<Option<Closing>>) -> Option<TaskRecord> {
    let mut closing = closing.lock().unwrap_or_else(PoisonError::into_inner);
    closing.take()?.check()
}

#[napi]
impl TaskRecorder {
    /// Scans before a tool call that can write.
    #[napi]
    pub fn before(&self, env: &Env, call: Json<RecordedCall>) -> Result<Promise<()>> {
        self.recorder.lend(env, move |recorder| {
            call.read().map(|call| recorder.before(call))
        })
    }

    /// Call this right after `before`, and do not run a call that it stops. It also keeps the ignored files
    /// that a command is about to delete.
    #[napi]
    pub fn guard(&self, env: &Env, call: Json<GuardedCall>) -> Result<Promise<Json<GuardVerdict>>> {
        self.recorder.lend(env, move |recorder| {
            call.read().map(|call| recorder.guard(&call).into())
        })
    }

    /// Scans after a call, however it ended. Pass `hasWritten` if a file tool reports that it has written: should
    /// none of the call's `paths` have changed, the whole tree is scanned, and what is found is `ambiguous`.
    #[napi]
    pub fn after(
        &self,
        env: &Env,
        call_id: String,
        has_written: Option<bool>,
    ) -> Result<Promise<()>> {
        self.recorder.lend(env, move |recorder| {
            if has_written == Some(true) {
                recorder.after_writing(&call_id);
            } else {
                recorder.after(&call_id);
            }
            Ok(())
        })
    }

    /// Call this in place of `after` when a tool reports that it has failed. If other agents changed files
    /// while a command ran, it gives a note for the agent that names them.
    #[napi]
    pub fn after_failing(&self, env: &Env, call_id: String) -> Result<Promise<Option<String>>> {
        self.recorder
            .lend(env, move |recorder| Ok(recorder.after_failing(&call_id)))
    }

    /// Ends any open call, and stores the receipt. Trouble with the store is a warning, not an error.
    #[napi]
    pub fn finish(
        &self,
        env: &Env,
        late: Option<Json<LateFacts>>,
    ) -> Result<Promise<Json<TaskRecord>>> {
        let late = catch_panic(|| late.map(Json::read).transpose())?.unwrap_or_default();
        self.recorder
            .consume(env, |recorder| Ok(recorder.finish(late).into()))
    }

    /// Whether a call is a command that is known to change nothing. It answers while other methods are at work.
    #[napi]
    pub fn only_reads(&self, env: &Env, call: Json<RecordedCall>) -> Result<Promise<bool>> {
        let test = self.reading_test.clone();
        spawn_promise(env, move || Ok(test.passes(&call.read()?)))
    }

    /// Call this in place of `before` for a call that only reads. The call need not wait for it.
    #[napi]
    pub fn before_reading(&self, env: &Env, call: Json<RecordedCall>) -> Result<Promise<()>> {
        self.recorder.lend(env, move |recorder| {
            call.read().map(|call| recorder.before_reading(call))
        })
    }

    /// Does as `after` or `afterFailing`, but leaves a slow scan to `catchUp`, which must follow.
    #[napi]
    pub fn end(
        &self,
        env: &Env,
        call_id: String,
        succeeded: Option<bool>,
    ) -> Result<Promise<Option<String>>> {
        self.recorder
            .lend(env, move |recorder| Ok(recorder.end(&call_id, succeeded)))
    }

    /// Makes the scan that `end` has left, if any. Only the next call that can write need wait for it.
    #[napi]
    pub fn catch_up(&self, env: &Env) -> Result<Promise<()>> {
        self.recorder.lend(env, |recorder| {
            recorder.catch_up();
            Ok(())
        })
    }

    /// Does as `finish`, but leaves the full scan to `check`, which must follow at once.
    #[napi]
    pub fn finish_early(
        &self,
        env: &Env,
        late: Option<Json<LateFacts>>,
    ) -> Result<Promise<Json<TaskRecord>>> {
        let late = catch_panic(|| late.map(Json::read).transpose())?.unwrap_or_default();
        let closing = self.closing.clone();
        self.recorder.consume(env, move |recorder| {
            let (record, left) = recorder.finish_early(late);
            *closing.lock().unwrap_or_else(PoisonError::into_inner) = left;
            Ok(record.into())
        })
    }

    /// Makes the full scan that `finishEarly` has left, and adds what it finds to the stored receipt. If that
    /// changes the task's own files, it gives the new record, with only its new notices.
    #[napi]
    pub fn check(&self, env: &Env) -> Result<Promise<Option<Json<TaskRecord>>>> {
        let closing = self.closing.clone();
        spawn_promise(env, move || Ok(check(&closing).map(Json::from)))
    }

    /// Blocks until `check` is done, for a process that is about to exit.
    #[napi]
    pub fn check_sync(&self) -> Result<()> {
        catch_panic(|| {
            check(&self.closing);
            Ok(())
        })
    }

    /// Stops the scan that is running, if any. The next scan finds what it would have found.
    #[napi]
    pub fn cancel_scan(&self) {
        self.canceller.cancel();
    }
}

/// Whether scans in this process use a file monitor, and if not, why.
#[napi]
pub fn monitor_status() -> Result<Json<MonitorStatus>> {
    catch_panic(|| Ok(worktree::monitor_status().into()))
}
