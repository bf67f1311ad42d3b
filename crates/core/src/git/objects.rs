//! Reading objects by id.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::Path;
use std::process::{Child, ChildStdin, ChildStdout, Stdio};
use std::sync::{Mutex, PoisonError};

use gix_hash::ObjectId;

use super::program::Git;
use crate::base::error::fail;
use crate::{Code, Result};

/// A repository's object database.
pub struct Objects(Mutex<Source>);

enum Source {
    Library(git2::Repository),
    /// For repositories that libgit2 cannot open: one `git cat-file`, started on first use.
    Program(Box<Git>, Option<CatFile>),
}

impl Objects {
    pub(super) fn in_library(repository: git2::Repository) -> Self {
        Self(Mutex::new(Source::Library(repository)))
    }

    /// The objects under `git_dir`, whose work tree need not exist.
    pub fn through_program(git_dir: &Path) -> Self {
        let git = Git::at(git_dir).args(["--git-dir=.", "--work-tree=.", "cat-file", "--batch"]);
        Self(Mutex::new(Source::Program(Box::new(git), None)))
    }

    pub fn read(&self, id: ObjectId) -> Result<Vec<u8>> {
        match &mut *self.0.lock().unwrap_or_else(PoisonError::into_inner) {
            Source::Library(repository) => Ok(repository
                .odb()?
                .read(git2::Oid::from_bytes(id.as_bytes())?)?
                .data()
                .to_vec()),
            Source::Program(git, running) => {
                let cat_file = match running {
                    Some(cat_file) => cat_file,
                    None => running.insert(CatFile::start(git)?),
                };
                cat_file
                    .read(id)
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

    fn read(&mut self, id: ObjectId) -> io::Result<Vec<u8>> {
        self.requests.write_all(format!("{id}\n").as_bytes())?;
        let mut header = String::new();
        self.replies.read_line(&mut header)?;
        let size = header
            .split_whitespace()
            .nth(2)
            .and_then(|size| size.parse::<usize>().ok());
        let size = size.ok_or_else(|| io::Error::other("it is missing"))?;
        let mut bytes = vec![0; size + 1];
        self.replies.read_exact(&mut bytes)?;
        bytes.truncate(size);
        Ok(bytes)
    }
}

impl Drop for CatFile {
    fn drop(&mut self) {
        drop(self.process.kill());
        drop(self.process.wait());
    }
}
