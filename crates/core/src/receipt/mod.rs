//! Receipts: what each task changed, kept so that it can be shown, undone and redone.
//!
//! A [`Recorder`] scans the work tree around each of its task's tool calls, and writes the scans and
//! the calls to the tree's change log, which all processes share. A receipt is one task's share of
//! that log.

mod assemble;
mod cleanup;
mod compile;
mod conclude;
mod contents;
pub mod history;
mod limits;
mod log;
mod lost_work;
mod notices;
mod observe;
pub(crate) mod patch;
mod places;
mod recorder;
pub(crate) mod records;
mod share;
mod summary;
mod task_file;
mod tracker;
mod types;
mod undo;
pub(crate) mod version;
mod writers;

use std::path::{Path, PathBuf};

pub use limits::ReceiptLimits;
pub use recorder::{Recorder, ScanCanceller};
pub use types::*;
pub use undo::{Direction, RestoreAction, RestorePlan, RestoreRequest, RestoreStep};

use crate::base::error::fail;
use crate::base::{json, path};
use crate::git::Repository;
use crate::store::{files, transaction};
use crate::{Cancel, Result};
use records::Records;
use task_file::{StoredTask, TaskFile};
use undo::Restorer;

/// The receipts under one agent folder. Any number of instances and processes can share it.
pub struct Receipts {
    agent_dir: PathBuf,
    folder: PathBuf,
    records: Records,
}

impl Receipts {
    /// Touches nothing until it is used.
    pub fn new(agent_dir: &Path) -> Self {
        let folder = files::folder(agent_dir, "receipts");
        Self {
            agent_dir: agent_dir.into(),
            records: Records::at(&folder),
            folder,
        }
    }

    /// Starts to record a task. Until the recorder is finished or dropped, undo is refused in its tree.
    pub fn record(&self, options: RecordOptions) -> Result<Recorder> {
        Recorder::start(&self.agent_dir, options)
    }

    /// Makes the receipts of the tasks that were killed in or around `cwd`.
    pub fn recover(&self, cwd: &Path) -> Vec<TaskRecord> {
        let cwd = path::real_path(cwd);
        let recover_one = |id: String| {
            TaskFile::died_at(&self.folder, &id)?;
            let task = StoredTask::load(&self.folder, &id).ok()??;
            let project = task
                .options
                .source_cwd
                .as_deref()
                .map_or(task.places.root.as_path(), Path::new);
            let is_related = cwd.starts_with(project) || project.starts_with(&cwd);
            let file = is_related.then(|| TaskFile::take(&self.folder, &id).ok()?)??;
            // Its process got as far as storing the receipt, or another has just recovered it.
            if self.records.load(&id).is_ok() || !task.places.root.exists() {
                return file.remove().ok().and(None);
            }
            Some(Recorder::adopt(&self.agent_dir, task, file)?.finish(LateFacts::default()))
        };
        TaskFile::ids(&self.folder)
            .into_iter()
            .filter_map(recover_one)
            .collect()
    }

    /// The newest receipts of the project that holds `cwd`, newest first.
    pub fn list(&self, cwd: &Path, most: usize) -> Result<Vec<Receipt>> {
        let root = Repository::root_or_folder(cwd, &Cancel::default())?;
        let stored = self
            .records
            .ids()?
            .into_iter()
            .filter_map(|id| self.records.load(&id).ok());
        let receipts = stored
            .filter(|stored| !stored.is_rescue)
            .map(|stored| stored.receipt);
        Ok(receipts
            .filter(|receipt| Path::new(&receipt.root).starts_with(&root))
            .take(most)
            .collect())
    }

    /// The receipt with this id.
    pub fn get(&self, id: &str) -> Result<Receipt> {
        Ok(self.records.load(id)?.receipt)
    }

    /// The summary and the warnings that the task with this receipt ended with.
    pub fn report(&self, id: &str) -> Result<Report> {
        let stored = self.records.load(id)?;
        Ok(stored.report.unwrap_or_else(|| Report {
            summary: summary::summarise(&stored.receipt, true, &[], None),
            warnings: Vec::new(),
        }))
    }

    /// Deletes a receipt.
    pub fn remove(&self, id: &str) -> Result<()> {
        self.records.load(id).map(|_| self.records.remove(id))
    }

    /// What an undo or redo would do to the files as they are now. It changes nothing.
    pub fn preview(&self, request: &RestoreRequest) -> Result<RestorePlan> {
        self.plan(request).map(|(_, plan)| plan)
    }

    /// Undoes or redoes a receipt, all or nothing. A conflict is an error that names the file.
    pub fn restore(&self, request: &RestoreRequest) -> Result<RestorePlan> {
        transaction::recover(&self.agent_dir);
        let (restorer, plan) = self.plan(request)?;
        restorer
            .commit(request.direction, &format!("receipt {}", request.id))
            .map(|()| plan)
    }

    fn plan(&self, request: &RestoreRequest) -> Result<(Restorer, RestorePlan)> {
        let stored = self.records.load(&request.id)?;
        if !stored.receipt.applied {
            let (verb, id) = (json::name(request.direction), &request.id);
            fail!(
                Refused,
                "There is nothing to {verb}: the changes of receipt {id} stayed in a workspace, and never reached your files."
            );
        }
        let mut restorer = Restorer::new(&self.agent_dir, Path::new(&stored.receipt.root))?;
        let plan = restorer.add(&stored, request)?;
        Ok((restorer, plan))
    }
}
