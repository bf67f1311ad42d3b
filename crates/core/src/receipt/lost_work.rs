//! Noticing that a task reverted or overwrote someone else's work.
//!
//! | Whose work | It counts as lost when |
//! |---|---|
//! | a concurrent task's | a line that it added is gone, or its change is taken back |
//! | an earlier task's | a shell command put the file back to HEAD |
//! | the user's, uncommitted | the file is back at HEAD, or none of their lines is left and no `edit` did it |
//!
//! In each case the work must still be missing when the task ends. Where several tasks can have done
//! it, the last of them to end says so.

use std::collections::BTreeSet;

use bstr::ByteSlice;
use gix_hash::ObjectId;
use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::steps::make_change;
use super::task_log::TaskLog;
use crate::base::path::RepoPath;
use crate::change::Diff;
use crate::disk::Moment;
use crate::log::contents::Contents;
use crate::log::observed::{Location, ObservedVersion, same};
use crate::log::{Event, Origin, TaskId};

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
    /// The files that were moved, and the contents that turned up at a new path.
    moved_paths: BTreeSet<&'a RepoPath>,
    moved_contents: BTreeSet<ObjectId>,
}

/// `started` is when the task began.
pub fn find<'a>(task_log: &'a TaskLog, started: Moment, contents: &'a Contents) -> Vec<Loss<'a>> {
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
        started,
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
        let culprit = lost
            .iter()
            .map(|(_, culprit)| *culprit)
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
                .map(|(work, _)| work.author.map(|task| self.task_log.label(task).into()))
                .collect(),
            events: history.to_vec(),
            now,
            rescued: is_kept.then_some(rescued),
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
        let missing = &added & &surplus(&result, &present);
        let is_taken_back =
            present.lines().eq(base.lines()) && (now.is_some() || work.result.is_some());
        if missing.is_empty()
            && !is_taken_back
            && !(added.is_empty()
                && is_subset(&surplus(&base, &result), &surplus(&present, &result)))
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
                None => {
                    is_reverted
                        || (!step.by.by_edit && missing == added && is_subset(&added, &removed))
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
                && old_content.is_some_and(|id| (self.read_from_git)(&change.path, id).is_some())
        };
        step.by.able.contains(&task_log.task)
            && step.by.able.iter().any(|task| Some(task) != work.author)
            && !is_left_to_another
            && !change.was_clean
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

/// The lines, not blank, that `text` has more often than `other`.
fn surplus<'a>(text: &'a [u8], other: &[u8]) -> BTreeSet<&'a [u8]> {
    let mut counts: FxHashMap<&[u8], isize> = FxHashMap::default();
    other
        .lines()
        .for_each(|line| *counts.entry(line.trim_ascii()).or_default() += 1);
    let is_extra = |line: &&[u8]| {
        let left = counts.get_mut(*line).map_or(-1, |count| {
            *count -= 1;
            *count
        });
        !line.is_empty() && left < 0
    };
    text.lines()
        .map(<[u8]>::trim_ascii)
        .filter(is_extra)
        .collect()
}
