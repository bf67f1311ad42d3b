//! Looking at a work tree without following symlinks or opening anything but regular files.

#[cfg(all(unix, test))]
mod agreement;
mod clock;
mod content;
#[cfg(any(not(unix), test))]
mod portable;
mod spelling;
mod stat;
#[cfg(unix)]
mod unix;

use std::fs::{File, Permissions};
use std::io;
use std::path::Path;

use bstr::ByteSlice;

#[cfg(target_os = "linux")]
pub use clock::is_local;
pub use clock::is_stamped_by_our_clock;
pub use content::{Content, blob_id, read_bytes, read_content};
#[cfg(not(unix))]
pub use portable::Folder;
pub use spelling::{Listing, NAMES_USUALLY_FOLD, Spellings};
pub use stat::{FileKind, Moment, Stat};
#[cfg(unix)]
pub use unix::Folder;

use crate::base::path::RepoPath;

impl Folder {
    /// The folder that holds `path`, or `None` if a folder on the way is missing or is a symlink.
    pub fn holder(&self, path: &RepoPath) -> io::Result<Option<Folder>> {
        let mut folder = self.try_clone()?;
        for name in path.bytes().split_str("/").take(path.folders().count()) {
            let Some(child) = folder.child(name)? else {
                return Ok(None);
            };
            folder = child;
        }
        Ok(Some(folder))
    }

    /// The stat data of `path`, which is reached through real folders only.
    pub fn stat_below(&self, path: &RepoPath) -> io::Result<Option<Stat>> {
        self.holder(path)?
            .map_or(Ok(None), |folder| folder.stat(path.name()))
    }

    /// Whether timestamps show that the file at `path` has been there, as it is, since before `moment`.
    ///
    /// Moving a folder leaves the times of its files alone, but changes its own and its new parent's.
    pub fn has_held_since(&self, path: &RepoPath, moment: Moment) -> io::Result<bool> {
        let mut folder = self.try_clone()?;
        let mut parent_changed = folder
            .stat(b".")?
            .is_none_or(|stat| !stat.is_older_than(moment));
        for name in path.bytes().split_str("/").take(path.folders().count()) {
            let (Some(stat), Some(child)) = (folder.stat(name)?, folder.child(name)?) else {
                return Ok(false);
            };
            let changed = !stat.is_older_than(moment);
            if changed && parent_changed {
                return Ok(false);
            }
            (folder, parent_changed) = (child, changed);
        }
        Ok(folder
            .stat(path.name())?
            .is_some_and(|stat| stat.is_older_than(moment)))
    }
}

/// When the file at `path` was created, if its file system records that. Moving a file keeps this time.
pub fn birth_time(path: &Path) -> Option<Moment> {
    // The standard library does not ask for it on musl.
    #[cfg(target_os = "linux")]
    {
        use rustix::fs::{AtFlags, CWD, StatxFlags, statx};
        let found = statx(CWD, path, AtFlags::SYMLINK_NOFOLLOW, StatxFlags::BTIME).ok()?;
        let time = found.stx_btime;
        (found.stx_mask & StatxFlags::BTIME.bits() != 0 && time.tv_sec > 0)
            .then(|| Moment::new(time.tv_sec, time.tv_nsec.into()))
    }
    #[cfg(not(target_os = "linux"))]
    path.symlink_metadata()
        .and_then(|found| found.created())
        .ok()
        .map(Moment::of)
}

/// The stat data of the file at `path`, whose last part is not followed. `None` if it cannot be had.
pub fn stat_of(path: &Path) -> Option<Stat> {
    Folder::open(path.parent()?)
        .ok()?
        .stat(path.file_name()?.as_encoded_bytes())
        .ok()?
}

/// Creates a symlink at `link`.
pub fn symlink(target: &Path, link: &Path) -> io::Result<()> {
    symlink_like(&link.with_file_name(target), target, link)
}

/// Creates a symlink whose target may not exist yet. Windows has one kind of link for files and one for
/// folders, and the kind is that of what `model` leads to.
#[cfg(unix)]
pub fn symlink_like(_model: &Path, target: &Path, link: &Path) -> io::Result<()> {
    std::os::unix::fs::symlink(target, link)
}

/// See the Unix version.
#[cfg(windows)]
pub fn symlink_like(model: &Path, target: &Path, link: &Path) -> io::Result<()> {
    const ERROR_PRIVILEGE_NOT_HELD: i32 = 1314;
    // Git stores the target with `/`, which Windows does not follow in a link.
    let target: std::path::PathBuf = target.components().collect();
    if !model.is_dir() {
        return std::os::windows::fs::symlink_file(target, link);
    }
    // Symlinks need Developer Mode. Junctions do not, which is why npm and pnpm use them.
    std::os::windows::fs::symlink_dir(&target, link).or_else(|error| {
        match error.raw_os_error() == Some(ERROR_PRIVILEGE_NOT_HELD) && target.is_absolute() {
            true => junction::create(&target, link),
            false => Err(error),
        }
    })
}

/// Opens a file, even a read-only one, so that its times can be set.
pub fn open_for_times(path: &Path) -> io::Result<File> {
    let mut options = File::options();
    #[cfg(windows)]
    {
        const FILE_WRITE_ATTRIBUTES: u32 = 0x100;
        std::os::windows::fs::OpenOptionsExt::access_mode(&mut options, FILE_WRITE_ATTRIBUTES);
    }
    options.read(true).open(path)
}

/// Deletes a file or symlink, even a read-only one.
pub fn remove_file(path: &Path) -> io::Result<()> {
    despite_read_only(path, |path| std::fs::remove_file(path))
}

/// Deletes a folder with all that is in it, even read-only files.
pub fn remove_folder(path: &Path) -> io::Result<()> {
    despite_read_only(path, |path| std::fs::remove_dir_all(path))
}

/// Windows deletes a read-only file only on some file systems, so after a refusal the attribute is cleared.
fn despite_read_only(path: &Path, remove: fn(&Path) -> io::Result<()>) -> io::Result<()> {
    match remove(path) {
        Err(error) if cfg!(windows) && error.kind() == io::ErrorKind::PermissionDenied => {}
        done => return done,
    }
    let mut pending = vec![path.to_owned()];
    while let Some(place) = pending.pop() {
        let found = place.symlink_metadata()?;
        if found.is_dir() {
            pending.extend(place.read_dir()?.flatten().map(|entry| entry.path()));
        } else if found.is_file() && found.permissions().readonly() {
            set_mode_at(&place, 0o644)?;
        }
    }
    remove(path)
}

/// Sets a file's permission bits. Windows has only the one for writing.
pub fn set_mode(file: &File, mode: u32) -> io::Result<()> {
    file.set_permissions(with_mode(file.metadata()?.permissions(), mode))
}

/// Sets permission bits by path. Windows cannot open a read-only file in a way that allows the change.
pub fn set_mode_at(path: &Path, mode: u32) -> io::Result<()> {
    std::fs::set_permissions(path, with_mode(path.metadata()?.permissions(), mode))
}

fn with_mode(mut permissions: Permissions, mode: u32) -> Permissions {
    #[cfg(unix)]
    std::os::unix::fs::PermissionsExt::set_mode(&mut permissions, mode);
    #[cfg(windows)]
    permissions.set_readonly(mode & 0o200 == 0);
    permissions
}

/// Sets a folder's permission bits, and keeps its set-id and sticky bits. Windows has none of them.
pub fn set_folder_mode(folder: &Path, mode: u32) -> io::Result<()> {
    #[cfg(unix)]
    {
        use std::os::unix::fs::PermissionsExt;
        let special = folder.metadata()?.permissions().mode() & 0o7000;
        std::fs::set_permissions(folder, PermissionsExt::from_mode(special | mode))
    }
    #[cfg(not(unix))]
    {
        let _ = (folder, mode);
        Ok(())
    }
}
