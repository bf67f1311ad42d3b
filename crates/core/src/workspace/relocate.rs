//! Installers write the project's absolute path into a few of their files. Left alone, those would
//! run the user's code from a workspace, so their copies get the workspace's path.
//!
//! | Files | Hold |
//! |---|---|
//! | `bin/*` and `Scripts/*` of a Python virtual environment | Its interpreter's path, and `VIRTUAL_ENV` |
//! | `*.pth`, `*.egg-link` and `_*.py` at the top of its `site-packages` | The sources of editable installs |
//! | `node_modules/.bin/*` | pnpm's `NODE_PATH` |

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use bstr::ByteSlice;
use rayon::prelude::*;

use super::listing::Item;
use crate::Result;
use crate::base::error::IoContext;
use crate::base::path::RepoPath;
use crate::disk::{self, Folder, read_bytes};

const MAX_SCRIPT_BYTES: u64 = 1 << 20;

/// Rewrites those of the ignored `files` that installers have tied to `source`.
pub fn relocate(files: &[Item], source: &Path, copy: &Path) -> Result<()> {
    let markers = files
        .iter()
        .filter(|item| item.path.name() == b"pyvenv.cfg");
    let environments: BTreeSet<&[u8]> = markers
        .map(|item| item.path.folders().next_back().unwrap_or_default())
        .collect();
    files
        .par_iter()
        .filter(|item| {
            item.is_ignored && !item.is_symlink && may_hold_root(&item.path, &environments)
        })
        .try_for_each(|item| rewrite(&item.path, source, copy).on("write", item.path.under(copy)))
}

fn may_hold_root(path: &RepoPath, environments: &BTreeSet<&[u8]>) -> bool {
    let (folder, name) = (path.folders().next_back().unwrap_or_default(), path.name());
    let (outer, folder_name) = folder.rsplit_once_str("/").unwrap_or((b"", folder));
    match folder_name {
        b".bin" => outer.ends_with(b"node_modules"),
        b"bin" | b"Scripts" => environments.contains(outer),
        b"site-packages" => {
            name.ends_with(b".pth")
                || name.ends_with(b".egg-link")
                || (name.starts_with(b"_") && name.ends_with(b".py"))
        }
        _ => false,
    }
}

fn rewrite(path: &RepoPath, source: &Path, copy: &Path) -> std::io::Result<()> {
    let holder = Folder::open(copy)?.holder(path)?;
    let read = holder.and_then(|holder| read_bytes(&holder, path.name(), MAX_SCRIPT_BYTES).ok()?);
    let Some((stat, text)) = read.filter(|(_, text)| !text.contains(&0)) else {
        return Ok(());
    };
    let [from, to] = [source, copy].map(|root| root.as_os_str().as_encoded_bytes());
    let rewritten = replace_root(&text, from, to);
    if rewritten == text {
        return Ok(());
    }
    // The file may be read-only, so it is made anew.
    let file = path.under(copy);
    disk::remove_file(&file)?;
    fs::write(&file, rewritten)?;
    disk::set_mode_at(&file, stat.mode)
}

/// Replaces `from` where it is a whole path or the start of one: `/app`, but not in `/app2` or `/src/app`.
fn replace_root(text: &[u8], from: &[u8], to: &[u8]) -> Vec<u8> {
    let is_in_name =
        |byte: &u8| byte.is_ascii_alphanumeric() || !byte.is_ascii() || b"-_.".contains(byte);
    let (mut rewritten, mut done) = (Vec::new(), 0);
    for start in text.find_iter(from) {
        let end = start + from.len();
        if !text[..start].last().is_some_and(is_in_name) && !text.get(end).is_some_and(is_in_name) {
            rewritten.extend_from_slice(&text[done..start]);
            rewritten.extend_from_slice(to);
            done = end;
        }
    }
    rewritten.extend_from_slice(&text[done..]);
    rewritten
}
