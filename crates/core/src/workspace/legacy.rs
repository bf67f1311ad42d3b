//! The proposals that release 0.1.0 kept.
//!
//! Each is a folder `isolated/pi-isolated-<id>/` with a `proposal.patch` and a linked worktree. Its
//! contents are a commit under `refs/pi-native-subagents/*/proposal`, whose parent is the baseline.
//! They are read into the store when proposals are listed, and stay until applied or discarded.

use std::fs;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use gix_hash::ObjectId;

use super::home::remove_tree;
use crate::base::error::IoContext;
use crate::base::path::{RepoPath, real_path};
use crate::change::{Diff, FileVersion};
use crate::disk::{FileKind, blob_id};
use crate::git::program::Git;
use crate::git::trees::{Differences, Stored, Trees};
use crate::git::{Repository, parse_id};
use crate::receipt::proposal::{HoldReason, StoredProposal};
use crate::store::blobs::{Blobs, id_on_disk};
use crate::store::files;
use crate::{Cancel, Code, OrLog, Result};

const FOLDER_PREFIX: &str = "pi-isolated-";

/// One of the release's refs.
struct Reference {
    name: String,
    commit: ObjectId,
    parent: Option<ObjectId>,
}

/// Reads the proposals for the repository at `root` into the store. One that cannot be read stays as it is.
pub fn import(agent_dir: &Path, root: &Path) {
    for home in files::entries(&files::folder(agent_dir, "isolated")) {
        if let Some(id) = home
            .file_name()
            .and_then(|name| name.to_str()?.strip_prefix(FOLDER_PREFIX))
            && !StoredProposal::file(agent_dir, id, "json").exists()
            && home.join("proposal.patch").exists()
        {
            import_one(agent_dir, &home, id, root).or_log("reading a proposal of release 0.1.0");
        }
    }
}

fn import_one(agent_dir: &Path, home: &Path, id: &str, root: &Path) -> Result<()> {
    let cancel = &Cancel::default();
    let repository = Repository::discover(root, cancel)?;
    // Linked worktrees share their refs, and only its folder's name tells which one a proposal is for.
    let worktree = worktree_in(home, root);
    let is_elsewhere =
        !worktree.exists() && files::entries(home).iter().any(|entry| entry.is_dir());
    let is_of_other_clone = Repository::discover(&worktree, cancel).is_ok_and(|found| {
        real_path(&found.common_dir) != real_path(&repository.common_dir)
            && found.root == real_path(&worktree)
    });
    if is_elsewhere || is_of_other_clone {
        return Ok(());
    }
    let references = references(root)?;
    let (baseline, proposed) =
        find(home, root, &references).map(|(found, baseline)| (baseline, found.commit))?;
    let tree_of = |commit| {
        parse_id(
            Git::at(root)
                .args(["rev-parse", &format!("{commit}^{{tree}}")])
                .run(cancel)?,
        )
    };
    let (old_tree, new_tree) = (tree_of(baseline)?, tree_of(proposed)?);
    let (mut trees, mut differences) = (Trees::new(&repository.objects), Differences::new());
    trees.diff(
        &RepoPath::default(),
        Some(Stored::folder(old_tree)),
        Some(Stored::folder(new_tree)),
        &mut differences,
    )?;

    files::prepare(agent_dir, "receipts")?;
    let blobs = Blobs::at(agent_dir);
    let _store = blobs.hold()?;
    let mut proposal = StoredProposal::new(id, root, None);
    proposal.created_at -=
        files::age(&home.join("proposal.patch")).map_or(0, |age| age.as_millis() as u64);
    for (path, before) in differences {
        // Git's blobs are filtered. Unless the user's file is the blob itself, both sides are taken as git would check them out.
        let is_raw = before.is_some_and(|found| {
            id_on_disk(&path.under(root), found.id).ok().flatten() == Some(found.id)
        });
        let keep = |stored: Stored| {
            let bytes = match is_raw || stored.kind == FileKind::Symlink {
                true => repository.objects.read(stored.id)?,
                false => Git::at(root)
                    .args([
                        "cat-file",
                        "--filters",
                        &format!("--path={path}"),
                        &stored.id.to_string(),
                    ])
                    .run(cancel)?,
            };
            let (id, kind) = (blob_id(repository.hash, &bytes), stored.kind);
            let mode = match kind {
                FileKind::Symlink => 0o777,
                FileKind::Executable => 0o755,
                _ => 0o644,
            };
            blobs
                .put(id, &bytes, u64::MAX)
                .map(|_| FileVersion { kind, mode, id })
        };
        let after = trees.find_file(Some(new_tree), path.bytes())?;
        let change = Diff {
            before: before.map(keep).transpose()?,
            after: after.map(keep).transpose()?,
        };
        proposal.files.insert(path, change);
    }
    proposal.hold(agent_dir, HoldReason::EarlierRelease)
}

/// Removes the worktree, the refs and the folder of the proposal `id`, if the earlier release kept it.
pub fn remove(agent_dir: &Path, id: &str) {
    let home = files::folder(agent_dir, "isolated").join(format!("{FOLDER_PREFIX}{id}"));
    let Some(stored) = home
        .exists()
        .then(|| StoredProposal::load(agent_dir, id).ok())
        .flatten()
    else {
        return;
    };
    let (root, cancel) = (Path::new(&stored.root), &Cancel::default());
    let references = references(root).unwrap_or_default();
    if let Ok((own, baseline)) = find(&home, root, &references) {
        let is_shared = references.iter().any(|other| {
            other.name != own.name && other.is_proposal() && other.parent == Some(baseline)
        });
        let baselines = references
            .iter()
            .filter(|found| found.commit == baseline && !is_shared);
        for reference in baselines.chain([own]) {
            Git::at(root)
                .args(["update-ref", "-d", &reference.name])
                .run(cancel)
                .or_log("removing what release 0.1.0 left in a repository");
        }
    }
    let worktree = real_path(&worktree_in(&home, root));
    remove_tree(&home);
    Git::at(root)
        .args(["worktree", "remove", "--force", "--force"])
        .args([worktree])
        .run(cancel)
        .or_log("removing what release 0.1.0 left in a repository");
}

fn worktree_in(home: &Path, root: &Path) -> PathBuf {
    home.join(root.file_name().unwrap_or("root".as_ref()))
}

fn references(root: &Path) -> Result<Vec<Reference>> {
    let query = [
        "for-each-ref",
        "--format=%(refname) %(objectname) %(parent)",
        "refs/pi-native-subagents",
    ];
    let listed = Git::at(root).args(query).run(&Cancel::default())?;
    let read = |line: &[u8]| {
        let mut words = line.fields();
        Some(Reference {
            name: words.next()?.to_str().ok()?.into(),
            commit: parse_id(words.next()?).ok()?,
            parent: words.next().and_then(|word| parse_id(word).ok()),
        })
    };
    Ok(listed.lines().filter_map(read).collect())
}

/// The ref whose commit makes the patch in `home`, and its baseline. Nothing else ties the two together.
fn find<'a>(
    home: &Path,
    root: &Path,
    references: &'a [Reference],
) -> Result<(&'a Reference, ObjectId)> {
    let file = home.join("proposal.patch");
    let kept = fs::read(&file).on("read", &file)?;
    // Abbreviated ids grow with the repository.
    let lines = |patch: &[u8]| {
        Vec::from_iter(
            patch
                .lines()
                .filter(|line| !line.starts_with(b"index "))
                .map(<[u8]>::to_vec),
        )
    };
    let makes_patch = |reference: &'a Reference| {
        let (baseline, commit) = (reference.parent?, reference.commit.to_string());
        let diff = Git::at(root).args([
            "diff-tree",
            "-p",
            "--binary",
            &baseline.to_string(),
            &commit,
        ]);
        (lines(&diff.run(&Cancel::default()).ok()?) == lines(&kept))
            .then_some((reference, baseline))
    };
    let found = references
        .iter()
        .filter(|reference| reference.is_proposal())
        .find_map(makes_patch);
    found.ok_or_else(|| {
        Code::NotFound.error(format!(
            "no ref of this repository makes {}",
            file.display()
        ))
    })
}

impl Reference {
    fn is_proposal(&self) -> bool {
        self.name.ends_with("/proposal")
    }
}
