//! A git folder of its own for each repository in a workspace.
//!
//! It is a copy of the user's, so refs, config, hooks and a filter's keys are as at home. It lacks
//! the stash and the other worktrees, and borrows the objects through `objects/info/alternates`,
//! where Git LFS looks for its own too. Its reflogs begin empty, so that they tell what the task did.

use std::collections::BTreeMap;
use std::fs;
use std::io::{BufWriter, Write};
use std::path::Path;

use bstr::ByteSlice;

use super::git_files::GitFiles;
use super::kept_objects;
use crate::base::error::IoContext;
use crate::base::path::{RepoPath, real_path};
use crate::disk::Stat;
use crate::git::Repository;
use crate::git::program::Git;
use crate::store::files;
use crate::worktree::Checkout;
use crate::{Cancel, Code, Result};

/// Gives the folder `copy` the git state of `repository`. Where the original's `.git` is a file, so
/// is the copy's, and the state goes in `spare`. The objects that it borrows are linked into `kept`.
/// Gives the new git folder.
pub fn create(
    repository: &Repository,
    copy: &Path,
    spare: &Path,
    kept: &Path,
    contents: &mut GitFiles,
) -> Result<std::path::PathBuf> {
    let cancel = contents.cancel;
    let (own, shared) = (
        real_path(&repository.git_dir),
        real_path(&repository.common_dir),
    );
    let entry = copy.join(".git");
    let is_inside = own == shared && repository.root.join(".git").is_dir();
    let common_dir = if is_inside { &entry } else { spare };
    contents.copy(&repository.root, &shared, common_dir)?;
    let objects = shared.join("objects");
    kept_objects::keep(&objects, kept, cancel)?;
    files::write(
        &common_dir.join("objects/info/alternates"),
        &[line("", &objects), line("", kept)].concat(),
    )?;
    files::create_folder(&common_dir.join("objects/pack"))?;

    let mut git_dir = common_dir.to_owned();
    if own != shared {
        git_dir = common_dir
            .join("worktrees")
            .join(own.file_name().unwrap_or("linked".as_ref()));
        contents.copy(&repository.root, &own, &git_dir)?;
        files::write(&git_dir.join("commondir"), b"../..\n")?;
        files::write(&git_dir.join("gitdir"), &line("", &entry))?;
    }
    if !is_inside {
        files::write(&entry, &line("gitdir: ", &git_dir))?;
    }
    for file in [common_dir.join("config"), git_dir.join("config.worktree")] {
        repoint_work_tree(&file, copy)?;
    }
    if !repository_logs_updates(&common_dir.join("config"))? {
        Git::at(copy)
            .args(["config", "core.logAllRefUpdates", "true"])
            .run(cancel)?;
    }
    if ["refs/stash", "reftable"]
        .iter()
        .any(|name| common_dir.join(name).exists())
    {
        Git::at(copy)
            .args(["update-ref", "-d", "refs/stash"])
            .run(cancel)?;
    }
    if common_dir.join("reftable").exists() {
        Git::at(copy)
            .args(["reflog", "expire", "--expire=all", "--all"])
            .run(cancel)?;
    }
    Ok(git_dir)
}

/// Whether this config file turns reflogs on, as `git init` has it do.
fn repository_logs_updates(file: &Path) -> Result<bool> {
    let config = git2::Config::open(file)?;
    Ok(config.get_bool("core.logAllRefUpdates").unwrap_or(false))
}

fn line(prefix: &str, path: &Path) -> Vec<u8> {
    let mut path = path.as_os_str().as_encoded_bytes().to_vec();
    // Git writes these files with `/` everywhere, and looks for `/.git` at the end of one of them.
    if cfg!(windows) {
        path = path.replace("\\", "/");
    }
    [prefix.as_bytes(), &path, b"\n"].concat()
}

/// A submodule's config names its work tree, which must now be the copy.
fn repoint_work_tree(file: &Path, copy: &Path) -> Result<()> {
    if file.exists() {
        let mut config = git2::Config::open(file)?;
        if config.get_entry("core.worktree").is_ok() {
            config.set_str("core.worktree", &copy.to_string_lossy())?;
        }
    }
    Ok(())
}

/// Sets in the copy what the user's settings say only at home, such as an identity under
/// `includeIf "gitdir:~/work/"`.
pub fn carry_conditional_settings(source: &Path, copy: &Path, cancel: &Cancel) -> Result<()> {
    let list = |folder| Git::at(folder).args(["config", "--list", "-z"]).run(cancel);
    let at_home = list(source)?;
    let at_home = last_values(&at_home);
    if !at_home.keys().any(|key| key.starts_with(b"include")) {
        return Ok(());
    }
    let in_copy = list(copy)?;
    let in_copy = last_values(&in_copy);
    for (key, value) in at_home {
        if in_copy.get(key) != Some(&value)
            && key != b"core.worktree"
            && !key.starts_with(b"include")
        {
            let setting = [key, value].map(<[u8]>::to_os_str_lossy);
            Git::at(copy)
                .args(["config", "--add", "--"])
                .args(setting)
                .run(cancel)?;
        }
    }
    Ok(())
}

fn last_values(listed: &[u8]) -> BTreeMap<&[u8], &[u8]> {
    let pairs = listed.split_str("\0");
    pairs
        .map(|pair| pair.split_once_str("\n").unwrap_or((pair, b"true")))
        .collect()
}

/// Writes the index with the copies' stat data, for the files that it vouches for at home. Otherwise
/// the first `git status` would read every file and run every filter. `stats` gives a file's stat
/// data at home and in the workspace.
pub fn refresh_index(
    checkout: &Checkout,
    git_dir: &Path,
    stats: impl Fn(&RepoPath) -> Option<(Stat, Stat)>,
) -> Result<()> {
    let (index, file) = (&checkout.index, git_dir.join("index"));
    let mut state = index.state.clone();
    if state.entries().is_empty() {
        return Ok(());
    }
    for (entry, original) in state.entries_mut().iter_mut().zip(index.state.entries()) {
        let found = stats(&checkout.prefix.join(index.path(original)));
        match found.filter(|(at_home, _)| index.vouches_for(original, at_home)) {
            Some((_, copy)) => {
                entry.stat.mtime = copy.modified.in_index();
                entry.stat.ctime = copy.changed.in_index();
                (entry.stat.ino, entry.stat.size) = (copy.inode as u32, copy.size as u32);
            }
            None => entry.stat.mtime = Default::default(),
        }
    }
    let options = gix_index::write::Options {
        extensions: gix_index::write::Extensions::Given {
            tree_cache: true,
            untracked_cache: false,
            end_of_index_entry: false,
        },
        ..Default::default()
    };
    let mut out = BufWriter::new(fs::File::create(&file).on("write", &file)?);
    gix_index::File::from_state(state, &file)
        .write_to(&mut out, options)
        .map_err(|error| Code::Io.error(format!("cannot write {}: {error}", file.display())))?;
    out.flush().on("write", &file)
}
