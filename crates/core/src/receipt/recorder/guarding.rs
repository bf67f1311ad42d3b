//! What a recorder tells its agent: that a call is stopped, or that others changed files during it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use itertools::Itertools;

use super::Recorder;
use super::tracker::Extent;
use crate::base::env;
use crate::base::path::{RepoPath, some_of, sorted_names};
use crate::command;
use crate::disk::Moment;
use crate::log::Event;
use crate::receipt::guard::{GuardVerdict, GuardedCall, Inspection, NeedsSeen, stop_message};
use crate::receipt::summary::LISTED;

impl Recorder {
    /// Call this right after [`Self::before`], and do not run a call that it stops.
    ///
    /// It also keeps the ignored files that a command is about to delete. A task in a workspace is never
    /// stopped, since it works on a copy.
    pub fn guard(&mut self, call: &GuardedCall) -> GuardVerdict {
        let options = &self.task.options;
        let Some(open) = self
            .open
            .get(&call.id)
            .filter(|_| options.source_cwd.is_none())
        else {
            return GuardVerdict::default();
        };
        let read = |text: &String| command::read(text, Path::new(&options.cwd), env::home());
        let effects = call.command.as_ref().map(read).unwrap_or_default();
        if call.write.is_none() && effects.destroys.is_empty() {
            return GuardVerdict::default();
        }

        let (contents, is_on) = (&self.context.contents, call.is_off != Some(true));
        let (mut stakes, mut unkept) = (Vec::new(), Vec::new());
        for tracker in open
            .targets
            .keys()
            .flat_map(|number| &self.trackers[*number])
        {
            let found = tracker.inspect(|log| {
                let inspection = Inspection::new(&self.task, &tracker.place, log, contents, call);
                let stakes = inspection.stakes(&effects, &mut self.guard_notes)?;
                let doomed = is_on.then(|| inspection.doomed(&effects));
                Ok((stakes, doomed.unwrap_or_default()))
            });
            let (found, doomed) = match found {
                Ok(found) => found,
                Err(NeedsSeen) => {
                    return GuardVerdict {
                        needs_seen: Some(true),
                        stop: None,
                    };
                }
            };
            stakes.extend(found);
            if !doomed.to_keep.is_empty() {
                tracker.log_scan(&self.context, Extent::Paths(&doomed.to_keep));
            }
            // A store that cannot be written must not hold up the agent.
            if contents.failure().is_none() {
                let name = |path: &RepoPath| tracker.place.receipt_path(path);
                let paths = tracker.inspect(|log| Vec::from_iter(doomed.unkept(log).cloned()));
                let kept = doomed.folders.iter().filter(|_| paths.is_empty());
                self.guard_notes.kept_folders.extend(kept.filter_map(name));
                unkept.extend(sorted_names(paths.iter().filter_map(name)));
            }
        }
        let may_stop = is_on && call.is_repeated != Some(true);
        let stop = may_stop
            .then(|| stop_message(&self.task, contents, &stakes, &unkept))
            .flatten();
        if stop.is_some() {
            self.after(&call.id);
        }
        GuardVerdict {
            stop,
            needs_seen: None,
        }
    }

    /// Call this in place of [`Self::after`] when a tool reports that it has failed. If it is a shell, and
    /// other agents changed files while it ran, this gives a note for the agent that names them.
    pub fn after_failing(&mut self, id: &str) -> Option<String> {
        let open = self.open.get(id).filter(|call| call.named.is_empty());
        let opened_at = open.map(|call| call.opened_at);
        self.after(id);
        self.changes_by_others(opened_at?)
    }

    /// The note that names the files which other agents have changed since a command began.
    pub(super) fn changes_by_others(&self, opened_at: Moment) -> Option<String> {
        let mut changed: BTreeMap<String, BTreeSet<_>> = BTreeMap::new();
        for tracker in self.trackers.iter().flatten() {
            tracker.inspect(|log| {
                let label = |id| match log.tasks.get(id) {
                    Some(task) => Some(&task.info.label),
                    None => log.ended.get(id).map(|(label, _)| label),
                };
                let is_others = |event: &&Event| {
                    // An event's order is in microseconds.
                    event.order > Some(opened_at.0 / 1000)
                        && event.change.latest >= opened_at
                        && !event.by.authors.is_empty()
                        && !event.by.includes(&self.task.id)
                };
                for event in log.events.iter().filter(is_others) {
                    let authors = event.by.authors.iter().filter_map(label).join(" or ");
                    if let Some(path) = tracker.place.receipt_path(&event.change.path) {
                        changed.entry(authors).or_default().insert(path);
                    }
                }
            });
        }
        let describe = |(authors, paths): (&String, &BTreeSet<_>)| {
            format!(
                "{authors} changed {}",
                some_of(&sorted_names(paths), LISTED)
            )
        };
        let changes = changed.iter().take(LISTED).map(describe).join("; ");
        (!changes.is_empty()).then(|| {
            format!("NOTE: while this command ran, {changes}. The failure may come from that, not from your work.")
        })
    }
}
