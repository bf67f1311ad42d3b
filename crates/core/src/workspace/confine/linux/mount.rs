//! Read-only mounts over the protected paths, in a mount namespace that only one command sees.

use std::ffi::{CStr, CString};
use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use rustix::fs::{CWD, Mode, OFlags};
use rustix::io::Errno;
use rustix::mount::{self, MountPropagationFlags, MoveMountFlags, OpenTreeFlags};
use rustix::process::{chdir, getegid, geteuid};
use rustix::thread::{UnshareFlags, unshare_unsafe};

use super::{Entry, checked, is_under_any};

/// All that entering the boundary takes, made ready before the fork.
pub struct Mounts {
    read_only: Vec<CString>,
    /// The workspace's own files, if they lie in a protected folder.
    writable: Option<CString>,
    cwd: CString,
    /// The lines that map the user and the group to themselves.
    user_map: String,
    group_map: String,
}

impl Mounts {
    pub fn entry(protected: &[PathBuf], own: Option<&Path>, cwd: &Path) -> io::Result<Entry> {
        let c_string = |path: &Path| CString::new(path.as_os_str().as_bytes());
        let own = own.filter(|own| is_under_any(own, protected));
        let mounts = Self {
            read_only: protected
                .iter()
                .map(|path| c_string(path))
                .collect::<Result<_, _>>()?,
            writable: own.map(c_string).transpose()?,
            cwd: c_string(cwd)?,
            user_map: format!("{0} {0} 1", geteuid().as_raw()),
            group_map: format!("{0} {0} 1", getegid().as_raw()),
        };
        Ok(Box::new(move || mounts.enter()))
    }

    fn enter(&self) -> io::Result<()> {
        self.unshare()?;
        // Otherwise the mounts below would spread to the user's own namespace.
        let inward_only = MountPropagationFlags::DOWNSTREAM | MountPropagationFlags::REC;
        mount::mount_change(c"/", inward_only)?;

        let writable = self.writable.as_deref().map(clone_tree).transpose()?;
        for path in &self.read_only {
            let tree = match clone_tree(path) {
                // The user has removed it since the workspace was made.
                Err(Errno::NOENT) => continue,
                tree => tree?,
            };
            make_read_only(&tree)?;
            attach(&tree, path)?;
        }
        if let Some((tree, path)) = writable.zip(self.writable.as_deref()) {
            attach(&tree, path)?;
        }
        // From a folder that was entered earlier, `..` would lead beneath the new mounts.
        Ok(chdir(self.cwd.as_c_str())?)
    }

    /// Root gets no user namespace, in which it would lose its power over other users' files.
    fn unshare(&self) -> io::Result<()> {
        // SAFETY: only unsharing the table of file descriptors is unsafe.
        let unshare = |flags| unsafe { unshare_unsafe(flags) };
        if geteuid().is_root() {
            return Ok(unshare(UnshareFlags::NEWNS)?);
        }
        unshare(UnshareFlags::NEWUSER | UnshareFlags::NEWNS)?;
        for (file, text) in [
            (c"/proc/self/setgroups", "deny"),
            (c"/proc/self/uid_map", &self.user_map),
            (c"/proc/self/gid_map", &self.group_map),
        ] {
            let file = rustix::fs::open(file, OFlags::WRONLY | OFlags::CLOEXEC, Mode::empty())?;
            rustix::io::write(file, text.as_bytes())?;
        }
        Ok(())
    }
}

/// A detached bind mount of `path`, with all that is mounted below it.
fn clone_tree(path: &CStr) -> Result<OwnedFd, Errno> {
    let flags = OpenTreeFlags::OPEN_TREE_CLONE
        | OpenTreeFlags::OPEN_TREE_CLOEXEC
        | OpenTreeFlags::AT_RECURSIVE;
    mount::open_tree(CWD, path, flags)
}

/// Unlike a remount, `mount_setattr` reaches the mounts below. It came with Linux 5.12.
fn make_read_only(tree: &OwnedFd) -> io::Result<()> {
    let attributes = libc::mount_attr {
        attr_set: libc::MOUNT_ATTR_RDONLY,
        attr_clr: 0,
        propagation: 0,
        userns_fd: 0,
    };
    // SAFETY: the path and the attributes outlive the call, and the size is that of the attributes.
    checked(unsafe {
        libc::syscall(
            libc::SYS_mount_setattr,
            tree.as_raw_fd(),
            c"".as_ptr(),
            libc::AT_EMPTY_PATH | libc::AT_RECURSIVE,
            &raw const attributes,
            size_of_val(&attributes),
        )
    })
    .map(drop)
}

fn attach(tree: &OwnedFd, path: &CStr) -> Result<(), Errno> {
    let flags = MoveMountFlags::MOVE_MOUNT_F_EMPTY_PATH | MoveMountFlags::MOVE_MOUNT_T_SYMLINKS;
    mount::move_mount(tree, c"", CWD, path, flags)
}
