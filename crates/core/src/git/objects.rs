//! Reading objects by id.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdin, ChildStdout, Stdio};
use std::sync::Arc;

use gix_hash::ObjectId;
use parking_lot::Mutex;

use super::library;
use super::program::Git;
use crate::base::error::fail;
use crate::{Code, OrLog, Result};

/// A repository's object database.
#[derive(Clone)]
pub struct Objects(Arc<Mutex<Source>>);

enum Source {
    /// A git folder that nothing has been read from yet.
    Unopened(PathBuf),
    Library(git2::Repository),
    /// For repositories that libgit2 cannot open: one `git cat-file`, started on first use.
    Program(Box<Git>, Option<CatFile>),
}

impl Objects {
    pub(super) fn in_library(repository: git2::Repository) -> Self {
        Self(Arc::new(Mutex::new(Source::Library(repository))))
    }

    pub(super) fn through_program(git_dir: &Path) -> Self {
        Self(Arc::new(Mutex::new(Source::program(git_dir))))
    }

    /// The objects under `git_dir`, whose work tree need not exist. Nothing is opened until one is read.
    pub fn at(git_dir: &Path) -> Self {
        Self(Arc::new(Mutex::new(Source::Unopened(git_dir.into()))))
    }

    /// Calls `read` with libgit2's handle, if the objects are read through it.
    pub(super) fn with_library<T>(&self, read: impl FnOnce(&git2::Repository) -> T) -> Option<T> {
        match &*self.0.lock() {
            Source::Library(repository) => Some(read(repository)),
            Source::Unopened(_) | Source::Program(..) => None,
        }
    }

    /// Whether [`Self::size`] has answers. `git cat-file` would take longer to give one than a file takes to read.
    pub fn knows_sizes(&self) -> bool {
        self.with_library(|_| ()).is_some()
    }

    /// The object's size, from its header alone.
    pub fn size(&self, id: ObjectId) -> Option<u64> {
        let header = |repository: &git2::Repository| -> Result<_> {
            let id = git2::Oid::from_bytes(id.as_bytes())?;
            Ok(repository.odb()?.read_header(id)?.0 as u64)
        };
        self.with_library(header)?.or_log("reading a blob's size")
    }

    pub fn read(&self, id: ObjectId) -> Result<Vec<u8>> {
        Ok(self.read_within(id, u64::MAX)?.unwrap_or_default())
    }

    /// The object's bytes, or `None` if there are more than `limit`.
    pub fn read_within(&self, id: ObjectId, limit: u64) -> Result<Option<Vec<u8>>> {
        self.0.lock().read(id, limit)
    }
}

impl Source {
    fn program(git_dir: &Path) -> Self {
        let git = Git::at(git_dir).args(["--git-dir=.", "--work-tree=.", "cat-file", "--batch"]);
        Self::Program(Box::new(git), None)
    }

    fn read(&mut self, id: ObjectId, limit: u64) -> Result<Option<Vec<u8>>> {
        match self {
            Self::Unopened(git_dir) => {
                library::start();
                *self = git2::Repository::open_bare(&git_dir)
                    .or_log("opening a git folder without git")
                    .map_or_else(|| Self::program(git_dir), Self::Library);
                self.read(id, limit)
            }
            Self::Library(repository) => {
                let (database, id) = (repository.odb()?, git2::Oid::from_bytes(id.as_bytes())?);
                if limit < u64::MAX && database.read_header(id)?.0 as u64 > limit {
                    return Ok(None);
                }
                Ok(Some(database.read(id)?.data().to_vec()))
            }
            Self::Program(git, running) => {
                let cat_file = match running {
                    Some(cat_file) => cat_file,
                    None => running.insert(CatFile::start(git)?),
                };
                cat_file.read(id, limit).map_err(|error| {
                    Code::Git
                        .error(format!("cannot read object {id}: {error}"))
                        .caused_by(error)
                })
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
        self.process.kill().or_log("stopping git cat-file");
        self.process.wait().or_log("waiting for git cat-file");
    }
}
