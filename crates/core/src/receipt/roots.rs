//! What receipts and running tasks need of the store, as roots for [`crate::store::retention`].

use std::collections::BTreeSet;
use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::Duration;

use itertools::Itertools;
use serde::Deserialize;

use super::records::Records;
use super::task_file::TaskFile;
use super::{ReceiptLimits, messages, writers};
use crate::base::error::IoContext;
use crate::log::{ChangeLog, LogFile};
use crate::store::files::{self, age, list};
use crate::store::retention::{Reason, Root, Sweep, Worth};
use crate::{OrLog, Result};

/// How long a log that no task uses is kept, to spare the next task reading the dirty files again.
const IDLE_LOG_AGE: Duration = Duration::from_secs(86_400);
/// Expiry waits until the oldest receipt is this much overdue, and then takes many at once.
const EXPIRY_GRACE: f64 = 1.05;
/// The first format of a record that says whether it holds an only copy.
const MARKS_ONLY_COPIES: u32 = 3;

/// The members of a record that decide what it is worth.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Marks {
    version: u32,
    holds_only_copy: bool,
    is_rescue: bool,
}

/// One root for each receipt, rescue and rewind.
pub fn of_receipts(sweep: &Sweep) -> Result<Vec<Root>> {
    let receipts = &sweep.blobs.folder;
    sweep.remove(&receipts.join("oldest"));
    // Earlier releases moved the records that they could not read to `damaged`.
    let stored = [
        list(&receipts.join("records"))?,
        list(&receipts.join("damaged"))?,
    ]
    .concat();
    let mut roots = Vec::new();
    for (stem, files) in &stored.into_iter().chunk_by(|file| file.with_extension("")) {
        let record = read(&stem.with_extension("json"))?;
        let undone = read(&stem.with_extension("undone"))?;
        let age = last_use(&stem);
        let worth = match age {
            None => Worth::Nothing,
            Some(_) if is_ordinary(&record, &undone) => Worth::Ordinary,
            Some(_) => Worth::OnlyCopy,
        };
        let blobs = &sweep.blobs.named_in(&record) | &sweep.blobs.named_in(&undone);
        roots.push(Root {
            worth,
            age: age.unwrap_or(Duration::MAX),
            files: files.collect(),
            blobs,
        });
    }
    // The newest receipt stays whatever its size.
    let unexpired = roots
        .iter_mut()
        .filter(|root| root.worth != Worth::Nothing && !sweep.limits.is_past_age(root.age));
    if let Some(newest) = unexpired.min_by_key(|root| root.age) {
        newest.worth = Worth::InUse;
    }
    Ok(roots)
}

/// Whether a receipt surely holds no only copy. What an undo removed may be one, and so may anything
/// in a record that is damaged, or too old to say.
fn is_ordinary(record: &[u8], undone: &[u8]) -> bool {
    let marks: Marks = serde_json::from_slice(record)
        .or_log("reading a record")
        .unwrap_or_default();
    marks.version >= MARKS_ONLY_COPIES
        && !marks.holds_only_copy
        && !marks.is_rescue
        && undone.is_empty()
}

/// How long ago the receipt that `file` belongs to was made or last undone. `None` if it has no record.
fn last_use(file: &Path) -> Option<Duration> {
    let made = age(&file.with_extension("json"))?;
    Some(age(&file.with_extension("undone")).map_or(made, |undone| undone.min(made)))
}

/// Whether a receipt is overdue. The file `oldest` names the next to expire, so the answer takes the
/// same time however many there are.
pub fn has_expired(receipts: &Path, limits: &ReceiptLimits) -> bool {
    let (marker, records) = (receipts.join("oldest"), Records::at(receipts));
    let age_of = |id: &String| last_use(&records.file(id, "json"));
    let oldest = fs::read_to_string(&marker)
        .ok()
        .and_then(|id| age_of(&id))
        .or_else(|| {
            let id = records
                .ids()
                .or_log("listing the receipts")?
                .into_iter()
                .max_by_key(age_of)?;
            files::write(&marker, id.as_bytes()).or_log("noting the oldest receipt");
            age_of(&id)
        });
    oldest.is_some_and(|age| limits.is_past_age(age.div_f64(EXPIRY_GRACE)))
}

/// One root for each change log. It first gives up on the killed tasks of projects that nobody has
/// opened within the age limit.
pub fn of_tasks(sweep: &Sweep) -> Result<Vec<Root>> {
    let receipts = &sweep.blobs.folder;
    let is_expired = |file: &Path| age(file).is_some_and(|age| sweep.limits.is_past_age(age));
    for id in TaskFile::ids(receipts) {
        if is_expired(&TaskFile::path(receipts, &id)) {
            let taken = TaskFile::take(receipts, &id);
            taken
                .and_then(|file| file.map_or(Ok(()), TaskFile::remove))
                .or_log("removing an abandoned task");
        }
    }
    writers::remove_unused(sweep);
    messages::remove_expired(sweep);

    let has_file = |task: &String| TaskFile::path(receipts, task).try_exists().unwrap_or(true);
    let root = |path: PathBuf| {
        let (file, age) = (LogFile(path.clone()), age(&path).unwrap_or_default());
        let (is_needed, blobs) = if !file.is_of_this_release() {
            // It is the log of another release, or a lock, which nobody holds now.
            let is_log = path.extension().is_some_and(|found| found == "jsonl");
            (
                is_log && !is_expired(&path),
                sweep.blobs.named_in(&read(&path)?),
            )
        } else {
            let mut log = ChangeLog::new(file, Path::new(""));
            match log.catch_up() {
                Ok(()) => (
                    log.state.tasks.keys().any(has_file)
                        || (sweep.reason == Reason::Routine && age < IDLE_LOG_AGE),
                    log.state
                        .needed_contents()
                        .map(|id| sweep.blobs.path(id))
                        .collect(),
                ),
                // A log that this user can never read, such as root's, stops clean-up only while it may be in use.
                Err(error) if age < IDLE_LOG_AGE || !read(&path)?.is_empty() => return Err(error),
                Err(_) => (false, BTreeSet::new()),
            }
        };
        match is_needed {
            // The log's own size does not count against the limit.
            true => Ok(Root {
                worth: Worth::InUse,
                age,
                files: Vec::new(),
                blobs,
            }),
            false => Ok(Root {
                worth: Worth::Nothing,
                age,
                files: vec![path],
                blobs,
            }),
        }
    };
    list(&receipts.join("logs"))?
        .into_iter()
        .map(root)
        .collect()
}

/// The bytes of a stored file. They are empty if there is no file that this user could ever read.
fn read(file: &Path) -> Result<Vec<u8>> {
    use ErrorKind::{IsADirectory, NotFound, PermissionDenied};
    match fs::read(file) {
        Err(error) if matches!(error.kind(), NotFound | PermissionDenied | IsADirectory) => {
            Ok(Vec::new())
        }
        bytes => bytes.on("read", file),
    }
}
