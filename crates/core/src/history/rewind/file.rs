//! Rewinding one file: its steps from all the covered receipts, in the order of the log.
//!
//! If nobody else touched the file, the steps join into one change from its first version to its last,
//! and the file gets that first version with no merge at all.

use std::collections::BTreeSet;

use crate::Result;
use crate::base::path::RepoPath;
use crate::change::plan::Planner;
use crate::change::{Diff, FileVersion};
use crate::log::contents::Contents;
use crate::log::observed::{ObservedVersion, same};
use crate::receipt::steps::{self, FileStep};

/// A step, and whose it is.
pub struct OwnedStep {
    pub step: FileStep,
    /// When its receipt ended, which orders the steps that have no order of their own.
    pub ended: u64,
    /// The position of its receipt in the rewind, and the file's path on that receipt.
    pub owner: (usize, RepoPath),
}

/// What a rewind does with one file.
pub struct Rewinding {
    /// The owners of the steps that were given to the planner.
    pub owners: BTreeSet<(usize, RepoPath)>,
    /// The owners of the steps that cannot be taken back, because a content was not kept.
    pub unkept: BTreeSet<(usize, RepoPath)>,
    /// The file before the first of the steps.
    pub first: Option<FileVersion>,
    /// Whether the steps cancel out, so that nothing is left to take back.
    pub cancels_out: bool,
}

pub fn plan(
    planner: &mut Planner,
    path: &RepoPath,
    mut steps: Vec<OwnedStep>,
    contents: &Contents,
) -> Result<Rewinding> {
    steps.sort_by_key(|owned| owned.step.order.unwrap_or(owned.ended as i64 * 1000));
    let hash = steps
        .iter()
        .find_map(|owned| owned.step.diff.sides().find_map(|side| side.id));
    let found = planner.current(path, hash.map(|id| id.kind()).unwrap_or_default())?;
    chain_unordered(&mut steps, found.map(Into::into));
    // A step that is not in the file, as on another branch, is not taken back and stays in effect.
    while let Some(diff) = steps.last().and_then(|owned| owned.step.diff.kept())
        && planner.is_made(path, diff.reversed())?
    {
        steps.pop();
    }
    // The file can go back only as far as a version that was kept.
    let is_kept = |owned: &OwnedStep| {
        owned
            .step
            .diff
            .before
            .is_none_or(|before| before.kept().is_some())
    };
    let mut start = steps.iter().position(is_kept).unwrap_or(steps.len());

    // A change that is on two receipts is one change.
    let is_shared = |left: &OwnedStep, right: &OwnedStep| {
        left.step.order.is_some() && left.step.order == right.step.order
    };
    let distinct = steps[start..]
        .chunk_by(is_shared)
        .map(|shared| shared[0].step.diff);
    let mut joined = steps::join(distinct, contents);
    joined.retain(|diff| !same(diff.before, diff.after));
    let joined: Option<Vec<_>> = joined.into_iter().map(Diff::kept).collect();
    if joined.is_none() {
        start = steps.len();
    }
    let joined = joined.unwrap_or_default();
    for diff in joined.iter().rev() {
        planner.add_file(path, diff.reversed())?;
    }
    let owners = |steps: &[OwnedStep]| steps.iter().map(|owned| owned.owner.clone()).collect();
    Ok(Rewinding {
        owners: owners(&steps[start..]),
        unkept: owners(&steps[..start]),
        first: steps
            .get(start)
            .and_then(|owned| owned.step.diff.before?.kept()),
        cancels_out: joined.is_empty(),
    })
}

/// Earlier releases stored no order. Where their tasks overlapped, the step that left the file as the
/// next one found it is the one that came before.
fn chain_unordered(steps: &mut [OwnedStep], mut found: Option<ObservedVersion>) {
    for last in (0..steps.len()).rev() {
        let fits =
            |owned: &OwnedStep| owned.step.order.is_none() && same(owned.step.diff.after, found);
        if steps[last].step.order.is_none()
            && let Some(position) = steps[..=last].iter().rposition(fits)
        {
            steps[position..=last].rotate_left(1);
        }
        found = steps[last].step.diff.before;
    }
}
