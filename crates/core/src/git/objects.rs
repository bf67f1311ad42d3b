//! Reading objects by id.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::Path;
use std::process::{Child, ChildStdin, ChildStdout, Stdio};
use std::sync::Arc;

use gix_hash::ObjectId;
use parking_lot::Mutex;

use super::program::Git;
use crate::base::error::fail;
use crate::{Code, Result};

/// A repository's object database.
#[derive(Clone)]
pub struct Objects(Arc<Mutex<Source>>);

enum Source {
    Library(git2::Repository),
    /// For repositories that libgit2 cannot open: one `git cat-file`, started on first use.
    Program(Box<Git>, Option<CatFile>),
}

impl Objects {
    pub(super) fn in_library(repository: git2::Repository) -> Self {
        Self(Arc::new(Mutex::new(Source::Library(repository))))
    }

    /// The objects under `git_dir`, whose work tree need not exist.
    pub fn through_program(git_dir: &Path) -> Self {
        let git = Git::at(git_dir).args(["--git-dir=.", "--work-tree=.", "cat-file", "--batch"]);
        Self(Arc::new(Mutex::new(Source::Program(Box::new(git), None))))
    }

    /// Calls `read` with libgit2's handle, if the objects are read through it.
    pub(super) fn with_library<T>(&self, read: impl FnOnce(&git2::Repository) -> T) -> Option<T> {
        match &*self.0.lock() {
            Source::Library(repository) => Some(read(repository)),
            Source::Program(..) => None,
        }
    }

    pub fn read(&self, id: ObjectId) -> Result<Vec<u8>> {
        Ok(self.read_within(id, u64::MAX)?.unwrap_or_default())
    }

    /// The object's bytes, or `None` if there are more than `limit`.
    pub fn read_within(&self, id: ObjectId, limit: u64) -> Result<Option<Vec<u8>>> {
        match &mut *self.0.lock() {
            Source::Library(repository) => {
                let (database, id) = (repository.odb()?, git2::Oid::from_bytes(id.as_bytes())?);
                if limit < u64::MAX && database.read_header(id)?.0 as u64 > limit {
                    return Ok(None);
                }
                Ok(Some(database.read(id)?.data().to_vec()))
            }
            Source::Program(git, running) => {
                let cat_file = match running {
                    Some(cat_file) => cat_file,
                    None => running.insert(CatFile::start(git)?),
                };
                cat_file
                    .read(id, limit)
                    .map_err(|error| Code::Git.error(format!("cannot read object {id}: {error}")))
            }
        }
    }
}

struct CatFile {
    process: Child,
    requests: ChildStdin,
    replies: BufReader<ChildStdout>,
}

impl CatFile {
    fn start(git: &mut Git) -> Result<Self> {
        let mut process = git.spawn(Stdio::null())?;
        let (Some(requests), Some(replies)) = (process.stdin.take(), process.stdout.take()) else {
            fail!(Git, "git cat-file has no pipes");
        };
        Ok(Self {
            process,
            requests,
            replies: BufReader::new(replies),
        })
    }

    fn read(&mut self, id: ObjectId, limit: u64) -> io::Result<Option<Vec<u8>>> {
        self.requests.write_all(format!("{id}\n").as_bytes())?;
        let mut header = String::new();
        self.replies.read_line(&mut header)?;
        let size = header
            .split_whitespace()
            .nth(2)
            .and_then(|size| size.parse::<usize>().ok());
        let size = size.ok_or_else(|| io::Error::other("it is missing"))?;
        if size as u64 > limit {
            return io::copy(
                &mut (&mut self.replies).take(size as u64 + 1),
                &mut io::sink(),
            )
            .map(|_| None);
        }
        let mut bytes = vec![0; size + 1];
        self.replies.read_exact(&mut bytes)?;
        bytes.truncate(size);
        Ok(Some(bytes))
    }
}

impl Drop for CatFile {
    fn drop(&mut self) {
        drop(self.process.kill());
        drop(self.process.wait());
    }
}
