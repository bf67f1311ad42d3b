//! What undo, redo and rewind share around their plan: getting ready, describing it, and committing it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::{RestoreAction, RestoreStep};
use crate::Result;
use crate::base::error::fail;
use crate::base::path::{RepoPath, some_of};
use crate::change::plan::{Plan, PlannedFile};
use crate::disk::Moment;
use crate::receipt::writers::Turn;
use crate::receipt::{Notice, NoticeKind};
use crate::store::transaction;

/// Rolls back what a crash has cut short, and says what that did.
pub fn roll_back_interrupted(agent_dir: &Path) -> Vec<Notice> {
    let recovered = transaction::recover(agent_dir).into_iter();
    recovered
        .map(|found| Notice::new(NoticeKind::RolledBack, found.to_string()))
        .collect()
}

/// The place of a change that is made now among the [steps](crate::receipt::steps::Step) of tasks.
pub fn order_now() -> Option<i64> {
    Some(Moment::of(SystemTime::now()).0 / 1000)
}

/// What happens to each file of the plan.
pub fn describe(plan: &Plan) -> BTreeMap<RepoPath, RestoreStep> {
    let step = |path: &RepoPath, file: &PlannedFile| RestoreStep {
        path: path.to_string(),
        action: match file.diff.after {
            _ if file.conflict.is_some() => RestoreAction::Conflict,
            _ if !file.changes() => RestoreAction::Unchanged,
            None => RestoreAction::Delete,
            Some(_) if file.is_merged => RestoreAction::Merge,
            Some(_) => RestoreAction::Restore,
        },
        ambiguous: false,
        reason: match &file.conflict {
            Some(conflict) => Some(conflict.to_string()),
            None => file
                .has_markers
                .then(|| "with conflict markers, which are yours to resolve".into()),
        },
        command: None,
    };
    let moved = |old: &RepoPath, new: &RepoPath| RestoreStep {
        path: new.to_string(),
        action: RestoreAction::Restore,
        ambiguous: false,
        reason: Some(format!("it moves here from {old}, with its folder")),
        command: None,
    };
    let files = plan
        .files
        .iter()
        .map(|(path, file)| (path.clone(), step(path, file)));
    files
        .chain(
            plan.carried
                .iter()
                .map(|(old, new)| (new.clone(), moved(old, new))),
        )
        .collect()
}

/// Commits the plan with our own `records`, unless one of its `steps` is a conflict. `what` reads like
/// "the undo of receipt 7k2m9x4q".
pub fn commit(
    turn: &Turn,
    plan: &Plan,
    steps: &[RestoreStep],
    what: String,
    records: Vec<(PathBuf, Vec<u8>)>,
) -> Result<()> {
    let conflicts = Vec::from_iter(
        steps
            .iter()
            .filter(|step| step.action == RestoreAction::Conflict),
    );
    if let Some(first) = conflicts.first() {
        let paths = some_of(&Vec::from_iter(conflicts.iter().map(|step| &step.path)), 10);
        let reason = first.reason.as_deref().unwrap_or_default();
        fail!(
            Conflict,
            "Nothing was changed: {what} conflicts in {paths} ({reason})."
        );
    }
    turn.commit(plan, what, records)
}
