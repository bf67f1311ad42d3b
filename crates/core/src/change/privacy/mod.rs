//! Which content may be shown. Privacy follows the content, wherever it goes.
//!
//! A file is private if git ignores or filters it, or if `receipts.keepIgnored` names it and it is not
//! committed. Its content is then remembered by fingerprints, and any file that holds the same content
//! or one of its secrets is private too: a copy, a backup, a rename, or the file itself once the rule
//! is gone. What a file already held in HEAD is no secret, unless it was private at that very path.

mod memory;
mod secrets;
mod survey;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use gix_hash::ObjectId;
use itertools::Itertools;

use super::committed::Committed;
use super::{Diff, FileVersion, is_binary, read_stored};
use crate::Cancel;
use crate::base::debug_log::OrLog;
use crate::base::path::RepoPath;
use crate::git::conversions::{self, Conversions};
use crate::store::blobs::Blobs;
use crate::worktree::{Patterns, scan_paths};
use memory::{Kind, Memory};
use secrets::{Fingerprint, fingerprint};
pub use survey::Surveyed;

/// The most that is read of one private or committed file.
const MAX_READ_BYTES: u64 = 32 << 20;
/// Secrets are remembered only from files up to this size. A larger one is known by its whole content.
const MAX_SEARCHED_BYTES: usize = 256 << 10;
/// A shorter content, such as `{}`, says nothing about where it came from.
const MIN_CONTENT_BYTES: usize = 8;

/// Why a file's content is not shown.
#[derive(Debug, Clone, Copy, PartialEq, thiserror::Error)]
pub enum Private {
    #[error("git ignores it, so it may hold secrets")]
    Ignored,
    #[error(
        "git filters or re-encodes it, so it may hold secrets, and a patch of its bytes would not apply"
    )]
    Filtered,
    #[error("receipts.keepIgnored names it and it is not committed, so it may hold secrets")]
    Named,
    #[error("it holds what is or was in a private file, so it may hold secrets")]
    Derived,
}

/// A change to one file, with what git says of it.
pub struct Subject<'a> {
    pub path: &'a RepoPath,
    pub diff: Diff<FileVersion>,
    pub is_ignored: bool,
    /// The blob that HEAD held at its path before the change.
    pub committed: Option<ObjectId>,
}

/// What is private in one project.
pub struct Privacy {
    /// The root of the user's project, from which all paths count.
    root: PathBuf,
    keep_ignored: Patterns,
    committed: Committed,
    memory: Memory,
}

/// Decides about the files of one change set.
pub struct Judge<'a> {
    privacy: &'a Privacy,
    filtered: BTreeSet<RepoPath>,
}

impl Privacy {
    /// What it learns is saved when it is dropped.
    pub fn open(blobs: &Blobs, root: &Path, keep_ignored: &[String]) -> Self {
        Self {
            root: root.into(),
            keep_ignored: Patterns::parse(keep_ignored.join("\n").as_bytes()),
            committed: Committed::under(root),
            memory: Memory::load(&blobs.folder),
        }
    }

    /// Asks git about changes for which no scan has the answers.
    pub fn ask_git(&self, files: &mut [Subject]) {
        let ids = self.committed.ids(files.iter().map(|file| file.path));
        let mut ignored = BTreeSet::new();
        for (repository, paths) in self
            .committed
            .by_repository(files.iter().map(|file| file.path))
        {
            let inside = paths.keys().cloned().collect_vec();
            let state = scan_paths(&repository.root, &inside, &Cancel::default());
            // What cannot be looked at counts as private.
            let state = state.or_log("asking which files git ignores");
            let is_ignored =
                |inside: &RepoPath| state.as_ref().is_none_or(|state| state.ignores(inside));
            ignored.extend(
                paths
                    .iter()
                    .filter(|(inside, _)| is_ignored(inside))
                    .map(|(_, path)| *path),
            );
        }
        for file in files {
            file.is_ignored |= ignored.contains(file.path);
            file.committed = ids.get(file.path).copied();
        }
    }

    /// Remembers the private ones among `files` first, since the others may be their copies.
    pub fn judge(&self, files: &[Subject], blobs: &Blobs) -> Judge<'_> {
        let mut filtered = BTreeSet::new();
        for (repository, paths) in self
            .committed
            .by_repository(files.iter().map(|file| file.path))
        {
            let inside = paths.keys().collect_vec();
            match conversions::filtered(&repository, &inside)
                .or_log("asking which files git filters")
            {
                Some(found) => filtered.extend(
                    found
                        .iter()
                        .filter_map(|path| paths.get(path).copied().cloned()),
                ),
                None => filtered.extend(paths.values().copied().cloned()),
            }
            if Conversions::around(&repository, inside).filters {
                self.survey_filtered(&repository.root);
            }
        }
        let judge = Judge {
            privacy: self,
            filtered,
        };
        for file in files {
            match judge.by_name(file) {
                Ok(()) => continue,
                Err(Private::Named) => {}
                Err(_) => self.remember_path(file.path),
            }
            file.diff
                .sides()
                .for_each(|side| self.remember_stored(file.path, side, blobs));
        }
        judge
    }

    /// Remembers a version that a private file has had.
    pub fn remember_stored(&self, path: &RepoPath, version: FileVersion, blobs: &Blobs) {
        if !is_template(path)
            && let Ok(bytes) = read_stored(blobs, version.id, MAX_READ_BYTES)
        {
            self.remember(path, &bytes);
        }
    }

    /// A command up to its first word that is, or that announces, a secret. Of one that `wrote_private`
    /// files, any argument may be their content, so only the program is shown.
    pub fn public_part(&self, command: &str, wrote_private: bool) -> String {
        let is_secret = |word: &str| {
            let mut candidates = secrets::candidates(word.as_bytes(), false);
            secrets::is_secret_argument(word.as_bytes())
                || candidates.any(|found| self.memory.has(Kind::Secret, found))
        };
        let words = command
            .split(' ')
            .take(if wrote_private { 1 } else { usize::MAX });
        let shown = words.take_while(|word| !is_secret(word)).join(" ");
        match shown.len() < command.len() {
            true => format!("{shown} …").trim_start().into(),
            false => shown,
        }
    }

    /// Whether `receipts.keepIgnored` names the file.
    pub fn names(&self, path: &RepoPath) -> bool {
        self.keep_ignored.verdict(path.bytes(), false, false) == Some(true)
    }

    fn remember(&self, path: &RepoPath, bytes: &[u8]) {
        let is_telling = bytes.len() >= MIN_CONTENT_BYTES
            || (self.names(path) && !bytes.trim_ascii().is_empty());
        let is_searched = bytes.len() <= MAX_SEARCHED_BYTES && !is_binary(bytes);
        let whole = is_telling.then(|| (Kind::Content, fingerprint(&[bytes])));
        let secrets = is_searched
            .then(|| secrets::in_private(bytes))
            .into_iter()
            .flatten();
        for (kind, found) in secrets.map(|found| (Kind::Secret, found)).chain(whole) {
            self.memory.add(kind, found);
            self.memory
                .add(Kind::Placed, self.placed(path, Some(found)));
        }
    }

    fn remember_path(&self, path: &RepoPath) {
        if !is_template(path) {
            self.memory.add(Kind::Path, self.placed(path, None));
        }
    }

    /// The fingerprint of a path, or of another fingerprint at that path.
    fn placed(&self, path: &RepoPath, found: Option<Fingerprint>) -> Fingerprint {
        let root = self.root.as_os_str().as_encoded_bytes();
        fingerprint(&[root, path.bytes(), &found.unwrap_or_default().to_be_bytes()])
    }

    /// The fingerprints in `bytes` that private files have had.
    fn matches(&self, path: &RepoPath, bytes: &[u8]) -> BTreeSet<Fingerprint> {
        let whole =
            Some(fingerprint(&[bytes])).filter(|found| self.memory.has(Kind::Content, *found));
        let text = if self.memory.has_secrets() {
            bytes
        } else {
            &[]
        };
        let candidates = secrets::candidates(text, is_template(path));
        candidates
            .filter(|found| self.memory.has(Kind::Secret, *found))
            .chain(whole)
            .collect()
    }
}

impl Judge<'_> {
    /// Fails if the file is private whatever it holds.
    pub fn by_name(&self, file: &Subject) -> Result<(), Private> {
        let Subject { path, diff, .. } = *file;
        let privacy = self.privacy;
        let was_ignored = || {
            let mut places = path.folders().map(RepoPath::from).chain([path.clone()]);
            places.any(|place| privacy.memory.has(Kind::Path, privacy.placed(&place, None)))
        };
        Err(match file.committed {
            _ if file.is_ignored => Private::Ignored,
            _ if self.filtered.contains(path) => Private::Filtered,
            None if privacy.names(path) => Private::Named,
            None if diff.before.is_some() && was_ignored() => Private::Derived,
            _ => return Ok(()),
        })
    }

    /// Fails if either side holds what a private file has held. `old` and `new` are their bytes.
    pub fn by_content(&self, file: &Subject, old: &[u8], new: &[u8]) -> Result<(), Private> {
        let (privacy, path) = (self.privacy, file.path);
        let mut found = &privacy.matches(path, old) | &privacy.matches(path, new);
        let was_private_here = |found: &Fingerprint| {
            privacy
                .memory
                .has(Kind::Placed, privacy.placed(path, Some(*found)))
        };
        if let Some(id) = file.committed.filter(|_| !found.is_empty()) {
            let committed = privacy.committed.read(path, id, MAX_READ_BYTES);
            let public = privacy.matches(path, &committed.unwrap_or_default());
            found.retain(|found| !public.contains(found) || was_private_here(found));
        }
        if found.is_empty() {
            return Ok(());
        }
        for found in found {
            privacy
                .memory
                .add(Kind::Placed, privacy.placed(path, Some(found)));
        }
        // An edit of a private file or of its copy may put a new secret in place of the old. A committed
        // file that a secret only strayed into is public again once that is gone.
        if file.committed.is_none() || privacy.memory.has(Kind::Path, privacy.placed(path, None)) {
            privacy.remember(path, new);
        }
        Err(Private::Derived)
    }
}

/// Whether the file is a model for a private one, as `.env.example` is, and so has no secrets of its own.
fn is_template(path: &RepoPath) -> bool {
    let name = path.name().to_ascii_lowercase();
    let mut words = name.split(|byte| b".-_".contains(byte));
    words.any(|word| matches!(word, b"example" | b"sample" | b"template"))
}
