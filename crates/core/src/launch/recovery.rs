//! Cleaning up after a Pi that was killed, and telling the user what it left.

use std::collections::BTreeSet;
use std::path::Path;

use super::run::{self, RecoveryDescriptor, RunOrigin};
use crate::base::json::{self, apply, record};
use crate::base::path;
use crate::receipt::{Receipt, Receipts, Remedy, TaskRecord};
use crate::store::transaction;
use crate::{evidence, workspace};

/// A run whose Pi died.
#[apply(record)]
pub struct InterruptedRun {
    /// Where it belonged. Unset if its descriptor is damaged, or it was no run of `delegate`.
    pub origin: Option<RunOrigin>,
    /// The id of the run. Unset when `origin` is.
    pub run_id: Option<String>,
    /// What to tell the user: what it had changed, and how to go on.
    pub message: String,
    /// The receipt of what it had changed.
    pub receipt: Option<Receipt>,
    /// Whether undoing that receipt would take anything back.
    pub can_undo: bool,
    /// The undo that brings back the work that it lost.
    pub lost_work_undo: Option<Remedy>,
    /// The proposal that now holds its work.
    pub proposal_id: Option<String>,
}

impl InterruptedRun {
    fn new(origin: Option<RunOrigin>, message: String, record: Option<TaskRecord>) -> Self {
        let TaskRecord {
            receipt, lost_work, ..
        } = record.unwrap_or_default();
        let can_undo = receipt.as_ref().is_some_and(|receipt| {
            receipt.applied && receipt.own_files().any(|file| file.restorable)
        });
        Self {
            origin,
            run_id: None,
            message,
            receipt,
            can_undo,
            lost_work_undo: lost_work.into_iter().find_map(|loss| loss.undo),
            proposal_id: None,
        }
    }
}

/// Rolls back half-made undos, makes the receipts of killed tasks, and deletes abandoned workspaces.
/// Gives what was interrupted in the project that holds `cwd`, each once.
pub fn recover(agent_dir: &Path, cwd: &Path) -> Vec<InterruptedRun> {
    let notice = |message| InterruptedRun::new(None, message, None);
    let mut found: Vec<_> = transaction::recover(agent_dir)
        .iter()
        .map(|recovery| notice(recovery.to_string()))
        .collect();
    let mut records = Receipts::new(agent_dir).recover(cwd);
    for read in run::take_interrupted(agent_dir, cwd) {
        found.push(match read {
            Err(error) => notice(format!("A subagent run was interrupted. {error}")),
            Ok(descriptor) => {
                let is_its =
                    |record: &mut TaskRecord| run_id(record) == Some(&descriptor.source_run_id);
                let record = records.extract_if(.., is_its).last();
                let message = describe(&descriptor, record.as_ref());
                InterruptedRun {
                    run_id: Some(descriptor.source_run_id),
                    ..InterruptedRun::new(Some(descriptor.origin), message, record)
                }
            }
        });
    }
    found.extend(
        records
            .into_iter()
            .filter(|record| !record.changed_files.is_empty())
            .filter_map(|record| {
                let message = format!(
                    "{} was interrupted when Pi last stopped.\n{}",
                    record.receipt.as_ref()?.label,
                    describe_receipt(&record)
                );
                Some(InterruptedRun::new(None, message, Some(record)))
            }),
    );
    found.extend(
        workspace::recover(agent_dir, cwd)
            .into_iter()
            .map(|rescued| InterruptedRun {
                proposal_id: rescued.proposal_id,
                ..notice(rescued.message)
            }),
    );
    found
}

fn run_id(record: &TaskRecord) -> Option<&String> {
    record.receipt.as_ref()?.about.as_ref()?.run_id.as_ref()
}

fn describe_receipt(record: &TaskRecord) -> String {
    let lines: Vec<&str> = [&record.summary]
        .into_iter()
        .chain(&record.warnings)
        .map(String::as_str)
        .collect();
    lines.join("\n")
}

/// What has changed since the run began. The files on `receipt` are left to its summary.
fn describe_evidence(descriptor: &RecoveryDescriptor, receipt: Option<&Receipt>) -> Option<String> {
    let Some(snapshot) = &descriptor.snapshot else {
        return Some("It could not write, or had not begun to.".into());
    };
    let (mut changed, unavailable) = match descriptor.evidence() {
        Ok(evidence) => (evidence.changed_files, evidence.unavailable),
        Err(error) => (Vec::new(), Some(error.message)),
    };
    changed.extend(evidence::new_untracked_files(snapshot));
    let Some(receipt) = receipt else {
        return Some(match unavailable.or(snapshot.unavailable.clone()) {
            Some(reason) => format!("What it changed is unknown: {reason}"),
            None if changed.is_empty() => "No file has changed since it began.".into(),
            None => format!("Changed since it began: {}", path::some_of(&changed, 20)),
        });
    };
    let listed: BTreeSet<&String> = receipt.files.iter().map(|file| &file.path).collect();
    changed.retain(|file| !listed.contains(file));
    (!changed.is_empty()).then(|| {
        format!(
            "Changed since it began, and not on its receipt: {}",
            path::some_of(&changed, 20)
        )
    })
}

fn describe(descriptor: &RecoveryDescriptor, record: Option<&TaskRecord>) -> String {
    let RecoveryDescriptor {
        launch,
        origin,
        session_file,
        ..
    } = descriptor;
    let task: String = launch
        .task
        .split_whitespace()
        .collect::<Vec<_>>()
        .join(" ")
        .chars()
        .take(80)
        .collect();
    let mut lines = vec![format!(
        "A subagent run was interrupted when Pi last stopped: {}: {task}",
        launch.agent.name
    )];
    let record = record.filter(|record| !record.changed_files.is_empty());
    let receipt = record.and_then(|record| record.receipt.as_ref());
    lines.extend(describe_evidence(descriptor, receipt));
    lines.extend(record.map(describe_receipt));
    if origin.workflow {
        lines.push("Its workflow has failed: unsupported-continuation: the script was lost with that Pi, and later steps never ran.".into());
    }
    if origin.work_cwd != launch.cwd {
        lines.push(format!(
            "It worked in a {} workspace, {}, and not on your files.",
            json::name(launch.workspace),
            origin.work_cwd
        ));
    } else if Path::new(session_file).exists() {
        lines.push(format!(
            "To continue it: delegate({{ tasks: [{{ resumeFrom: {} }}] }})",
            json::text(session_file)
        ));
    }
    lines.join("\n")
}
