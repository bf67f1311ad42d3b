//! The monitor of a system that has none: a type with no values.

use std::path::Path;

use crate::base::path::RepoPath;
use crate::worktree::selection::Selection;
use crate::{Code, Result};

pub enum Monitor {}

impl Monitor {
    pub fn new(_: &Path) -> Result<Self> {
        Err(Code::Refused.error("this system has no file monitor"))
    }

    pub(super) fn thrifty(self) -> Self {
        self
    }

    pub fn watch(&self, _: &RepoPath) -> bool {
        match *self {}
    }

    pub fn changes(&self) -> Option<Selection> {
        match *self {}
    }

    pub fn failure(&self) -> Option<String> {
        match *self {}
    }

    pub fn watched_folders(&self) -> usize {
        match *self {}
    }
}
