//! A throwaway copy of a project: reflinked where the file system can, else copied.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};

use rayon::prelude::*;

use crate::base::error::{IoContext, fail};
use crate::base::path::{MAX_FOLDER_DEPTH, real_path};
use crate::git::Repository;
use crate::store::files::{self, Lock};
use crate::{Cancel, Result, disk};

/// The most bytes that are copied where there are no reflinks.
const MAX_COPIED_BYTES: u64 = 8 << 30;

/// A copy of the git root, or else of the folder, that a task works in. Dropping it deletes it.
pub struct Scratch {
    /// The folder in the copy that stands for the task's.
    pub cwd: PathBuf,
    home: PathBuf,
    _lock: Lock,
}

impl Scratch {
    /// Copies the project that holds `cwd`. Refuses one through which a write could reach the original.
    pub fn create(agent_dir: &Path, cwd: &Path, cancel: &Cancel) -> Result<Self> {
        let source = Repository::root_or_folder(cwd, cancel)?;
        if source.join(".git").is_file() {
            fail!(
                Refused,
                "{} is a linked worktree or a submodule, whose copy would share its git state. Use `workspace: isolated`",
                source.display()
            );
        }
        let home = home_beside(&source, agent_dir)
            .map_or_else(|| super::new_home(agent_dir, "scratch"), Ok)?;
        let lock = Lock::exclusive(&home.join("lock"))?;
        let root = home
            .join("tree")
            .join(source.file_name().unwrap_or("root".as_ref()));
        let mut scratch = Self {
            cwd: root.clone(),
            home,
            _lock: lock,
        };
        let ours = real_path(&files::folder(agent_dir, ""));
        Copier {
            source: &source,
            copy: &root,
            skipped: [&scratch.home, &ours],
            copied: AtomicU64::new(0),
            cancel,
        }
        .folder(&source, &root, 0)?;
        scratch.cwd = super::corresponding(cwd, &source, &root)?;
        Ok(scratch)
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        drop(fs::remove_dir_all(&self.home));
    }
}

/// Starts to delete the copies under Pi's agent folder that a killed process left behind.
pub fn remove_abandoned(agent_dir: &Path) {
    for home in files::entries(&files::folder(agent_dir, "scratch")) {
        // The tree is made only once the lock is held.
        if home.join("tree").exists()
            && matches!(Lock::try_exclusive(&home.join("lock")), Ok(Some(_)))
        {
            drop(std::thread::Builder::new().spawn(|| fs::remove_dir_all(home)));
        }
    }
}

/// A folder next to `source`, if files can be reflinked there and not into Pi's agent folder.
fn home_beside(source: &Path, agent_dir: &Path) -> Option<PathBuf> {
    let sample = [source.join(".git/HEAD")]
        .into_iter()
        .chain(files::entries(source))
        .find(|file| file.is_file())?;
    let reflinks_into = |parent: &Path| {
        let home = tempfile::Builder::new()
            .prefix(".pi-scratch-")
            .tempdir_in(parent)
            .ok()?;
        reflink_copy::reflink(&sample, home.path().join("sample"))
            .ok()
            .map(|()| home)
    };
    reflinks_into(agent_dir)
        .is_none()
        .then(|| Some(reflinks_into(source.parent()?)?.keep()))?
}

struct Copier<'a> {
    source: &'a Path,
    copy: &'a Path,
    skipped: [&'a Path; 2],
    copied: AtomicU64,
    cancel: &'a Cancel,
}

impl Copier<'_> {
    fn folder(&self, from: &Path, to: &Path, depth: usize) -> Result<()> {
        if depth > MAX_FOLDER_DEPTH {
            fail!(
                Limit,
                "folders nest more than {MAX_FOLDER_DEPTH} deep at {}",
                from.display()
            );
        }
        fs::create_dir_all(to).on("create", to)?;
        let entries = match from
            .read_dir()
            .and_then(Iterator::collect::<std::io::Result<Vec<_>>>)
        {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(()),
            listed => listed.on("read", from)?,
        };
        entries.par_iter().try_for_each(|entry| {
            self.cancel.check()?;
            let (from, to) = (entry.path(), to.join(entry.file_name()));
            match entry.file_type().on("stat", &from)? {
                _ if self.skipped.contains(&from.as_path()) => Ok(()),
                kind if kind.is_dir() => self.folder(&from, &to, depth + 1),
                kind if kind.is_symlink() => self.link(&from, &to),
                kind if kind.is_file() => self.file(&from, &to),
                _ => Ok(()),
            }
        })
    }

    fn file(&self, from: &Path, to: &Path) -> Result<()> {
        let bytes = match reflink_copy::reflink_or_copy(from, to) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(()),
            copied => copied.on("copy", from)?.unwrap_or(0),
        };
        if self.copied.fetch_add(bytes, Ordering::Relaxed) + bytes > MAX_COPIED_BYTES {
            fail!(
                Limit,
                "{} is over {} GiB, and its file system has no reflinks",
                self.source.display(),
                MAX_COPIED_BYTES >> 30
            );
        }
        // Build tools go by these times. Losing them only costs a rebuild.
        drop(from.metadata().and_then(|found| {
            fs::File::options()
                .read(true)
                .write(cfg!(windows))
                .open(to)?
                .set_modified(found.modified()?)
        }));
        Ok(())
    }

    fn link(&self, from: &Path, to: &Path) -> Result<()> {
        let target = from.read_link().on("read", from)?;
        let real = real_path(from);
        let Ok(inside) = real.strip_prefix(self.source) else {
            fail!(
                Refused,
                "the symlink {} leads outside the project, so a write through it would not be thrown away",
                from.display()
            );
        };
        // A link that gets there from outside, by an absolute path or by `..`, must now lead into the copy.
        let depth = from
            .strip_prefix(self.source)
            .map_or(0, |rest| rest.iter().count() - 1);
        let leaves =
            target.is_absolute() || target.iter().filter(|part| *part == "..").count() > depth;
        disk::symlink(
            &if leaves {
                self.copy.join(inside)
            } else {
                target
            },
            to,
        )
        .on("create", to)
    }
}
