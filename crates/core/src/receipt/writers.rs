//! Keeping an undo apart from the tasks that work in its tree.
//!
//! Tasks share a lock. An undo that gets it alone keeps new tasks waiting until it is done. One that does not
//! logs its writes as a call of its own, so that no open shell is credited with them, and is refused only
//! where a running task has changed or is writing one of its files.
//!
//! A task takes the lock over from an undo that has stopped. If that undo goes on, its transaction
//! still replaces no file that has changed meanwhile.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::task_file::{StoredTask, TaskFile};
use super::{Receipts, RecordOptions};
use crate::base::error::fail;
use crate::base::path::{self, RepoPath, some_of};
use crate::change::plan::Plan;
use crate::log::places::{Place, Places};
use crate::log::{ChangeLog, LogFile};
use crate::store::blobs::Blobs;
use crate::store::files::{self, Lock};
use crate::store::retention::Sweep;
use crate::{Cancel, OrLog, Result, digest};

/// Marks the task's trees as being written in, once no undo is running there.
pub fn join(receipts: &Path, places: &Places) -> Result<Vec<Lock>> {
    // One stopped undo can hold the locks of many repositories, and is waited for only once.
    let waiting = Cancel::default();
    let give_up = || {
        waiting.cancel();
        Ok(())
    };
    let share = |place: &Place| Lock::shared(&path(receipts, &place.root)?, &waiting, give_up);
    places.all.iter().map(share).collect()
}

/// The right to change a tree's files for the user, and the records that say what is undone.
pub struct Turn {
    agent_dir: PathBuf,
    receipts: PathBuf,
    /// The locks that keep tasks out. Unset if some are running.
    exclusion: Option<Vec<Lock>>,
    /// The locks that keep clean-up and other undos out.
    _locks: [Lock; 2],
}

impl Turn {
    /// Waits for any other undo, but for no task.
    pub fn take(agent_dir: &Path, root: &Path) -> Result<Self> {
        let blobs = Blobs::at(agent_dir);
        let locks = [
            blobs.hold()?,
            Lock::exclusive(&folder(&blobs.folder)?.join("undo"))?,
        ];
        let places = Places::of(root).map_or(Vec::new(), |places| places.all);
        let roots = places.into_iter().map(|place| place.root);
        let roots: BTreeSet<PathBuf> = roots.chain([root.into()]).collect();
        let exclude = |root: &PathBuf| {
            Ok(Lock::try_exclusive(&path(&blobs.folder, root)?)?.map(Lock::beating))
        };
        Ok(Self {
            agent_dir: agent_dir.into(),
            exclusion: roots.iter().map(exclude).collect::<Result<_>>()?,
            receipts: blobs.folder,
            _locks: locks,
        })
    }

    /// Fails if a running task has changed or is writing a file that `plan` changes.
    pub fn check(&self, plan: &Plan) -> Result<()> {
        self.refuse_busy(&self.running(), plan)
    }

    /// Does as [`Plan::commit`], so that the changes are on nobody's receipt.
    pub fn commit(
        &self,
        plan: &Plan,
        purpose: String,
        records: Vec<(PathBuf, Vec<u8>)>,
    ) -> Result<()> {
        let commit = || plan.commit(&self.agent_dir, purpose, records);
        if self.exclusion.is_some() {
            return commit();
        }
        let tasks = self.running();
        let is_near = |task: &&StoredTask| {
            task.places.root.starts_with(plan.root()) || plan.root().starts_with(&task.places.root)
        };
        // The recorder is dropped unfinished, so it leaves no receipt either.
        let mut recorder = Receipts::new(&self.agent_dir).record(RecordOptions {
            cwd: path::text(plan.root()),
            label: "the user's undo".into(),
            // Its scans must keep what the tasks' scans keep.
            limits: (tasks.iter().find(is_near)).and_then(|task| task.options.limits.clone()),
            ..RecordOptions::default()
        })?;
        // This scan also brings to light what an open shell has done to these files so far.
        recorder.before_replacing("undo", Vec::from_iter(files_of(plan)));
        let outcome = self.refuse_busy(&tasks, plan).and_then(|()| commit());
        recorder.after("undo");
        outcome
    }

    /// The live tasks of every project, unless none can be in this one.
    fn running(&self) -> Vec<StoredTask> {
        let ids = TaskFile::ids(&self.receipts).into_iter();
        ids.filter(|id| self.exclusion.is_none() && TaskFile::died_at(&self.receipts, id).is_none())
            .filter_map(|id| StoredTask::load(&self.receipts, &id).or_log("reading a task")?)
            .filter(|task| !task.is_closing)
            .collect()
    }

    fn refuse_busy(&self, tasks: &[StoredTask], plan: &Plan) -> Result<()> {
        let files = files_of(plan);
        let places = (tasks.iter())
            .flat_map(|task| task.places.all.iter().map(move |place| (task, place)))
            .filter(|(_, place)| files.iter().any(|file| file.starts_with(&place.root)));
        for (task, place) in places {
            let file = LogFile::of(&self.receipts, &place.root, place.uses_git);
            let mut log = ChangeLog::new(file, &place.root);
            log.catch_up()?;
            let busy = (log.state.touched_by(&task.id))
                .map(|path| path.under(&place.root))
                .filter(|file| files.contains(file))
                .filter_map(|file| Some(RepoPath::between(plan.root(), &file)?.to_string()));
            let busy = Vec::from_iter(BTreeSet::from_iter(busy));
            if !busy.is_empty() {
                fail!(
                    Refused,
                    "A task is writing in {}: {} ({}). Wait for it or cancel it, then try again.",
                    some_of(&busy, 5),
                    task.options.label,
                    task.id
                );
            }
        }
        Ok(())
    }
}

fn files_of(plan: &Plan) -> BTreeSet<PathBuf> {
    let carried = plan.carried.iter().flat_map(|(old, new)| [old, new]);
    let paths = plan.changes().map(|(path, _)| path).chain(carried);
    paths.map(|path| path.under(plan.root())).collect()
}

/// Deletes the lock files that nobody holds.
pub fn remove_unused(sweep: &Sweep) {
    for file in files::entries(&sweep.blobs.folder.join("writers")) {
        if let Some(Some(_unused)) = Lock::try_exclusive(&file).or_log("trying a writers' lock") {
            sweep.remove(&file);
        }
    }
}

fn folder(receipts: &Path) -> Result<PathBuf> {
    let folder = receipts.join("writers");
    files::create_folder(&folder).map(|()| folder)
}

fn path(receipts: &Path, root: &Path) -> Result<PathBuf> {
    Ok(folder(receipts)?.join(digest::of_bytes(root.as_os_str().as_encoded_bytes())))
}
