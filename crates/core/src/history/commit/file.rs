//! Making the steps on one file to the version of it that git holds.
//!
//! Receipts hold a file's bytes as they were on disk, so each is first converted as `git add` would.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;
use std::time::{Duration, Instant};

use bstr::ByteSlice;
use gix_hash::ObjectId;

use crate::base::env;
use crate::base::error::{IoContext, fail};
use crate::base::path::RepoPath;
use crate::change::hunks::LineDiff;
use crate::change::merge::{Conflict, MAX_MERGED_BYTES, merge};
use crate::change::{Diff, FileVersion, is_binary, neighbours, read_stored};
use crate::disk::{FileKind, blob_id};
use crate::git::Repository;
use crate::git::conversions::{self, Conversions};
use crate::git::program::Git;
use crate::log::contents::Contents;
use crate::receipt::steps;
use crate::{Cancel, OrLog, Result};

/// A larger file may have more lines than a diff has memory for.
const MAX_COMPARED_BYTES: u64 = 1 << 20;
/// How long to look for the shortest diff of a file, when its changed lines are counted.
const COUNT_BUDGET: Duration = Duration::from_millis(200);

/// What is at a path in the end, or why the steps cannot be made to it.
pub type Outcome = std::result::Result<Option<FileVersion>, Conflict>;

pub struct Merger<'a> {
    repository: &'a Repository,
    contents: &'a Contents,
    converts_line_endings: bool,
    /// The files that git runs through a filter, or re-encodes.
    pub filtered: BTreeSet<RepoPath>,
}

impl<'a> Merger<'a> {
    pub fn new(
        repository: &'a Repository,
        contents: &'a Contents,
        paths: &[&RepoPath],
    ) -> Result<Self> {
        Ok(Self {
            repository,
            contents,
            converts_line_endings: Conversions::around(repository, paths.iter().copied())
                .line_endings,
            filtered: conversions::filtered(repository, paths)?,
        })
    }

    /// Makes `steps`, oldest first, to git's version `current`. Those that it holds already change nothing.
    pub fn apply(
        &self,
        path: &RepoPath,
        steps: &[Diff<FileVersion>],
        current: Option<FileVersion>,
    ) -> Result<Outcome> {
        // Git leaves the line endings alone in a file that it holds with CR LF.
        let converts_line_endings = self.converts_line_endings
            && current
                .and_then(|current| self.read(current.id, MAX_MERGED_BYTES).ok())
                .is_none_or(|bytes| !bytes.contains_str("\r\n"));
        let convert = |side: Option<FileVersion>| {
            side.map(|side| self.convert(path, side, converts_line_endings))
                .transpose()
        };
        let steps: Vec<Diff<FileVersion>> = steps
            .iter()
            .map(|step| Ok(Diff::new(convert(step.before)?, convert(step.after)?)))
            .collect::<Result<_>>()?;
        let held = steps.iter().rposition(|step| step.after == current);
        let steps = &steps[held.map_or(0, |last| last + 1)..];
        let on_disk = match steps {
            [] => None,
            [only] if only.before == current => None,
            [.., last] => last.after.and_then(|after| self.on_disk(path, after.kind)),
        };
        Ok(self.apply_steps(steps, current, convert(on_disk)?))
    }

    /// Takes one step at a time, since `current` may hold the first few. A step that conflicts is joined
    /// with those after it, which may have taken the conflicting part back.
    fn apply_steps(
        &self,
        mut steps: &[Diff<FileVersion>],
        mut current: Option<FileVersion>,
        on_disk: Option<FileVersion>,
    ) -> Outcome {
        while !steps.is_empty() {
            let (mut run, mut taken) = (Vec::new(), 0);
            current = loop {
                run.push(steps[taken].map(Into::into));
                run = steps::join(run, self.contents);
                taken += 1;
                let outcome = run.iter().try_fold(current, |current, diff| {
                    self.apply_one(
                        diff.kept().ok_or(Conflict::MissingContent)?,
                        current,
                        on_disk,
                    )
                });
                if outcome.is_ok() || taken == steps.len() {
                    break outcome?;
                }
            };
            steps = &steps[taken..];
        }
        Ok(current)
    }

    /// If the file `on_disk` holds the whole change, the change is taken as the difference that it makes
    /// there. Only that file tells the order of its lines and those that git has gained at the same place.
    fn apply_one(
        &self,
        diff: Diff<FileVersion>,
        current: Option<FileVersion>,
        on_disk: Option<FileVersion>,
    ) -> Outcome {
        let without = on_disk.and_then(|_| self.merge(diff.reversed(), on_disk).ok());
        let as_on_disk = without
            .map(|without| Diff::new(without, on_disk))
            .filter(|found| {
                self.counts(*found)
                    .is_some_and(|counts| Some(counts) == self.counts(diff) && counts != (0, 0))
            });
        if let Some(Ok(version)) = as_on_disk.map(|diff| self.merge(diff, current)) {
            return Ok(version);
        }
        // Lines that git holds already conflict with themselves where they are next to uncommitted ones.
        let anew = || {
            self.merge(diff, self.merge(diff.reversed(), current).ok()?)
                .ok()
        };
        let merged = self
            .merge(diff, current)
            .or_else(|conflict| anew().ok_or(conflict))?;
        // The change does not build on the uncommitted lines around it, so they only tell its place.
        let in_order = || {
            let [base, ours, theirs] = [as_on_disk?.before, current, on_disk]
                .map(|side| self.read(side?.id, MAX_COMPARED_BYTES).ok());
            let bytes = neighbours::merge_keeping_insertions(&base?, &ours?, &theirs?)?;
            let id = self.store(&bytes).or_log("storing a merged file")?;
            Some(FileVersion { id, ..merged? })
        };
        Ok(in_order().or(merged))
    }

    fn merge(&self, diff: Diff<FileVersion>, current: Option<FileVersion>) -> Outcome {
        let merged = merge(diff, current, |id, limit| self.read(id, limit))?;
        if let Some(conflict) = merged.marked {
            return Err(conflict);
        }
        if let Some(bytes) = &merged.bytes {
            self.store(bytes)
                .or_log("storing a merged file")
                .ok_or(Conflict::MissingContent)?;
        }
        Ok(merged.version)
    }

    /// How many lines a change adds and how many it removes, unless the file is binary or very large.
    pub fn counts(&self, diff: Diff<FileVersion>) -> Option<(u64, u64)> {
        let read = |side: Option<FileVersion>| match side {
            Some(side) => self
                .read(side.id, MAX_COMPARED_BYTES)
                .ok()
                .filter(|bytes| !is_binary(bytes)),
            None => Some(Vec::new()),
        };
        let (old, new) = (read(diff.before)?, read(diff.after)?);
        Some(LineDiff::new(&old, &new, Instant::now() + COUNT_BUDGET).counts())
    }

    /// Reads a content from the store or from git, unless it is larger than `limit`.
    fn read(&self, id: ObjectId, limit: u64) -> Result<Vec<u8>> {
        if self.contents.blobs.path(id).exists() {
            return read_stored(&self.contents.blobs, id, limit);
        }
        match self.repository.objects.read_within(id, limit)? {
            Some(bytes) => Ok(bytes),
            None => fail!(Limit, "it is too large"),
        }
    }

    fn store(&self, bytes: &[u8]) -> Result<ObjectId> {
        let id = blob_id(self.repository.hash, bytes);
        self.contents.blobs.put(id, bytes, u64::MAX).map(|_| id)
    }

    /// The file in the work tree, if it is one that can be merged.
    fn on_disk(&self, path: &RepoPath, kind: FileKind) -> Option<FileVersion> {
        let file = path.under(&self.repository.root);
        let found = file.symlink_metadata().ok()?;
        let bytes =
            (found.is_file() && found.len() <= MAX_MERGED_BYTES).then(|| fs::read(&file))?;
        let id = bytes.on("read", &file).and_then(|bytes| self.store(&bytes));
        Some(in_git(kind, id.or_log("reading a file to commit")?))
    }

    /// A version as git would store it. Nothing is written to the repository's objects.
    fn convert(
        &self,
        path: &RepoPath,
        version: FileVersion,
        converts_line_endings: bool,
    ) -> Result<FileVersion> {
        let kind = match version.kind {
            FileKind::Executable if !self.repository.settings.file_mode => FileKind::File,
            kind => kind,
        };
        let (is_filtered, blobs) = (self.filtered.contains(path), &self.contents.blobs);
        // A version that is not in the store is one of git's own.
        let may_differ = (is_filtered || converts_line_endings)
            && !version.is_symlink()
            && blobs.path(version.id).exists();
        let bytes = may_differ.then(|| blobs.read(version.id)).transpose()?;
        let Some(bytes) = bytes.filter(|bytes| is_filtered || bytes.contains(&b'\r')) else {
            return Ok(in_git(kind, version.id));
        };
        let objects = tempfile::tempdir().on("create a folder in", env::temp_dir())?;
        let git = || Git::at(&self.repository.root).env("GIT_OBJECT_DIRECTORY", objects.path());
        let id = git()
            .args(["hash-object", "-w", "--stdin", "--path"])
            .args([path.under(Path::new(""))])
            .input(bytes)
            .run(&Cancel::default())?;
        let converted = git()
            .args(["cat-file", "blob", &id.trim().to_str_lossy()])
            .run(&Cancel::default())?;
        Ok(in_git(kind, self.store(&converted)?))
    }
}

/// A version with only the permissions that git records.
pub fn in_git(kind: FileKind, id: ObjectId) -> FileVersion {
    let mode = match kind {
        FileKind::Symlink => 0o777,
        FileKind::Executable => 0o755,
        _ => 0o644,
    };
    FileVersion { kind, mode, id }
}
