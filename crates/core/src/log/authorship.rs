//! Who made a change, as far as the open calls can tell.
//!
//! | Open calls that can have made it | Authors | Certain |
//! |---|---|---|
//! | A file tool named the path | That task, whatever shells are open | Yes |
//! | One task's shell | That task | If the path is in its scope |
//! | Several tasks' shells | Those whose scope holds the path, or else all | No |
//! | None | Nobody: the change is external | |

use std::collections::BTreeMap;

use itertools::Itertools;

use super::entry::{Call, TaskId};
use super::event::{Authorship, Event, FolderEvent, Origin};
use super::state::LogState;
use super::unkept::UnkeptChange;
use crate::base::path::RepoPath;
use crate::disk::Moment;
use crate::log::observed::{Arrival, FolderChange, ObservedChange};

/// How long after its last sign of life a process can still have been at work.
const DEATH_SLACK_NANOS: i64 = 250_000_000;

impl LogState {
    pub(super) fn attribute_file(&self, change: ObservedChange) -> Event {
        let names_it = |targets: &[RepoPath]| targets.binary_search(&change.path).is_ok();
        let (by, opened_at) = self.authorship(&change.path, change.latest, names_it);
        let origin = change.arrival.clone().map(|arrival| match arrival {
            _ if !by.by_shell => Origin::Created,
            Arrival::Born(time) if time >= opened_at => Origin::Created,
            Arrival::MovedFrom(path) => Origin::MovedFrom(path),
            Arrival::Born(_) | Arrival::Unknown => Origin::Unknown,
        });
        let found = change.before.and_then(|version| version.id);
        let previous_writer = self
            .writers
            .get(&change.path)
            .filter(|writer| writer.left == found)
            .cloned();
        Event {
            scan: self.scans,
            order: Some(self.clock),
            change,
            by,
            origin,
            previous_writer,
        }
    }

    pub(super) fn attribute_folder(&self, change: FolderChange, scanned_at: Moment) -> FolderEvent {
        // A file tool creates the folders that its file needs.
        let names_it = |targets: &[RepoPath]| {
            change.before.is_none()
                && targets
                    .iter()
                    .any(|target| target.below(&change.path).is_some())
        };
        let (by, _) = self.authorship(&change.path, scanned_at, names_it);
        FolderEvent {
            scan: self.scans,
            order: Some(self.clock),
            change,
            by,
        }
    }

    /// Adds each change to the tasks that can have made it. What one of them made concerns no other.
    pub(super) fn attribute_unkept(&mut self, changes: &[UnkeptChange], scanned_at: Moment) {
        let mut shares: BTreeMap<TaskId, Vec<&UnkeptChange>> = BTreeMap::new();
        for change in changes {
            let path = change.path();
            let (by, _) = self.authorship(path, scanned_at, |targets| targets.contains(path));
            let has_made_it = |task: &TaskId| self.tasks[task].unkept.made.contains(path);
            let is_made = by.able.iter().any(has_made_it);
            // An apply is the only file tool that deletes, and it keeps what it deletes.
            let counts = by.by_shell || !matches!(change, UnkeptChange::Gone(_));
            for task in by
                .authors
                .into_iter()
                .filter(|task| counts && (!is_made || has_made_it(task)))
            {
                shares.entry(task).or_default().push(change);
            }
        }
        for (task, changes) in shares {
            self.update(&task, |task| task.unkept.add(changes));
        }
    }

    /// Who can have changed `path`, and the time at which the last of the authors' calls opened.
    fn authorship(
        &self,
        path: &RepoPath,
        latest: Moment,
        names_it: impl Fn(&[RepoPath]) -> bool,
    ) -> (Authorship, Moment) {
        let open = || {
            let calls = self.calls.iter().chain(&self.unscanned_calls);
            calls.filter(|call| {
                self.tasks
                    .get(&call.task)
                    .is_some_and(|task| path.below(&task.info.territory).is_some())
            })
        };
        let mut able: Vec<&Call> = open()
            .filter(|call| call.targets.as_deref().is_some_and(&names_it))
            .collect();
        let by_shell = able.is_empty();
        if by_shell {
            able = open().filter(|call| call.targets.is_none()).collect();
        }
        // A command can outlive its Pi, but a live call is by far the likelier author of what comes later.
        let was_alive = |call: &&Call| {
            self.tasks[&call.task]
                .died_at
                .is_none_or(|death| latest.0 <= death.0 + DEATH_SLACK_NANOS)
        };
        let has_live_call = able.iter().any(was_alive);
        if has_live_call {
            able.retain(was_alive);
        }

        let tasks_of = |calls: &[&Call]| {
            calls
                .iter()
                .map(|call| call.task.clone())
                .sorted()
                .dedup()
                .collect_vec()
        };
        let mut likely = able.clone();
        likely.retain(|call| self.tasks[&call.task].may_write(&self.root, path));
        let is_out_of_scope = likely.is_empty() && !able.is_empty();
        if likely.is_empty() || !by_shell {
            likely = able.clone();
        }
        let able_tasks = tasks_of(&able);
        let is_by_one_of_them = has_live_call
            && !self.has_gap
            && !(by_shell && is_out_of_scope)
            && able.iter().any(|call| !call.is_blurred);
        let authorship = Authorship {
            authors: tasks_of(&likely),
            is_certain: is_by_one_of_them && able_tasks.len() == 1,
            is_by_one_of_them,
            able: able_tasks,
            is_out_of_scope,
            by_shell,
            by_edit: !by_shell && likely.iter().all(|call| call.is_edit),
        };
        (
            authorship,
            likely
                .iter()
                .map(|call| call.opened_at)
                .max()
                .unwrap_or(Moment(i64::MAX)),
        )
    }
}
