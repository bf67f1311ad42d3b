//! The `core.*` settings that scans depend on.

use std::path::PathBuf;

use super::config::Config;
use crate::disk::{FileKind, NAMES_USUALLY_FOLD};
use crate::{Cancel, Result};

/// The `core.*` settings that change what counts as a difference, and what is ignored.
#[derive(PartialEq)]
#[cfg_attr(test, derive(Default))]
pub struct Settings {
    pub file_mode: bool,
    pub symlinks: bool,
    pub auto_crlf: bool,
    pub ignore_case: bool,
    /// Whether git composes a letter and its accent in the names that it reads from disk. Only git for macOS does.
    pub precompose_unicode: bool,
    pub attributes_file: Option<PathBuf>,
    pub excludes_file: Option<PathBuf>,
}

impl Settings {
    pub(super) fn read(config: &Config, cancel: &Cancel) -> Result<Self> {
        Ok(Self {
            file_mode: cfg!(unix) && config.is_on("fileMode", true),
            symlinks: config.is_on("symlinks", true),
            auto_crlf: config.is_on("autocrlf", false),
            ignore_case: config.is_on("ignoreCase", false),
            precompose_unicode: cfg!(target_os = "macos")
                && config.is_on("precomposeUnicode", false),
            attributes_file: config.file("attributesFile", "attributes", cancel)?,
            excludes_file: config.file("excludesFile", "ignore", cancel)?,
        })
    }

    /// Whether the file system may find a file under another spelling of its name.
    pub fn names_fold(&self) -> bool {
        self.ignore_case || NAMES_USUALLY_FOLD
    }

    /// Whether two kinds of file are the same once what this checkout cannot express is left out.
    pub fn same_kind(&self, left: FileKind, right: FileKind) -> bool {
        let expressed = |kind| match kind {
            FileKind::Executable if !self.file_mode => FileKind::File,
            FileKind::Symlink if !self.symlinks => FileKind::File,
            kind => kind,
        };
        expressed(left) == expressed(right)
    }
}
