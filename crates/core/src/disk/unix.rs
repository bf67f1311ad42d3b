//! Folders as descriptors: each lookup is one name long, and cannot be led through a symlink.

use std::fs::File;
use std::io;
use std::os::fd::OwnedFd;
use std::path::Path;

use rustix::fs::{self, AtFlags, FileType, Mode, OFlags};
use rustix::io::Errno;

use super::{FileKind, Moment, Stat};

#[cfg(target_os = "linux")]
const FOR_LOOKUP: OFlags = OFlags::PATH.union(OFlags::DIRECTORY).union(OFlags::CLOEXEC);
#[cfg(not(target_os = "linux"))]
const FOR_LOOKUP: OFlags = OFlags::DIRECTORY.union(OFlags::CLOEXEC);

/// An open folder.
pub struct Folder(OwnedFd);

impl Folder {
    pub fn open(path: &Path) -> io::Result<Self> {
        Ok(Self(fs::open(path, FOR_LOOKUP, Mode::empty())?))
    }

    pub fn try_clone(&self) -> io::Result<Self> {
        self.0.try_clone().map(Self)
    }

    /// The folder `name`, or `None` if that is missing or not a real folder.
    pub fn child(&self, name: &[u8]) -> io::Result<Option<Self>> {
        Ok(if_present(fs::openat(
            &self.0,
            name,
            FOR_LOOKUP | OFlags::NOFOLLOW,
            Mode::empty(),
        ))?
        .map(Self))
    }

    // The first return after a system call is slow where the kernel guards against speculation: a
    // tenth of a whole scan, when it is once a file.
    #[inline(always)]
    pub fn stat(&self, name: &[u8]) -> io::Result<Option<Stat>> {
        Ok(if_present(fs::statat(&self.0, name, AtFlags::SYMLINK_NOFOLLOW))?.map(convert))
    }

    /// Opens `name` with its stat data, or gives `None` if it is no longer a regular file.
    pub fn open_file(&self, name: &[u8]) -> io::Result<Option<(File, Stat)>> {
        // NONBLOCK, in case a FIFO took the file's place since the caller's stat.
        let flags =
            OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
        let Some(file) = if_present(fs::openat(&self.0, name, flags, Mode::empty()))? else {
            return Ok(None);
        };
        let stat = convert(fs::fstat(&file)?);
        Ok(stat.kind.has_content().then(|| (file.into(), stat)))
    }

    /// The name of each entry.
    pub fn names(&self) -> io::Result<Vec<Vec<u8>>> {
        let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::CLOEXEC;
        let Some(readable) = if_present(fs::openat(&self.0, ".", flags, Mode::empty()))? else {
            return Ok(Vec::new());
        };
        let mut names = Vec::new();
        for entry in fs::Dir::new(readable)? {
            names.extend(
                Some(entry?.file_name().to_bytes())
                    .filter(|name| !matches!(*name, b"." | b".."))
                    .map(<[u8]>::to_vec),
            );
        }
        Ok(names)
    }

    /// The target of `name`, or `None` if it is no longer a symlink.
    pub fn read_link(&self, name: &[u8]) -> io::Result<Option<Vec<u8>>> {
        match fs::readlinkat(&self.0, name, Vec::new()) {
            Err(Errno::INVAL) => Ok(None),
            target => Ok(if_present(target)?.map(std::ffi::CString::into_bytes)),
        }
    }
}

fn if_present<T>(result: rustix::io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Ok(value) => Ok(Some(value)),
        Err(Errno::NOENT | Errno::NOTDIR | Errno::LOOP | Errno::NAMETOOLONG) => Ok(None),
        // APFS holds no name that is not UTF-8.
        Err(Errno::ILSEQ) => Ok(None),
        Err(errno) => Err(errno.into()),
    }
}

#[allow(
    clippy::unnecessary_cast,
    reason = "the fields' types differ between platforms"
)]
fn convert(stat: fs::Stat) -> Stat {
    let kind = match FileType::from_raw_mode(stat.st_mode) {
        FileType::RegularFile if stat.st_mode & 0o100 != 0 => FileKind::Executable,
        FileType::RegularFile => FileKind::File,
        FileType::Symlink => FileKind::Symlink,
        FileType::Directory => FileKind::Folder,
        _ => FileKind::Special,
    };
    Stat {
        kind,
        mode: stat.st_mode as u32 & 0o777,
        size: stat.st_size as u64,
        inode: stat.st_ino as u64,
        links: stat.st_nlink as u32,
        modified: Moment::new(stat.st_mtime as i64, stat.st_mtime_nsec as i64),
        changed: Moment::new(stat.st_ctime as i64, stat.st_ctime_nsec as i64),
    }
}
