//! The work tree as it will be, while an undo is planned. Nothing is written until it is committed.

use std::collections::BTreeMap;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use gix_hash::{Kind, ObjectId};

use crate::base::error::{IoContext, fail};
use crate::base::path::RepoPath;
use crate::change::FileVersion;
use crate::disk::{FileKind, Folder, Spellings, Stat, blob_id, read_bytes, read_content};
use crate::log::observed::FolderChange;
use crate::store::blobs::Blobs;
use crate::store::transaction::{NewFile, Transaction};
use crate::{Cancel, Result};

/// The largest file into which an undo is merged.
const MAX_MERGED_BYTES: u64 = 256 << 20;

pub struct Draft {
    pub root: PathBuf,
    pub blobs: Blobs,
    folder: Folder,
    spellings: Spellings,
    files: BTreeMap<RepoPath, DraftFile>,
    /// The mode that each folder is to have, or `None` if it is to go once it is empty.
    folders: BTreeMap<RepoPath, Option<u32>>,
    /// The results of merges, which are not in the store yet.
    merged: BTreeMap<ObjectId, Vec<u8>>,
}

struct DraftFile {
    on_disk: Option<FileVersion>,
    planned: Option<FileVersion>,
}

impl Draft {
    pub fn new(root: &Path, blobs: Blobs) -> Result<Self> {
        if dunce::canonicalize(root).on("open", root)? != root {
            fail!(
                Refused,
                "{} now leads through a symlink, so nothing is written there.",
                root.display()
            );
        }
        let folder = Folder::open(root).on("open", root)?;
        Ok(Self {
            root: root.into(),
            blobs,
            folder,
            spellings: Spellings::default(),
            files: BTreeMap::new(),
            folders: BTreeMap::new(),
            merged: BTreeMap::new(),
        })
    }

    /// The file at `path`. One that is reached through a symlink counts as none.
    pub fn get(&mut self, path: &RepoPath, hash: Kind) -> Result<Option<FileVersion>> {
        if let Some(file) = self.files.get(path) {
            return Ok(file.planned);
        }
        let read = |folder: Option<Folder>| {
            folder.map_or(Ok(None), |folder| {
                read_content(&folder, path.name(), hash, &Cancel::default())
            })
        };
        let found = self
            .folder
            .holder(path)
            .and_then(read)
            .on("read", path.to_string())?
            .filter(|_| self.spellings.is_exact(&self.folder, path));
        let on_disk = found.map(|found| FileVersion {
            kind: found.stat.kind,
            mode: found.stat.mode,
            id: found.id,
        });
        self.files.insert(
            path.clone(),
            DraftFile {
                on_disk,
                planned: on_disk,
            },
        );
        Ok(on_disk)
    }

    /// Plans what is to be at a path that [`Self::get`] has looked at.
    pub fn set(&mut self, path: &RepoPath, version: Option<FileVersion>) {
        self.files
            .entry(path.clone())
            .and_modify(|file| file.planned = version);
    }

    /// Plans a folder's mode, or with `None` its removal.
    pub fn set_folder(&mut self, path: &RepoPath, mode: Option<u32>) {
        self.folders.insert(path.clone(), mode);
    }

    /// The mode of the folder at `path`, if there is one.
    pub fn folder_mode(&self, path: &RepoPath) -> Option<u32> {
        let planned = self.folders.get(path).copied();
        planned.unwrap_or_else(|| self.mode_on_disk(path))
    }

    fn mode_on_disk(&self, path: &RepoPath) -> Option<u32> {
        self.stat(path)
            .filter(|stat| stat.kind == FileKind::Folder)
            .map(|stat| stat.mode)
    }

    /// Whether something other than a folder will be at `path`.
    pub fn has_file(&self, path: &RepoPath) -> bool {
        let on_disk = || {
            self.stat(path)
                .is_some_and(|stat| stat.kind != FileKind::Folder)
        };
        self.files
            .get(path)
            .and_then(|file| {
                file.on_disk
                    .or(file.planned)
                    .map(|_| file.planned.is_some())
            })
            .unwrap_or_else(on_disk)
    }

    /// Plans to remove the folder at `path`, if any, so that a file can take its place. Gives false if it will hold files.
    pub fn clear_folder(&mut self, path: &RepoPath) -> bool {
        let is_folder = self
            .stat(path)
            .is_some_and(|stat| stat.kind == FileKind::Folder);
        let will_hold_files = self
            .files
            .range(path.descendants())
            .any(|(_, file)| file.planned.is_some());
        if will_hold_files || !is_folder {
            return !will_hold_files;
        }
        self.set_folder(path, None);
        let Ok(mut entries) = path.under(&self.root).read_dir() else {
            return false;
        };
        entries.all(|entry| {
            entry.is_ok_and(|entry| {
                let child = path.join(entry.file_name().as_encoded_bytes());
                !self.has_file(&child) && self.clear_folder(&child)
            })
        })
    }

    /// The bytes of a version that is in the store, or that is planned or on disk at `path`.
    pub fn read(&self, path: &RepoPath, version: FileVersion) -> Result<Option<Vec<u8>>> {
        if let Some(bytes) = self.merged.get(&version.id) {
            return Ok(Some(bytes.clone()));
        }
        if self
            .files
            .get(path)
            .and_then(|file| file.on_disk)
            .is_some_and(|found| found.id == version.id)
        {
            let read = self
                .folder
                .holder(path)
                .ok()
                .flatten()
                .and_then(|folder| read_bytes(&folder, path.name(), MAX_MERGED_BYTES).ok()?);
            return Ok(read
                .map(|(_, bytes)| bytes)
                .filter(|bytes| blob_id(version.id.kind(), bytes) == version.id));
        }
        self.blobs.read(version.id).map(Some)
    }

    pub fn add_merged(&mut self, hash: Kind, bytes: Vec<u8>) -> ObjectId {
        let id = blob_id(hash, &bytes);
        self.merged.insert(id, bytes);
        id
    }

    /// Each file that the draft changes, as it is and as it will be.
    pub fn file_changes(&self) -> impl Iterator<Item = (&RepoPath, [Option<FileVersion>; 2])> {
        let sides = self
            .files
            .iter()
            .map(|(path, file)| (path, [file.on_disk, file.planned]));
        sides.filter(|(_, [on_disk, planned])| on_disk != planned)
    }

    /// Each folder that the draft changes.
    pub fn folder_changes(&self) -> impl Iterator<Item = FolderChange> {
        let changes = self.folders.iter().map(|(path, mode)| FolderChange {
            path: path.clone(),
            before: self.mode_on_disk(path),
            after: *mode,
        });
        changes.filter(|change| change.before != change.after)
    }

    /// Writes the whole draft, or nothing.
    pub fn commit(&self, agent_dir: &Path, purpose: String) -> Result<()> {
        let mut transaction = Transaction::begin(agent_dir, &self.root, purpose)?;
        for (id, bytes) in &self.merged {
            self.blobs.put(*id, bytes, u64::MAX)?;
        }
        for (path, file) in self
            .files
            .iter()
            .filter(|(_, file)| file.on_disk != file.planned)
        {
            let old = file.on_disk.map(|version| version.id);
            // When only the mode changes, the file on disk may be the only copy of its content.
            if let Some(id) = old.filter(|id| file.planned.is_some_and(|new| new.id == *id)) {
                self.folder
                    .holder(path)
                    .on("open", path.to_string())?
                    .map(|folder| self.blobs.put_file(id, &folder, path.name()))
                    .transpose()?;
            }
            let open = |new: FileVersion| {
                Ok::<_, crate::Error>(NewFile {
                    kind: new.kind,
                    mode: new.mode,
                    content: self.open(new.id)?,
                })
            };
            transaction.stage(path, old, file.planned.map(open).transpose()?)?;
        }
        self.folders
            .iter()
            .try_for_each(|(path, mode)| transaction.stage_folder(path, *mode))?;
        transaction.commit()
    }

    /// What is on disk under exactly this name.
    fn stat(&self, path: &RepoPath) -> Option<Stat> {
        let stat = self.folder.stat_below(path).ok()?;
        stat.filter(|_| self.spellings.is_exact(&self.folder, path))
    }

    fn open(&self, id: ObjectId) -> Result<Box<dyn Read>> {
        match self.blobs.open(id) {
            Some(file) => Ok(Box::new(file)),
            // Reading it names what is wrong with it.
            None => Ok(Box::new(io::Cursor::new(self.blobs.read(id)?))),
        }
    }
}
