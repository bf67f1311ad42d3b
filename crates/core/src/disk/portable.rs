//! Folders as paths, for Windows, which has no `fstatat`.

use std::fs::{self, File, Metadata};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use bstr::ByteSlice;

use super::{FileKind, Moment, Stat};

/// A folder that was not a symlink or junction when it was opened.
pub struct Folder(PathBuf);

impl Folder {
    pub fn open(path: &Path) -> io::Result<Self> {
        // Under a canonical path (`\\?\C:\…`) Windows takes names literally, even `nul` and `name.`.
        fs::canonicalize(path).map(Self)
    }

    pub fn try_clone(&self) -> io::Result<Self> {
        Ok(Self(self.0.clone()))
    }

    /// The folder `name`, or `None` if that is missing or not a real folder.
    pub fn child(&self, name: &[u8]) -> io::Result<Option<Self>> {
        Ok(self
            .is(name, FileKind::Folder)?
            .then(|| Self(self.path(name))))
    }

    pub fn stat(&self, name: &[u8]) -> io::Result<Option<Stat>> {
        // An index made on another system can hold such a name. Here it would lead somewhere else.
        if name.find_byteset(b"\\:").is_some() {
            return Ok(None);
        }
        Ok(if_present(fs::symlink_metadata(self.path(name)))?.map(convert))
    }

    /// Opens `name` with its stat data, or gives `None` if it is no longer a regular file.
    pub fn open_file(&self, name: &[u8]) -> io::Result<Option<(File, Stat)>> {
        if !self.is(name, FileKind::File)? {
            return Ok(None);
        }
        let Some(file) = if_present(File::open(self.path(name)))? else {
            return Ok(None);
        };
        let stat = convert(file.metadata()?);
        Ok(stat.kind.has_content().then_some((file, stat)))
    }

    /// The name of each entry.
    pub fn names(&self) -> io::Result<Vec<Vec<u8>>> {
        let entries = if_present(fs::read_dir(&self.0))?.into_iter().flatten();
        entries
            .map(|entry| Ok(entry?.file_name().into_encoded_bytes()))
            .collect()
    }

    /// The target of `name` with `/` as git stores it, or `None` if it is no longer a symlink.
    pub fn read_link(&self, name: &[u8]) -> io::Result<Option<Vec<u8>>> {
        if !self.is(name, FileKind::Symlink)? {
            return Ok(None);
        }
        let target = if_present(fs::read_link(self.path(name)))?;
        Ok(target.map(|target| target.to_string_lossy().replace('\\', "/").into_bytes()))
    }

    fn is(&self, name: &[u8], kind: FileKind) -> io::Result<bool> {
        Ok(self.stat(name)?.is_some_and(|stat| stat.kind == kind))
    }

    fn path(&self, name: &[u8]) -> PathBuf {
        self.0.join(name.to_os_str_lossy())
    }
}

fn if_present<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Ok(value) => Ok(Some(value)),
        Err(error) => match error.kind() {
            ErrorKind::NotFound | ErrorKind::NotADirectory | ErrorKind::InvalidFilename => Ok(None),
            _ => Err(error),
        },
    }
}

/// Fills the fields as Git for Windows does: no inode, and the creation time for ctime.
fn convert(metadata: Metadata) -> Stat {
    let kind = match metadata.file_type() {
        found if found.is_symlink() => FileKind::Symlink,
        found if found.is_dir() => FileKind::Folder,
        _ => FileKind::File,
    };
    Stat {
        kind,
        mode: match kind {
            // On a folder, Windows gives the read-only attribute no such meaning.
            FileKind::Folder => 0o755,
            _ if metadata.permissions().readonly() => 0o444,
            _ => 0o644,
        },
        size: metadata.len(),
        inode: 0,
        links: 1,
        modified: metadata.modified().map(Moment::of).unwrap_or_default(),
        changed: metadata.created().map(Moment::of).unwrap_or_default(),
    }
}
