//! The order in which to undo receipts.
//!
//! Newest first is right for tasks that ran one after another. Where they overlapped, as a prompt and
//! its children do, the right order differs from file to file, and their contents must show it. A receipt
//! is then undone in several parts.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::path::Path;

use super::scope::started;
use crate::Result;
use crate::base::path::RepoPath;
use crate::change::FileVersion;
use crate::history::undo::draft::Draft;
use crate::history::undo::file::{self, Outcome, hash_of};
use crate::receipt::records::{Edit, StoredReceipt};

/// One change to a file.
struct Step {
    /// The position of its receipt.
    owner: usize,
    edit: Edit,
}

/// The changes that are left to undo, for each path from the root of the draft.
type Queues = BTreeMap<RepoPath, VecDeque<Step>>;

/// Splits `receipts`, which are newest first, into the parts to undo in turn. `trial` is used up in trying orders.
pub fn parts(receipts: &[StoredReceipt], mut trial: Draft) -> Result<Vec<StoredReceipt>> {
    let prefixes: Vec<RepoPath> = receipts
        .iter()
        .map(|stored| prefix(&trial.root, stored))
        .collect();
    let mut queues = Queues::new();
    for (owner, stored) in receipts.iter().enumerate() {
        for edit in &stored.edits {
            let earlier = edit.earlier.iter().rev().map(|&[before, after]| Edit {
                before,
                after,
                moved_from: None,
                is_foreign: false,
                ..edit.clone()
            });
            let steps = [edit.clone()].into_iter().chain(earlier);
            let queue = queues
                .entry(prefixes[owner].join(edit.path.bytes()))
                .or_default();
            queue.extend(steps.map(|edit| Step { owner, edit }));
        }
    }
    for (path, queue) in queues.iter_mut().filter(|(_, queue)| queue.len() > 1) {
        sort_steps(path, queue, receipts, &mut trial)?;
    }

    let (mut parts, mut is_stuck) = (Vec::new(), false);
    while !queues.is_empty() {
        let count = parts.len();
        for (owner, stored) in receipts.iter().enumerate() {
            let edits = take_ready(&mut queues, owner, &prefixes[owner], is_stuck);
            if !edits.is_empty() {
                parts.push(part_of(stored, edits));
                is_stuck = false;
            }
        }
        is_stuck = parts.len() == count;
    }
    // Folders go last, with the files that cannot be restored, so that each is planned once.
    parts.extend(receipts.iter().map(|stored| StoredReceipt {
        edits: Vec::new(),
        ..stored.clone()
    }));
    Ok(parts)
}

/// Where a receipt's root is, from `root`.
pub fn prefix(root: &Path, stored: &StoredReceipt) -> RepoPath {
    RepoPath::between(root, Path::new(&stored.receipt.root)).unwrap_or_default()
}

fn part_of(stored: &StoredReceipt, edits: Vec<Edit>) -> StoredReceipt {
    let mut part = StoredReceipt {
        edits,
        folders: Vec::new(),
        ..stored.clone()
    };
    part.receipt.files.retain(|file| file.restorable);
    part
}

/// Puts one file's changes in the order in which to undo them.
fn sort_steps(
    path: &RepoPath,
    queue: &mut VecDeque<Step>,
    receipts: &[StoredReceipt],
    trial: &mut Draft,
) -> Result<()> {
    let mut rest = Vec::from(std::mem::take(queue));
    let content = |version: Option<FileVersion>| version.map(|version| version.id);
    let mut found = trial.get(path, hash_of(rest[0].edit.after, rest[0].edit.before))?;
    while !rest.is_empty() {
        // A change can be the last unless a task began after its own had ended, or its own task made a later one.
        let last_start = rest.iter().map(|step| started(&receipts[step.owner])).max();
        let mut owners = BTreeSet::new();
        let mut candidates: Vec<usize> = (0..rest.len())
            .filter(|&index| {
                let owner = rest[index].owner;
                owners.insert(owner)
                    && (index == 0 || Some(receipts[owner].receipt.created_at) >= last_start)
            })
            .collect();
        // Best is the change that left the file as it is, and then one that no other builds on.
        candidates.sort_by_key(|&index| {
            let after = rest[index].edit.after;
            let is_built_on = rest.iter().any(|other| other.edit.before == after);
            (
                after != found,
                content(after) != content(found),
                is_built_on,
            )
        });
        let mut chosen = candidates[0];
        for index in candidates {
            let Edit { before, after, .. } = rest[index].edit;
            match file::plan(trial, path, [found, after, before])? {
                Outcome::Conflict(_) => continue,
                Outcome::Replace(_, left) => found = left,
                Outcome::Unchanged => {}
            }
            chosen = index;
            break;
        }
        trial.set(path, found);
        queue.push_back(rest.remove(chosen));
    }
    Ok(())
}

/// Takes the changes of one receipt whose turn it is. With `force`, they wait for no other file.
fn take_ready(queues: &mut Queues, owner: usize, prefix: &RepoPath, force: bool) -> Vec<Edit> {
    let is_turn = |queue: &VecDeque<Step>| queue.front().is_some_and(|step| step.owner == owner);
    let mut ready: BTreeSet<RepoPath> = queues
        .iter()
        .filter(|(_, queue)| is_turn(queue))
        .map(|(path, _)| path.clone())
        .collect();
    if !force {
        hold_back(&mut ready, queues, owner, prefix);
    }
    let take = |path: RepoPath| {
        let queue = queues.get_mut(&path)?;
        let step = queue.pop_front()?;
        if queue.is_empty() {
            queues.remove(&path);
        }
        Some(step.edit)
    };
    ready.into_iter().filter_map(take).collect()
}

/// Keeps the two halves of a move together, and lets a file come back only once its place is free.
fn hold_back(ready: &mut BTreeSet<RepoPath>, queues: &Queues, owner: usize, prefix: &RepoPath) {
    ready.retain(|path| {
        let above = path.folders().filter_map(|folder| queues.get(folder));
        let below = queues.range(path.descendants()).map(|(_, queue)| queue);
        let mut in_the_way = above.chain(below).filter_map(VecDeque::front);
        queues[path][0].edit.after.is_some()
            || !in_the_way.any(|step| step.owner != owner && step.edit.after.is_some())
    });
    let has_step = |path: &RepoPath| {
        let mut steps = queues.get(path).into_iter().flatten();
        steps.any(|step| step.owner == owner)
    };
    let moves: Vec<[RepoPath; 2]> = queues
        .iter()
        .flat_map(|(path, queue)| queue.iter().map(move |step| (path, step)))
        .filter(|(_, step)| step.owner == owner)
        .filter_map(|(path, step)| {
            Some([
                prefix.join(step.edit.moved_from.as_ref()?.bytes()),
                path.clone(),
            ])
        })
        .filter(|[source, _]| has_step(source))
        .collect();
    // Holding one file back can split the next move of a chain.
    loop {
        let count = ready.len();
        for [source, target] in &moves {
            if ready.contains(source) != ready.contains(target) {
                ready.remove(source);
                ready.remove(target);
            }
        }
        if ready.len() == count {
            return;
        }
    }
}
