//! A task's share of the log as one net change for each file and folder.

use std::collections::{BTreeMap, BTreeSet};

use super::records::FolderEdit;
use super::task_log::TaskLog;
use super::{Attribution, FileChange};
use crate::base::path::RepoPath;
use crate::log::contents::Contents;
use crate::log::observed::{Location, ObservedVersion, same};
use crate::log::{Event, Origin};

/// What happened to one file while a task ran.
pub struct NetChange<'a> {
    pub path: &'a RepoPath,
    pub before: Option<ObservedVersion>,
    pub after: Option<ObservedVersion>,
    pub attribution: Attribution,
    /// Whether its content may be a secret.
    pub is_private: bool,
    /// Where the file that is now at the path came from, if it is not the one that was there.
    pub origin: Option<Origin>,
    /// The task's own events that make it up.
    pub steps: Vec<&'a Event>,
    /// Its earlier changes, as before and after, that someone else's edit cut off from this one.
    pub earlier: Vec<[Option<ObservedVersion>; 2]>,
}

impl NetChange<'_> {
    pub fn kind(&self) -> FileChange {
        match (self.before, self.after) {
            (None, _) => FileChange::Added,
            (_, None) => FileChange::Deleted,
            (Some(before), Some(after)) if before.same_content(&after) => FileChange::Mode,
            _ => FileChange::Modified,
        }
    }

    pub fn is_own(&self) -> bool {
        self.attribution != Attribution::External
    }

    /// For an ambiguous change, the tasks among which its author surely is. Empty if it can be anyone.
    pub fn suspects(&self) -> BTreeSet<String> {
        let are_known = self.steps.iter().all(|step| step.by.is_by_one_of_them);
        let is_ambiguous = self.attribution == Attribution::Ambiguous;
        let steps = self.steps.iter().filter(|_| is_ambiguous && are_known);
        steps.flat_map(|step| step.by.able.clone()).collect()
    }

    /// Why it cannot be restored, if it cannot.
    pub fn obstacle(&self) -> Option<&'static str> {
        if self.is_own() && self.before.is_none() && self.origin == Some(Origin::Unknown) {
            return Some("it may have been moved here from out of sight, so undo leaves it");
        }
        [self.before, self.after]
            .into_iter()
            .flatten()
            .find_map(|version| match version.location {
                Location::Nowhere(why) => Some(why.reason()),
                _ => None,
            })
    }
}

/// The net changes, sorted by path.
pub fn net_changes<'a>(task_log: &'a TaskLog, contents: &Contents) -> Vec<NetChange<'a>> {
    let histories = task_log.histories().into_values();
    let mut changes: Vec<NetChange> = histories
        .filter_map(|history| net_change(&task_log.task, &history, contents))
        .collect();
    let mut origins = origins(task_log);
    let sources: BTreeSet<&RepoPath> = changes
        .iter()
        .filter(|net| net.is_own() && net.before.is_some())
        .map(|net| net.path)
        .collect();
    for net in changes
        .iter_mut()
        .filter(|net| net.is_own() && net.after.is_some())
    {
        net.origin = match origins.remove(net.path) {
            Some(Origin::MovedFrom(source)) if source == *net.path => None,
            // Undo would not put it back where it came from.
            Some(Origin::MovedFrom(source)) if !sources.contains(&source) => Some(Origin::Unknown),
            origin => origin,
        };
    }
    changes
}

/// Files whose replacement is known without a scan, each with its stored versions before and after.
pub type Replacements = BTreeMap<RepoPath, [Option<ObservedVersion>; 2]>;

/// Takes from `replaced` each change that the scans missed, or whose content they did not keep.
pub fn fill_gaps<'a>(
    changes: Vec<NetChange<'a>>,
    replaced: &'a Replacements,
) -> Vec<NetChange<'a>> {
    let mut changes: BTreeMap<_, _> = changes.into_iter().map(|net| (net.path, net)).collect();
    for (path, &[before, after]) in replaced {
        let seen = changes.get(path);
        if seen.is_none_or(|net| net.obstacle().is_some()) {
            let known = NetChange {
                path,
                before,
                after,
                attribution: Attribution::Certain,
                // What the scans miss is what git ignores.
                is_private: seen.is_none_or(|net| net.is_private),
                origin: None,
                steps: seen.map(|net| net.steps.clone()).unwrap_or_default(),
                earlier: Vec::new(),
            };
            changes.insert(path, known);
        }
    }
    changes.into_values().collect()
}

fn net_change<'a>(task: &str, history: &[&'a Event], contents: &Contents) -> Option<NetChange<'a>> {
    let select = |wanted: &dyn Fn(&Event) -> bool| {
        history
            .iter()
            .copied()
            .filter(|event| wanted(event))
            .collect::<Vec<_>>()
    };
    let own = select(&|event| event.by.includes(task));
    if own.is_empty() {
        let external = select(&|event| event.by.authors.is_empty());
        let (first, last) = (&external.first()?.change, &external.last()?.change);
        return (!same(first.before, last.after)).then(|| NetChange {
            path: &first.path,
            before: first.before,
            after: last.after,
            attribution: Attribution::External,
            is_private: first.is_private || last.is_private,
            origin: None,
            steps: Vec::new(),
            earlier: Vec::new(),
        });
    }
    let is_shared = own.iter().any(|event| event.by.authors.len() > 1);
    compose(own, contents).or_else(|| {
        // A change that was perhaps another task's has been taken back, and that must show.
        let reversal = compose(
            select(&|event| is_shared && event.by.authors == [task]),
            contents,
        )?;
        Some(NetChange {
            attribution: Attribution::Ambiguous,
            ..reversal
        })
    })
}

/// Joins a task's steps on one file. What others changed between two of them is merged into the
/// `before` side, so that the net change is the task's alone and undoing it keeps their work.
fn compose<'a>(steps: Vec<&'a Event>, contents: &Contents) -> Option<NetChange<'a>> {
    let first = &steps.first()?.change;
    let (mut before, mut after) = (first.before, first.after);
    let mut is_certain = steps.iter().all(|step| step.by.is_certain);
    let mut earlier = Vec::new();
    for step in &steps[1..] {
        let found = step.change.before;
        let is_unread_alike = after
            .zip(found)
            .is_some_and(|(left, found)| left.id.is_none() && found.id.is_none());
        if !same(after, found) && !is_unread_alike {
            let rebased = contents.merge(after, found, before);
            // If the edits cannot be told apart, only what came after the other's is on record.
            is_certain &= rebased.is_some();
            earlier.extend((rebased.is_none() && !same(before, after)).then_some([before, after]));
            before = rebased.or(found);
        }
        after = step.change.after;
    }
    (!same(before, after)).then(|| NetChange {
        path: &first.path,
        before,
        after,
        attribution: if is_certain {
            Attribution::Certain
        } else {
            Attribution::Ambiguous
        },
        is_private: steps.iter().any(|step| step.change.is_private),
        origin: None,
        steps,
        earlier,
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

/// The folders that the task made, removed or gave another mode, outermost first.
pub fn folder_edits(task_log: &TaskLog) -> Vec<FolderEdit> {
    let mut edits: BTreeMap<&RepoPath, FolderEdit> = BTreeMap::new();
    for event in task_log
        .folder_events
        .iter()
        .filter(|event| event.by.includes(&task_log.task))
    {
        let edit = edits.entry(&event.change.path).or_insert(FolderEdit {
            change: event.change.clone(),
            ambiguous: false,
        });
        edit.change.after = event.change.after;
        edit.ambiguous |= !event.by.is_certain;
    }
    edits
        .into_values()
        .filter(|edit| edit.change.before != edit.change.after)
        .collect()
}
