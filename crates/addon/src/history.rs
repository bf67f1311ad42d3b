//! The history of receipts: search, diffs, commits and rewind.

use std::path::Path;
use std::sync::Arc;

use napi::Env;
use napi_derive::napi;
use serde::Serialize;
use serde::de::DeserializeOwned;
use subagents_core::history::{
    ChosenChanges, CommitPlan, CommitRequest, DisownRequest, History, HistoryEntry, HistoryPage,
    HistoryQuery, ReceiptDiff, ReceiptLookup, RewindPlan, RewindRequest, UnrewindRequest,
};

use crate::boundary::{Json, Promise, Result, spawn_promise};

/// The history of the receipts under one agent folder.
#[napi]
pub struct ReceiptHistory(Arc<History>);

#[napi]
impl ReceiptHistory {
    /// Touches nothing until it is used.
    #[napi(constructor)]
    pub fn new(agent_dir: String) -> Self {
        Self(Arc::new(History::new(Path::new(&agent_dir))))
    }

    /// The project's running tasks and receipts that match, newest first.
    #[napi]
    pub fn list(&self, env: &Env, query: Json<HistoryQuery>) -> Result<Promise<Json<HistoryPage>>> {
        self.ask(env, query, History::list)
    }

    /// The one receipt or running task that a name means. Rejects with `ERR_NOT_FOUND` if there is none.
    #[napi]
    pub fn find(
        &self,
        env: &Env,
        lookup: Json<ReceiptLookup>,
    ) -> Result<Promise<Json<HistoryEntry>>> {
        self.ask(env, lookup, History::find)
    }

    /// What it changed, or has changed so far. The content of ignored files is left out.
    #[napi]
    pub fn diff(
        &self,
        env: &Env,
        lookup: Json<ReceiptLookup>,
    ) -> Result<Promise<Json<ReceiptDiff>>> {
        self.ask(env, lookup, History::diff)
    }

    /// Puts the receipts' lines, and no others, in git's index. Rejects with `ERR_CONFLICT` if they do not merge.
    #[napi]
    pub fn stage(
        &self,
        env: &Env,
        request: Json<CommitRequest>,
    ) -> Result<Promise<Json<CommitPlan>>> {
        self.ask(env, request, History::stage)
    }

    /// Commits the receipts' lines, and no others. Rejects as `stage` does, and with `ERR_GIT` if a hook refuses.
    #[napi]
    pub fn commit(
        &self,
        env: &Env,
        request: Json<CommitRequest>,
    ) -> Result<Promise<Json<CommitPlan>>> {
        self.ask(env, request, History::commit)
    }

    /// Undoes a stretch of a conversation's receipts, all or nothing. Rejects as `Receipts.restore` does.
    #[napi]
    pub fn rewind(
        &self,
        env: &Env,
        request: Json<RewindRequest>,
    ) -> Result<Promise<Json<RewindPlan>>> {
        self.ask(env, request, History::rewind)
    }

    /// Takes a rewind back, all or nothing. Rejects as `Receipts.restore` does.
    #[napi]
    pub fn unrewind(
        &self,
        env: &Env,
        request: Json<UnrewindRequest>,
    ) -> Result<Promise<Json<RewindPlan>>> {
        self.ask(env, request, History::unrewind)
    }

    /// Does as `find`, where a file may also be `<file>:<line>` or `<file>:<first>-<last>`.
    #[napi]
    pub fn choose(
        &self,
        env: &Env,
        lookup: Json<ReceiptLookup>,
    ) -> Result<Promise<Json<ChosenChanges>>> {
        self.ask(env, lookup, History::choose)
    }

    /// Gives each receipt's share of some hunks in the diff of several, newest first.
    #[napi]
    pub fn shares(
        &self,
        env: &Env,
        chosen: Json<ChosenChanges>,
    ) -> Result<Promise<Json<Vec<ChosenChanges>>>> {
        self.ask(env, chosen, History::shares)
    }

    /// Takes files off a receipt for good, and gives their paths.
    #[napi]
    pub fn disown(
        &self,
        env: &Env,
        request: Json<DisownRequest>,
    ) -> Result<Promise<Json<Vec<String>>>> {
        self.ask(env, request, History::disown)
    }

    /// Leaves a message for the model of a conversation, which may be in another process or not be open.
    #[napi]
    pub fn leave_message(
        &self,
        env: &Env,
        conversation: String,
        text: String,
    ) -> Result<Promise<()>> {
        let history = self.0.clone();
        spawn_promise(env, move || history.leave_message(&conversation, &text))
    }

    /// Gives the messages that were left for a conversation, once.
    #[napi]
    pub fn take_messages(&self, env: &Env, conversation: String) -> Result<Promise<Vec<String>>> {
        let history = self.0.clone();
        spawn_promise(env, move || Ok(history.take_messages(&conversation)))
    }
}

impl ReceiptHistory {
    fn ask<Request: DeserializeOwned + 'static, Answer: Serialize + 'static>(
        &self,
        env: &Env,
        request: Json<Request>,
        method: fn(&History, &Request) -> subagents_core::Result<Answer>,
    ) -> Result<Promise<Json<Answer>>> {
        let history = self.0.clone();
        spawn_promise(env, move || {
            method(&history, &request.read()?).map(Json::from)
        })
    }
}
