//! Stands in for the boundary on systems that have none.

use std::path::{Path, PathBuf};

use super::{BoundaryKind, ProcessEvent, Program};
use crate::{Code, Error, Result};

pub enum Boundary {}

impl Boundary {
    pub fn new(_protected: &[PathBuf], _own: &Path, _temp: &Path) -> Result<Self> {
        Err(unsupported())
    }

    pub fn probe(_project: &Path) -> Result<BoundaryKind> {
        Err(unsupported())
    }

    pub fn kind(&self) -> BoundaryKind {
        match *self {}
    }

    pub fn spawn(&self, _program: Program) -> Result<Process> {
        match *self {}
    }
}

fn unsupported() -> Error {
    Code::Refused.error("only Linux has one")
}

/// A program that runs behind a boundary. This system has none.
pub enum Process {}

impl Process {
    /// The id of the process.
    pub fn id(&self) -> u32 {
        match *self {}
    }

    /// Waits for what the process does next.
    pub fn next_event(&mut self) -> Result<Option<ProcessEvent>> {
        match *self {}
    }
}
