//! Workspaces and proposals on real repositories.
#![cfg(unix)]

mod conflicts;
mod copying;
mod git;
mod lifetime;
mod linked;
mod no_loss;
mod own_work;
mod renamed;
mod reuse;
mod round_trip;
#[path = "../support/mod.rs"]
mod support;

use std::path::PathBuf;

use subagents_core::Cancel;
use subagents_core::history::History;
use subagents_core::receipt::{ReceiptLimits, Receipts, RecordOptions};
use subagents_core::workspace::{
    ApplyOutcome, ApplyRequest, Integration, IntegrationStatus as Status, LeftOutReason,
    OnConflict, Proposals, Settlement, Workspace, WorkspaceOptions, WorkspaceSettings,
    merge_proposals, recover,
};
use support::{Repo, picture};

const GIT_STATE: &str = "git for-each-ref; git stash list; git config --local -l; git worktree list; cksum <$(git rev-parse --git-path index)";

fn agent_dir(repo: &Repo) -> PathBuf {
    repo.beside.path().join("agent")
}

fn open_with(repo: &Repo, settings: WorkspaceSettings) -> Workspace {
    let options = WorkspaceOptions {
        settings: Some(settings),
        tasks: None,
    };
    Workspace::isolated(
        &agent_dir(repo),
        &[repo.cwd().into()],
        &options,
        &Cancel::default(),
    )
    .unwrap()
    .remove(0)
}

fn open(repo: &Repo) -> Workspace {
    open_with(repo, WorkspaceSettings::default())
}

fn inside(repo: &Repo, workspace: &Workspace, script: &str) -> String {
    repo.sh(&format!("cd '{}'; {script}", workspace.cwd.display()))
}

fn settle(workspace: Workspace, settlement: Settlement) -> Integration {
    workspace.settle(settlement.into())
}

/// Runs `child` in a workspace and `user` at home meanwhile, and applies the result.
fn run(repo: &Repo, child: &str, user: &str) -> Integration {
    let workspace = open(repo);
    inside(repo, &workspace, child);
    repo.sh(user);
    settle(workspace, Settlement::Apply)
}

/// The files that are applied after `child` has run. The user's git state must not move.
fn applied(repo: &Repo, child: &str) -> String {
    let before = repo.sh(GIT_STATE);
    let integration = run(repo, child, ":");
    assert_eq!(integration.error, None);
    assert_eq!(repo.sh(GIT_STATE), before);
    integration.applied_files.join(" ")
}

fn apply(
    repo: &Repo,
    integration: &Integration,
    files: Option<&[&str]>,
    on_conflict: OnConflict,
) -> ApplyOutcome {
    let request = ApplyRequest {
        id: integration.proposal_id.clone().unwrap(),
        files: files.map(|files| files.iter().map(ToString::to_string).collect()),
        on_conflict: Some(on_conflict),
        ..ApplyRequest::default()
    };
    Proposals::new(&agent_dir(repo)).apply(&request).unwrap()
}

fn undo(repo: &Repo, outcome: &ApplyOutcome) {
    let id = &outcome
        .record
        .as_ref()
        .unwrap()
        .receipt
        .as_ref()
        .unwrap()
        .id;
    let request = serde_json::json!({ "id": id, "direction": "undo" });
    History::new(&agent_dir(repo))
        .restore(&serde_json::from_value(request).unwrap())
        .unwrap();
}

fn held(repo: &Repo) -> Vec<String> {
    let listed = Proposals::new(&agent_dir(repo)).list(&repo.root).unwrap();
    listed
        .into_iter()
        .flat_map(|proposal| proposal.files)
        .map(|file| file.path)
        .collect()
}

fn homes(repo: &Repo) -> usize {
    agent_dir(repo)
        .join("native-subagents/workspaces")
        .read_dir()
        .unwrap()
        .count()
}

/// Runs `child` in a workspace, and holds its work.
fn hold(repo: &Repo, child: &str) -> Integration {
    let workspace = open(repo);
    inside(repo, &workspace, child);
    settle(workspace, Settlement::Review)
}

/// Has the store cleaned up now, as the start of a task does once an hour.
fn sweep(repo: &Repo, limits: Option<ReceiptLimits>) {
    repo.sh("rm -f ../agent/native-subagents/receipts/swept");
    let options = RecordOptions {
        cwd: repo.cwd().into(),
        limits,
        ..RecordOptions::default()
    };
    drop(subagents_core::storage::record(&agent_dir(repo), options).unwrap());
}
