//! Finding the work that a task left aside: in a worktree that it added, on another branch, on a
//! detached HEAD or in a stash. All of that is deleted with the workspace.
//!
//! What the task threw away itself, by a reset or by deleting a branch, is not looked for.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use gix_hash::ObjectId;

use super::task_commits::{Lineage, TaskCommits, added_worktrees};
use crate::base::path::RepoPath;
use crate::git::{parse_id, reflog};
use crate::worktree::{FileState, scan_paths};
use crate::{Cancel, Result};

/// One piece of work that is not in the workspace's own files.
pub struct Aside {
    /// Where it was left, as in `on branch fix`.
    pub place: String,
    /// The commits that it was built on.
    pub bases: Vec<ObjectId>,
    /// The commit that holds its files.
    pub tip: Option<ObjectId>,
    /// The commit in which a stash holds its untracked files.
    pub untracked: Option<ObjectId>,
    pub worktree: Option<Worktree>,
}

pub struct Worktree {
    pub root: PathBuf,
    /// The files that may differ from its HEAD.
    pub uncommitted: BTreeSet<RepoPath>,
}

/// The work that is not part of `main`, the lineage of the files of the workspace at `tree`.
pub fn find(commits: &TaskCommits, main: &Lineage, tree: &Path) -> Result<Vec<Aside>> {
    let (mut found, mut covered) = (Vec::new(), main.own.clone());
    let roots = added_worktrees(commits.repository);
    for root in &roots {
        let state = scan_paths(root, &[RepoPath::default()], &Cancel::default())?;
        let inner = roots
            .iter()
            .filter_map(|other| RepoPath::between(root, other));
        let inner = BTreeSet::from_iter(inner);
        let uncommitted = state.files.iter().filter(|(path, file)| {
            matches!(file, FileState::Suspect(_) | FileState::Untracked(_))
                && !path.is_within(&inner)
        });
        let tip = state.outermost().repository.head.map(|head| head.commit);
        let lineage = commits.lineage(tip.as_slice(), &main.own)?;
        covered.extend(lineage.own);
        let name = root.strip_prefix(tree).ok();
        let name = name.or(root.file_name().map(Path::new)).unwrap_or(root);
        found.push(Aside {
            worktree: Some(Worktree {
                root: root.clone(),
                uncommitted: uncommitted.map(|(path, _)| path.clone()).collect(),
            }),
            ..Aside::new(
                format!("in worktree {}", name.display()),
                lineage.bases,
                tip,
            )
        });
    }

    let mut lines = Vec::new();
    for (place, tip) in tips(commits) {
        lines.push((place, tip, commits.lineage(&[tip], &main.own)?));
    }
    // The longest come first, so that a branch which another one contains is not held twice.
    lines.sort_by_key(|(.., lineage)| std::cmp::Reverse(lineage.own.len()));
    for (place, tip, lineage) in lines {
        if !covered.contains(&tip) {
            covered.extend(lineage.own);
            found.push(Aside::new(place, lineage.bases, Some(tip)));
        }
    }

    let stashes = commits.logs.get("refs/stash").into_iter().flatten();
    for (number, stash) in stashes.rev().enumerate() {
        let bases = Vec::from_iter(stash.parents.first().copied());
        found.push(Aside {
            untracked: stash.parents.get(2).copied(),
            ..Aside::new(format!("in stash@{{{number}}}"), bases, Some(stash.to))
        });
    }
    Ok(found)
}

impl Aside {
    fn new(place: String, bases: Vec<ObjectId>, tip: Option<ObjectId>) -> Self {
        Self {
            place,
            bases,
            tip,
            untracked: None,
            worktree: None,
        }
    }
}

/// The task's commits that a branch points at, and then those at which a detached HEAD was left.
fn tips(commits: &TaskCommits) -> Vec<(String, ObjectId)> {
    let (mut on_branches, mut detached) = (Vec::new(), Vec::new());
    for (name, steps) in &commits.logs {
        let last = steps.last().map(|step| step.to);
        if let Some(branch) = name.strip_prefix("refs/heads/") {
            on_branches.extend(last.map(|tip| (format!("on branch {branch}"), tip)));
        } else if name.ends_with("HEAD") {
            let left = |message| parse_id(reflog::checkout_names(message)?.0).ok();
            let tips = steps.iter().filter_map(|step| left(&step.message));
            detached.extend(tips.chain(last).map(|tip| {
                let short = tip.to_hex_with_len(10);
                (format!("in detached commit {short}"), tip)
            }));
        }
    }
    let all = on_branches.into_iter().chain(detached);
    all.filter(|(_, tip)| commits.is_own(*tip)).collect()
}
