//! Noticing that a task reverted or overwrote someone else's work.
//!
//! | Whose work | It counts as lost when |
//! |---|---|
//! | a concurrent task's | a line that it added is gone, or its change is taken back |
//! | an earlier task's | a shell command put the file back to HEAD |
//! | the user's, uncommitted | the file is back at HEAD; or, other than by an `edit`, a line is put back, a line is only deleted, or none is left |
//! | anyone's | the task overwrote a line that the guard knew it had not seen |
//!
//! A line that is only reformatted is not gone.
//! In each case the work must still be missing when the task ends. Where several tasks can have done
//! it, the last of them to end says so.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use bstr::ByteSlice;
use gix_hash::ObjectId;
use itertools::Itertools;

use super::guard::{DroppedLine, Notes};
use super::lines::{Wording, only_in, surplus};
use super::steps::make_change;
use super::task_file::StoredTask;
use super::task_log::TaskLog;
use crate::base::path::RepoPath;
use crate::change::Diff;
use crate::change::committed::Committed;
use crate::disk::Moment;
use crate::git::program::Git;
use crate::git::trees::Trees;
use crate::git::{Repository, parse_id};
use crate::log::contents::Contents;
use crate::log::observed::{Location, Missing, ObservedVersion, same};
use crate::log::{Event, Origin, TaskId};
use crate::{Cancel, OrLog};

/// How many of a file's latest changes are looked at, so that a long history stays cheap.
const MAX_EVENTS: usize = 64;

/// The work that is missing from one file.
pub struct Loss<'a> {
    pub path: &'a RepoPath,
    /// The task that did it, or those that can have.
    pub by: String,
    /// The labels of the tasks whose work it was. `None` stands for the user.
    pub victims: BTreeSet<Option<String>>,
    /// The changes to the file.
    pub events: Vec<&'a Event>,
    /// The file as it is now.
    pub now: Option<ObservedVersion>,
    /// The file with the work back in it, or `None` if the work was not kept.
    pub rescued: Option<Option<ObservedVersion>>,
}

/// One author's change to a file.
struct Work<'a> {
    /// `None` for the user.
    author: Option<&'a TaskId>,
    /// The file without the work. `None` where that is what HEAD holds.
    base: Option<Option<ObservedVersion>>,
    result: Option<ObservedVersion>,
    /// How many of the file's events came before it was done.
    position: usize,
}

struct Judge<'a, R> {
    task_log: &'a TaskLog,
    contents: &'a Contents,
    started: Moment,
    read_from_git: R,
    notes: &'a Notes,
    committed: Committed,
    /// The trees that HEAD has lately pointed to, by the root of each repository that was asked.
    recent_trees: RefCell<BTreeMap<PathBuf, Vec<ObjectId>>>,
    /// The files that were moved, and the contents that turned up at a new path.
    moved_paths: BTreeSet<&'a RepoPath>,
    moved_contents: BTreeSet<ObjectId>,
}

/// The work that is missing now, and that the task took away.
pub(super) fn find<'a>(
    task: &StoredTask,
    task_log: &'a TaskLog,
    notes: &'a Notes,
    contents: &'a Contents,
) -> Vec<Loss<'a>> {
    let histories = task_log.histories();
    let arrivals = || {
        let survivors = histories.values().filter(|history| {
            history
                .last()
                .is_some_and(|last| last.change.after.is_some())
        });
        survivors.flatten().filter(|event| event.origin.is_some())
    };
    let source = |event: &&'a Event| match &event.origin {
        Some(Origin::MovedFrom(source)) => Some(source),
        _ => None,
    };
    let judge = Judge {
        task_log,
        contents,
        started: task.created,
        notes,
        committed: Committed::under(&task.places.root),
        recent_trees: RefCell::default(),
        read_from_git: task_log.git_reader(contents.limits.max_file_bytes),
        moved_paths: arrivals().filter_map(source).collect(),
        moved_contents: arrivals()
            .filter(|event| event.change.before.is_none())
            .filter_map(|event| event.change.after?.id)
            .collect(),
    };
    histories
        .values()
        .filter_map(|history| judge.loss(&history[history.len().saturating_sub(MAX_EVENTS)..]))
        .collect()
}

impl<'a, R: Fn(&RepoPath, ObjectId) -> Option<Vec<u8>>> Judge<'a, R> {
    fn loss(&self, history: &[&'a Event]) -> Option<Loss<'a>> {
        let last = &history.last()?.change;
        let (path, now) = (&last.path, last.after);
        if now.is_none() && self.moved_paths.contains(path) {
            return None;
        }
        let works = works(history);
        let lost = works
            .iter()
            .filter_map(|work| Some((work, self.culprit(work, history, now)?)))
            .collect_vec();
        let unseen = self.unseen_losses(history);
        let culprit = lost
            .iter()
            .map(|(_, culprit)| *culprit)
            .chain(unseen.iter().map(|(_, culprit)| *culprit))
            .min_by_key(|culprit| culprit.scan)?;

        let merge = |diff, file| make_change(diff, Some(file), self.contents)?;
        let step_taken_back = || merge(culprit.change.diff().reversed(), now?);
        let work_done_again = || {
            let redo =
                |file, (work, _): &(&Work, _)| merge(Diff::new(work.base?, work.result), file);
            lost.iter()
                .try_fold(now?, redo)
                .filter(|file| !same(Some(*file), now))
        };
        let merged = if culprit.change.is_clean {
            step_taken_back()
        } else {
            work_done_again().or_else(step_taken_back)
        };
        let rescued = merged.or(culprit.change.before);
        let is_kept = [now, rescued]
            .iter()
            .flatten()
            .all(|version| version.location == Location::Store);
        Some(Loss {
            path,
            by: culprit
                .by
                .able
                .iter()
                .map(|task| self.task_log.label(task))
                .sorted()
                .join(" or "),
            victims: lost
                .iter()
                // The guard knows better whose the lines are that the log cannot place.
                .filter(|(work, _)| work.author.is_some() || unseen.is_empty())
                .map(|(work, _)| work.author.map(|task| self.task_log.label(task).into()))
                .chain(unseen.iter().map(|(line, _)| line.owner.clone()))
                .collect(),
            events: history.to_vec(),
            now,
            rescued: is_kept.then_some(rescued),
        })
    }

    /// The lines that the task overwrote unseen and that are still missing, each with the step that did it.
    fn unseen_losses(&self, history: &[&'a Event]) -> Vec<(&'a DroppedLine, &'a Event)> {
        let last = &history[history.len() - 1].change;
        let Some(noted) = self.notes.dropped.get(&last.path) else {
            return Vec::new();
        };
        let present = self.contents.read(last.after);
        let taken_by = |step: &'a Event| {
            let before = self.contents.read(step.change.before)?;
            let removed = only_in(&before, &self.contents.read(step.change.after)?);
            let missing = only_in(&before, present.as_ref()?);
            let lost = noted.iter().filter(|(wording, line)| {
                !line.was_seen && removed.contains_key(wording) && missing.contains_key(wording)
            });
            Some(lost.map(|(_, line)| (line, step)).collect_vec())
        };
        let steps = history.iter().copied();
        let own = steps.filter(|step| step.by.includes(&self.task_log.task) && !step.by.by_edit);
        own.filter_map(taken_by).flatten().collect()
    }

    /// Whether one of the commits that HEAD has lately been at holds this blob at `path`. That the
    /// repository has the blob is not enough: staging a file puts it there too.
    fn was_in_head(&self, path: &RepoPath, id: ObjectId) -> bool {
        let list = |repository: &Repository| {
            let question = [
                "log",
                "--walk-reflogs",
                "--no-show-signature",
                "-n256",
                "--format=%T",
                "HEAD",
                "--",
            ];
            let text = Git::at(&repository.root)
                .args(question)
                .run(&Cancel::default());
            let text = text.or_log("reading HEAD's reflog").unwrap_or_default();
            text.lines()
                .filter_map(|line| parse_id(line).ok())
                .unique()
                .collect()
        };
        let mut known = self.recent_trees.borrow_mut();
        let mut holders = self.committed.by_repository([path].into_iter());
        holders.any(|(repository, paths)| {
            let recent = known.entry(repository.root.clone()).or_insert_with(|| list(&repository));
            let mut trees = Trees::new(&repository.objects);
            recent.iter().cartesian_product(paths.keys()).any(|(tree, inside)| {
                matches!(trees.find_file(Some(*tree), inside.bytes()), Ok(Some(found)) if found.id == id)
            })
        })
    }

    /// The step that took `work` away, if it is still missing and this task is the one to say so.
    fn culprit(
        &self,
        work: &Work,
        history: &[&'a Event],
        now: Option<ObservedVersion>,
    ) -> Option<&'a Event> {
        let steps = history[work.position..].iter().copied();
        let suspects = steps
            .filter(|step| self.is_suspect(step, work))
            .collect_vec();
        let first = &suspects.first()?.change;
        let is_same = |left: Option<ObservedVersion>, right| {
            same(left, right)
                || left
                    .zip(right)
                    .is_some_and(|(left, right)| left.same_content(&right))
        };
        if is_same(work.result, now) {
            return None;
        }
        let base = match work.base {
            Some(version) => self.contents.read(version),
            None => history[0].change.committed.map_or(Some(Vec::new()), |id| {
                self.contents
                    .blobs
                    .read(id)
                    .ok()
                    .or_else(|| (self.read_from_git)(&first.path, id))
            }),
        };
        let (Some(base), Some(result), Some(present)) = (
            base,
            self.contents.read(work.result),
            self.contents.read(now),
        ) else {
            return suspects
                .into_iter()
                .find(|step| step.change.is_clean && is_same(step.change.after, now));
        };
        let added = surplus(&result, &base);
        let gone = only_in(&result, &present);
        let mut missing = &added & &surplus(&result, &present);
        missing.retain(|line| gone.contains_key(&Wording::of(line)));
        let is_all_missing =
            (added.difference(&missing)).all(|line| !Wording::of(line).has_words());
        // The lines that the work had replaced, and that are back.
        let replaced = surplus(&base, &result);
        let is_back = |line: &&[u8]| replaced.contains(line) && Wording::of(line).has_words();
        let put_back = BTreeSet::from_iter(surplus(&present, &result).into_iter().filter(is_back));
        let noted = self.notes.dropped.get(&first.path);
        let is_unseen = |line: &&[u8]| {
            let wording = Wording::of(line);
            let noted = noted.and_then(|noted| noted.get(&wording));
            wording.has_words() && noted.is_none_or(|noted| !noted.was_seen)
        };
        let is_taken_back =
            present.lines().eq(base.lines()) && (now.is_some() || work.result.is_some());
        if missing.is_empty()
            && !is_taken_back
            && !(added.is_empty() && is_subset(&replaced, &surplus(&present, &result)))
        {
            return None;
        }

        let is_concurrent = work.author.is_some_and(|task| {
            self.task_log
                .tasks
                .get(task)
                .is_some_and(|task| task.ended.is_none_or(|ended| ended > self.started))
        });
        suspects.into_iter().find(|step| {
            let [Some(before), Some(after)] =
                [step.change.before, step.change.after].map(|version| self.contents.read(version))
            else {
                return false;
            };
            let removed = surplus(&before, &after);
            let holds_work =
                is_same(step.change.before, work.result) || !removed.is_disjoint(&missing);
            let is_reverted = holds_work && step.change.is_clean;
            match work.author {
                // It may have been the author itself, rewriting its own lines.
                Some(author) if step.by.able.contains(author) => is_reverted,
                Some(_) if is_concurrent => {
                    is_reverted || !removed.is_disjoint(&missing) || (holds_work && after == base)
                }
                Some(_) => is_reverted && step.by.by_shell,
                None if step.by.by_edit => is_reverted,
                None if is_reverted => {
                    let is_deliberate = !missing.is_empty()
                        && put_back.is_empty()
                        && !missing.iter().any(is_unseen);
                    step.by.by_shell || noted.is_none() || !is_deliberate
                }
                None => {
                    let (taken, written) = (&missing & &removed, surplus(&after, &before));
                    let is_wiped_out = written.is_empty() || (is_all_missing && taken == missing);
                    (!taken.is_empty() && !written.is_disjoint(&put_back))
                        || (is_wiped_out && taken.iter().any(is_unseen))
                }
            }
        })
    }

    /// What can be told of a step without reading the file.
    fn is_suspect(&self, step: &Event, work: &Work) -> bool {
        let (task_log, change) = (self.task_log, &step.change);
        let is_left_to_another = step.by.able.iter().any(|task| {
            *task != task_log.task && task_log.tasks.get(task).is_some_and(|task| task.is_running)
        });
        let old_content = change.before.and_then(|version| version.id);
        // A task that moves HEAD can commit the work and then leave the branch.
        let is_in_history = || {
            task_log.has_committed
                && old_content.is_some_and(|id| self.was_in_head(&change.path, id))
        };
        // What was out of sight, as a file of a commit that is gone is, is not known to be anyone's work.
        let was_hidden = change
            .before
            .is_some_and(|before| before.location == Location::Nowhere(Missing::WasHidden));
        step.by.able.contains(&task_log.task)
            && step.by.able.iter().any(|task| Some(task) != work.author)
            && !is_left_to_another
            && !change.was_clean
            && !was_hidden
            && !change
                .before
                .zip(change.after)
                .is_some_and(|(before, after)| before.same_content(&after))
            && !old_content.is_some_and(|id| self.moved_contents.contains(&id))
            && !is_in_history()
    }
}

/// The uncommitted work that a file had at first, and each later change that has one author.
fn works<'a>(history: &[&'a Event]) -> Vec<Work<'a>> {
    let first = history[0];
    let writer = first.previous_writer.as_ref();
    let mut works = Vec::new();
    if !first.change.was_clean {
        let author = writer.map(|writer| &writer.task);
        works.push(Work {
            author,
            base: writer.map(|writer| writer.found),
            result: first.change.before,
            position: 0,
        });
    }
    for (number, event) in history
        .iter()
        .enumerate()
        .filter(|(_, event)| event.by.authors.len() <= 1 && !event.change.is_clean)
    {
        let (author, position) = (event.by.authors.first(), number + 1);
        match works
            .last_mut()
            .filter(|work| work.author == author && work.position == number)
        {
            Some(work) => (work.result, work.position) = (event.change.after, position),
            None => works.push(Work {
                author,
                base: Some(event.change.before),
                result: event.change.after,
                position,
            }),
        }
    }
    works
}

/// Whether `lines` has any, and all of them are in `others`.
fn is_subset(lines: &BTreeSet<&[u8]>, others: &BTreeSet<&[u8]>) -> bool {
    !lines.is_empty() && lines.is_subset(others)
}
