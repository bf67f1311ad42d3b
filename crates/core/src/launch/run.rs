//! A run's folder and recovery descriptor, and finding the runs of a Pi that was killed.
//!
//! `runs/<id>/` holds the descriptor, the transcript and any output. While the run lives, its process
//! holds the lock `live/<id>`; a lock file that nobody holds marks an interrupted run.

use std::path::{Path, PathBuf};

use crate::base::error::{IoContext, fail};
use crate::base::json::{self, apply, record};
use crate::base::path;
use crate::evidence::{self, Evidence, Snapshot};
use crate::git::Repository;
use crate::launch::profile::Launch;
use crate::store::files::{self, Lock};
use crate::{Cancel, Code, OrLog, Result, digest};

const DESCRIPTOR_VERSION: u32 = 1;
const DESCRIPTOR_FILE: &str = "recovery-descriptor.json";

/// Where a run belongs.
#[apply(record)]
pub struct RunOrigin {
    /// The parent's folder. A Pi started in the same project hears of an interruption.
    pub parent_cwd: String,
    /// The folder that the child works in, which is its workspace's if it has one.
    pub work_cwd: String,
    /// The ticket, if the run has one.
    pub ticket_id: Option<String>,
    /// Whether a workflow script launched it.
    pub workflow: bool,
}

/// All that is needed to report and resume a run.
#[apply(record)]
#[allow(missing_docs)]
pub struct RecoveryDescriptor {
    pub version: u32,
    pub source_run_id: String,
    pub started_at: u64,
    pub origin: RunOrigin,
    pub session_file: String,
    /// The tracked files as the run found them. Unset if it cannot write, or had not started.
    pub snapshot: Option<Snapshot>,
    #[serde(flatten)]
    pub launch: Launch,
}

/// A run in progress.
pub struct Run {
    /// Its descriptor.
    pub descriptor: RecoveryDescriptor,
    /// Its folder.
    pub folder: PathBuf,
    marker: PathBuf,
    _lock: Lock,
}

/// The id of the run that owns a transcript: its folder's name, or for anyone else's transcript a digest.
fn run_id(agent_dir: &Path, transcript: &Path) -> String {
    let (runs, transcript) = (
        path::real_path(&files::folder(agent_dir, "runs")),
        path::real_path(transcript),
    );
    match transcript
        .parent()
        .filter(|folder| folder.parent() == Some(&runs))
        .and_then(Path::file_name)
    {
        Some(id) => id.to_string_lossy().into_owned(),
        None => digest::of_bytes(transcript.as_os_str().as_encoded_bytes())[..16].to_owned(),
    }
}

impl Run {
    /// Writes the descriptor. With `transcript`, continues the run that owns it;
    /// fails with [`Code::Refused`] if that is still running.
    pub fn begin(
        agent_dir: &Path,
        launch: Launch,
        origin: RunOrigin,
        transcript: Option<&Path>,
    ) -> Result<Self> {
        let id = transcript.map_or_else(files::new_id, |transcript| run_id(agent_dir, transcript));
        let (folder, marker) = (
            files::prepare(agent_dir, "runs")?.join(&id),
            files::prepare(agent_dir, "live")?.join(&id),
        );
        let Some(lock) = Lock::try_exclusive(&marker)? else {
            fail!(
                Refused,
                "run {id} is still running, so its transcript cannot be resumed"
            )
        };
        let descriptor = RecoveryDescriptor {
            version: DESCRIPTOR_VERSION,
            source_run_id: id,
            started_at: files::now_ms(),
            session_file: path::text(transcript.unwrap_or(&folder.join("session.jsonl"))),
            snapshot: None,
            origin,
            launch,
        };
        let run = Self {
            descriptor,
            folder,
            marker,
            _lock: lock,
        };
        match run.save() {
            Ok(()) => Ok(run),
            Err(error) => run.end().and(Err(error)),
        }
    }

    /// Adds a snapshot to the descriptor. It is a step of its own so that the child can be set up meanwhile.
    pub fn take_snapshot(&mut self) -> Result<()> {
        self.descriptor.snapshot = Some(evidence::snapshot(
            &self.descriptor.origin.work_cwd,
            &Cancel::default(),
        )?);
        self.save()
    }

    fn save(&self) -> Result<()> {
        files::save(&self.folder.join(DESCRIPTOR_FILE), &self.descriptor)
    }

    /// The tracked files that have changed since the run began, by anyone's hand.
    pub fn evidence(&self) -> Result<Evidence> {
        self.descriptor.evidence()
    }

    /// Marks the run as ended, however it went. The descriptor stays, for `resumeFrom`.
    pub fn end(self) -> Result<()> {
        std::fs::remove_file(&self.marker).on("remove", &self.marker)
    }
}

impl RecoveryDescriptor {
    pub(super) fn evidence(&self) -> Result<Evidence> {
        let unchanged = || {
            Ok(Evidence {
                tracked_only: true,
                ..Evidence::default()
            })
        };
        self.snapshot.as_ref().map_or_else(unchanged, |snapshot| {
            evidence::collect(snapshot, None, &Cancel::default())
        })
    }
}

/// Reads a descriptor. Bad JSON, a wrong type or an unknown field is an error, and the file stays.
pub fn read_descriptor(file: &Path) -> Result<Option<RecoveryDescriptor>> {
    let damaged = |cause: String| {
        Code::Damaged.error(format!(
            "The recovery descriptor {} is damaged: {cause}",
            file.display()
        ))
    };
    let loaded =
        files::load::<serde_json::Map<String, serde_json::Value>>(file, DESCRIPTOR_VERSION);
    let Some(stored) =
        loaded.map_err(|error| error.code.error(format!("The recovery descriptor {error}")))?
    else {
        return Ok(None);
    };
    let descriptor: RecoveryDescriptor =
        json::convert(&stored).map_err(|error| damaged(error.message))?;
    // serde cannot refuse unknown fields beside a flattened record.
    let known = serde_json::json!(descriptor);
    match stored.keys().find(|key| known.get(key).is_none()) {
        Some(unknown) => Err(damaged(format!("unknown field `{unknown}`"))),
        None => Ok(Some(descriptor)),
    }
}

/// The descriptor of the run that wrote `transcript`, if it has one.
pub fn descriptor_of(agent_dir: &Path, transcript: &Path) -> Result<Option<RecoveryDescriptor>> {
    read_descriptor(
        &files::folder(agent_dir, "runs")
            .join(run_id(agent_dir, transcript))
            .join(DESCRIPTOR_FILE),
    )
}

/// Deletes the folders of the runs that ended more than `max_age_days` ago. Zero keeps them for good.
pub fn prune(agent_dir: &Path, max_age_days: f64) {
    let is_old = |file: &Path| {
        files::age(file).is_none_or(|age| age.as_secs_f64() > max_age_days * 86_400.0)
    };
    let is_live = |folder: &Path| {
        folder
            .file_name()
            .is_some_and(|id| files::folder(agent_dir, "live").join(id).exists())
    };
    for folder in files::entries(&files::folder(agent_dir, "runs"))
        .into_iter()
        .filter(|_| max_age_days > 0.0)
    {
        if is_old(&folder)
            && files::entries(&folder).iter().all(|file| is_old(file))
            && !is_live(&folder)
        {
            std::fs::remove_dir_all(folder).or_log("removing an old run");
        }
    }
}

/// The descriptors of the interrupted runs of the project that holds `cwd`. Each is given once.
pub(super) fn take_interrupted(agent_dir: &Path, cwd: &Path) -> Vec<Result<RecoveryDescriptor>> {
    let project = |folder: &Path| Repository::root_or_folder(folder, &Cancel::default()).ok();
    let take = |marker: PathBuf| {
        let file = files::folder(agent_dir, "runs")
            .join(marker.file_name()?)
            .join(DESCRIPTOR_FILE);
        // Without a descriptor the run is only just beginning, and its lock must be left for it.
        let read = read_descriptor(&file).transpose()?;
        if read.as_ref().is_ok_and(|descriptor| {
            project(Path::new(&descriptor.origin.parent_cwd)) != project(cwd)
        }) {
            return None;
        }
        let existed = marker.exists();
        let _lock = Lock::try_exclusive(&marker).ok()??;
        std::fs::remove_file(&marker)
            .ok()
            .filter(|()| existed)
            .map(|()| read)
    };
    files::entries(&files::folder(agent_dir, "live"))
        .into_iter()
        .filter_map(take)
        .collect()
}
