//! The commits that a task wrote in one repository of its workspace, as the reflogs there tell them.
//!
//! Any other commit was there before or was fetched, so what it holds is not the task's work.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::PathBuf;

use bstr::ByteSlice;
use gix_hash::ObjectId;
use itertools::Itertools;

use crate::base::path::real_path;
use crate::git::program::Git;
use crate::git::reflog::{self, StepKind};
use crate::git::{Repository, parse_id};
use crate::store::files;
use crate::{Cancel, OrLog, Result};

/// One entry of a reflog.
pub struct Step {
    /// Unset if the reflog does not go back that far.
    pub from: Option<ObjectId>,
    pub to: ObjectId,
    /// The parents of `to`.
    pub parents: Vec<ObjectId>,
    pub message: String,
}

pub struct TaskCommits<'a> {
    pub repository: &'a Repository,
    /// The commit that the task began at.
    pub start: Option<ObjectId>,
    /// Each reflog by its ref's full name, oldest entry first.
    pub logs: BTreeMap<String, Vec<Step>>,
    /// Each of the task's commits with what it was made from: its parents, or the commit that it replaced.
    own: BTreeMap<ObjectId, Vec<ObjectId>>,
}

/// A line of work, split into the task's commits and those that they rest on.
#[derive(Default)]
pub struct Lineage {
    pub own: BTreeSet<ObjectId>,
    /// Several if the task merged them. None of them contains another.
    pub bases: Vec<ObjectId>,
}

impl<'a> TaskCommits<'a> {
    /// Gives `None`, without running git, if there is no sign that the task used it. `start` is the null id before the first commit.
    pub fn read(repository: &'a Repository, start: ObjectId) -> Result<Option<Self>> {
        let places = [&repository.git_dir, &repository.common_dir].into_iter();
        let mut logs = places.cartesian_product(["logs", "reftable", "MERGE_HEAD"]);
        if !logs.any(|(folder, name)| folder.join(name).exists())
            && added_worktrees(repository).is_empty()
        {
            return Ok(None);
        }
        // The task has replaced the repository with one of its own.
        if !start.is_null() && repository.objects.read(start).is_err() {
            return Ok(None);
        }
        let mut commits = Self {
            repository,
            start: (!start.is_null()).then_some(start),
            logs: BTreeMap::new(),
            own: BTreeMap::new(),
        };
        commits.read_logs()?;
        commits.own = commits.find_own();
        Ok(Some(commits))
    }

    fn read_logs(&mut self) -> Result<()> {
        let format = "--format=%gD%x00%H %P%x00%gs";
        let options = [
            "--walk-reflogs",
            "--ignore-missing",
            "--all",
            "--no-show-signature",
            format,
        ];
        let listed = self.git("log").args(options).run(&Cancel::default())?;
        for line in listed.lines().rev() {
            let line = line.to_str_lossy();
            let Some((selector, ids, message)) = line.splitn(3, '\0').collect_tuple() else {
                continue;
            };
            let name = selector.split("@{").next().unwrap_or_default();
            let mut parents: Vec<_> = ids.split_whitespace().map(parse_id).try_collect()?;
            let steps = self.logs.entry(name.into()).or_default();
            let first_from = self.start.filter(|_| name == "HEAD");
            steps.push(Step {
                from: steps.last().map(|step| step.to).or(first_from),
                to: parents.remove(0),
                parents,
                message: message.into(),
            });
        }
        Ok(())
    }

    fn find_own(&self) -> BTreeMap<ObjectId, Vec<ObjectId>> {
        let steps = || self.logs.values().flatten();
        let written = steps().filter(|step| reflog::writes_commit(&step.message));
        let mut own = BTreeMap::from_iter(written.map(|step| (step.to, step.parents.clone())));
        // A commit that the task amended, or rebased without moving it, was work to build on, like a parent.
        let mut rewritten = None;
        for step in steps() {
            let replaced = match reflog::stage(&step.message) {
                Some("amend") => step.from,
                Some("start") => {
                    rewritten = step.from.filter(|from| self.contains(*from, step.to));
                    None
                }
                Some("finish") => rewritten.take(),
                _ => None,
            };
            if let Some(replaced) = replaced.filter(|replaced| *replaced != step.to) {
                own.entry(step.to).and_modify(|made| *made = vec![replaced]);
            }
        }
        // In the same second, a commit that is written again gets the same id.
        own.retain(|id, _| Some(*id) != self.start);
        own
    }

    pub fn is_own(&self, commit: ObjectId) -> bool {
        self.own.contains_key(&commit)
    }

    /// The kinds of the steps by which HEAD went to commits that the task did not write.
    pub fn moves(&self) -> impl Iterator<Item = StepKind> {
        let steps = self.logs.get("HEAD").into_iter().flatten();
        let moves = steps.filter(|step| step.from != Some(step.to) && !self.is_own(step.to));
        moves.map(|step| StepKind::of(&step.message))
    }

    /// The lineage of the files on disk. If the reflog does not lead to HEAD, nothing shows that git
    /// checked anything out, so all counts as built on the start.
    pub fn of_work_tree(&self) -> Result<Lineage> {
        let logged = self.logs.get("HEAD").and_then(|steps| steps.last());
        let head = self.repository.head.map(|head| head.commit);
        let head = head.filter(|head| logged.is_some_and(|step| step.to == *head));
        let merging = fs::read(self.repository.git_dir.join("MERGE_HEAD")).unwrap_or_default();
        let merging = merging.lines().filter_map(|id| parse_id(id).ok());
        let tips = Vec::from_iter(head.or(self.start).into_iter().chain(merging));
        let mut lineage = self.lineage(&tips, &BTreeSet::new())?;
        // A history that the task began anew, as with `checkout --orphan`, was made from the files that were there.
        if lineage.bases.is_empty() {
            lineage.bases.extend(self.start);
        }
        Ok(lineage)
    }

    /// Follows the task's commits down from `tips`, as far as any other commit or one of `stops`.
    pub fn lineage(&self, tips: &[ObjectId], stops: &BTreeSet<ObjectId>) -> Result<Lineage> {
        let (mut lineage, mut pending) = (Lineage::default(), tips.iter().rev().collect_vec());
        while let Some(commit) = pending.pop() {
            match self.own.get(commit).filter(|_| !stops.contains(commit)) {
                Some(sources) if lineage.own.insert(*commit) => {
                    pending.extend(sources.iter().rev())
                }
                None if !lineage.bases.contains(commit) => lineage.bases.push(*commit),
                _ => {}
            }
        }
        if lineage.bases.len() > 1 {
            let ids = lineage.bases.iter().map(ToString::to_string);
            let query = self.git("merge-base").args(["--independent"]).args(ids);
            let independent = query.run(&Cancel::default())?;
            (lineage.bases).retain(|id| independent.contains_str(id.to_string()));
        }
        Ok(lineage)
    }

    /// Unset if the two share no history.
    pub fn merge_base(&self, left: ObjectId, right: ObjectId) -> Option<ObjectId> {
        let query = self.git("merge-base");
        let query = query.args([left, right].map(|id| id.to_string()));
        (query.run(&Cancel::default()).and_then(parse_id)).or_log("finding a merge base")
    }

    fn contains(&self, commit: ObjectId, ancestor: ObjectId) -> bool {
        self.merge_base(commit, ancestor) == Some(ancestor)
    }

    fn git(&self, command: &str) -> Git {
        Git::at(&self.repository.root).args([command])
    }
}

/// The roots of the repository's other worktrees that are still on disk. A copy begins with none.
pub fn added_worktrees(repository: &Repository) -> Vec<PathBuf> {
    let root_of = |folder: PathBuf| {
        let entry = fs::read(folder.join("gitdir")).ok()?;
        let entry = folder.join(entry.trim_end().to_path_lossy());
        let root = real_path(entry.parent()?);
        (entry.is_file() && root != repository.root).then_some(root)
    };
    let folders = files::entries(&repository.common_dir.join("worktrees"));
    let mut roots = Vec::from_iter(folders.into_iter().filter_map(root_of));
    roots.sort();
    roots
}
