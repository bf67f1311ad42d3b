//! An index file, held in memory.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Write};
use std::path::Path;
use std::time::SystemTime;

use crate::base::error::{IoContext, fail};
use crate::{OrLog, Result};

/// The content of an index file, with its time. Git distrusts the stat data of files that are no older
/// than the index, so a copy means the same only if it has the same time.
#[derive(PartialEq)]
pub struct SavedIndex {
    bytes: Vec<u8>,
    modified: SystemTime,
}

impl SavedIndex {
    /// Reads `path`, or gives `None` if there is no such file.
    pub fn read(path: &Path) -> Result<Option<Self>> {
        let mut file = match File::open(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            opened => opened.on("read", path)?,
        };
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes).on("read", path)?;
        let modified = file.metadata().and_then(|found| found.modified());
        Ok(Some(Self {
            bytes,
            modified: modified.on("read", path)?,
        }))
    }

    /// Puts this index at `path` under git's lock, provided that `expected` is still there.
    pub fn replace(&self, path: &Path, expected: Option<&Self>) -> Result<()> {
        let lock = path.with_added_extension("lock");
        let file = File::create_new(&lock).on("create", &lock)?;
        let commit = || {
            self.fill(file, path).on("write", &lock)?;
            if Self::read(path)?.as_ref() != expected {
                fail!(Conflict, "{} has changed", path.display());
            }
            fs::rename(&lock, path).on("replace", path)
        };
        commit().inspect_err(|_| {
            fs::remove_file(&lock).or_log("unlocking an index");
        })
    }

    fn fill(&self, mut file: File, replaced: &Path) -> io::Result<()> {
        file.write_all(&self.bytes)?;
        // `core.sharedRepository` can have made the index more open than the umask would.
        if let Ok(found) = replaced.metadata() {
            file.set_permissions(found.permissions())?;
        }
        file.set_modified(self.modified)
    }
}
