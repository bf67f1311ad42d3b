//! Reversing however much of a transaction has happened.
//!
//! Anything can have been done to the tree since a kill, `git clean` included. So the disk decides
//! what is left to do, and a rollback that is itself cut off can be run again.

use std::fmt::{self, Display};
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use itertools::Itertools;

use super::journal::{OpenJournal, RecordSwap, Rename, Swap, exists};
use super::{NewFile, create, inode};
use crate::base::error::IoContext;
use crate::base::path::some_of;
use crate::disk::{self, FileKind};
use crate::store::blobs::{Blobs, id_on_disk};
use crate::store::files;
use crate::{Code, Error, OrLog, Result};

/// How many files a message names.
const LISTED: usize = 5;

/// What became of one file that is not simply as it was.
enum Exception {
    /// Something newer is at its path, so it was put at this one.
    KeptAs(String),
    /// Neither the staging folder nor the store has it.
    Lost(String),
}

/// The files that a rollback could not simply put back.
#[derive(Debug, Default)]
pub struct Exceptions {
    /// The paths at which files now are, because something newer is at their own.
    pub kept_as: Vec<String>,
    /// The files of which no copy was left.
    pub lost: Vec<String>,
}

/// What became of one change that a killed process left half made.
#[derive(Debug)]
pub enum Recovery {
    /// It was reversed, or the attempt failed and will be repeated.
    Attempted {
        /// What the change was, as in "the undo of receipt 7k2m9x4q".
        purpose: String,
        /// The tree that it was made in.
        root: String,
        /// What is not as it was, or why the rollback failed.
        outcome: Result<Exceptions>,
    },
    /// Its journal cannot be read.
    Unreadable(Error),
}

impl Exceptions {
    /// Whether every file is as it was.
    pub fn is_empty(&self) -> bool {
        self.kept_as.is_empty() && self.lost.is_empty()
    }
}

impl Display for Exceptions {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let kinds = [
            (
                &self.kept_as,
                "newer files were in the way of some, which are now at",
            ),
            (&self.lost, "there was no copy left of"),
        ];
        let found = kinds.iter().filter(|(names, _)| !names.is_empty());
        let mut phrases = found.map(|(names, what)| format!("{what} {}", some_of(names, LISTED)));
        out.write_str(&phrases.join(", and "))
    }
}

impl Display for Recovery {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Unreadable(error) => {
                write!(out, "An interrupted change cannot be reversed: {error}")
            }
            Self::Attempted {
                purpose,
                root,
                outcome,
            } => {
                write!(out, "Pi stopped during {purpose} on {root}. ")?;
                match outcome {
                    Ok(exceptions) if exceptions.is_empty() => write!(
                        out,
                        "It has been rolled back: the files are as they were before it."
                    ),
                    Ok(exceptions) => write!(out, "It has been rolled back, but {exceptions}."),
                    Err(error) => write!(
                        out,
                        "It could not be rolled back, and the next start will try again: {error}"
                    ),
                }
            }
        }
    }
}

/// Reverses each change that a killed process left half made. The user must be told of the results.
pub fn recover(agent_dir: &Path) -> Vec<Recovery> {
    let recover_one = |file: PathBuf| {
        let mut journal = match OpenJournal::take_over(&file) {
            Ok(journal) => journal.filter(|journal| !journal.is_empty())?,
            Err(error) => return Some(Recovery::Unreadable(error)),
        };
        // The disk that holds the tree may not be mounted now.
        Path::new(&journal.content.root)
            .exists()
            .then(|| Recovery::Attempted {
                outcome: roll_back(&mut journal, &Blobs::at(agent_dir)),
                purpose: journal.content.purpose.clone(),
                root: journal.content.root.clone(),
            })
    };
    files::entries(&files::folder(agent_dir, "journals"))
        .into_iter()
        .filter(|file| {
            file.extension()
                .is_some_and(|extension| extension == "json")
        })
        .filter_map(recover_one)
        .collect()
}

/// Puts the files back and closes the journal. Says which files, if any, are not where they were.
/// After an error the journal stays open.
pub(super) fn roll_back(journal: &mut OpenJournal, blobs: &Blobs) -> Result<Exceptions> {
    let has_staging = exists(&journal.staging().join(".gitignore"));
    journal.open_up_folders();
    for (number, swap) in journal.swaps() {
        remove_new(journal, number, swap)?;
        restore_linked(journal, blobs, number, swap)?;
    }
    let steps = &journal.content.steps;
    let renames = steps.renames.iter().rev();
    let mut outcomes: Vec<_> = renames.map(|rename| move_back(journal, rename)).collect();
    for folder in journal
        .folders()
        .iter()
        .rev()
        .filter(|folder| folder.old.is_none())
    {
        journal.remove_if_empty(&folder.path);
    }
    for folder in journal.folders().iter().filter(|folder| folder.is_removed) {
        // If a file has taken its place, what it held is put beside that file below.
        journal
            .create_folder(&folder.path, folder.old)
            .or_log("putting a folder back");
    }
    // One file that cannot be put back must not keep the others from coming back.
    outcomes.extend(
        journal
            .swaps()
            .map(|(number, swap)| restore_old(journal, blobs, number, swap, has_staging)),
    );
    outcomes.extend(
        steps
            .records
            .iter()
            .map(|record| restore_record(journal, blobs, record)),
    );
    let mut exceptions = Exceptions::default();
    for outcome in outcomes {
        match outcome? {
            Some(Exception::KeptAs(name)) => exceptions.kept_as.push(name),
            Some(Exception::Lost(name)) => exceptions.lost.push(name),
            None => {}
        }
    }
    for folder in journal.folders().iter().rev() {
        if let Some(mode) = folder.old {
            journal
                .set_folder_mode(&folder.path, mode)
                .or_log("putting a folder's mode back");
        }
    }
    journal.close().map(|()| exceptions)
}

/// Removes the new file if it got to its place. A file that someone has edited since is theirs, and stays.
fn remove_new(journal: &OpenJournal, number: usize, swap: &Swap) -> Result<()> {
    let (Some(new), Ok(place)) = (swap.new, journal.place(&swap.path)) else {
        return Ok(());
    };
    // Where only the mode changes, the file in place is the only copy unless the old one is in its slot.
    let is_old_too = swap.old == swap.new && !exists(&journal.slot(number, "old"));
    if !exists(&journal.slot(number, "new"))
        && !is_old_too
        && id_on_disk(&place, new).on("read", &place)? == Some(new)
    {
        match is_rewritten(journal, number, swap, &place) {
            true => files::create_folder(&journal.staging()).and_then(|()| {
                fs::rename(&place, journal.slot(number, "linked")).on("move", &place)
            })?,
            false => disk::remove_file(&place).on("remove", &place)?,
        }
    }
    Ok(())
}

/// Whether `file`, which has the swap's new content, is the old file rewritten for the sake of its hard links.
fn is_rewritten(journal: &OpenJournal, number: usize, swap: &Swap, file: &Path) -> bool {
    swap.old.is_some()
        && !exists(&journal.slot(number, "old"))
        && disk::stat_of(file).is_some_and(|stat| stat.links > 1)
}

/// Gives a file that was rewritten its old content, and returns it to its slot.
fn restore_linked(journal: &OpenJournal, blobs: &Blobs, number: usize, swap: &Swap) -> Result<()> {
    let slots = ["linked", "new"].map(|side| journal.slot(number, side));
    let found = slots
        .iter()
        .find(|slot| is_rewritten(journal, number, swap, slot));
    let Some((slot, content)) = found.and_then(|slot| Some((slot, blobs.open(swap.old?)?))) else {
        return Ok(());
    };
    let mode = swap.old_mode.unwrap_or(0o644);
    // The new mode may forbid writing.
    disk::set_mode_at(slot, mode).or_log("putting a file's mode back");
    (File::options().write(true).open(slot))
        .and_then(|file| inode::rewrite(file, content, mode))
        .and_then(|()| fs::rename(slot, journal.slot(number, "old")))
        .on("write", slot)
}

fn move_back(journal: &OpenJournal, rename: &Rename) -> Result<Option<Exception>> {
    let inode_at = |path| Some(disk::stat_of(&journal.place(path).ok()?)?.inode);
    let kept = Some(Exception::KeptAs(rename.to.to_string()));
    match (inode_at(&rename.from), inode_at(&rename.to)) {
        (Some(inode), _) if inode == rename.inode => Ok(None),
        (_, Some(inode)) if inode == rename.inode => {
            match journal.put(&journal.place(&rename.to)?, &rename.from) {
                Err(error) if error.code == Code::Conflict => Ok(kept),
                put => put.map(|()| None),
            }
        }
        // The moved file has been saved anew since, so it is someone's newer work.
        (None, Some(_)) => Ok(kept),
        _ => Ok(None),
    }
}

/// Takes back one of our own files, unless it was never written, or has been replaced or deleted since.
fn restore_record(
    journal: &OpenJournal,
    blobs: &Blobs,
    record: &RecordSwap,
) -> Result<Option<Exception>> {
    let file = journal.state_folder().join(&record.file);
    if !file.is_file() || id_on_disk(&file, record.new).on("read", &file)? != Some(record.new) {
        return Ok(None);
    }
    match record.old.map(|old| blobs.open(old)) {
        None => fs::remove_file(&file).on("remove", &file)?,
        Some(Some(mut old)) => {
            files::write_with(&file, |new| std::io::copy(&mut old, new).map(drop))?
        }
        Some(None) => return Ok(Some(Exception::Lost(file.display().to_string()))),
    }
    Ok(None)
}

fn restore_old(
    journal: &OpenJournal,
    blobs: &Blobs,
    number: usize,
    swap: &Swap,
    has_staging: bool,
) -> Result<Option<Exception>> {
    let Some(old) = swap.old else { return Ok(None) };
    let slot = journal.slot(number, "old");
    if !exists(&slot) {
        let place = journal.place(&swap.path).ok();
        let found = place
            .as_ref()
            .map(|place| id_on_disk(place, old).on("read", place))
            .transpose()?
            .flatten();
        if let (Some(place), true) = (&place, found == Some(old)) {
            return restore_mode(place, swap).map(|()| None);
        }
        // It was never moved, and has been edited since.
        if found.is_some() && has_staging {
            return Ok(None);
        }
        let Some(content) = blobs.open(old) else {
            return Ok(Some(Exception::Lost(swap.path.to_string())));
        };
        let (kind, mode) = (
            swap.old_kind.unwrap_or(FileKind::File),
            swap.old_mode.unwrap_or(0o644),
        );
        // The slot gets only a whole file. The staging folder gets no `.gitignore`, which marks the original.
        let partial = journal.slot(number, "partial");
        files::create_folder(&journal.staging())?;
        if exists(&partial) {
            disk::remove_file(&partial).on("remove", &partial)?;
        }
        create(
            &partial,
            NewFile {
                kind,
                mode,
                content,
            },
        )
        .and_then(|()| fs::rename(&partial, &slot))
        .on("write", &slot)?;
        inode::inherit_owner(&slot, &swap.path.under(Path::new(&journal.content.root)));
    }
    match journal.put(&slot, &swap.path) {
        Err(error) if error.code == Code::Conflict => {}
        put => return put.map(|()| None),
    }
    let beside = swap.path.with_suffix(&format!(".kept-{}", journal.id()));
    let in_root = beside
        .bytes()
        .iter()
        .map(|&byte| if byte == b'/' { b'_' } else { byte });
    let name = match journal.place(&beside) {
        Ok(_) => beside,
        Err(_) => in_root.collect::<Vec<u8>>().as_slice().into(),
    };
    // An earlier attempt may have got this far.
    if id_on_disk(&journal.place(&name)?, old).ok().flatten() != Some(old) {
        journal.put(&slot, &name)?;
    }
    Ok(Some(Exception::KeptAs(name.to_string())))
}

/// Takes back a swap that changed only the mode, and whose slot is gone.
fn restore_mode(place: &Path, swap: &Swap) -> Result<()> {
    match swap
        .old_mode
        .filter(|_| swap.old == swap.new && swap.old_kind != Some(FileKind::Symlink))
    {
        Some(mode) => disk::set_mode_at(place, mode).on("set the mode of", place),
        None => Ok(()),
    }
}
