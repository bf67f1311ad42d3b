//! `receipts/tasks/<id>`: the file that a task keeps locked while it runs.
//!
//! The lock tells other processes that the task is alive, and `<id>.json` lets one of them make its
//! receipt if it is not. While a call is open, the file's modification time is a heartbeat, from which
//! they learn when the task died.

use std::fs;
use std::io::{Seek, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use serde::{Deserialize, Serialize};

use super::RecordOptions;
use crate::base::error::IoContext;
use crate::disk::{Moment, Stat, stat_of};
use crate::log::places::Places;
use crate::store::files::{self, Lock};
use crate::{OrLog, Result};

const TASK_VERSION: u32 = 1;
/// How far a file system's clock may be from ours and still be taken for the same clock.
const MAX_SKEW_NANOS: i64 = 20_000_000;
/// How long to wait for the clock to tick. It takes longer only if it has been set back.
const LONGEST_WAIT: Duration = Duration::from_millis(50);
/// A task whose file has not been touched for this long is idle, or its process is stopped.
const SILENCE_NANOS: i64 = 2_000_000_000;

/// All that is needed, besides the logs, to make a task's receipt.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct StoredTask {
    version: u32,
    pub id: String,
    pub created: Moment,
    pub options: RecordOptions,
    pub places: Places,
    /// Whether its receipt is stored, and only its full scan is left to make.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_closing: bool,
}

impl StoredTask {
    pub fn new(options: RecordOptions, places: Places) -> Self {
        Self {
            version: TASK_VERSION,
            id: options.workspace_id.clone().unwrap_or_else(files::new_id),
            created: Moment::of(SystemTime::now()),
            options,
            places,
            is_closing: false,
        }
    }

    pub fn load(receipts: &Path, id: &str) -> Result<Option<Self>> {
        files::load(
            &TaskFile::path(receipts, id).with_extension("json"),
            TASK_VERSION,
        )
    }
}

pub struct TaskFile {
    path: PathBuf,
    lock: Lock,
    /// `<id>.json`, the [`StoredTask`]. On Windows, other processes cannot read a file that is locked.
    content: PathBuf,
}

impl TaskFile {
    pub fn path(receipts: &Path, id: &str) -> PathBuf {
        receipts.join("tasks").join(id)
    }

    /// The tasks that have a file, alive or not.
    pub fn ids(receipts: &Path) -> Vec<String> {
        let locks = files::entries(&receipts.join("tasks"))
            .into_iter()
            .filter(|file| file.extension().is_none());
        locks
            .filter_map(|file| Some(file.file_name()?.to_str()?.to_owned()))
            .filter(|id| !id.starts_with('.'))
            .collect()
    }

    /// Takes the file of a new task, or of one whose process is gone. Gives `None` if its task is alive.
    pub fn take(receipts: &Path, id: &str) -> Result<Option<Self>> {
        let path = Self::path(receipts, id);
        files::create_folder(&receipts.join("tasks"))?;
        // A process that only asks whether the task is alive holds the lock for an instant.
        let lock = Lock::exclusive_within(&path, Duration::from_millis(20))?;
        Ok(lock.map(|lock| Self {
            content: path.with_extension("json"),
            path,
            lock,
        }))
    }

    pub fn save(&self, task: &StoredTask) -> Result<()> {
        files::save(&self.content, task)
    }

    /// When the task was last known to be alive, or `None` if it still is.
    pub fn died_at(receipts: &Path, id: &str) -> Option<Moment> {
        let path = Self::path(receipts, id);
        (!Lock::is_taken(&path)).then(|| stat_of(&path).map_or(Moment(0), |stat| stat.modified))
    }

    /// Whether the task is alive, and its process has lately touched its file.
    pub fn is_beating(receipts: &Path, id: &str) -> bool {
        let path = Self::path(receipts, id);
        let silence = |stat: Stat| Moment::of(SystemTime::now()).0 - stat.modified.0;
        stat_of(&path).is_some_and(|stat| silence(stat) < SILENCE_NANOS) && Lock::is_taken(&path)
    }

    pub fn last_heartbeat(&self) -> Moment {
        stat_of(&self.path).map_or(Moment(0), |stat| stat.modified)
    }

    pub fn set_beating(&mut self, is_beating: bool) {
        self.lock.set_beating(is_beating);
    }

    /// A moment after the birth of every file so far, and no later than that of any file from now on.
    ///
    /// The clock that stamps files ticks only every few milliseconds. Since Linux 6.13, changing a
    /// file whose times were just read moves that clock to the precise time.
    pub fn now(&self) -> Moment {
        let (coarse, mut file) = (Moment::now(), self.lock.file());
        let touched = file
            .metadata()
            .and_then(|_| file.rewind())
            .and_then(|()| file.write_all(b"\n"));
        let stamped = touched
            .or_log("touching a task's file")
            .filter(|()| cfg!(target_os = "linux"))
            .and_then(|()| stat_of(&self.path));
        stamped
            .map(|stat| stat.changed)
            .filter(|time| (0..MAX_SKEW_NANOS).contains(&(time.0 - coarse.0)))
            .unwrap_or(coarse)
    }

    /// A moment later than the time of every file so far, and no later than that of any file from now on.
    /// Where [`Self::now`] lags the precise time, this waits for the clock to tick.
    pub fn after_every_write(&self) -> Moment {
        let (precise, started) = (Moment::of(SystemTime::now()), Instant::now());
        // macOS stamps files with the precise time.
        if cfg!(target_vendor = "apple") {
            return precise;
        }
        let mut now = self.now();
        while now <= precise && started.elapsed() < LONGEST_WAIT {
            std::thread::sleep(started.elapsed() / 4);
            now = self.now();
        }
        now
    }

    /// Removes the task's files. Call it once the logs say that the task has ended.
    pub fn remove(self) -> Result<()> {
        fs::remove_file(&self.content).or_log("removing a task's file");
        fs::remove_file(&self.path).on("remove", &self.path)
    }
}
