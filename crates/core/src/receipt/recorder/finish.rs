//! The end of a recording: the last scan, and what the log alone cannot say of the task.

use std::time::{Duration, UNIX_EPOCH};

use super::Recorder;
use super::tracker::{Extent, Locked, Tracker};
use crate::base::path::{self, RepoPath};
use crate::disk::{Moment, stat_of};
use crate::log::places::Place;
use crate::log::{Entry, LogState};
use crate::receipt::build::{hide_secrets_in_commands, survey_private_files};
use crate::receipt::records::{Records, StoredReceipt};
use crate::receipt::report::{Observations, store_and_report};
use crate::receipt::task_log::TaskLog;
use crate::receipt::{LateFacts, Notice, Receipt, TaskRecord};
use crate::worktree::{self, Thoroughness};
use crate::{Cancel, OrLog, Result};

/// A task whose receipt is stored, and whose full scan is still to come.
pub struct Closing(pub(in crate::receipt) Recorder);

impl Closing {
    /// Makes the full scan, and adds to the stored receipt what was changed before the task stopped.
    ///
    /// Gives the new record, with only its new notices, if the task's own files are no longer the same.
    pub fn check(self) -> Option<TaskRecord> {
        let Self(mut recorder) = self;
        (recorder.context.file.iter_mut()).for_each(|file| file.set_beating(true));
        let (task_log, failure) = recorder.stop(None);
        let (records, id) = (
            Records::at(&recorder.context.contents.blobs.folder),
            recorder.id(),
        );
        // The marks of what is undone fit only the receipt that they were made for.
        if !task_log.has_late_events || records.file(id, "undone").exists() {
            return None;
        }
        let earlier = records.load(id).ok();
        let created_at = earlier.as_ref().map(|stored| stored.receipt.created_at);
        let record = recorder.store(task_log, failure, created_at);
        if let Some(created_at) = created_at {
            // Receipts are listed by the times of their files.
            let file = std::fs::File::options()
                .write(true)
                .open(records.file(id, "json"));
            file.and_then(|file| file.set_modified(UNIX_EPOCH + Duration::from_millis(created_at)))
                .or_log("keeping a receipt's time");
        }
        news(record, earlier)
    }
}

fn news(record: TaskRecord, earlier: Option<StoredReceipt>) -> Option<TaskRecord> {
    let own = |receipt: &Receipt| {
        let files = receipt.own_files();
        Vec::from_iter(files.map(|file| (file.path.clone(), file.lines_added, file.lines_removed)))
    };
    let known = earlier.as_ref().map(|stored| own(&stored.receipt));
    if own(record.receipt.as_ref()?) == known.unwrap_or_default() {
        return None;
    }
    let told = earlier.and_then(|stored| stored.report).unwrap_or_default();
    let is_new = |notice: &&Notice| {
        !(told.notices.iter()).any(|old| (old.kind, &old.files) == (notice.kind, &notice.files))
    };
    let notices = record.notices.iter().filter(is_new).cloned().collect();
    Some(record.with_notices(notices))
}

impl Recorder {
    /// Ends any open call, and stores the receipt. Trouble with the store is a warning, never an error.
    pub fn finish(mut self, late: LateFacts) -> TaskRecord {
        self.wind_up(late);
        let (task_log, failure) = self.stop(None);
        self.store(task_log, failure, None)
    }

    /// Does as [`Self::finish`], but leaves the full scan to [`Closing::check`], which must follow at once.
    /// If this process dies first, the recovery of its tasks makes that scan.
    pub fn finish_early(mut self, late: LateFacts) -> (TaskRecord, Option<Closing>) {
        // A workspace is deleted or handed on as soon as its task has ended.
        let can_wait = worktree::shortcuts_are_on()
            && self.task.options.source_cwd.is_none()
            && self.context.file.is_some()
            && self
                .trackers
                .iter()
                .flatten()
                .any(|tracker| tracker.place.uses_git);
        if !can_wait {
            return (self.finish(late), None);
        }
        self.wind_up(late);
        let now = self
            .context
            .file
            .as_ref()
            .map(|file| file.after_every_write());
        let (task_log, failure) = self.stop(now);
        let record = self.store(task_log, failure, None);
        self.task.is_closing = true;
        if let Some(file) = &mut self.context.file {
            file.save(&self.task).or_log("marking a task as closing");
            // Those who wait for the scan go by the file's time.
            file.now();
        }
        (record, Some(Closing(self)))
    }

    fn wind_up(&mut self, late: LateFacts) {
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
    }

    /// Makes and stores the receipt. `created_at` is that of the receipt which it replaces.
    fn store(
        &self,
        mut task_log: TaskLog,
        failure: Option<String>,
        created_at: Option<u64>,
    ) -> TaskRecord {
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
            replaced: self.replaced.clone(),
            guard_notes: self.guard_notes.clone(),
            created_at,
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

    /// Stops the task in each log. Gives its share of the logs, and why a scan failed if one did.
    ///
    /// The scan is a full one, unless the task stops `early`, at that time. It is then a monitored one. Without a
    /// monitor there is none, if the task's calls have all had theirs.
    fn stop(&self, early: Option<Moment>) -> (TaskLog, Option<String>) {
        *self.context.cancel.lock() = Cancel::default();
        let (id, context) = (&self.task.id, &self.context);
        let (mut task_log, mut failure) = (TaskLog::new(id), None);
        for tracker in self.trackers.iter().flatten() {
            let mut stop = |log: &mut Locked, scan: Option<Result<Entry>>| {
                let scanned =
                    scan.and_then(|scan| scan.map_err(|error| failure = Some(error.message)).ok());
                let stopped = Entry::TaskStopped {
                    task: id.clone(),
                    at: early,
                };
                log.append(scanned.into_iter().chain([stopped]).collect());
                task_log.add(&tracker.place, log.state());
                add_unkept(&mut task_log, &tracker.place, log.state());
            };
            let thoroughness = match early {
                None => Some(Thoroughness::Full),
                Some(_) => (worktree::can_monitor(&tracker.place.root)
                    || tracker.inspect(|log| log.awaits_scan(id)))
                .then_some(Thoroughness::Monitored),
            };
            match thoroughness.map(Extent::Whole) {
                Some(whole) => tracker.scan(context, whole, |log, scan| stop(log, Some(scan))),
                None => tracker.locked(context, |log| stop(log, None)),
            }
            // The task may have made private files of its own, and copied them.
            if !task_log.events.is_empty() && (!self.task.is_closing || task_log.has_late_events) {
                let (place, contents) = (&tracker.place, &context.contents);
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
