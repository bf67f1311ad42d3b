//! One file's change as a patch that `git apply` accepts.

use std::time::Instant;

use bstr::ByteSlice;
use gix_hash::Kind;
use similar::{Algorithm, DiffOp, DiffTag};

use super::FileVersion;
use crate::Result;
use crate::base::path::RepoPath;
use crate::disk::FileKind;
use crate::git::program::quote;

const CONTEXT_LINES: usize = 3;
/// Git takes a file for binary if a zero byte comes this early.
const SNIFFED_BYTES: usize = 8000;
/// Making a binary patch has no time limit of its own.
const MAX_BINARY_BYTES: usize = 4 << 20;

/// One side of a change: no file, or a version and its bytes.
pub type Side<'a> = Option<(FileVersion, &'a [u8])>;

#[derive(Default)]
pub struct FilePatch {
    pub text: Vec<u8>,
    pub lines_added: u64,
    pub lines_removed: u64,
}

/// Whether a file is too large for the binary patch that it would need.
pub fn is_too_large(before: &[u8], after: &[u8]) -> bool {
    (is_binary(before) || is_binary(after)) && before.len().max(after.len()) > MAX_BINARY_BYTES
}

pub fn is_binary(bytes: &[u8]) -> bool {
    bytes[..bytes.len().min(SNIFFED_BYTES)].contains(&0)
}

/// After `deadline`, the patch is still right, but may replace lines that a shorter one would keep.
pub fn file_patch(
    path: &RepoPath,
    before: Side,
    after: Side,
    deadline: Instant,
) -> Result<FilePatch> {
    let mut patch = FilePatch::default();
    match before.zip(after) {
        // Git writes a change of type as a deletion and a creation.
        Some(((old, _), (new, _))) if old.is_symlink() != new.is_symlink() => {
            patch.add(path, before, None, deadline)?;
            patch.add(path, None, after, deadline)?;
        }
        _ => patch.add(path, before, after, deadline)?,
    }
    Ok(patch)
}

impl FilePatch {
    fn add(&mut self, path: &RepoPath, before: Side, after: Side, deadline: Instant) -> Result<()> {
        let hash = before
            .or(after)
            .map(|(version, _)| version.id)
            .map_or(Kind::Sha1, |id| id.kind());
        let [old_name, new_name] =
            ["a/", "b/"].map(|side| name(&[side.as_bytes(), path.bytes()].concat()));
        let [old_id, new_id] =
            [before, after].map(|side| side.map(|(version, _)| version.id).unwrap_or(hash.null()));
        let modes = match [before, after].map(|side| side.map(|(version, _)| mode(version.kind))) {
            [None, Some(new)] => format!("new file mode {new}\n"),
            [Some(old), None] => format!("deleted file mode {old}\n"),
            [Some(old), Some(new)] if old != new => format!("old mode {old}\nnew mode {new}\n"),
            // Git cannot express permissions other than the executable bit.
            _ if old_id == new_id => return Ok(()),
            _ => String::new(),
        };
        self.text
            .extend(format!("diff --git {old_name} {new_name}\n{modes}").bytes());
        if old_id == new_id {
            return Ok(());
        }
        let same_mode = after
            .filter(|_| modes.is_empty())
            .map(|(version, _)| format!(" {}", mode(version.kind)));
        self.text.extend(
            format!(
                "index {old_id}..{new_id}{}\n",
                same_mode.unwrap_or_default()
            )
            .bytes(),
        );

        let [old, new] = [before, after].map(|side| side.map_or(&[][..], |(_, bytes)| bytes));
        if is_binary(old) || is_binary(new) {
            return self.add_binary(old, new);
        }
        if old != new {
            let [from, to] = [(before, old_name), (after, new_name)]
                .map(|(side, name)| side.map_or("/dev/null".into(), |_| name));
            self.text.extend(format!("--- {from}\n+++ {to}\n").bytes());
            self.add_hunks(old, new, deadline);
        }
        Ok(())
    }

    /// libgit2 encodes the content. Its header knows nothing of modes or of the repository's hash.
    fn add_binary(&mut self, old: &[u8], new: &[u8]) -> Result<()> {
        let mut options = git2::DiffOptions::new();
        let text = git2::Patch::from_buffers(
            old,
            None,
            new,
            None,
            Some(options.force_binary(true).show_binary(true)),
        )?
        .to_buf()?;
        self.text.extend_from_slice(
            text.find("GIT binary patch\n")
                .map_or(&[][..], |start| &text[start..]),
        );
        Ok(())
    }

    pub fn add_hunks(&mut self, old: &[u8], new: &[u8], deadline: Instant) {
        let [old, new] = [old, new].map(|text| text.lines_with_terminator().collect::<Vec<_>>());
        // Most changes to a large file are small, and the lines around them need no diff.
        let same_start = old
            .iter()
            .zip(&new)
            .take_while(|(left, right)| left == right)
            .count();
        let same_end = old[same_start..]
            .iter()
            .rev()
            .zip(new[same_start..].iter().rev())
            .take_while(|(left, right)| left == right)
            .count();
        let [skipped, dropped] =
            [same_start, same_end].map(|lines| lines.saturating_sub(CONTEXT_LINES));
        let [old_end, new_end] = [old.len() - same_end, new.len() - same_end];
        let middle = similar::capture_diff_deadline(
            Algorithm::Myers,
            &old,
            same_start..old_end,
            &new,
            same_start..new_end,
            Some(deadline),
        );
        let context = |old_index, new_index, len| {
            (len > 0).then_some(DiffOp::Equal {
                old_index,
                new_index,
                len,
            })
        };
        let operations = context(skipped, skipped, same_start - skipped)
            .into_iter()
            .chain(middle)
            .chain(context(old_end, new_end, same_end - dropped));

        for hunk in similar::group_diff_ops(operations.collect(), CONTEXT_LINES) {
            let old_lines = hunk
                .iter()
                .map(|operation| operation.old_range().len())
                .sum();
            let new_lines = hunk
                .iter()
                .map(|operation| operation.new_range().len())
                .sum();
            let [from, to] = [
                (hunk[0].old_range().start, old_lines),
                (hunk[0].new_range().start, new_lines),
            ]
            .map(hunk_range);
            self.text.extend(format!("@@ -{from} +{to} @@\n").bytes());
            for (tag, old_range, new_range) in hunk.iter().map(DiffOp::as_tag_tuple) {
                if tag == DiffTag::Equal {
                    self.add_lines(b' ', &old[old_range]);
                    continue;
                }
                self.lines_removed += old_range.len() as u64;
                self.lines_added += new_range.len() as u64;
                self.add_lines(b'-', &old[old_range]);
                self.add_lines(b'+', &new[new_range]);
            }
        }
    }

    fn add_lines(&mut self, sign: u8, lines: &[&[u8]]) {
        for line in lines {
            self.text.push(sign);
            self.text.extend_from_slice(line);
            if !line.ends_with(b"\n") {
                self.text
                    .extend_from_slice(b"\n\\ No newline at end of file\n");
            }
        }
    }
}

fn hunk_range((start, lines): (usize, usize)) -> String {
    match lines {
        0 => format!("{start},0"),
        1 => format!("{}", start + 1),
        _ => format!("{},{lines}", start + 1),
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
