//! `receipts/private.v1`: the fingerprints of all that has been private, in any project.
//!
//! Each line is a letter for the kind and a fingerprint in hex. Processes append to it without a lock,
//! and a line that was torn costs only itself.

use std::fs::{self, File};
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use parking_lot::RwLock;
use rustc_hash::FxHashSet;

use super::secrets::Fingerprint;
use crate::Result;
use crate::base::debug_log::{OrLog, log_error};
use crate::base::error::IoContext;
use crate::store::files;

/// Past this many lines the older half goes. Files that are still private are then remembered anew.
const MAX_LINES: usize = 200_000;

/// What a fingerprint is of.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Kind {
    /// A path that git has ignored or filtered.
    Path = b'p' as isize,
    /// A whole content, by its blob id.
    Content = b'c' as isize,
    /// A secret within a text.
    Secret = b's' as isize,
    /// A content or a secret together with a path at which it has been private.
    Placed = b'a' as isize,
}

pub struct Memory {
    file: PathBuf,
    known: RwLock<Known>,
}

#[derive(Default)]
struct Known {
    all: FxHashSet<(u8, Fingerprint)>,
    has_secrets: bool,
    /// The lines that are not in the file yet.
    unsaved: String,
}

impl Memory {
    pub fn load(receipts: &Path) -> Self {
        let file = receipts.join("private.v1");
        let text = fs::read(&file).unwrap_or_else(|error| {
            if error.kind() != ErrorKind::NotFound {
                log_error("reading the fingerprints of private files", &error);
            }
            Vec::new()
        });
        let parse = |line: &[u8]| {
            let (kind, hex) = line.split_first()?;
            Some((
                *kind,
                Fingerprint::from_str_radix(hex.to_str().ok()?, 16).ok()?,
            ))
        };
        let all: FxHashSet<_> = text.lines().filter_map(parse).collect();
        if all.len() > MAX_LINES {
            files::write(&file, &text[text.len() / 2..])
                .or_log("shortening the list of fingerprints");
        }
        let known = Known {
            has_secrets: all.iter().any(|(kind, _)| *kind == Kind::Secret as u8),
            all,
            unsaved: String::new(),
        };
        Self {
            file,
            known: RwLock::new(known),
        }
    }

    pub fn has(&self, kind: Kind, fingerprint: Fingerprint) -> bool {
        self.known.read().all.contains(&(kind as u8, fingerprint))
    }

    /// Whether any text is worth searching.
    pub fn has_secrets(&self) -> bool {
        self.known.read().has_secrets
    }

    pub fn add(&self, kind: Kind, fingerprint: Fingerprint) {
        let mut known = self.known.write();
        if known.all.insert((kind as u8, fingerprint)) {
            known.has_secrets |= kind == Kind::Secret;
            known.unsaved += &format!("\n{}{fingerprint:016x}", char::from(kind as u8));
        }
    }

    fn save(&mut self) -> Result<()> {
        let unsaved = &self.known.get_mut().unsaved;
        if unsaved.is_empty() {
            return Ok(());
        }
        let mut options = File::options();
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
        let opened = options.append(true).create(true).open(&self.file);
        opened
            .and_then(|mut file| file.write_all(unsaved.as_bytes()))
            .on("write", &self.file)
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        self.save()
            .or_log("saving the fingerprints of private files");
    }
}
