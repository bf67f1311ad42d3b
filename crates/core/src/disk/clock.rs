//! Whether the times of a folder's files can be compared with this machine's clock.

use std::path::Path;

use super::{Moment, stat_of};

/// Whether the files in `folder` get their times from this machine's clock, to a fraction of a second.
pub fn is_stamped_by_our_clock(folder: &Path) -> bool {
    let is_fine = |time: Moment| time.0 % 1_000_000_000 != 0;
    is_local(folder) && stat_of(folder).is_some_and(|stat| is_fine(stat.last_change()))
}

/// Whether only this kernel changes the file system of `path`. NFS, SMB, FUSE, 9p and virtiofs can
/// change without an event, and may go by another machine's clock.
#[cfg(target_os = "linux")]
pub fn is_local(path: &Path) -> bool {
    const LOCAL_FILE_SYSTEMS: [u32; 8] = [
        0x0000_ef53, // ext2, ext3 and ext4
        0x5846_5342, // XFS
        0x9123_683e, // Btrfs
        0x0102_1994, // tmpfs
        0xf2f5_2010, // F2FS
        0x2fc1_2fc1, // ZFS
        0x794c_7630, // overlayfs
        0xca45_1a4e, // bcachefs
    ];
    // A path that has just gone says nothing against its file system.
    !rustix::fs::statfs(path)
        .is_ok_and(|found| !LOCAL_FILE_SYSTEMS.contains(&(found.f_type as u32)))
}

/// Whether the file system of `path` is on this machine.
#[cfg(target_vendor = "apple")]
fn is_local(path: &Path) -> bool {
    const MNT_LOCAL: u32 = 0x1000;
    rustix::fs::statfs(path).is_ok_and(|found| found.f_flags & MNT_LOCAL != 0)
}

/// Whether the file system of `path` is on this machine. A mapped network drive resolves to its share.
#[cfg(not(any(target_os = "linux", target_vendor = "apple")))]
fn is_local(path: &Path) -> bool {
    use std::path::{Component, Prefix};
    path.canonicalize()
        .is_ok_and(|real| match real.components().next() {
            Some(Component::Prefix(prefix)) => matches!(prefix.kind(), Prefix::VerbatimDisk(_)),
            _ => false,
        })
}
