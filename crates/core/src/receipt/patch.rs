//! One file's change as a patch that `git apply` accepts.

use bstr::ByteSlice;
use gix_hash::Kind;

use super::version::Version;
use crate::Result;
use crate::base::path::RepoPath;
use crate::disk::FileKind;
use crate::git::program::quote;

/// One side of a change: no file, or a version and its bytes.
pub type Side<'a> = Option<(Version, &'a [u8])>;

#[derive(Default)]
pub struct FilePatch {
    pub text: Vec<u8>,
    pub lines_added: u64,
    pub lines_removed: u64,
}

pub fn file_patch(path: &RepoPath, before: Side, after: Side, hash: Kind) -> Result<FilePatch> {
    let mut patch = FilePatch::default();
    match before.zip(after) {
        // Git writes a change of type as a deletion and a creation.
        Some(((old, _), (new, _))) if old.is_symlink() != new.is_symlink() => {
            patch.add(path, before, None, hash)?;
            patch.add(path, None, after, hash)?;
        }
        _ => patch.add(path, before, after, hash)?,
    }
    Ok(patch)
}

impl FilePatch {
    fn add(&mut self, path: &RepoPath, before: Side, after: Side, hash: Kind) -> Result<()> {
        let [old_name, new_name] =
            ["a/", "b/"].map(|side| name(&[side.as_bytes(), path.bytes()].concat()));
        let [old_id, new_id] = [before, after].map(|side| {
            side.and_then(|(version, _)| version.id)
                .unwrap_or(hash.null())
        });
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

        // libgit2 makes the hunks; its header knows nothing of modes or of the repository's hash.
        let [old, new] = [before, after].map(|side| side.map_or(&[][..], |(_, bytes)| bytes));
        let mut diff = git2::Patch::from_buffers(
            old,
            None,
            new,
            None,
            Some(git2::DiffOptions::new().show_binary(true)),
        )?;
        let (_, added, removed) = diff.line_stats()?;
        (self.lines_added, self.lines_removed) = (
            self.lines_added + added as u64,
            self.lines_removed + removed as u64,
        );
        let text = diff.to_buf()?;
        if diff.num_hunks() > 0 {
            let [from, to] = [(before, old_name), (after, new_name)]
                .map(|(side, name)| side.map_or("/dev/null".into(), |_| name));
            self.text.extend(format!("--- {from}\n+++ {to}").bytes());
        } else {
            self.text.pop();
        }
        let body = text.find(if diff.num_hunks() > 0 {
            "\n@@ "
        } else {
            "\nGIT binary patch\n"
        });
        self.text
            .extend_from_slice(body.map_or(b"\n", |start| &text[start..]));
        Ok(())
    }
}

fn mode(kind: FileKind) -> &'static str {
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
