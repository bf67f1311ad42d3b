//! What a file has besides its content and mode, and would lose by being replaced: its owner and its
//! other hard links.

use std::fs::File;
use std::io;
use std::path::Path;

use crate::disk::{self, FileKind, Stat};

/// Whether the file has other names, which are to get its new content too. A read-only file is left
/// to them, since that is how package stores share one file between projects.
pub fn is_shared(stat: &Stat) -> bool {
    stat.links > 1 && stat.kind != FileKind::Symlink && stat.mode & 0o200 != 0
}

/// Replaces the content and mode of `file`, which stays the same file under all its names.
pub fn rewrite(mut file: File, mut content: File, mode: u32) -> io::Result<()> {
    let size = io::copy(&mut content, &mut file)?;
    file.set_len(size)?;
    // Only a file's owner may set its mode, even to what it is.
    match disk::set_mode(&file, mode) {
        Err(error) if error.kind() != io::ErrorKind::PermissionDenied => Err(error),
        _ => Ok(()),
    }
}

/// Gives `new` the owner and group of the file at `place`, as far as this user may. If there is no such
/// file, root takes them from the nearest folder, so that it leaves none of its own in a user's project.
#[cfg(unix)]
pub fn inherit_owner(new: &Path, place: &Path) {
    use std::os::unix::fs::{MetadataExt, lchown};

    use crate::OrLog;

    let depth = if rustix::process::geteuid().is_root() {
        usize::MAX
    } else {
        1
    };
    let mut models = place.ancestors().take(depth).filter(|model| *model != new);
    let Some(model) = models.find_map(|model| model.symlink_metadata().ok()) else {
        return;
    };
    lchown(new, Some(model.uid()), Some(model.gid()))
        .or_else(|_| lchown(new, None, Some(model.gid())))
        .or_log("setting a file's owner");
}

/// On Windows a new file inherits its access rules from its folder.
#[cfg(not(unix))]
pub fn inherit_owner(_new: &Path, _place: &Path) {}
