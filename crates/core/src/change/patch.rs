//! The patch writer: changes as a patch that `git apply` accepts.
//!
//! It decides for each file whether its content may be shown. Diffs on screen, conflict text and the
//! commits behind `proposalRef` show only the files that the patch holds.

use std::io::{self, Write};
use std::time::{Duration, Instant};

use bstr::ByteSlice;
use rayon::prelude::*;

use super::hunks::{DiffLineKind, LineDiff, MAX_LINES};
use super::privacy::{Privacy, Private, Subject};
use super::{Diff, FileVersion, count_lines, is_binary, read_stored};
use crate::base::debug_log::log_error;
use crate::base::path::{self, RepoPath};
use crate::disk::FileKind;
use crate::git::program::quote;
use crate::store::blobs::Blobs;
use crate::{Code, Result};

/// The largest file that a patch holds, however much the store may keep.
const MAX_TEXT_BYTES: u64 = 32 << 20;
/// Making a binary patch has no time limit of its own.
const MAX_BINARY_BYTES: usize = 4 << 20;
/// How long to look for the shortest diff of one file, and of all.
const FILE_BUDGET: Duration = Duration::from_millis(200);
const PATCH_BUDGET: Duration = Duration::from_secs(1);
/// Files are diffed in batches, on at most four threads, so that memory does not grow with their number.
const BATCH_FILES: usize = 64;
const BATCH_BYTES: u64 = 64 << 20;

/// Why a patch leaves a file out.
#[derive(Debug, Clone, Copy, PartialEq, thiserror::Error)]
pub enum Omission {
    #[error(transparent)]
    Private(#[from] Private),
    #[error("it is too large for a patch")]
    TooLarge,
    #[error("it is a binary file of more than 4 MiB")]
    LargeBinary,
    #[error("there was no room within receipts.maxTotalBytes")]
    NoRoom,
    #[error("its stored content is missing or damaged")]
    Unreadable,
}

impl Omission {
    /// Whether the file may still be committed. What git stores of a filtered file is up to the filter.
    pub fn allows_commit(self) -> bool {
        !matches!(self, Self::Private(why) if why != Private::Filtered)
    }
}

/// What a patch holds of one file.
#[derive(Default)]
pub struct Patched {
    pub lines_added: u64,
    pub lines_removed: u64,
    pub omitted: Option<Omission>,
    text: Vec<u8>,
}

pub struct PatchWriter<'a> {
    pub blobs: &'a Blobs,
    pub privacy: &'a Privacy,
    pub max_file_bytes: u64,
    /// Tells whether so many more bytes may be written.
    pub has_room: &'a dyn Fn(u64) -> bool,
}

impl PatchWriter<'_> {
    /// Writes the patch of `files`, and says for each what it holds.
    pub fn write(&self, files: &[Subject], out: &mut dyn Write) -> io::Result<Vec<Patched>> {
        let (blobs, deadline) = (self.blobs, Instant::now() + PATCH_BUDGET);
        let (judge, limit) = (
            self.privacy.judge(files, blobs),
            self.max_file_bytes.min(MAX_TEXT_BYTES),
        );
        let patch_one = |file: &Subject| {
            judge.by_name(file)?;
            let (old, new) = (
                read(blobs, file.diff.before, limit)?,
                read(blobs, file.diff.after, limit)?,
            );
            judge.by_content(file, &old, &new)?;
            file_patch(
                file.path,
                file.diff,
                &old,
                &new,
                deadline.min(Instant::now() + FILE_BUDGET),
            )
        };
        let size = |file: &Subject| {
            let stored = file
                .diff
                .sides()
                .filter_map(|side| blobs.path(side.id).metadata().ok());
            stored.map(|found| found.len().min(limit)).sum::<u64>()
        };
        let mut patched = Vec::new();
        while patched.len() < files.len() {
            let (rest, mut bytes) = (&files[patched.len()..], 0);
            let fitting = rest.iter().take(BATCH_FILES).take_while(|file| {
                bytes += size(file);
                bytes <= BATCH_BYTES
            });
            let batch = &rest[..fitting.count().max(1)];
            let results = batch
                .par_iter()
                .with_min_len(BATCH_FILES / 4)
                .map(patch_one);
            let results: Vec<std::result::Result<Patched, Omission>> = results.collect();
            let all_fit = (self.has_room)(
                results
                    .iter()
                    .flatten()
                    .map(|one| one.text.len() as u64)
                    .sum(),
            );
            for (file, result) in batch.iter().zip(results) {
                let mut one = result.unwrap_or_else(|why| Patched {
                    omitted: Some(why),
                    ..Patched::default()
                });
                let text = std::mem::take(&mut one.text);
                if !all_fit && !(self.has_room)(text.len() as u64) {
                    one.omitted.get_or_insert(Omission::NoRoom);
                }
                match one.omitted {
                    Some(why) => writeln!(
                        out,
                        "# {} is left out: {why}",
                        path::word(&file.path.to_string())
                    )?,
                    None => out.write_all(&text)?,
                }
                patched.push(one);
            }
        }
        Ok(patched)
    }
}

/// The patch of a file that a [`PatchWriter`] has already let through. It is empty if its content is gone.
pub fn of_public_file(path: &RepoPath, diff: Diff<FileVersion>, blobs: &Blobs) -> Vec<u8> {
    let side = |version| read(blobs, version, MAX_TEXT_BYTES);
    let patch = || {
        file_patch(
            path,
            diff,
            &side(diff.before)?,
            &side(diff.after)?,
            Instant::now() + FILE_BUDGET,
        )
    };
    patch().map(|patched| patched.text).unwrap_or_default()
}

/// The bytes of one side, which are empty for no file.
fn read(
    blobs: &Blobs,
    side: Option<FileVersion>,
    limit: u64,
) -> std::result::Result<Vec<u8>, Omission> {
    let read = side.map_or(Ok(Vec::new()), |side| read_stored(blobs, side.id, limit));
    read.map_err(|error| {
        log_error("reading a file for a patch", &error);
        if error.code == Code::Limit {
            Omission::TooLarge
        } else {
            Omission::Unreadable
        }
    })
}

fn file_patch(
    path: &RepoPath,
    diff: Diff<FileVersion>,
    old: &[u8],
    new: &[u8],
    deadline: Instant,
) -> std::result::Result<Patched, Omission> {
    match is_binary(old) || is_binary(new) {
        true if old.len().max(new.len()) > MAX_BINARY_BYTES => return Err(Omission::LargeBinary),
        false if count_lines(old).max(count_lines(new)) > MAX_LINES => {
            return Err(Omission::TooLarge);
        }
        _ => {}
    }
    let mut patch = Patched::default();
    let added = match (diff.before, diff.after) {
        // Git writes a change of type as a deletion and a creation.
        (Some(before), Some(after)) if before.is_symlink() != after.is_symlink() => patch
            .add(path, Diff::new(diff.before, None), old, &[], deadline)
            .and_then(|()| patch.add(path, Diff::new(None, diff.after), &[], new, deadline)),
        _ => patch.add(path, diff, old, new, deadline),
    };
    added.map(|()| patch).map_err(|_| Omission::Unreadable)
}

impl Patched {
    fn add(
        &mut self,
        path: &RepoPath,
        diff: Diff<FileVersion>,
        old: &[u8],
        new: &[u8],
        deadline: Instant,
    ) -> Result<()> {
        let sides = [diff.before, diff.after];
        let [old_name, new_name] =
            ["a/", "b/"].map(|side| name(&[side.as_bytes(), path.bytes()].concat()));
        let [old_id, new_id] = sides.map(|side| side.map_or(diff.hash().null(), |side| side.id));
        let (modes, same_mode) = match sides.map(|side| side.map(|side| mode(side.kind))) {
            [None, Some(new)] => (format!("new file mode {new}\n"), String::new()),
            [Some(old), None] => (format!("deleted file mode {old}\n"), String::new()),
            [Some(old), Some(new)] if old != new => {
                (format!("old mode {old}\nnew mode {new}\n"), String::new())
            }
            [Some(same), _] if old_id != new_id => (String::new(), format!(" {same}")),
            // Git cannot express permissions other than the executable bit.
            _ => return Ok(()),
        };
        self.push(format!("diff --git {old_name} {new_name}\n{modes}"));
        if old_id == new_id {
            return Ok(());
        }
        self.push(format!("index {old_id}..{new_id}{same_mode}\n"));
        if is_binary(old) || is_binary(new) {
            return self.add_binary(old, new);
        }
        if old != new {
            let [from, to] = [(diff.before, old_name), (diff.after, new_name)]
                .map(|(side, name)| side.map_or("/dev/null".into(), |_| name));
            self.push(format!("--- {from}\n+++ {to}\n"));
            self.add_hunks(&LineDiff::new(old, new, deadline));
        }
        Ok(())
    }

    /// libgit2 encodes the content. Its header knows nothing of modes or of the repository's hash.
    fn add_binary(&mut self, old: &[u8], new: &[u8]) -> Result<()> {
        let mut options = git2::DiffOptions::new();
        options.force_binary(true).show_binary(true);
        let text = git2::Patch::from_buffers(old, None, new, None, Some(&mut options))?.to_buf()?;
        self.push(&text[text.find("GIT binary patch\n").unwrap_or(text.len())..]);
        Ok(())
    }

    fn add_hunks(&mut self, diff: &LineDiff) {
        let (added, removed) = diff.counts();
        self.lines_added += added;
        self.lines_removed += removed;
        for (hunk, lines) in diff.hunks() {
            self.push(hunk.header() + "\n");
            for line in lines {
                self.push(match line.kind {
                    DiffLineKind::Context => " ",
                    DiffLineKind::Added => "+",
                    DiffLineKind::Removed => "-",
                });
                self.push(line.text);
                if !line.text.ends_with(b"\n") {
                    self.push("\n\\ No newline at end of file\n");
                }
            }
        }
    }

    fn push(&mut self, text: impl AsRef<[u8]>) {
        self.text.extend_from_slice(text.as_ref());
    }
}

/// The mode that git gives a file of this kind.
pub fn mode(kind: FileKind) -> &'static str {
    match kind {
        FileKind::Symlink => "120000",
        FileKind::Executable => "100755",
        _ => "100644",
    }
}

fn name(path: &[u8]) -> String {
    let is_plain = |text: &&str| {
        !text.contains(|found: char| {
            found.is_whitespace() || found.is_control() || matches!(found, '"' | '\\')
        })
    };
    path.to_str()
        .ok()
        .filter(is_plain)
        .map_or_else(|| quote(path), String::from)
}
