//! The scans that an agent need not wait for: those around a command that only reads, and the one after any other.
//!
//! [`Recorder::before`] and [`Recorder::after`] are the plain path behind these.

use std::path::PathBuf;

use super::Recorder;
use super::calls::{self, Description};
use super::tracker::Extent;
use crate::disk::is_stamped_by_our_clock;
use crate::log::Entry;
use crate::receipt::ToolCall;
use crate::worktree::{self, Thoroughness};
use crate::{Cancel, command};

/// Tells which calls only read, without waiting for a recorder that is scanning.
#[derive(Clone)]
pub struct ReadingTest {
    cwd: PathBuf,
    roots: Vec<PathBuf>,
}

impl ReadingTest {
    /// Whether `call` is a command that is known to change nothing in the task's trees, their commits or their stashes.
    pub fn passes(&self, call: &ToolCall) -> bool {
        use command::Action::{Delete, Overwrite};
        let is_plain = call.paths.is_none() && call.caller.is_none();
        let effects = calls::effects_of(call, &self.cwd).filter(|_| is_plain);
        let reads = |effects: command::Effects| {
            let mut actions = effects.destroys.iter().map(|found| found.action);
            // What a command deletes or overwrites is among its writes.
            !effects.commits
                && actions.all(|action| matches!(action, Delete | Overwrite))
                && self.roots.iter().all(|root| effects.only_reads(root))
        };
        worktree::shortcuts_are_on() && effects.is_some_and(reads)
    }
}

impl Recorder {
    /// The test for this task's calls.
    pub fn reading_test(&self) -> ReadingTest {
        let places = self.task.places.all.iter();
        ReadingTest {
            cwd: self.task.options.cwd.clone().into(),
            roots: places.map(|place| place.root.clone()).collect(),
        }
    }

    /// Call this in place of [`Self::before`] for a call that passes the [`ReadingTest`]. The call need not
    /// wait for it. It scans only if the task has no state to start from yet.
    pub fn before_reading(&mut self, call: ToolCall) {
        let description = Description {
            only_reads: true,
            ..Description::of(&call, self.task.options.cwd.as_ref())
        };
        self.open(call.id, None, &description);
    }

    /// Ends a call as [`Self::after`], [`Self::after_writing`] or [`Self::after_failing`] does, but leaves a
    /// full scan to [`Self::catch_up`], which must follow. The agent need not wait for that.
    ///
    /// The log gets the time at which the call ended, and no later change is certainly the call's.
    pub fn end(&mut self, id: &str, succeeded: Option<bool>) -> Option<String> {
        let call = self.open.get(id)?;
        // A monitored scan is so quick that it is worth the wait, since it leaves no change in doubt.
        let can_be_put_off = |(number, targets): (&usize, &Option<_>)| {
            let place = &self.task.places.all[*number];
            targets.is_none()
                && !worktree::can_monitor(&place.root)
                && is_stamped_by_our_clock(&place.root)
        };
        let is_put_off = worktree::shortcuts_are_on()
            && call.named.is_empty()
            && call.targets.iter().all(can_be_put_off);
        let Some(file) = self.context.file.as_ref().filter(|_| is_put_off) else {
            match succeeded {
                Some(false) => return self.after_failing(id),
                Some(true) => self.after_writing(id),
                None => self.after(id),
            }
            return None;
        };
        let (ended_at, call) = (file.after_every_write(), self.open.remove(id)?);
        *self.context.cancel.lock() = Cancel::default();
        for tracker in (call.targets.keys()).flat_map(|number| &self.trackers[*number]) {
            let closed = Entry::CallClosed {
                task: self.task.id.clone(),
                id: id.into(),
                was_scanned: false,
                ended_at: Some(ended_at),
            };
            tracker.append(&self.context, vec![closed]);
        }
        if succeeded != Some(false) {
            return None;
        }
        // The log holds what others have changed, unless one of them has a shell open.
        self.scan_for_others();
        self.changes_by_others(call.opened_at)
    }

    /// Makes the scans that [`Self::end`] left, unless another task has made them meanwhile.
    pub fn catch_up(&mut self) {
        for tracker in self.trackers.iter().flatten() {
            if tracker.inspect(|log| log.awaits_scan(&self.task.id)) {
                tracker.log_scan(&self.context, Extent::Whole(Thoroughness::Monitored));
            }
        }
        self.beat_while_busy();
    }

    /// Scans each tree in which another task's shell may have made changes that are not in the log.
    fn scan_for_others(&self) {
        for tracker in self.trackers.iter().flatten() {
            tracker.append(&self.context, Vec::new());
            if tracker.inspect(|log| log.has_shell_besides(&self.task.id)) {
                tracker.log_scan(&self.context, Extent::Whole(Thoroughness::Monitored));
            }
        }
    }
}
