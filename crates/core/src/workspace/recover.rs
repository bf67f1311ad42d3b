//! Clearing away the workspaces that nobody uses, without losing the work in them.

use std::path::Path;

use super::baseline::Baseline;
use super::home::{Home, IDLE, SET_UP_TIME, remove_tree};
use super::idle;
use super::propose::propose;
use super::trash::in_background;
use crate::base::path;
use crate::receipt::proposal::{HoldReason, StoredProposal};
use crate::store::files::{self, Lock};
use crate::{Code, Result};

/// What became of a killed task's work.
#[derive(Debug)]
pub struct Rescued {
    /// What to tell the user.
    pub message: String,
    /// The proposal that holds the work, if one could be made.
    pub proposal_id: Option<String>,
}

/// Holds the work of each killed isolated task as a proposal, and starts to delete the workspaces
/// that are half made, abandoned, idle for too long, or kept for a proposal that is gone. Gives a
/// message for each killed task in the project that holds `cwd`.
pub fn recover(agent_dir: &Path, cwd: &Path) -> Vec<Rescued> {
    let (cwd, mut messages) = (path::real_path(cwd), Vec::new());
    for folder in files::entries(&files::folder(agent_dir, "workspaces")) {
        let home = match Home::take(
            agent_dir,
            &folder.file_name().unwrap_or_default().to_string_lossy(),
        ) {
            Ok(Some(home)) if !home.is_out_of_reach() => home,
            Err(error)
                if error.code == Code::NotFound && files::age(&folder) > Some(SET_UP_TIME) =>
            {
                in_background(move || remove_tree(&folder));
                continue;
            }
            _ => continue,
        };
        let (message, stays) = match rescue(agent_dir, &home) {
            Ok(message) => {
                let stays = match StoredProposal::load(agent_dir, &home.id) {
                    Ok(proposal) => proposal.keeps_workspace,
                    Err(error) => error.code != Code::NotFound,
                };
                (message, stays)
            }
            Err(error) => {
                let message = format!(
                    "The work of an isolated task is in {}. It cannot be held as a proposal: {error}. To give it up, delete that folder.",
                    home.tree().display()
                );
                (
                    Some(Rescued {
                        message,
                        proposal_id: None,
                    }),
                    true,
                )
            }
        };
        messages.extend(
            message.filter(|_| cwd.starts_with(&home.source) || home.source.starts_with(&cwd)),
        );
        if !stays {
            in_background(move || home.remove());
        }
    }
    if files::folder(agent_dir, IDLE).exists() {
        let agent_dir = agent_dir.to_owned();
        in_background(move || _ = idle::sweep(&agent_dir, u64::MAX));
    }
    // Release 0.1.0 made its scratch copies here, each only once it held the lock.
    for home in files::entries(&files::folder(agent_dir, "scratch")) {
        if home.join("tree").exists()
            && matches!(Lock::try_exclusive(&home.join("lock")), Ok(Some(_)))
        {
            in_background(move || remove_tree(&home));
        }
    }
    messages
}

/// Makes a proposal of the work in `home`, if there is work that none has. Gives what to tell the user.
fn rescue(agent_dir: &Path, home: &Home) -> Result<Option<Rescued>> {
    let baseline = match Baseline::load(home) {
        Err(error) if error.code == Code::NotFound => return Ok(None),
        Ok(_) if !home.tree().exists() => return Ok(None),
        loaded => loaded?,
    };
    let mut proposed = propose(agent_dir, home, &baseline)?;
    let (aside, label) = (proposed.hold_aside(agent_dir)?, proposed.main.label());
    let mut held = Vec::from_iter(aside.into_iter().map(|work| {
        (
            format!("What {label} left {}", work.place),
            work.proposal_id,
        )
    }));
    if !proposed.main.files.is_empty() {
        proposed.main.hold(agent_dir, HoldReason::Interrupted)?;
        held.insert(0, (format!("The work of {label}"), proposed.main.id));
    }
    home.remove_baseline();
    let sentences = held
        .iter()
        .map(|(work, id)| format!("{work} is held as proposal {id}."));
    Ok(held.first().map(|(_, id)| Rescued {
        message: Vec::from_iter(sentences).join(" "),
        proposal_id: Some(id.clone()),
    }))
}
