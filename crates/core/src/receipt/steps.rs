//! A task's changes to one path, step by step in the order of the log, and how steps add up.
//!
//! A receipt joins one task's steps into its net change. A rewind joins those of many tasks.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use crate::change::Diff;
use crate::change::merge::merge;
use crate::change::read_stored;
use crate::log::contents::Contents;
use crate::log::observed::{Location, ObservedVersion, same};
use crate::log::{Authorship, TaskId};

pub type FileStep = Step<ObservedVersion>;
/// A change to a folder, by its mode.
pub type FolderStep = Step<u32>;

/// One or more changes in a row to one path, by the same authors.
#[skip_serializing_none]
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Step<T> {
    /// The [`order`](crate::log::Event::order) of its last change. A change that is on two receipts has
    /// the same one on both. Unset where release 0.2.0 or an earlier one recorded it.
    pub order: Option<i64>,
    #[serde(flatten)]
    pub diff: Diff<T>,
    /// Whether someone else may have made it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub ambiguous: bool,
    /// The tasks whose calls were open, if an ambiguous change is surely the work of one of them.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub suspects: BTreeSet<TaskId>,
    /// The command or file tool that made its last change, or was running then, on one line.
    pub command: Option<String>,
}

impl<T> Step<T> {
    /// A change whose author is not in doubt.
    pub fn certain(order: Option<i64>, diff: Diff<T>) -> Self {
        Self {
            order,
            diff,
            ambiguous: false,
            suspects: BTreeSet::new(),
            command: None,
        }
    }

    pub fn map<U>(self, convert: impl Fn(T) -> U) -> Step<U> {
        Step {
            order: self.order,
            diff: self.diff.map(convert),
            ambiguous: self.ambiguous,
            suspects: self.suspects,
            command: self.command,
        }
    }
}

/// The steps of `task` among all the `changes` to one path. `is_same` tells a step that changes nothing.
pub fn of_task<T: Copy>(
    task: &str,
    changes: &[(Option<i64>, Diff<T>, &Authorship)],
    is_same: impl Fn(Option<T>, Option<T>) -> bool,
) -> Vec<Step<T>> {
    let runs = changes.chunk_by(|(_, first, by), (_, second, next_by)| {
        (&by.authors, &by.able, by.is_by_one_of_them)
            == (&next_by.authors, &next_by.able, next_by.is_by_one_of_them)
            && is_same(first.after, second.before)
    });
    let step = |run: &[(_, Diff<T>, &Authorship)]| {
        let (order, last, by) = *run.last()?;
        let diff = Diff::new(run[0].1.before, last.after);
        let suspects = by
            .able
            .iter()
            .filter(|_| by.is_by_one_of_them && !by.is_certain);
        (by.includes(task) && !is_same(diff.before, diff.after)).then(|| Step {
            order,
            diff,
            ambiguous: !by.is_certain,
            suspects: suspects.cloned().collect(),
            command: by.commands.get(task).cloned(),
        })
    };
    // A run that cancels out is left out whole. Any other gives a step for each command, so that a line
    // can be traced to the one that wrote it.
    let runs = runs.filter(|run| step(run).is_some());
    let by_command =
        runs.flat_map(|run| run.chunk_by(|first, second| first.2.commands == second.2.commands));
    by_command.filter_map(step).collect()
}

/// Joins changes to one file, oldest first, into as few as possible.
///
/// Where each begins as the one before ended, that is one change from the first version to the last.
/// What someone else changed in between is merged into the `before` side, so that undoing the result
/// keeps their work. Only where their edit touches the same lines does a further change begin.
pub fn join(
    diffs: impl IntoIterator<Item = Diff<ObservedVersion>>,
    contents: &Contents,
) -> Vec<Diff<ObservedVersion>> {
    let mut joined: Vec<Diff<ObservedVersion>> = Vec::new();
    for next in diffs {
        let before = joined.last().and_then(|last| {
            // The log has each change begin where the one before ended, even if it never read that content.
            let is_unread =
                |side: Option<ObservedVersion>| side.is_some_and(|side| side.id.is_none());
            match same(last.after, next.before) || (is_unread(last.after) && is_unread(next.before))
            {
                true => Some(last.before),
                false => make_change(last.reversed(), next.before, contents),
            }
        });
        joined.pop_if(|_| before.is_some());
        joined.push(Diff::new(before.unwrap_or(next.before), next.after));
    }
    joined
}

/// The file `current` with the change `diff` made to it, or `None` if that conflicts. The result is stored.
pub fn make_change(
    diff: Diff<ObservedVersion>,
    current: Option<ObservedVersion>,
    contents: &Contents,
) -> Option<Option<ObservedVersion>> {
    if same(diff.before, diff.after) {
        return Some(current);
    }
    let read = |id, limit| read_stored(&contents.blobs, id, limit);
    let kept = current.map_or(Some(None), |current| current.kept().map(Some))?;
    let merged = merge(diff.kept()?, kept, read)
        .ok()
        .filter(|merged| merged.marked.is_none())?;
    Some(merged.version.map(|version| {
        let known = diff
            .sides()
            .chain(current)
            .find(|side| side.id == Some(version.id));
        let location = match &merged.bytes {
            Some(bytes) => contents.keep(version.id, bytes),
            None => known.map_or(Location::Store, |side| side.location),
        };
        ObservedVersion {
            location,
            ..version.into()
        }
    }))
}
