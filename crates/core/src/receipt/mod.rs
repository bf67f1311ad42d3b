//! Receipts: what each task changed, kept so that it can be shown, undone and redone.
//!
//! A [`Recorder`] scans the work tree around each of its task's tool calls, and writes the scans and
//! the calls to the tree's change log, which all processes share. When the task ends, its
//! part of that log (`task_log`) becomes one net change for each file (`net_change`), then a receipt
//! with a patch (`build`), which is stored with a summary and warnings (`report`).

pub(crate) mod build;
pub(crate) mod closing;
mod guard;
mod lines;
mod lost_work;
pub(crate) mod messages;
mod migrate;
pub(crate) mod net_change;
mod notices;
pub(crate) mod proposal;
mod recorder;
pub(crate) mod records;
mod report;
mod rescue;
pub(crate) mod roots;
pub(crate) mod steps;
mod summary;
pub(crate) mod task_file;
pub(crate) mod task_log;
mod types;
pub(crate) mod writers;

use std::path::{Path, PathBuf};

pub use crate::store::ReceiptLimits;
pub use guard::{GuardVerdict, GuardedCall, GuardedWrite, SeenText};
pub use recorder::{Closing, ReadingTest, Recorder, ScanCanceller};
pub use types::*;

use crate::base::path;
use crate::store::files;
use crate::store::project;
use crate::store::retention::Retention;
use crate::{OrLog, Result};
use proposal::AppliedPart;
use records::Records;
use task_file::{StoredTask, TaskFile};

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

    /// Starts to record a task. Until the recorder is finished or dropped, undo is refused in the files that it changes.
    /// Nothing is deleted for it: [`crate::storage::record`] starts a task within the user's limits.
    pub fn record(&self, options: RecordOptions) -> Result<Recorder> {
        self.record_with(options, None)
    }

    /// Starts to record a task, which makes room with `retention` when the store is full.
    pub(crate) fn record_with(
        &self,
        options: RecordOptions,
        retention: Option<Retention>,
    ) -> Result<Recorder> {
        Recorder::start(&self.agent_dir, options, retention)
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
            if task.is_closing && task.places.root.exists() {
                return Closing(Recorder::adopt(&self.agent_dir, task, file)?).check();
            }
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
        let root = project::open(&self.folder, cwd)?;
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
        self.records.load(id)?;
        // A task that has a receipt and is still alive is closing, and may add to that receipt.
        closing::wait_for_task(&self.folder, id, || false);
        Ok(self.records.load(id)?.receipt)
    }

    /// The summary and the warnings that the task with this receipt ended with.
    pub fn report(&self, id: &str) -> Result<Report> {
        let stored = self.records.load(id)?;
        Ok(stored.report.clone().unwrap_or_else(|| Report {
            summary: summary::summarise(&stored, true, &[], None),
            notices: Vec::new(),
        }))
    }

    /// Lets the receipt in `record` take the place of the one that its task got in a workspace, so that
    /// the task keeps one: that of the apply, which holds the user's own bytes and can be undone.
    pub(crate) fn replace(&self, earlier: Option<&str>, record: TaskRecord) -> TaskRecord {
        let earlier = earlier.filter(|_| record.receipt.is_some());
        let earlier = earlier.and_then(|id| {
            self.records
                .load(id)
                .or_log("reading a workspace's receipt")
        });
        let Some(earlier) = earlier.filter(|earlier| !earlier.receipt.applied) else {
            return record;
        };
        self.records.remove(&earlier.receipt.id);
        // The task's caller has been told these already.
        let told = earlier.report.unwrap_or_default().notices;
        let is_new = |notice: &Notice| !told.iter().any(|told| told.kind == notice.kind);
        let notices = record
            .notices
            .iter()
            .filter(|notice| is_new(notice))
            .cloned()
            .collect();
        record.with_notices(notices)
    }

    /// Notes on the receipt of an apply what it took from its proposal. The task's receipt of its
    /// workspace goes, since it says that the changes never reached the user's files.
    pub(crate) fn note_applied(&self, id: &str, part: AppliedPart) -> Result<()> {
        let in_workspace = part.proposal.id.clone();
        let mut stored = self.records.load(id)?;
        stored.applied_part = Some(part);
        files::save(&self.records.file(id, "json"), &stored)?;
        self.records.remove(&in_workspace);
        Ok(())
    }

    /// Deletes a receipt.
    pub fn remove(&self, id: &str) -> Result<()> {
        self.get(id).map(|_| self.records.remove(id))
    }
}
