//! The private folder of one workspace, `workspaces/<id>/` under Pi's agent folder.
//!
//! | Entry | Is there |
//! |---|---|
//! | `lock` | Always. It is held while the workspace is in use |
//! | `workspace.json` | From before the first file is copied |
//! | `baseline.json` | While the copy may hold work that no proposal has |
//! | `files/` | The copy, its git folders and its baseline's contents, unless they lie beside the project |
//!
//! A copy that no task works in has such a folder under `idle-workspaces/`.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::WorkspaceSettings;
use super::inventory::Inventory;
use super::trash::Trash;
use crate::base::env;
use crate::base::error::IoContext;
use crate::base::path;
use crate::store::files::{self, Lock};
use crate::{Code, OrLog, Result, disk};

const VERSION: u32 = 1;
/// The folder for the homes of copies that wait to be reused or deleted.
pub const IDLE: &str = "idle-workspaces";
/// A home without a record is being made this very moment, unless it is older than this.
pub const SET_UP_TIME: Duration = Duration::from_secs(60);

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Record {
    version: u32,
    /// The user's project.
    source: String,
    /// Set if the files lie next to the project, because only there can they be reflinked.
    is_beside_source: bool,
}

pub struct Home {
    pub id: String,
    /// The real root of the user's project.
    pub source: PathBuf,
    /// Set if the copy may go to the idle ones under this folder.
    pub agent_dir: Option<PathBuf>,
    pub settings: WorkspaceSettings,
    /// Set once the copy is complete, in the process that made it.
    pub inventory: Mutex<Option<Inventory>>,
    folder: PathBuf,
    files: PathBuf,
    _lock: Lock,
}

impl Home {
    /// A new home under Pi's agent folder, where the next Pi finds it after a kill.
    pub fn create(agent_dir: &Path, source: &Path) -> Result<Self> {
        let id = files::new_id();
        let folder = files::prepare(agent_dir, "workspaces")?.join(&id);
        let lies_beside = |folder: &Path| {
            !can_reflink(source, folder)
                && (source.parent()).is_some_and(|parent| can_reflink(source, parent))
        };
        Ok(Self {
            agent_dir: Some(agent_dir.into()),
            ..Self::create_at(&folder, &id, source, lies_beside)?
        })
    }

    /// A new idle home, to which this one's files can be moved.
    pub fn create_idle(&self, agent_dir: &Path) -> Result<Self> {
        let (id, parent) = (files::new_id(), files::folder(agent_dir, IDLE));
        // A program that has deleted its temporary agent folder must not find it there again.
        self.folder.metadata().on("open", &self.folder)?;
        Self::create_at(&parent.join(&id), &id, &self.source, |_| self.lies_beside())
    }

    /// A new home among the temporary files. No later Pi looks there, so it is only for a copy that may be lost.
    pub fn create_temporary(source: &Path) -> Result<Self> {
        let id = files::new_id();
        let folder = env::temp_dir().join(format!("pi-workspace-{id}"));
        Self::create_at(&folder, &id, source, |_| false)
    }

    fn create_at(
        folder: &Path,
        id: &str,
        source: &Path,
        lies_beside: impl Fn(&Path) -> bool,
    ) -> Result<Self> {
        files::create_folder(folder)?;
        Self::fill(folder, id, source, lies_beside(folder)).inspect_err(|_| remove_tree(folder))
    }

    fn fill(folder: &Path, id: &str, source: &Path, is_beside_source: bool) -> Result<Self> {
        let lock = Lock::exclusive(&folder.join("lock"))?;
        let record = Record {
            version: VERSION,
            source: path::text(source),
            is_beside_source,
        };
        files::save(&folder.join("workspace.json"), &record)?;
        let home = Self::new(folder, id, record, lock)?;
        // A repository around the project must not list the copy.
        files::write(&home.files.join(".gitignore"), b"*\n").inspect_err(|_| home.remove())?;
        Ok(home)
    }

    fn new(folder: &Path, id: &str, record: Record, lock: Lock) -> Result<Self> {
        let folder = dunce::canonicalize(folder).on("open", folder)?;
        let source = PathBuf::from(record.source);
        Ok(Self {
            files: match record.is_beside_source {
                true => source.with_file_name(format!(".pi-workspace-{id}")),
                false => folder.join("files"),
            },
            id: id.into(),
            agent_dir: None,
            settings: WorkspaceSettings::default(),
            inventory: Mutex::default(),
            source,
            folder,
            _lock: lock,
        })
    }

    /// Takes over a home that nobody uses. Gives `None` if someone does, and fails with
    /// [`Code::NotFound`] if it has no record.
    pub fn take(agent_dir: &Path, id: &str) -> Result<Option<Self>> {
        Self::take_at(&Self::folder_of(agent_dir, id), id)
    }

    /// Does as [`Self::take`] for the home at `folder`.
    pub fn take_at(folder: &Path, id: &str) -> Result<Option<Self>> {
        // The record is written only once the lock is held.
        let record = files::load(&folder.join("workspace.json"), VERSION)?
            .ok_or_else(|| Code::NotFound.error(format!("there is no workspace {id}")))?;
        Lock::try_exclusive(&folder.join("lock"))?
            .map(|lock| Self::new(folder, id, record, lock))
            .transpose()
    }

    /// Whether its files lie beside a project that cannot be found, as on a disk that is not mounted now.
    pub fn is_out_of_reach(&self) -> bool {
        self.lies_beside() && !self.files.exists() && !self.source.exists()
    }

    fn lies_beside(&self) -> bool {
        !self.files.starts_with(&self.folder)
    }

    /// Holds its lock and its records.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// A new place for what is to be deleted. It goes with the home at the latest.
    pub fn trash(&self) -> Trash {
        Trash(self.files.join(format!("trash-{}", files::new_id())))
    }

    pub fn is_in_use(agent_dir: &Path, id: &str) -> bool {
        Lock::is_taken(&Self::folder_of(agent_dir, id).join("lock"))
    }

    pub fn folder_of(agent_dir: &Path, id: &str) -> PathBuf {
        files::folder(agent_dir, "workspaces").join(id)
    }

    /// The root of the copy. It has the project's name, which some tools go by.
    pub fn tree(&self) -> PathBuf {
        let name = self.source.file_name().unwrap_or("root".as_ref());
        self.files.join("tree").join(name)
    }

    /// Holds the copy and all that must be on the same file system.
    pub fn files(&self) -> &Path {
        &self.files
    }

    /// Holds, by blob id, the baseline's contents that git does not have.
    pub fn originals(&self) -> PathBuf {
        self.files.join("originals")
    }

    /// Holds, for each repository, the user's objects that its git folder borrows.
    pub fn objects(&self) -> PathBuf {
        self.files.join("objects")
    }

    pub fn baseline_file(&self) -> PathBuf {
        self.folder.join("baseline.json")
    }

    /// Marks the copy as holding no work that a proposal lacks.
    pub fn remove_baseline(&self) {
        if self.baseline_file().exists() {
            fs::remove_file(self.baseline_file()).or_log("removing a baseline");
        }
    }

    /// Deletes everything. If that is cut short, what is left reads as a half-made workspace.
    pub fn remove(&self) {
        self.remove_baseline();
        remove_tree(&self.files);
        remove_tree(&self.folder);
    }
}

/// Whether files of `source` can be reflinked into `folder`.
pub fn can_reflink(source: &Path, folder: &Path) -> bool {
    let mut samples = [source.join(".git/HEAD")]
        .into_iter()
        .chain(files::entries(source));
    let probe = folder.join(format!(".pi-reflink-{}", files::new_id()));
    samples
        .find(|file| file.is_file() && !file.is_symlink())
        .is_some_and(|sample| {
            reflink_copy::reflink(sample, &probe).is_ok() && fs::remove_file(&probe).is_ok()
        })
}

/// Deletes a folder, even one that holds read-only folders, as Go's module cache does.
pub fn remove_tree(root: &Path) {
    if disk::remove_folder(root).is_ok() {
        return;
    }
    let mut folders = vec![root.to_owned()];
    while let Some(folder) = folders.pop() {
        if folder.symlink_metadata().is_ok_and(|found| found.is_dir()) {
            disk::set_folder_mode(&folder, 0o700).or_log("opening up a folder");
            folders.extend(files::entries(&folder));
        }
    }
    if root.exists() {
        fs::remove_dir_all(root).or_log("removing a workspace");
    }
}
