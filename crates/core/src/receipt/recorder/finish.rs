//! The end of a recording: the last scan, and what the log alone cannot say of the task.

use super::Recorder;
use super::tracker::{Extent, Tracker};
use crate::base::path::{self, RepoPath};
use crate::disk::stat_of;
use crate::log::places::Place;
use crate::log::{Entry, LogState};
use crate::receipt::build::{hide_secrets_in_commands, survey_private_files};
use crate::receipt::report::{Observations, store_and_report};
use crate::receipt::task_log::TaskLog;
use crate::receipt::{LateFacts, TaskRecord};
use crate::worktree::Thoroughness;
use crate::{Cancel, OrLog};

impl Recorder {
    /// Ends any open call, and stores the receipt. Trouble with the store is a warning, never an error.
    pub fn finish(mut self, late: LateFacts) -> TaskRecord {
        while let Some(id) = self.open.keys().next().cloned() {
            self.after(&id);
        }
        if let Some(about) = &mut self.task.options.about {
            about.entry = late.entry.or(about.entry.take());
            about.transcript = late.transcript.or(about.transcript.take());
            about.cost = late.cost.or(about.cost);
            about.model = late.model.or(about.model.take());
            about.answer = late.answer.or(about.answer.take());
            about.shorten();
        }
        let (mut task_log, failure) = self.stop();
        hide_secrets_in_commands(&self.task, &mut task_log, &self.context.contents);
        let uncovered = self
            .written
            .iter()
            .filter(|file| self.task.places.locate(file).is_none() && stat_of(file).is_some())
            .cloned()
            .collect();
        let seen = Observations {
            written: self.written.clone(),
            uncovered,
            failure,
            blind_spot: self.blind_spot(&task_log),
            replaced: std::mem::take(&mut self.replaced),
            guard_notes: std::mem::take(&mut self.guard_notes),
        };

        let contents = &self.context.contents;
        let attempt = || {
            let _store = contents.check(contents.blobs.hold());
            store_and_report(&self.task, &task_log, &seen, contents)
        };
        contents.take_lacked_room();
        let record = attempt();
        if !contents.take_lacked_room() {
            return record;
        }
        contents.make_room();
        attempt()
    }

    /// Makes the last scan, which trusts no monitor. Gives the task's share of the logs, and why that scan failed if it did.
    fn stop(&self) -> (TaskLog, Option<String>) {
        *self.context.cancel.lock() = Cancel::default();
        let (mut task_log, mut failure) = (TaskLog::new(&self.task.id), None);
        for tracker in self.trackers.iter().flatten() {
            tracker.scan(
                &self.context,
                Extent::Whole(Thoroughness::Full),
                |log, scan| {
                    let scanned = scan.map_err(|error| failure = Some(error.message));
                    log.append(
                        scanned
                            .into_iter()
                            .chain([Entry::TaskStopped {
                                task: self.task.id.clone(),
                            }])
                            .collect(),
                    );
                    task_log.add(&tracker.place, log.state());
                    add_unkept(&mut task_log, &tracker.place, log.state());
                },
            );
            // The task may have made private files of its own, and copied them.
            if !task_log.events.is_empty() {
                let (place, contents) = (&tracker.place, &self.context.contents);
                tracker.inspect(|log| survey_private_files(&self.task, place, log, contents));
            }
        }
        (task_log, failure)
    }

    /// Why a shell's changes cannot all be seen, even where every scan works.
    fn blind_spot(&self, task_log: &TaskLog) -> Option<String> {
        let ignored_repository = |tracker: &Tracker| {
            let found = tracker.inspect(|log| {
                let ignored = log
                    .tree
                    .folders
                    .iter()
                    .filter(|(_, folder)| folder.is_ignored);
                ignored
                    .filter(|(path, _)| path.join(b".git").under(&log.root).exists())
                    .find_map(|(path, _)| tracker.place.receipt_path(path))
            })?;
            let name = path::word(&found.to_string());
            Some(format!(
                "git ignores the repository {name}, so only the file tools are seen there"
            ))
        };
        let trackers = self.trackers.iter().flatten();
        let mut with_shell = trackers.filter(|_| task_log.has_used_shell);
        let known = self.task.places.blind_spot.clone();
        known.or_else(|| with_shell.find_map(ignored_repository))
    }
}

/// Adds what the task did in one place to things that the store does not hold: unkept files and
/// folders, and stash entries.
fn add_unkept(task_log: &mut TaskLog, place: &Place, log: &LogState) {
    let Some(task) = log.tasks.get(&task_log.task) else {
        return;
    };
    let name = |path: &RepoPath| place.receipt_path(path);
    task_log
        .vanished
        .extend(task.unkept.vanished.iter().filter_map(name));
    for (now, first) in &task.unkept.moved_from {
        // A thing that git no longer ignores at its new path can go from there without an unkept change.
        match name(now).filter(|_| stat_of(&now.under(&place.root)).is_some()) {
            Some(now) => task_log
                .carried
                .extend(name(first).map(|first| (first, now))),
            None => task_log.vanished.extend(name(first)),
        }
    }
    for entry in task.stashes.difference(&log.tree.layout.stashes) {
        let files = entry
            .files(&log.tree.layout)
            .or_log("reading a dropped stash entry");
        // Once `git gc` has taken the entry, any file that a shell wrote may have come from it.
        let files = files.unwrap_or_else(|| {
            let events = log
                .events
                .iter()
                .filter(|event| task.saw(event.scan) && task.unknown.is_none());
            let written = events.filter(|event| event.by.by_shell && event.change.after.is_some());
            written.map(|event| event.change.path.clone()).collect()
        });
        task_log.unstashed.extend(files.iter().filter_map(name));
    }
}
