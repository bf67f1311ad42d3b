//! A transaction's journal, its staging folder, and the careful steps that both directions take in the tree.

use std::fs;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use gix_hash::ObjectId;
use serde::{Deserialize, Serialize};
use serde_with::{DisplayFromStr, serde_as, skip_serializing_none};

use crate::base::error::{IoContext, fail};
use crate::base::json;
use crate::base::path::{self, RepoPath};
use crate::disk::{self, FileKind};
use crate::store::files::{self, Lock};
use crate::{Code, OrLog, Result};

/// Version 1 kept old files only in the staging folder, and listed no modes and no folders.
/// Version 2 listed no renames and no records.
const JOURNAL_VERSION: u32 = 3;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Journal {
    version: u32,
    /// What the change is, for the message after a recovery.
    pub purpose: String,
    pub root: String,
    /// Empty until everything is staged.
    #[serde(flatten)]
    pub steps: Steps,
}

/// Everything that one transaction changes.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Steps {
    pub swaps: Vec<Swap>,
    /// Sorted, so each comes after the one that holds it.
    pub folders: Vec<FolderSwap>,
    pub renames: Vec<Rename>,
    pub records: Vec<RecordSwap>,
}

/// One file. `old` and `new` are blob ids; none stands for no file.
#[serde_as]
#[skip_serializing_none]
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Swap {
    pub path: RepoPath,
    #[serde_as(as = "Option<DisplayFromStr>")]
    pub old: Option<ObjectId>,
    #[serde_as(as = "Option<DisplayFromStr>")]
    pub new: Option<ObjectId>,
    pub old_kind: Option<FileKind>,
    pub old_mode: Option<u32>,
}

/// One folder that is created, removed or given another mode.
#[skip_serializing_none]
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct FolderSwap {
    pub path: RepoPath,
    /// Its mode before, if it was there.
    pub old: Option<u32>,
    /// Its mode after. A new folder without one gets the default.
    pub new: Option<u32>,
    pub is_removed: bool,
}

/// A file or folder that is moved without being read.
#[derive(Serialize, Deserialize)]
pub struct Rename {
    pub from: RepoPath,
    pub to: RepoPath,
    /// A rollback knows the moved file by this, whichever of the two paths it is at.
    pub inode: u64,
}

/// One of our own stored files. `old` and `new` are blob ids, and the store has the old content.
#[serde_as]
#[skip_serializing_none]
#[derive(Serialize, Deserialize)]
pub struct RecordSwap {
    /// Relative to [`OpenJournal::state_folder`].
    pub file: PathBuf,
    #[serde_as(as = "Option<DisplayFromStr>")]
    pub old: Option<ObjectId>,
    #[serde_as(as = "DisplayFromStr")]
    pub new: ObjectId,
}

/// A journal whose lock this process holds.
pub struct OpenJournal {
    pub content: Journal,
    /// The journal's path without its extension. Its name is the transaction's id.
    stem: PathBuf,
    _lock: Lock,
}

impl OpenJournal {
    /// Starts a journal that lists nothing yet, so that even the staging folder is cleaned up after a kill.
    pub fn create(agent_dir: &Path, root: &Path, purpose: String) -> Result<Self> {
        let stem = files::prepare(agent_dir, "journals")?.join(files::new_id());
        let journal = Self {
            _lock: Lock::exclusive(&stem.with_extension("lock"))?,
            stem,
            content: Journal {
                version: JOURNAL_VERSION,
                purpose,
                root: path::text(root),
                steps: Steps::default(),
            },
        };
        files::save(&journal.file(), &journal.content)?;
        journal.create_staging()?;
        Ok(journal)
    }

    /// Opens the journal in `file`, unless its process is still alive or it has just been closed.
    pub fn take_over(file: &Path) -> Result<Option<Self>> {
        let stem = file.with_extension("");
        let Some(lock) = Lock::try_exclusive(&stem.with_extension("lock"))? else {
            return Ok(None);
        };
        Ok(files::load(file, JOURNAL_VERSION)?.map(|content| Self {
            content,
            stem,
            _lock: lock,
        }))
    }

    /// Lists what is about to change, and returns once that is safely on disk.
    pub fn record(&mut self, steps: Steps) -> Result<()> {
        self.content.steps = steps;
        files::write_durably(&self.file(), json::text(&self.content).as_bytes())
    }

    /// Records that there is nothing left to reverse.
    pub fn close(&mut self) -> Result<()> {
        self.content.steps = Steps::default();
        // An empty journal stays until the staging folder is gone. On a full disk it can only be removed.
        files::save(&self.file(), &self.content)
            .or_else(|_| fs::remove_file(self.file()).on("remove", self.file()))
    }

    pub fn is_empty(&self) -> bool {
        let steps = &self.content.steps;
        steps.swaps.is_empty()
            && steps.folders.is_empty()
            && steps.renames.is_empty()
            && steps.records.is_empty()
    }

    /// Each swap with the number of its slots.
    pub fn swaps(&self) -> impl Iterator<Item = (usize, &Swap)> {
        self.content.steps.swaps.iter().enumerate()
    }

    pub fn folders(&self) -> &[FolderSwap] {
        &self.content.steps.folders
    }

    /// The folder that holds all our stored files.
    pub fn state_folder(&self) -> &Path {
        self.stem.ancestors().nth(2).unwrap_or(&self.stem)
    }

    pub fn id(&self) -> String {
        self.stem
            .file_name()
            .unwrap_or_default()
            .to_string_lossy()
            .into_owned()
    }

    pub fn staging(&self) -> PathBuf {
        Path::new(&self.content.root).join(format!(".pi-native-subagents-{}", self.id()))
    }

    pub fn create_staging(&self) -> Result<()> {
        let staging = self.staging();
        files::create_folder(&staging)
            .and_then(|()| fs::write(staging.join(".gitignore"), "*\n").on("write in", &staging))
    }

    pub fn slot(&self, number: usize, side: &str) -> PathBuf {
        self.staging().join(format!("{number}.{side}"))
    }

    /// Where `path` is on disk, once every folder on the way is known to be a real one.
    pub fn place(&self, path: &RepoPath) -> Result<PathBuf> {
        check_path(path)?;
        let root = Path::new(&self.content.root);
        match path
            .folders()
            .find(|folder| !is_folder(&RepoPath::from(*folder).under(root)))
        {
            Some(folder) => fail!(
                Conflict,
                "{path} lies under {}, which is not a real folder",
                folder.as_bstr()
            ),
            None => Ok(path.under(root)),
        }
    }

    /// Renames `file` to `path`, where there must be nothing but empty folders.
    pub fn put(&self, file: &Path, path: &RepoPath) -> Result<()> {
        for folder in path.folders() {
            self.create_folder(&folder.into(), None)?;
        }
        let place = self.place(path)?;
        if exists(&place) && !remove_if_hollow(&place) {
            fail!(Conflict, "something else is at {path}");
        }
        rename_to_new(file, &place).on("write", &place)
    }

    /// Creates a folder if it is missing. Others can never see more of it than `mode` allows.
    pub fn create_folder(&self, path: &RepoPath, mode: Option<u32>) -> Result<()> {
        let place = self.place(path)?;
        if is_folder(&place) {
            return Ok(());
        }
        if exists(&place) {
            fail!(Conflict, "{path} is not a real folder");
        }
        fs::create_dir(&place).on("create", &place)?;
        super::inode::inherit_owner(&place, &place);
        mode.map_or(Ok(()), |mode| self.set_folder_mode(path, mode | 0o700))
    }

    pub fn set_folder_mode(&self, path: &RepoPath, mode: u32) -> Result<()> {
        let place = self.place(path)?;
        match is_folder(&place) {
            true => disk::set_folder_mode(&place, mode).on("set the mode of", &place),
            false => Ok(()),
        }
    }

    /// Lets the owner write in the listed folders, until their modes are set for good.
    pub fn open_up_folders(&self) {
        for folder in self.folders().iter().filter(|folder| !folder.is_removed) {
            // A folder that stays closed makes the step that needs it fail, with a better message.
            if let Some(mode) = folder.old {
                self.set_folder_mode(&folder.path, mode | 0o700)
                    .or_log("opening up a folder");
            }
        }
    }

    pub fn remove_if_empty(&self, path: &RepoPath) {
        self.place(path)
            .and_then(|place| fs::remove_dir(&place).on("remove", place))
            .or_log("removing a folder if it is empty");
    }

    fn file(&self) -> PathBuf {
        self.stem.with_extension("json")
    }
}

impl Drop for OpenJournal {
    fn drop(&mut self) {
        // A journal that still lists something stays for the next recovery.
        if self.is_empty() {
            disk::remove_folder(&self.staging()).or_log("removing a staging folder");
            fs::remove_file(self.file()).or_log("removing a journal");
            fs::remove_file(self.stem.with_extension("lock")).or_log("removing a journal's lock");
        }
    }
}

/// Renames `from`, and fails if something has just appeared at `to`, where the file system can tell.
fn rename_to_new(from: &Path, to: &Path) -> std::io::Result<()> {
    #[cfg(any(target_os = "linux", target_os = "macos"))]
    {
        use rustix::fs::{CWD, RenameFlags, renameat_with};
        match renameat_with(CWD, from, CWD, to, RenameFlags::NOREPLACE) {
            Err(error) if error != rustix::io::Errno::EXIST => {}
            done => return Ok(done?),
        }
    }
    fs::rename(from, to)
}

pub fn exists(path: &Path) -> bool {
    path.symlink_metadata().is_ok()
}

fn is_folder(path: &Path) -> bool {
    path.symlink_metadata().is_ok_and(|found| found.is_dir())
}

/// Removes a folder that holds nothing but folders.
fn remove_if_hollow(folder: &Path) -> bool {
    is_folder(folder)
        && files::entries(folder)
            .iter()
            .all(|entry| remove_if_hollow(entry))
        && fs::remove_dir(folder).is_ok()
}

/// Refuses a path that leaves the tree or enters `.git`, under any name that a file system takes for it.
pub(crate) fn check_path(path: &RepoPath) -> Result<()> {
    let is_unsafe = |part: &[u8]| {
        let folded = part
            .trim_end_with(|last| last == '.' || last == ' ')
            .to_ascii_lowercase();
        let is_windows_trick = cfg!(windows)
            && (part.find_byteset(b"\\:").is_some()
                || folded.len() < part.len()
                || folded == b"git~1");
        matches!(part, b"" | b"." | b"..") || folded == b".git" || is_windows_trick
    };
    if path.bytes().split_str("/").any(is_unsafe) {
        return Err(Code::Refused.error(format!("'{path}' is not a path inside the work tree")));
    }
    Ok(())
}
