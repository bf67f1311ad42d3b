//! Noticing that a task reverted or overwrote someone else's work.
//!
//! | Whose work | It counts as lost when |
//! |---|---|
//! | a concurrent task's | a line that it added is gone, or its change is taken back |
//! | an earlier task's | a shell command put the file back to HEAD |
//! | the user's, uncommitted | the file is back at HEAD, or none of their lines is left and no `edit` did it |

use std::collections::BTreeSet;

use bstr::ByteSlice;
use rustc_hash::FxHashMap;

use super::assemble::{Net, content};
use super::site::{Event, Site, TaskKey};
use super::store::Store;
use super::version::same;
use crate::base::path::{RepoPath, innermost};
use crate::git::Repository;
use crate::git::trees::Trees;

/// A file whose earlier content is lost, and the task that wrote that, or `None` for the user.
pub type Loss<'a, 'b> = (&'a Net<'b>, Option<String>);

pub fn find<'a, 'b>(
    site: &Site,
    key: TaskKey,
    changes: &'a [Net<'b>],
    store: &Store,
) -> Vec<Loss<'a, 'b>> {
    let at_risk: Vec<&Net> = changes.iter().filter(|net| net.is_likely).collect();
    let repository = (site.watch.is_repository && !at_risk.is_empty())
        .then(|| Repository::discover(&site.watch.root, &Default::default()).ok())
        .flatten();
    let mut trees = repository
        .as_ref()
        .map(|repository| Trees::new(&repository.objects));
    let mut by_others: FxHashMap<&RepoPath, Vec<&Event>> = FxHashMap::default();
    for event in site
        .log
        .iter()
        .filter(|event| event.likely.iter().any(|author| *author != key))
    {
        by_others.entry(&event.change.path).or_default().push(event);
    }
    // A file that was moved is not lost.
    let added: BTreeSet<_> = changes
        .iter()
        .filter(|net| net.change.before.is_none())
        .filter_map(|net| net.change.after?.id)
        .collect();

    let mut check = |net: &Net| -> Option<Option<String>> {
        let (path, before_id) = (
            &net.change.path,
            net.change.before.and_then(|version| version.id),
        );
        let is_mode_change = net
            .change
            .before
            .zip(net.change.after)
            .is_some_and(|(before, after)| before.same_content(&after));
        if is_mode_change || before_id.is_some_and(|id| added.contains(&id)) {
            return None;
        }
        let others = by_others.get(path).map_or(&[][..], Vec::as_slice);
        let earlier = || {
            others
                .iter()
                .rev()
                .filter(|event| !net.steps.iter().any(|step| std::ptr::eq(*step, **event)))
        };
        let author = |event: &Event| {
            event
                .likely
                .iter()
                .find(|author| **author != key)
                .map(|author| &site.tasks[author])
        };
        let is_concurrent = |event: &&&Event| {
            author(event).is_some_and(|other| {
                other
                    .ended
                    .is_none_or(|ended| ended > site.tasks[&key].started)
            })
        };
        if let Some(event) = earlier()
            .filter(is_concurrent)
            .find(|event| destroys(net, event, store))
        {
            return Some(Some(author(event)?.label.clone()));
        }

        // HEAD of the outer repository says nothing of a submodule's files.
        if innermost(&site.watch.submodules, path).is_some() {
            return None;
        }
        let committed = trees
            .as_mut()?
            .find_file(net.steps.first()?.head_tree, path.bytes())
            .ok()?
            .map(|stored| stored.id);
        if committed == before_id && (committed.is_some() || net.change.before.is_none()) {
            return None;
        }
        let head = committed.map_or(Some(Vec::new()), |id| {
            repository.as_ref()?.objects.read(id).ok()
        })?;
        let (before, after) = (
            content(net.change.before, store),
            content(net.change.after, store),
        );
        let is_as_head = |bytes: &Option<Vec<u8>>, exists: bool| {
            exists == committed.is_some()
                && bytes
                    .as_ref()
                    .is_some_and(|bytes| bytes.lines().eq(head.lines()))
        };
        if is_as_head(&before, net.change.before.is_some())
            || head.starts_with(b"version https://git-lfs")
        {
            return None;
        }
        let is_reverted = is_as_head(&after, net.change.after.is_some());

        let in_log = earlier()
            .find(|event| same(event.change.after, net.change.before))
            .and_then(|event| Some(&author(event)?.label));
        let left_earlier = site
            .left_by
            .get(path)
            .filter(|(id, _)| Some(*id) == before_id)
            .map(|(_, label)| label);
        match in_log.or(left_earlier) {
            Some(label) => (is_reverted && net.steps.iter().any(|step| step.by_shell))
                .then(|| Some(label.clone())),
            None if is_reverted => Some(None),
            None if net.steps.iter().all(|step| step.by_edit) => None,
            None => {
                let (before, after) = (before?, after?);
                let (theirs, gone) = (surplus(&before, &head), surplus(&before, &after));
                (!theirs.is_empty() && theirs.is_subset(&gone)).then_some(None)
            }
        }
    };
    at_risk
        .into_iter()
        .filter_map(|net| Some((net, check(net)?)))
        .collect()
}

/// Whether a task's net change takes away what `event` brought.
fn destroys(net: &Net, event: &Event, store: &Store) -> bool {
    if same(net.change.before, event.change.after) && same(net.change.after, event.change.before) {
        return true;
    }
    let [Some(old), Some(new), Some(before), Some(after)] = [
        event.change.before,
        event.change.after,
        net.change.before,
        net.change.after,
    ]
    .map(|version| content(version, store)) else {
        return false;
    };
    !surplus(&new, &old).is_disjoint(&surplus(&before, &after))
}

/// The lines, not blank, that `text` has more often than `other`.
fn surplus<'a>(text: &'a [u8], other: &[u8]) -> BTreeSet<&'a [u8]> {
    let mut counts: FxHashMap<&[u8], isize> = FxHashMap::default();
    other
        .lines()
        .for_each(|line| *counts.entry(line.trim_ascii()).or_default() += 1);
    let is_extra = |line: &&[u8]| {
        let left = counts.get_mut(*line).map_or(-1, |count| {
            *count -= 1;
            *count
        });
        !line.is_empty() && left < 0
    };
    text.lines()
        .map(<[u8]>::trim_ascii)
        .filter(is_extra)
        .collect()
}
