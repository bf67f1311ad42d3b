//! Copying the files of a git folder: git's own, and those of other programs as far as the budget goes.

use std::fs::{self, File};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use rayon::prelude::*;

use super::links::moved;
use super::{LeftOut, LeftOutReason, sparse};
use crate::base::error::{IoContext, fail};
use crate::base::path::{MAX_FOLDER_DEPTH, RepoPath, real_path};
use crate::store::blobs::cost;
use crate::store::files;
use crate::{Cancel, Result, disk};

/// Entries of a git folder that are borrowed, or belong to other work trees or running programs.
const NOT_COPIED: [&str; 9] = [
    "objects",
    "logs",
    "lfs",
    "modules",
    "worktrees",
    "gitdir",
    "commondir",
    "locked",
    "gc.pid",
];
/// How the names begin of the entries that git needs, whatever their size.
const NEEDED: [&str; 11] = [
    "index",
    "sharedindex.",
    "refs",
    "packed-refs",
    "reftable",
    "shallow",
    "config",
    "hooks",
    "info",
    "rebase-",
    "sequencer",
];
/// Any other entry of up to this size, such as a filter's keys, does not count against the budget.
const FREE_BYTES: u64 = 1 << 20;

pub struct GitFiles<'a> {
    /// The root of the project.
    pub source: &'a Path,
    /// The root of its copy, which is filled already.
    pub tree: &'a Path,
    /// What is left of the budget for ignored files.
    pub room: u64,
    pub left_out: Vec<LeftOut>,
    pub cancel: &'a Cancel,
}

/// A git folder and its copy.
#[derive(Clone, Copy)]
struct Pair<'a> {
    from: &'a Path,
    to: &'a Path,
}

impl GitFiles<'_> {
    /// Copies the real git folder `from`, which is that of the work tree `root`. Each entry comes whole
    /// or not at all, the smallest first.
    pub fn copy(&mut self, root: &Path, from: &Path, to: &Path) -> Result<()> {
        fs::create_dir_all(to).on("create", to)?;
        let measure = |entry: PathBuf| {
            let name = entry.file_name()?.to_string_lossy();
            if NOT_COPIED.contains(&name.as_ref()) {
                return None;
            }
            let size = match NEEDED.iter().any(|start| name.starts_with(start)) {
                true => 0,
                false => size_up_to(&entry, self.room.max(FREE_BYTES)),
            };
            Some((if size > FREE_BYTES { size } else { 0 }, entry))
        };
        let mut entries = Vec::from_iter(files::entries(from).into_iter().filter_map(measure));
        entries.sort();
        let prefix = RepoPath::between(self.source, root).unwrap_or_default();
        entries.retain(|(size, entry)| {
            let room = self.room.checked_sub(*size);
            self.room = room.unwrap_or(self.room);
            if room.is_none() {
                let name = entry.file_name().unwrap_or_default().as_encoded_bytes();
                let path = prefix.join(b".git").join(name);
                (self.left_out).push(LeftOut::new(&path, LeftOutReason::OverBudget));
            }
            room.is_some()
        });
        let copy = |(_, entry): &(u64, PathBuf)| self.entry(Pair { from, to }, entry, to, 0);
        entries.par_iter().try_for_each(copy)
    }

    /// Copies `entry` into `folder`. A symlink is followed, so that none leads back into the user's
    /// git folder, unless it is a hook's.
    fn entry(&self, git: Pair, entry: &Path, folder: &Path, depth: usize) -> Result<()> {
        self.cancel.check()?;
        if depth > MAX_FOLDER_DEPTH {
            fail!(
                Limit,
                "folders nest more than {MAX_FOLDER_DEPTH} deep at {}",
                entry.display()
            );
        }
        let name = entry.file_name().unwrap_or_default();
        let to = folder.join(name);
        // Windows may refuse to make a link.
        let link = |target: PathBuf| disk::symlink_like(entry, &target, &to).is_ok();
        if name.as_encoded_bytes().ends_with(b".lock")
            || self.hook_target(git, entry).is_some_and(link)
        {
            return Ok(());
        }
        match entry.metadata() {
            Ok(found) if found.is_dir() => {
                fs::create_dir_all(&to).on("create", &to)?;
                let copy = |inner: &PathBuf| self.entry(git, inner, &to, depth + 1);
                files::entries(entry).par_iter().try_for_each(copy)
            }
            Ok(found) if found.is_file() => copy_file(&real_path(entry), &to, &found),
            _ => Ok(()),
        }
    }

    /// Where the copy of `entry` is to lead, if that is a link among the hooks. A hook often finds the
    /// files beside it through its real path.
    fn hook_target(&self, git: Pair, entry: &Path) -> Option<PathBuf> {
        let hooks = git.from.join("hooks");
        let real = (entry.starts_with(&hooks) && entry.is_symlink()).then(|| real_path(entry))?;
        if let Some(place) = moved(&real, self.source, self.tree)
            && !real.starts_with(git.from)
        {
            return Some(place).filter(|place| place.exists());
        }
        // A task that installs hooks must not write into a folder of them that the user shares.
        let among_hooks = moved(&real, &real_path(&hooks), &git.to.join("hooks"));
        let elsewhere = || moved(&real, git.from, git.to).unwrap_or_else(|| real.clone());
        (entry != hooks).then(|| among_hooks.unwrap_or_else(elsewhere))
    }
}

/// The room that a copy of `entry` takes, or some number above `limit`.
fn size_up_to(entry: &Path, limit: u64) -> u64 {
    let (mut pending, mut size) = (vec![entry.to_owned()], 0u64);
    while let Some(place) = pending.pop().filter(|_| size <= limit) {
        let Ok(found) = place.metadata() else {
            continue;
        };
        size = size.saturating_add(cost(found.len()));
        if found.is_dir() {
            pending.extend(files::entries(&place));
        }
    }
    size
}

/// Keeps the file's time, by which git tells which entries of an index are too recent to trust.
fn copy_file(from: &Path, to: &Path, found: &fs::Metadata) -> Result<()> {
    let copy = || {
        if reflink_copy::reflink(from, to).is_err() {
            let (mut original, mut copy) = (File::open(from)?, File::create(to)?);
            sparse::copy(&mut original, &mut copy)?;
            copy.set_permissions(found.permissions())?;
        }
        disk::open_for_times(to)?.set_modified(found.modified()?)
    };
    match copy() {
        Err(error)
            if matches!(
                error.kind(),
                ErrorKind::NotFound | ErrorKind::PermissionDenied
            ) =>
        {
            Ok(())
        }
        copied => copied.on("copy", from),
    }
}
