//! A task's part of the log as one net change for each file.

use std::collections::{BTreeMap, BTreeSet};

use super::Attribution;
use super::steps;
use super::task_log::TaskLog;
use crate::base::path::RepoPath;
use crate::change::{Diff, FileChange, FileVersion};
use crate::log::contents::Contents;
use crate::log::observed::{Location, Missing, ObservedVersion, same};
use crate::log::{Event, Origin};

/// What happened to one file while a task ran.
pub struct NetChange<'a> {
    pub path: &'a RepoPath,
    pub diff: Diff<ObservedVersion>,
    pub attribution: Attribution,
    /// Where the file that is now at the path came from, if it is not the one that was there.
    pub origin: Option<Origin>,
    /// The events that make it up. Empty if no scan saw it.
    pub events: Vec<&'a Event>,
    /// Whether its content came out of a stash entry that is gone.
    pub is_unstashed: bool,
}

/// Why a change cannot be undone.
#[derive(Debug, Clone, Copy, PartialEq, thiserror::Error)]
pub enum Obstacle {
    #[error("it may have been moved here from out of sight, so undo leaves it")]
    UnknownOrigin,
    #[error("it holds work from a stash entry that is gone, so undo leaves it")]
    Unstashed,
    #[error("{}", .0.reason())]
    NotKept(Missing),
}

impl<'a> NetChange<'a> {
    /// A change that is known to be the task's.
    pub fn certain(
        path: &'a RepoPath,
        diff: Diff<ObservedVersion>,
        events: Vec<&'a Event>,
    ) -> Self {
        Self {
            path,
            diff,
            attribution: Attribution::Certain,
            origin: None,
            events,
            is_unstashed: false,
        }
    }

    pub fn kind(&self) -> FileChange {
        self.diff.kind(|before, after| before.same_content(&after))
    }

    pub fn is_own(&self) -> bool {
        self.attribution != Attribution::External
    }

    /// Whether git ignored the file at some time. What no scan saw is what git ignores.
    pub fn is_ignored(&self) -> bool {
        self.events.is_empty() || self.events.iter().any(|event| event.change.is_private)
    }

    pub fn obstacle(&self) -> Option<Obstacle> {
        if self.is_own() && self.diff.before.is_none() && self.origin == Some(Origin::Unknown) {
            return Some(Obstacle::UnknownOrigin);
        }
        if self.is_unstashed {
            return Some(Obstacle::Unstashed);
        }
        self.diff
            .sides()
            .find_map(|version| match version.location {
                Location::Nowhere(why) => Some(Obstacle::NotKept(why)),
                _ => None,
            })
    }
}

/// Files whose replacement is known without a scan, with both versions in the store.
pub type Replacements = BTreeMap<RepoPath, Diff<FileVersion>>;

/// The net changes, sorted by path. Those that the scans missed, or whose content they did not keep,
/// are taken from `replaced`.
pub fn net_changes<'a>(
    task_log: &'a TaskLog,
    replaced: &'a Replacements,
    contents: &Contents,
) -> Vec<NetChange<'a>> {
    let histories = task_log.histories().into_values();
    let changes = histories.filter_map(|history| net_change(&task_log.task, &history, contents));
    let mut changes: BTreeMap<_, _> = changes.map(|net| (net.path, net)).collect();
    let mut origins = origins(task_log);
    let sources = changes
        .values()
        .filter(|net| net.is_own() && net.diff.before.is_some());
    let sources: BTreeSet<&RepoPath> = sources.map(|net| net.path).collect();
    let is_as_at_first = |path: &RepoPath| {
        let mut own = task_log
            .events
            .iter()
            .filter(|event| event.change.path == *path && event.by.includes(&task_log.task));
        own.next()
            .zip(own.next_back())
            .is_some_and(|(first, last)| same(first.change.before, last.change.after))
    };
    for net in changes
        .values_mut()
        .filter(|net| net.is_own() && net.diff.after.is_some())
    {
        net.is_unstashed = task_log.unstashed.contains(net.path)
            && net.events.iter().any(|event| event.by.by_shell);
        net.origin = match origins.remove(net.path) {
            Some(Origin::MovedFrom(source)) if source == *net.path => None,
            // Undo would not put it back where it came from, which matters unless it is back there already.
            Some(Origin::MovedFrom(source)) if !sources.contains(&source) => {
                Some(if is_as_at_first(&source) {
                    Origin::Created
                } else {
                    Origin::Unknown
                })
            }
            origin => origin,
        };
    }
    for (path, diff) in replaced {
        let seen = changes.get(path);
        if seen.is_none_or(|net| net.obstacle().is_some()) {
            let events = seen.map(|net| net.events.clone()).unwrap_or_default();
            changes.insert(path, NetChange::certain(path, diff.map(Into::into), events));
        }
    }
    changes.into_values().collect()
}

fn net_change<'a>(task: &str, history: &[&'a Event], contents: &Contents) -> Option<NetChange<'a>> {
    let select = |wanted: &dyn Fn(&Event) -> bool| {
        Vec::from_iter(history.iter().copied().filter(|event| wanted(event)))
    };
    let own = select(&|event| event.by.includes(task));
    if own.is_empty() {
        let external = select(&|event| event.by.authors.is_empty());
        let (first, last) = (&external.first()?.change, &external.last()?.change);
        return (!same(first.before, last.after)).then(|| NetChange {
            attribution: Attribution::External,
            ..NetChange::certain(&first.path, Diff::new(first.before, last.after), external)
        });
    }
    let is_shared = own.iter().any(|event| event.by.authors.len() > 1);
    join_events(own, contents).or_else(|| {
        // A change that was perhaps another task's has been taken back, and that must show.
        let alone = select(&|event| is_shared && event.by.authors == [task]);
        Some(NetChange {
            attribution: Attribution::Ambiguous,
            ..join_events(alone, contents)?
        })
    })
}

/// Where someone else's edit cannot be told from the task's, the result is only what came after that edit.
fn join_events<'a>(events: Vec<&'a Event>, contents: &Contents) -> Option<NetChange<'a>> {
    let joined = steps::join(events.iter().map(|event| event.change.diff()), contents);
    let diff = *joined
        .last()
        .filter(|diff| !same(diff.before, diff.after))?;
    let is_certain = joined.len() == 1 && events.iter().all(|event| event.by.is_certain);
    Some(NetChange {
        attribution: if is_certain {
            Attribution::Certain
        } else {
            Attribution::Ambiguous
        },
        ..NetChange::certain(&events[0].change.path, diff, events)
    })
}

/// Follows each file that the task put somewhere back through its moves, to where it first came from.
fn origins(task_log: &TaskLog) -> BTreeMap<&RepoPath, Origin> {
    let own: Vec<&Event> = task_log
        .events
        .iter()
        .filter(|event| event.by.includes(&task_log.task))
        .collect();
    let mut origins: BTreeMap<&RepoPath, Origin> = BTreeMap::new();
    // The moves of one scan happen at once: two files can swap.
    for scan in own.chunk_by(|left, right| left.scan == right.scan) {
        let next = |event: &Event| {
            let so_far = origins.get(&event.change.path).cloned();
            event.change.after?;
            match &event.origin {
                Some(Origin::MovedFrom(source)) => {
                    origins.get(source).or(event.origin.as_ref()).cloned()
                }
                Some(Origin::Unknown) => Some(Origin::Unknown),
                // An editor saves a file by replacing it.
                replaced => so_far.or(replaced.clone()),
            }
        };
        let updates: Vec<_> = scan
            .iter()
            .map(|event| (&event.change.path, next(event)))
            .collect();
        for (path, origin) in updates {
            match origin {
                Some(origin) => origins.insert(path, origin),
                None => origins.remove(path),
            };
        }
    }
    origins
}
