//! One task's share of a site's log, as one net change for each file.

use std::collections::BTreeMap;

use super::site::{Event, Site, TaskKey};
use super::store::Store;
use super::version::{Change, Place, Version, same};
use super::{Attribution, FileChange};
use crate::base::path::RepoPath;
use crate::disk::blob_id;
use crate::git::merge::merge;

/// What happened to one file while a task ran.
pub struct Net<'a> {
    pub change: Change,
    pub attribution: Attribution,
    /// Whether the task probably made it, rather than merely can have.
    pub is_likely: bool,
    /// The task's own events that make it up.
    pub steps: Vec<&'a Event>,
}

impl Net<'_> {
    pub fn kind(&self) -> FileChange {
        match (self.change.before, self.change.after) {
            (None, _) => FileChange::Added,
            (_, None) => FileChange::Deleted,
            (Some(before), Some(after)) if before.same_content(&after) => FileChange::Mode,
            _ => FileChange::Modified,
        }
    }

    /// Why it cannot be restored, if it cannot.
    pub fn obstacle(&self) -> Option<&'static str> {
        [self.change.before, self.change.after]
            .into_iter()
            .flatten()
            .find_map(|version| match version.place {
                Place::Nowhere(reason) => Some(reason),
                _ => None,
            })
    }
}

/// The bytes of a version, none for no file, or `None` if they were not kept.
pub fn content(version: Option<Version>, store: &Store) -> Option<Vec<u8>> {
    version.map_or(Some(Vec::new()), |version| {
        store
            .read(version.id.filter(|_| version.place == Place::Store)?)
            .ok()
    })
}

pub fn net_changes<'a>(site: &'a Site, key: TaskKey, store: &Store) -> Vec<Net<'a>> {
    let mut by_path: BTreeMap<&RepoPath, Vec<&Event>> = BTreeMap::new();
    for event in &site.log[site.tasks[&key].first_event.unwrap_or(site.log.len())..] {
        by_path.entry(&event.change.path).or_default().push(event);
    }
    let net = |events: Vec<&'a Event>| {
        let of = |wanted: &dyn Fn(&Event) -> bool| {
            events
                .iter()
                .copied()
                .filter(|event| wanted(event))
                .collect::<Vec<_>>()
        };
        let (likely, possible) = (
            of(&|event| event.likely.contains(&key)),
            of(&|event| event.authors.contains(&key)),
        );
        if !likely.is_empty() {
            // If it adds up to nothing, a change that was perhaps another's has been taken back: that must show.
            let reversal = || {
                compose(of(&|event| event.authors == [key]), true, store)
                    .filter(|_| likely.iter().any(|event| event.likely.len() > 1))
            };
            compose(likely.clone(), true, store).or_else(|| {
                Some(Net {
                    attribution: Attribution::Ambiguous,
                    ..reversal()?
                })
            })
        } else if !possible.is_empty() {
            compose(possible, false, store)
        } else {
            let external = of(&|event| event.authors.is_empty());
            let change = Change {
                after: external.last()?.change.after,
                ..external[0].change.clone()
            };
            (!same(change.before, change.after)).then_some(Net {
                change,
                attribution: Attribution::External,
                is_likely: false,
                steps: Vec::new(),
            })
        }
    };
    by_path.into_values().filter_map(net).collect()
}

/// Joins a task's steps on one file. What others changed between two of them is merged into the
/// `before` side, so that the net change is the task's alone and undoing it keeps their work.
fn compose<'a>(steps: Vec<&'a Event>, is_likely: bool, store: &Store) -> Option<Net<'a>> {
    let mut change = steps.first()?.change.clone();
    let mut is_certain = steps.iter().all(|step| step.authors.len() == 1);
    for step in &steps[1..] {
        let unread_alike = change
            .after
            .zip(step.change.before)
            .is_some_and(|(left, found)| left.id.is_none() && found.id.is_none());
        if !same(change.after, step.change.before) && !unread_alike {
            let rebased = rebase(&change, step.change.before, store);
            // If the edits cannot be told apart, only what came after the other's is on record.
            is_certain &= rebased.is_some();
            change.before = rebased.map_or(step.change.before, Some);
        }
        change.after = step.change.after;
    }
    let attribution = if is_certain {
        Attribution::Certain
    } else {
        Attribution::Ambiguous
    };
    (!same(change.before, change.after)).then_some(Net {
        change,
        attribution,
        is_likely,
        steps,
    })
}

/// The file as it would be with the other's edit, which led to `found`, and without the task's `change`.
fn rebase(change: &Change, found: Option<Version>, store: &Store) -> Option<Version> {
    let [original, left, found] = [change.before?, change.after?, found?];
    if [original, left, found].iter().any(Version::is_symlink) {
        return None;
    }
    let merged = merge(
        &content(Some(left), store)?,
        &content(Some(original), store)?,
        &content(Some(found), store)?,
    )?;
    let id = blob_id(original.id?.kind(), &merged);
    let modes = if found.mode == left.mode {
        original
    } else {
        found
    };
    Some(Version {
        id: Some(id),
        size: merged.len() as u64,
        place: store.keep(id, &merged),
        ..modes
    })
}
