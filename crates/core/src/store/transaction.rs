//! Replacing several files of a work tree, all or nothing, even if the process is killed midway.
//!
//! New contents are staged in a hidden folder of the tree. Each old file is then renamed into that
//! folder, checked to be what the caller saw, and the new one renamed into its place. A journal in Pi's
//! agent folder lists the paths for as long as the swap lasts; [`recover`] reverses any that it finds.

use std::fs;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use gix_hash::{Kind, ObjectId};

use crate::base::error::{IoContext, fail};
use crate::base::json::{apply, record};
use crate::base::path::{self, RepoPath};
use crate::disk::{self, FileKind, Folder, read_content};
use crate::store::files::{self, Lock};
use crate::{Cancel, Code, Result};

const JOURNAL_VERSION: u32 = 1;

#[apply(record)]
struct Journal {
    version: u32,
    /// What the change is, for the message after a recovery.
    purpose: String,
    root: String,
    sha256: bool,
    /// Empty until all are staged, and again once all are in place.
    swaps: Vec<Swap>,
    /// Folders that stay even if the change leaves them empty.
    kept_folders: Vec<RepoPath>,
}

/// One path. `old` and `new` are blob ids; none stands for no file.
#[apply(record)]
struct Swap {
    path: RepoPath,
    old: Option<String>,
    new: Option<String>,
}

/// What to put at a path.
pub(crate) struct NewFile<R> {
    pub kind: FileKind,
    pub mode: u32,
    pub content: R,
}

/// A change being staged. Dropping it changes nothing.
pub(crate) struct Transaction {
    /// The journal's path without its extension. Its name is the transaction's id.
    stem: PathBuf,
    journal: Journal,
    staged: Vec<Swap>,
    _lock: Lock,
}

impl Transaction {
    pub fn begin(
        agent_dir: &Path,
        root: &Path,
        hash: Kind,
        purpose: String,
        kept_folders: Vec<RepoPath>,
    ) -> Result<Self> {
        let stem = files::prepare(agent_dir, "journals")?.join(files::new_id());
        let lock = Lock::exclusive(&stem.with_extension("lock"))?;
        let journal = Journal {
            version: JOURNAL_VERSION,
            purpose,
            root: path::text(root),
            sha256: hash != Kind::Sha1,
            swaps: Vec::new(),
            kept_folders,
        };
        let transaction = Self {
            stem,
            journal,
            staged: Vec::new(),
            _lock: lock,
        };
        transaction.save()?;
        let staging = transaction.staging();
        fs::create_dir(&staging)
            .and_then(|()| fs::write(staging.join(".gitignore"), "*\n"))
            .on("write in", root)?;
        Ok(transaction)
    }

    /// Plans to replace `old`, the blob id of what is at `path`, by `new`.
    pub fn stage(
        &mut self,
        path: &RepoPath,
        old: Option<ObjectId>,
        new: Option<NewFile<impl Read>>,
    ) -> Result<()> {
        check_path(path)?;
        let file = self.slot(self.staged.len(), "new");
        let new = match new {
            Some(new) => create(&file, new)
                .on("stage", path.to_string())
                .and_then(|()| self.id_of(&file))?,
            None => None,
        };
        self.staged.push(Swap {
            path: path.clone(),
            old: old.map(|id| id.to_string()),
            new,
        });
        Ok(())
    }

    /// Makes all the staged changes, or puts everything back and fails.
    pub fn commit(mut self) -> Result<()> {
        self.journal.swaps = std::mem::take(&mut self.staged);
        let done = self.save().and_then(|()| self.swap());
        if let Err(error) = &done {
            self.roll_back()
                .map_err(|stuck| stuck.about(format!("{error}; and then")))?;
        }
        self.close()?;
        done
    }

    /// Records that there is nothing left to reverse, before the staging folder goes.
    fn close(&mut self) -> Result<()> {
        self.journal.swaps.clear();
        // On a full disk the journal can still be removed.
        self.save()
            .or_else(|_| fs::remove_file(self.stem.with_extension("json")).on("remove", &self.stem))
    }

    fn swap(&self) -> Result<()> {
        let numbered = || self.journal.swaps.iter().enumerate();
        for (number, swap) in numbered().filter(|(_, swap)| swap.old.is_some()) {
            let (place, kept) = (self.place(&swap.path, false)?, self.slot(number, "old"));
            fs::rename(&place, &kept).on("move", &place)?;
            if self.id_of(&kept)? != swap.old {
                fail!(
                    Conflict,
                    "{} changed while it was being replaced",
                    swap.path
                );
            }
        }
        numbered()
            .filter(|(_, swap)| swap.new.is_none())
            .for_each(|(_, swap)| self.remove_empty_folders(&swap.path));
        numbered()
            .filter(|(_, swap)| swap.new.is_some())
            .try_for_each(|(number, swap)| self.put(&self.slot(number, "new"), &swap.path))
    }

    /// Reverses however much of the swap has happened. It can be run again if it is itself cut off.
    fn roll_back(&self) -> Result<()> {
        let numbered = || self.journal.swaps.iter().enumerate();
        for (number, swap) in numbered()
            .filter(|(number, swap)| swap.new.is_some() && !exists(&self.slot(*number, "new")))
        {
            // A file that someone has edited since is theirs, and stays.
            if let Ok(place) = self.place(&swap.path, false)
                && self.id_of(&place)? == swap.new
            {
                fs::rename(&place, self.slot(number, "new")).on("move", &place)?;
                self.remove_empty_folders(&swap.path);
            }
        }
        let moved = numbered().filter(|(number, _)| exists(&self.slot(*number, "old")));
        let stuck: Vec<String> = moved
            .filter(|(number, swap)| self.put(&self.slot(*number, "old"), &swap.path).is_err())
            .map(|(number, swap)| {
                format!(
                    "{} (kept as {})",
                    swap.path,
                    self.slot(number, "old").display()
                )
            })
            .collect();
        if !stuck.is_empty() {
            fail!(
                Conflict,
                "these could not be put back: {}",
                stuck.join(", ")
            );
        }
        Ok(())
    }

    fn put(&self, file: &Path, path: &RepoPath) -> Result<()> {
        let place = self.place(path, true)?;
        if exists(&place) && !remove_if_hollow(&place) {
            fail!(Conflict, "something else is at {path}");
        }
        fs::rename(file, &place).on("write", &place)
    }

    /// Where `path` is on disk, once every folder on the way is known to be a real one.
    fn place(&self, path: &RepoPath, create_folders: bool) -> Result<PathBuf> {
        check_path(path)?;
        let root = Path::new(&self.journal.root);
        for name in path.folders() {
            let folder = RepoPath::from(name).under(root);
            match folder.symlink_metadata() {
                Ok(found) if found.is_dir() => {}
                Err(_) if create_folders => fs::create_dir(&folder).on("create", &folder)?,
                _ => fail!(
                    Conflict,
                    "{path} lies under {}, which is not a real folder",
                    name.as_bstr()
                ),
            }
        }
        Ok(path.under(root))
    }

    fn remove_empty_folders(&self, path: &RepoPath) {
        for folder in path.folders().rev().map(RepoPath::from) {
            if self.journal.kept_folders.contains(&folder)
                || fs::remove_dir(folder.under(Path::new(&self.journal.root))).is_err()
            {
                break;
            }
        }
    }

    fn id_of(&self, file: &Path) -> Result<Option<String>> {
        let (Some(folder), Some(name)) = (file.parent(), file.file_name()) else {
            return Ok(None);
        };
        let hash = if self.journal.sha256 {
            Kind::Sha256
        } else {
            Kind::Sha1
        };
        let content = Folder::open(folder).and_then(|folder| {
            read_content(&folder, name.as_encoded_bytes(), hash, &Cancel::default())
        });
        Ok(content
            .on("read", file)?
            .map(|content| content.id.to_string()))
    }

    fn staging(&self) -> PathBuf {
        Path::new(&self.journal.root).join(format!(
            ".pi-native-subagents-{}",
            self.stem.file_name().unwrap_or_default().display()
        ))
    }

    fn slot(&self, number: usize, side: &str) -> PathBuf {
        self.staging().join(format!("{number}.{side}"))
    }

    fn save(&self) -> Result<()> {
        files::save(&self.stem.with_extension("json"), &self.journal)
    }
}

impl Drop for Transaction {
    fn drop(&mut self) {
        // With swaps left, the staging folder holds the only copy of something.
        if self.journal.swaps.is_empty() {
            drop(fs::remove_dir_all(self.staging()));
        }
        for extension in ["json", "lock"] {
            drop(fs::remove_file(self.stem.with_extension(extension)));
        }
    }
}

/// Reverses each change that a killed process left half made, and says what it did.
pub fn recover(agent_dir: &Path) -> Vec<String> {
    let recover_one = |file: PathBuf| {
        let stem = file.with_extension("");
        let lock = Lock::try_exclusive(&stem.with_extension("lock")).ok()??;
        let journal: Journal = match files::load(&file, JOURNAL_VERSION).transpose()? {
            Ok(journal) => journal,
            Err(error) => {
                return Some(format!("An interrupted change cannot be reversed: {error}"));
            }
        };
        let mut transaction = Transaction {
            stem,
            journal,
            staged: Vec::new(),
            _lock: lock,
        };
        let what = format!(
            "Pi stopped during {} on {}",
            transaction.journal.purpose, transaction.journal.root
        );
        let was_swapping = !transaction.journal.swaps.is_empty();
        match transaction.roll_back().and_then(|()| transaction.close()) {
            Ok(()) => was_swapping.then(|| {
                format!("{what}. It has been rolled back: the files are as they were before it.")
            }),
            Err(error) => Some(format!("{what}. It has been rolled back, but {error}")),
        }
    };
    let files = files::entries(&files::folder(agent_dir, "journals")).into_iter();
    files
        .filter(|file| {
            file.extension()
                .is_some_and(|extension| extension == "json")
        })
        .filter_map(recover_one)
        .collect()
}

fn create(file: &Path, mut new: NewFile<impl Read>) -> io::Result<()> {
    if new.kind == FileKind::Symlink {
        let mut target = Vec::new();
        new.content.read_to_end(&mut target)?;
        return disk::symlink(&target.to_path_lossy(), file);
    }
    let mut created = fs::File::create_new(file)?;
    disk::set_mode(&created, new.mode)?;
    io::copy(&mut new.content, &mut created).map(drop)
}

fn exists(path: &Path) -> bool {
    path.symlink_metadata().is_ok()
}

/// Removes a folder that holds nothing but folders.
fn remove_if_hollow(folder: &Path) -> bool {
    folder.symlink_metadata().is_ok_and(|found| found.is_dir())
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
            && (part.find_byteset(b"\\:").is_some() || folded.is_empty() || folded == b"git~1");
        matches!(part, b"" | b"." | b"..") || folded == b".git" || is_windows_trick
    };
    if path.bytes().split_str("/").any(is_unsafe) {
        return Err(Code::Refused.error(format!("'{path}' is not a path inside the work tree")));
    }
    Ok(())
}
