//! Removes a worktree without waiting for its files to be deleted.
//!
//! The folder is renamed to a hidden sibling, and git removes its record of a worktree that is gone. A note in
//! Pi's agent folder names the sibling until it is deleted, so that the next Pi finishes what this one could not.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use bstr::ByteSlice;

use super::Environment;
use crate::base::error::{IoContext, fail};
use crate::base::json::{apply, record};
use crate::git::Repository;
use crate::store::files::{self, Lock};
use crate::workspace::remove_tree;
use crate::{Cancel, OrLog, Result};

const NOTES: &str = "removed-worktrees";
const NOTE_VERSION: u32 = 1;
/// How the name of every renamed folder starts. No other folder is deleted, whatever a note says.
const PREFIX: &str = ".pi-removed-";
/// Held from the writing of a note until the rename can no longer be taken back.
const LOCK: &str = "lock";
const LOCK_PATIENCE: Duration = Duration::from_millis(200);

#[apply(record)]
struct Note {
    version: u32,
    folder: PathBuf,
}

/// Does what `git worktree remove --force <worktree>` does in `cwd`. After an error the worktree is as it was.
pub fn remove_worktree(
    agent_dir: &Path,
    cwd: &Path,
    worktree: &Path,
    environment: &Environment,
) -> Result<()> {
    let root = removable_root(cwd, worktree)?;
    let (notes, id) = (files::prepare(agent_dir, NOTES)?, files::new_id());
    let Some(_lock) = Lock::exclusive_within(&notes.join(LOCK), LOCK_PATIENCE)? else {
        fail!(Conflict, "another process is removing a worktree");
    };
    let folder = root.with_file_name(format!("{PREFIX}{id}"));
    let note_file = notes.join(id + ".json");
    let note = Note {
        version: NOTE_VERSION,
        folder: folder.clone(),
    };
    files::save(&note_file, &note)?;

    let removed = fs::rename(&root, &folder)
        .on("rename", &root)
        .and_then(|()| {
            let git = environment.git(cwd).args(["worktree", "remove", "--force"]);
            git.args([&root]).run(&Cancel::default()).inspect_err(|_| {
                fs::rename(&folder, &root).or_log("putting a worktree back");
            })
        });
    if let Err(error) = removed {
        fs::remove_file(&note_file).or_log("removing the note of a worktree");
        return Err(error);
    }
    // A runner or `pi --print` exits at once, and a process of its own outlasts that.
    let deleter = start_deleter(&folder);
    in_background(move || {
        if let Some(mut deleter) = deleter {
            deleter.wait().or_log("waiting for rm");
        }
        delete(&note_file, &folder);
    });
    Ok(())
}

/// Starts deleting the renamed folders that earlier processes left.
pub fn empty_trash(agent_dir: &Path) {
    let notes = files::folder(agent_dir, NOTES);
    if notes.exists() {
        in_background(move || {
            for (note_file, note) in settled_notes(&notes) {
                delete(&note_file, &note.folder);
            }
        });
    }
}

/// The real path of `worktree`, if git would remove it. Git makes these checks only of a folder that is there.
fn removable_root(cwd: &Path, worktree: &Path) -> Result<PathBuf> {
    let real = |path: &Path| dunce::canonicalize(path).on("open", path);
    let cancel = &Cancel::default();
    let (owner, linked) = (
        Repository::discover(cwd, cancel)?,
        Repository::discover(worktree, cancel)?,
    );
    let back_link = linked.git_dir.join("gitdir");
    let registered = fs::read(&back_link).on("read", &back_link)?;
    let registered = linked.git_dir.join(registered.trim_end().to_path_lossy());
    let is_removable = worktree.is_absolute()
        && !worktree.is_symlink()
        && real(worktree)? == linked.root
        && real(&registered)? == linked.root.join(".git")
        && real(&owner.common_dir)? == real(&linked.common_dir)?
        && !owner.root.starts_with(&linked.root)
        && !linked.git_dir.join("locked").exists()
        // A note could not name any other.
        && linked.root.to_str().is_some();
    if !is_removable {
        fail!(Refused, "git might not remove {}", worktree.display());
    }
    Ok(linked.root)
}

/// The notes of removals that are not under way.
fn settled_notes(notes: &Path) -> Vec<(PathBuf, Note)> {
    let lock = Lock::exclusive_within(&notes.join(LOCK), LOCK_PATIENCE);
    let Some(_lock) = lock.or_log("locking the notes of worktrees").flatten() else {
        return Vec::new();
    };
    let read = |file: PathBuf| {
        let note = files::load(&file, NOTE_VERSION).or_log("reading the note of a worktree")??;
        Some((file, note))
    };
    let is_note = |file: &PathBuf| file.extension().is_some_and(|ending| ending == "json");
    files::entries(notes)
        .into_iter()
        .filter(is_note)
        .filter_map(read)
        .collect()
}

fn delete(note_file: &Path, folder: &Path) {
    let name = folder.file_name().and_then(|name| name.to_str());
    if folder.is_absolute() && name.is_some_and(|name| name.starts_with(PREFIX)) {
        remove_tree(folder);
        if !folder.exists() {
            fs::remove_file(note_file).or_log("removing the note of a worktree");
        }
    }
}

#[cfg(unix)]
fn start_deleter(folder: &Path) -> Option<std::process::Child> {
    use std::os::unix::process::CommandExt;
    use std::process::{Command, Stdio};

    let mut rm = Command::new("/bin/rm");
    rm.arg("-rf").arg(folder).env_clear().current_dir("/");
    rm.stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(Stdio::null());
    rm.process_group(0).spawn().or_log("starting rm")
}

#[cfg(not(unix))]
fn start_deleter(_folder: &Path) -> Option<std::process::Child> {
    None
}

/// Runs `work` on a thread that nothing waits for.
fn in_background(work: impl FnOnce() + Send + 'static) {
    let thread = std::thread::Builder::new().name("worktree-trash".into());
    thread.spawn(work).or_log("starting to delete a worktree");
}
