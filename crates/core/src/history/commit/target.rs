//! Git's side of staging and committing: reading HEAD and the index, and writing objects, entries and a commit.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use bstr::ByteSlice;
use gix_hash::ObjectId;
use itertools::Itertools;

use super::file::in_git;
use crate::base::error::{IoContext, fail};
use crate::base::path::{self, RepoPath, some_of, sorted_names};
use crate::change::{FileVersion, patch};
use crate::disk::FileKind;
use crate::git::program::{Git, quote};
use crate::git::{Repository, parse_id};
use crate::store::blobs::Blobs;
use crate::{Cancel, OrLog, Result};

/// What to put at each path. `None` removes the file.
pub type Updates = BTreeMap<RepoPath, Option<FileVersion>>;

/// The files of a commit, or of the index.
#[derive(Default)]
pub struct Listing {
    pub files: BTreeMap<RepoPath, FileVersion>,
    /// The submodules, and the files that a merge has left unresolved.
    pub others: BTreeSet<RepoPath>,
}

impl Listing {
    pub fn of_commit(repository: &Repository, commit: Option<ObjectId>) -> Result<Self> {
        let Some(commit) = commit else {
            return Ok(Self::default());
        };
        let git = Git::at(&repository.root).args(["ls-tree", "-r", "-z", &commit.to_string()]);
        Self::parse(&run(git)?, 2)
    }

    pub fn of_index(repository: &Repository) -> Result<Self> {
        Self::parse(
            &run(Git::at(&repository.root).args(["ls-files", "--stage", "-z"]))?,
            1,
        )
    }

    /// `ls-tree` prints `<mode> <type> <id>` before each path, and `ls-files` prints `<mode> <id> <stage>`.
    fn parse(output: &[u8], id_field: usize) -> Result<Self> {
        let mut listing = Self::default();
        for (facts, path) in output
            .split_str("\0")
            .filter_map(|entry| entry.split_once_str("\t"))
        {
            let fields = facts.fields().collect_vec();
            let kind = match fields[..] {
                [_, _, b"1" | b"2" | b"3"] => None,
                [b"100644", _, _] => Some(FileKind::File),
                [b"100755", _, _] => Some(FileKind::Executable),
                [b"120000", _, _] => Some(FileKind::Symlink),
                _ => None,
            };
            match kind {
                Some(kind) => {
                    _ = listing
                        .files
                        .insert(path.into(), in_git(kind, parse_id(fields[id_field])?))
                }
                None => _ = listing.others.insert(path.into()),
            }
        }
        Ok(listing)
    }

    pub fn get(&self, path: &RepoPath) -> Option<FileVersion> {
        self.files.get(path).copied()
    }

    /// A file that git would drop to make room for one at `path`, and that `updates` do not remove.
    pub fn in_the_way(&self, path: &RepoPath, updates: &Updates) -> Option<RepoPath> {
        let above = path
            .folders()
            .map(RepoPath::from)
            .filter(|folder| self.files.contains_key(folder));
        let below = self
            .files
            .range(path.descendants())
            .map(|(inside, _)| inside.clone());
        above
            .chain(below)
            .find(|file| updates.get(file) != Some(&None))
    }

    /// The paths at which `other` differs, with what it has there.
    fn changes_to(&self, other: &Self) -> Updates {
        let paths = self.files.keys().merge(other.files.keys()).dedup();
        let changed = paths.filter(|path| self.get(path) != other.get(path));
        changed
            .map(|path| (path.clone(), other.get(path)))
            .collect()
    }
}

/// Fails where git refuses a commit of only some files.
pub fn check_can_commit(repository: &Repository) -> Result<()> {
    for (file, what) in [
        ("MERGE_HEAD", "merge"),
        ("CHERRY_PICK_HEAD", "cherry-pick"),
        ("REVERT_HEAD", "revert"),
    ] {
        if repository.git_dir.join(file).exists() {
            fail!(
                Refused,
                "Nothing was committed: a {what} is in progress. Finish or abort it first."
            );
        }
    }
    let lock = repository.git_dir.join("index.lock");
    if lock.exists() {
        fail!(
            Refused,
            "Nothing was committed: another git process holds {}.",
            lock.display()
        );
    }
    Ok(())
}

/// Gives git the contents of `updates`, which are in its form already.
pub fn write_objects(repository: &Repository, blobs: &Blobs, updates: &Updates) -> Result<()> {
    let ids = updates.values().flatten().map(|version| version.id);
    let (stored, in_git): (Vec<_>, Vec<_>) = ids.unique().partition(|id| blobs.path(*id).exists());
    for id in in_git {
        run(Git::at(&repository.root).args(["cat-file", "-e", &id.to_string()]))
            .map_err(|error| error.about(format!("The content {id} is missing")))?;
    }
    let list: String = stored
        .iter()
        .map(|id| quote(path::text(&blobs.path(*id)).as_bytes()) + "\n")
        .collect();
    let git =
        Git::at(&repository.root).args(["hash-object", "-w", "--no-filters", "--stdin-paths"]);
    let written: Vec<_> = run(git.input(list.into_bytes()))?
        .lines()
        .map(parse_id)
        .try_collect()?;
    if written != stored {
        fail!(
            Damaged,
            "Nothing was changed: the stored content of a file is damaged."
        );
    }
    Ok(())
}

/// Sets entries of the repository's own index, all or nothing.
pub fn stage(repository: &Repository, updates: &Updates) -> Result<()> {
    let git = || Git::at(&repository.root);
    set_entries(git(), repository, updates)?;
    // Until then, git's plumbing takes the new entries for modified files.
    run(git().args(["update-index", "-q", "--unmerged", "--refresh"]))
        .or_log("refreshing the index");
    Ok(())
}

fn set_entries(git: Git, repository: &Repository, updates: &Updates) -> Result<()> {
    let mut input = Vec::new();
    // Removals come first, since a file may take the place of a folder.
    for (path, version) in updates
        .iter()
        .sorted_by_key(|(_, version)| version.is_some())
    {
        let (mode, id) = version.map_or(("0", repository.hash.null()), |version| {
            (patch::mode(version.kind), version.id)
        });
        input.extend([format!("{mode} {id}\t").as_bytes(), path.bytes(), b"\0"].concat());
    }
    run(git
        .args(["update-index", "-z", "--index-info"])
        .input(input))
    .map(drop)
}

/// A commit that was made.
pub struct Commit {
    pub id: ObjectId,
    /// What it changed, which includes what hooks added.
    pub updates: Updates,
}

/// Commits `updates` on top of `head` with the user's own `git commit`, through an index of its own.
pub fn commit(
    repository: &Repository,
    head: &Listing,
    updates: &Updates,
    message: &str,
) -> Result<Commit> {
    let Repository { root, git_dir, .. } = repository;
    let folder = tempfile::Builder::new()
        .prefix("receipts-")
        .tempdir_in(git_dir);
    let folder = folder.on("create a folder in", git_dir)?;
    let (index, parent) = (
        folder.path().join("index"),
        repository.head.map(|head| head.commit),
    );
    let git = || Git::at(root).env("GIT_INDEX_FILE", &index);
    match parent {
        Some(parent) => {
            // The copy's timestamps spare git from reading every file.
            fs::copy(git_dir.join("index"), &index)
                .on("copy", git_dir)
                .or_log("copying the index");
            run(git().args(["read-tree", "--reset", &parent.to_string()]))?
        }
        None => run(git().args(["read-tree", "--empty"]))?,
    };
    set_entries(git(), repository, updates)?;
    let uncommitted = run(git().args([
        "ls-files",
        "-z",
        "--modified",
        "--others",
        "--exclude-standard",
    ]))?;
    let uncommitted: BTreeSet<&[u8]> = uncommitted.split_str("\0").collect();
    if head_and_parent(root)?.0 != parent {
        fail!(
            Conflict,
            "Nothing was committed: HEAD has moved. Try again."
        );
    }

    let commit = Git::as_user(root)
        .env("GIT_INDEX_FILE", &index)
        .args(["commit", "--quiet", "--file=-"]);
    run(commit.input(message.into())).map_err(|error| error.about("Nothing was committed"))?;

    let (Some(id), found_parent) = head_and_parent(root)? else {
        fail!(Git, "git made no commit.");
    };
    let made = head.changes_to(&Listing::of_commit(repository, Some(id))?);
    // A hook such as lint-staged adds whole files, and so can sweep in lines that were not chosen.
    let is_swept = |(path, version): &(&RepoPath, &Option<FileVersion>)| {
        updates.get(*path) != Some(version) && uncommitted.contains(path.bytes())
    };
    let swept = sorted_names(made.iter().filter(is_swept).map(|(path, _)| path));
    if !swept.is_empty() && found_parent == parent {
        let git = Git::at(root).args([
            "update-ref",
            "-m",
            "take back a commit that a hook added to",
        ]);
        run(match parent {
            Some(parent) => git.args(["HEAD".into(), parent.to_string(), id.to_string()]),
            None => git.args(["-d".into(), "HEAD".into(), id.to_string()]),
        })?;
        fail!(
            Refused,
            "Nothing was committed: a hook added other uncommitted changes in {}, so commit {} was taken back.",
            some_of(&swept, 10),
            id.to_hex_with_len(7)
        );
    }
    Ok(Commit { id, updates: made })
}

/// HEAD's commit and its first parent, where there are any.
fn head_and_parent(root: &Path) -> Result<(Option<ObjectId>, Option<ObjectId>)> {
    let git = Git::at(root).args([
        "rev-list",
        "--ignore-missing",
        "--parents",
        "-1",
        "HEAD",
        "--",
    ]);
    let ids: Vec<_> = run(git)?.fields().map(parse_id).try_collect()?;
    Ok((ids.first().copied(), ids.get(1).copied()))
}

fn run(git: Git) -> Result<Vec<u8>> {
    git.run(&Cancel::default())
}
