//! Receipts: what each task changed, kept so that it can be shown, undone and redone.
//!
//! A [`Recorder`] scans the work tree around each of its task's tool calls. The recorders of one tree
//! share a *site*: the last known state of every file, the calls that are open, and a log of changes,
//! each credited to the calls that can have made it. A receipt is one task's share of that log.

mod assemble;
mod ignores;
mod limits;
mod lost_work;
mod patch;
mod recorder;
mod seeds;
mod site;
mod store;
mod summary;
mod undo;
mod version;
mod walk;
mod watch;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError, Weak};

pub use limits::ReceiptLimits;
pub use recorder::{Recorder, ToolCall};
pub use undo::{Direction, RestorePlan, RestoreRequest};

use crate::base::json::{apply, kebab_choice, record};
use crate::git::Repository;
use crate::{Cancel, Result};
use site::Site;
use store::{Store, Usage};

/// How a file changed.
#[apply(kebab_choice)]
#[allow(missing_docs)]
pub enum FileChange {
    Added,
    Modified,
    Deleted,
    /// Only its permissions did.
    Mode,
}

/// Who changed a file, as far as scans can tell.
#[apply(kebab_choice)]
pub enum Attribution {
    /// Only this task can have.
    Certain,
    /// Another task's call was open too.
    Ambiguous,
    /// It changed between calls. The task is not credited with it.
    External,
}

/// One file of a receipt.
#[apply(record)]
pub struct ReceiptFile {
    /// From the repository root.
    pub path: String,
    /// How it changed.
    pub change: FileChange,
    /// Zero for a binary file, or one that is not restorable.
    pub lines_added: u64,
    /// Likewise.
    pub lines_removed: u64,
    /// Who changed it.
    pub attribution: Attribution,
    /// Whether both its versions are kept, so that undo covers it.
    pub restorable: bool,
    /// Why not.
    pub reason: Option<String>,
}

/// What a receipt can see.
#[apply(kebab_choice)]
pub enum Coverage {
    /// All tracked and unignored untracked files, however they changed.
    Repository,
    /// Outside git: only the files that `edit` and `write` named.
    FileTools,
}

/// What one task changed.
#[apply(record)]
pub struct Receipt {
    /// Eight base-36 characters.
    pub id: String,
    /// Names the task.
    pub label: String,
    /// When the task ended, in milliseconds since 1970.
    pub created_at: u64,
    /// The repository's root, or outside git the task's folder.
    pub root: String,
    /// What it can see.
    pub coverage: Coverage,
    /// False if the changes stayed in a workspace.
    pub applied: bool,
    /// Whether the task moved HEAD.
    pub committed: bool,
    /// The files, sorted.
    pub files: Vec<ReceiptFile>,
    /// The files that it changed outside its write scope.
    pub out_of_scope: Vec<String>,
    /// A patch of the task's restorable files, which `git apply` accepts.
    pub patch_path: String,
}

/// Someone's work that a task reverted or overwrote.
#[apply(record)]
pub struct LostWork {
    /// The file, from the repository root.
    pub path: String,
    /// The task that did it.
    pub by: String,
    /// The task whose work it was. Unset for the user's own.
    pub victim: Option<String>,
    /// The command that brings it back. Unset if it was not kept.
    pub command: Option<String>,
}

/// All that a recorder learned of its task.
#[apply(record)]
#[derive(Default)]
pub struct TaskRecord {
    /// Unset if it could not be made or stored; `warnings` then says why.
    pub receipt: Option<Receipt>,
    /// The real root of the tree that was watched.
    pub root: String,
    /// A few lines for the model, bounded whatever changed.
    pub summary: String,
    /// Lost work, writes out of scope, and trouble with the receipt.
    pub warnings: Vec<String>,
    /// Work that the task reverted or overwrote.
    pub lost_work: Vec<LostWork>,
    /// The real paths that the task wrote, by a file tool or the shell.
    pub written_files: Vec<String>,
    /// Those, and any that it merely can have changed.
    pub changed_files: Vec<String>,
    /// Whether it moved HEAD.
    pub committed: bool,
    /// Why there may be changes that are not listed.
    pub unavailable: Option<String>,
}

/// Which task to record.
#[apply(record)]
pub struct RecordOptions {
    /// The folder that it works in.
    pub cwd: String,
    /// Names it in the receipt and in alerts.
    pub label: String,
    /// Its write scope.
    pub writes: Option<Vec<String>>,
    /// What may be kept. The defaults, if unset.
    #[ts(type = "Partial<ReceiptLimits>", optional)]
    pub limits: Option<ReceiptLimits>,
    /// If `cwd` is in a workspace, the user's folder that it stands for.
    pub source_cwd: Option<String>,
}

/// The receipts under one agent folder. Tasks are told apart only if one `Receipts` records them all.
pub struct Receipts {
    agent_dir: PathBuf,
    sites: Mutex<BTreeMap<PathBuf, Arc<Mutex<Site>>>>,
    /// It goes with the last running task, and only then can anything be deleted.
    usage: Mutex<Weak<Usage>>,
}

impl Receipts {
    /// Touches nothing until it is used.
    pub fn new(agent_dir: &Path) -> Self {
        Self {
            agent_dir: agent_dir.into(),
            sites: Mutex::default(),
            usage: Mutex::default(),
        }
    }

    /// Starts to record a task. Until the recorder is finished or dropped, undo is refused in its tree.
    pub fn record(&self, options: RecordOptions) -> Result<Recorder> {
        let repository = Repository::find(Path::new(&options.cwd), &Cancel::default())?;
        let root = repository.as_ref().map_or_else(
            || crate::base::path::real_path(Path::new(&options.cwd)),
            |found| found.root.clone(),
        );
        let store = Store::for_writing(
            &self.agent_dir,
            &root,
            options.limits.unwrap_or_default(),
            self.usage(),
        );
        let site = {
            let mut sites = self.sites.lock().unwrap_or_else(PoisonError::into_inner);
            // A site outlives its tasks, so that the next one need not read the dirty files again; but
            // only the latest does, and only while the contents that it refers to are still stored.
            sites.retain(|place, site| {
                Arc::strong_count(site) > 1
                    || (*place == root
                        && site
                            .lock()
                            .is_ok_and(|site| site.can_serve(&store, repository.is_some())))
            });
            sites
                .entry(root.clone())
                .or_insert_with(|| {
                    Arc::new(Mutex::new(Site::new(&root, repository.as_ref(), &store)))
                })
                .clone()
        };
        Recorder::new(site, store, options)
    }

    fn usage(&self) -> Arc<Usage> {
        let mut shared = self.usage.lock().unwrap_or_else(PoisonError::into_inner);
        let usage = shared.upgrade().unwrap_or_default();
        *shared = Arc::downgrade(&usage);
        usage
    }

    /// The newest receipts of the project that holds `cwd`, newest first.
    pub fn list(&self, cwd: &Path, most: usize) -> Result<Vec<Receipt>> {
        let root = Repository::root_or_folder(cwd, &Cancel::default())?;
        let store = Store::for_reading(&self.agent_dir);
        let receipts = store
            .ids()
            .into_iter()
            .filter_map(|id| store.load(&id).ok())
            .map(|stored| stored.receipt);
        Ok(receipts
            .filter(|receipt| Path::new(&receipt.root).starts_with(&root))
            .take(most)
            .collect())
    }

    /// The receipt with this id.
    pub fn get(&self, id: &str) -> Result<Receipt> {
        Ok(Store::for_reading(&self.agent_dir).load(id)?.receipt)
    }

    /// Deletes a receipt.
    pub fn remove(&self, id: &str) -> Result<()> {
        let store = Store::for_reading(&self.agent_dir);
        store.load(id).map(|_| store.remove(id))
    }

    /// What an undo or redo would do to the files as they are now. It changes nothing.
    pub fn preview(&self, request: &RestoreRequest) -> Result<RestorePlan> {
        undo::restore(&self.agent_dir, request, false)
    }

    /// Undoes or redoes a receipt, all or nothing. A conflict is an error that names the file.
    pub fn restore(&self, request: &RestoreRequest) -> Result<RestorePlan> {
        undo::restore(&self.agent_dir, request, true)
    }
}
