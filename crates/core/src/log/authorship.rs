//! Who made a change, as far as the open calls can tell.
//!
//! That a call was open is a reason to suspect it. A change is certain only with [`Evidence`].
//!
//! | Open calls that can have made it | Authors | Certain |
//! |---|---|---|
//! | A file tool, or else a command, names the path | That task, whatever else is open | Yes |
//! | None, or only commands that read, or the user's own | Nobody: the change is external | |
//! | One task's shell | That task | If the path is in its scope, the call is brief, and the user is not editing the file |
//! | Several tasks' shells | Those whose scope holds the path, or else all | No |
//! | A shell that had ended by then, ahead of its scan | That task | No |

use std::collections::BTreeMap;

use itertools::Itertools;

use super::entry::{Call, TaskId};
use super::event::{Authorship, Event, FolderEvent, Origin};
use super::evidence::{BRIEF_CALL_NANOS, EDITING_NANOS, Evidence, Facts};
use super::state::LogState;
use super::tree::PathState;
use super::unkept::UnkeptChange;
use crate::base::path::RepoPath;
use crate::disk::Moment;
use crate::log::observed::{Arrival, FolderChange, ObservedChange};

/// How long after its last sign of life a process can still have been at work.
const DEATH_SLACK_NANOS: i64 = 250_000_000;

impl LogState {
    /// Marks the calls that have become long by `now`. What an earlier scan took for their work only
    /// because they were brief is then in doubt again.
    pub(super) fn note_long_calls(&mut self, now: Moment) {
        for call in self.calls.iter_mut().chain(&mut self.unscanned_calls) {
            let end = call.ended_at.unwrap_or(now);
            if call.is_long || end.0.saturating_sub(call.opened_at.0) <= BRIEF_CALL_NANOS {
                continue;
            }
            call.is_long = true;
            let files = self
                .events
                .iter_mut()
                .map(|event| (event.order, &mut event.by));
            let folders = self
                .folder_events
                .iter_mut()
                .map(|event| (event.order, &mut event.by));
            for (order, by) in files.chain(folders) {
                if by.needs_brevity
                    && order >= Some(call.opened_at.0 / 1000)
                    && by.able.contains(&call.task)
                {
                    (by.is_certain, by.is_by_one_of_them) = (false, false);
                }
            }
        }
    }

    /// Whether it bears on the author of a change to `path` if only the file's layout has changed.
    pub fn weighs_layout(&self, path: &RepoPath) -> bool {
        let writer = self.writers.get(path).map(|writer| &writer.task);
        self.open_calls().any(|call| {
            let effects = call.effects.as_ref();
            effects.is_some_and(|effects| !effects.formats.is_empty() || writer == Some(&call.task))
        })
    }

    pub(super) fn attribute_file(&self, change: ObservedChange) -> Event {
        let found = change.before.and_then(|version| version.id);
        let previous_writer = self
            .writers
            .get(&change.path)
            .filter(|writer| writer.left == found)
            .cloned();
        let writer = previous_writer
            .as_ref()
            .filter(|writer| !writer.may_be_user);
        let was_just_changed = matches!(
            self.tree.files.get(&change.path),
            Some(PathState::File(file))
                if !file.is_clean && change.latest.0.saturating_sub(file.stat.last_change().0) < EDITING_NANOS
        );
        let (by, opened_at) = self.authorship(&Facts {
            added_at: match (change.before, &change.arrival) {
                (None, Some(Arrival::Born(born))) => Some(*born),
                _ => change.is_appended.then_some(change.latest),
            },
            is_clean: change.is_clean,
            is_reformatted: change.is_reformatted,
            was_missed: change.is_linked
                && change.before.is_some()
                && change.arrival.is_none()
                && change.latest < self.tree.scanned_at,
            is_being_edited: was_just_changed && writer.is_none(),
            writer: writer.map(|writer| &writer.task),
            ..Facts::new(&change.path, change.latest)
        });
        let origin = change.arrival.clone().map(|arrival| match arrival {
            _ if !by.by_shell => Origin::Created,
            Arrival::Born(time) if time >= opened_at => Origin::Created,
            Arrival::MovedFrom(path) => Origin::MovedFrom(path),
            Arrival::Born(_) | Arrival::Unknown => Origin::Unknown,
        });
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
        let (by, _) = self.authorship(&Facts {
            makes_or_removes_folder: change.before.is_none() || change.after.is_none(),
            added_at: change.born,
            ..Facts::new(&change.path, change.latest.unwrap_or(scanned_at))
        });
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
            let (by, _) = self.authorship(&Facts {
                is_dated: false,
                ..Facts::new(path, scanned_at)
            });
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

    /// The calls that can have made a change, and that no other call's evidence rules out.
    fn suspects(&self, change: &Facts) -> Vec<(&Call, Evidence)> {
        let is_in_territory = |call: &&Call| {
            let task = self.tasks.get(&call.task);
            task.is_some_and(|task| change.path.below(&task.info.territory).is_some())
        };
        let weigh = |call| Some((call, Evidence::of(call, change, &self.root)?));
        let was_open_then =
            |(call, closed): &&(Call, Moment)| (call.opened_at..=*closed).contains(&change.latest);
        let closed = self
            .closed_shells
            .iter()
            .filter(was_open_then)
            .map(|(call, _)| call);
        let open = self
            .open_calls()
            .filter(|call| !change.was_missed || call.opened_at <= change.latest);
        let calls = open.chain(closed.filter(|_| change.was_missed));
        let calls = calls.filter(is_in_territory).filter_map(weigh);
        calls.max_set_by_key(|(_, evidence)| evidence.rank())
    }

    /// Who can have made a change, and the time at which the last of the authors' calls opened.
    fn authorship(&self, change: &Facts) -> (Authorship, Moment) {
        let (users, mut able): (Vec<_>, Vec<_>) = self
            .suspects(change)
            .into_iter()
            .partition(|(call, _)| call.is_users);
        if users
            .iter()
            .any(|(call, evidence)| evidence.rank() == 0 && !call.is_long)
        {
            able.clear();
        }
        // A command can outlive its Pi, but a live call is by far the likelier author of what comes later.
        let was_alive = |(call, _): &(&Call, _)| {
            self.tasks[&call.task]
                .died_at
                .is_none_or(|death| change.latest.0 <= death.0 + DEATH_SLACK_NANOS)
        };
        let has_live_call = able.iter().any(was_alive);
        if has_live_call {
            able.retain(was_alive);
        }
        let (able, evidence): (Vec<&Call>, Vec<Evidence>) = able.into_iter().unzip();
        let by_shell = able.is_empty() || able.iter().any(|call| call.targets.is_none());
        let is_named = evidence.iter().any(|evidence| evidence.rank() > 0);

        let tasks_of = |calls: &[&Call]| {
            calls
                .iter()
                .map(|call| call.task.clone())
                .sorted()
                .dedup()
                .collect_vec()
        };
        let mut likely = able.clone();
        likely.retain(|call| self.tasks[&call.task].may_write(&self.root, change.path));
        let is_out_of_scope = likely.is_empty() && !able.is_empty();
        if likely.is_empty() || !by_shell {
            likely = able.clone();
        }
        let able_tasks = tasks_of(&able);
        let is_by_presence = able_tasks.len() == 1
            && !evidence.contains(&Evidence::Open)
            && evidence.iter().any(|found| *found != Evidence::Ended);
        let is_undescribed = evidence.iter().all(|found| *found == Evidence::Undescribed);
        let rules_out_user = users.is_empty()
            && (is_named || (!is_out_of_scope && (is_by_presence || is_undescribed)));
        let is_by_one_of_them = rules_out_user
            && has_live_call
            && !self.has_gap
            && able.iter().any(|call| !call.is_blurred);
        let command = |call: &&Call| Some((call.task.clone(), call.label.clone()?));
        let authorship = Authorship {
            authors: tasks_of(&likely),
            is_certain: is_by_one_of_them && able_tasks.len() == 1,
            is_by_one_of_them,
            needs_brevity: is_by_one_of_them && evidence.iter().all(|found| found.needs_brevity()),
            able: able_tasks,
            is_out_of_scope,
            by_shell,
            by_edit: !by_shell && likely.iter().all(|call| call.is_edit),
            commands: likely.iter().filter_map(command).collect(),
        };
        let opened_at = likely.iter().map(|call| call.opened_at).max();
        (authorship, opened_at.unwrap_or(Moment(i64::MAX)))
    }
}
