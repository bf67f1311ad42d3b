//! The end of an isolated task: its proposal is applied, held or thrown away.

use super::apply::{Apply, ApplyRequest};
use super::propose::{HeldAside, Proposed, propose};
use super::{IntegrationConflict, Workspace, commits};
use crate::base::json::{apply, kebab_choice, record, snake_choice};
use crate::base::path::{self, RepoPath, sorted_names};
use crate::receipt::proposal::{HoldReason, StoredProposal};
use crate::receipt::{About, Receipts, RecordOptions, TaskRecord};
use crate::store::blobs::Blobs;
use crate::{Code, OrLog, Result};

/// How much of the clashing files' patch a model is shown.
const MAX_REJECTED_BYTES: usize = 4000;

/// What to do with a task's changes.
#[apply(kebab_choice)]
pub enum Settlement {
    /// Bring them to the user's files.
    Apply,
    /// Hold them for the user to review.
    Review,
    /// Hold them, because the task was cancelled.
    Retain,
    /// Hold them, because the task failed.
    Failed,
    /// Throw them away.
    Discard,
}

/// How to end an isolated workspace.
#[apply(record)]
pub struct SettleRequest {
    /// What to do with its changes.
    pub settlement: Settlement,
    /// The task, with the user's folder as its `cwd`. It is named in the proposal and the receipt.
    pub task: Option<RecordOptions>,
    /// Whether applying gives a receipt. That needs `task`.
    pub receipt: Option<bool>,
    /// The id of the receipt that the task got in its workspace. The receipt of the apply takes its place.
    pub replaces: Option<String>,
    /// Whether the result of applying has passed its verification commands.
    pub verified: Option<bool>,
    /// How that verification failed. With this, `apply` holds the changes.
    pub verification_failure: Option<String>,
}

/// What became of a proposal. The last four are failures. They and `held` keep the proposal.
#[apply(snake_choice)]
#[allow(missing_docs)]
pub enum IntegrationStatus {
    AppliedUnverified,
    NoChanges,
    Held,
    Discarded,
    Retained,
    Conflict,
    VerificationFailed,
    ApplyFailed,
}

/// What became of an isolated task's changes. Files are named from the repository root.
#[apply(record)]
#[allow(missing_docs)]
pub struct Integration {
    pub status: IntegrationStatus,
    /// Whether what was applied had passed the verification commands, merged with the user's files. Every apply
    /// has the status `applied_unverified`, which programs test for.
    pub verified: Option<bool>,
    pub proposed_files: Vec<String>,
    pub applied_files: Vec<String>,
    pub conflicts: Vec<IntegrationConflict>,
    /// The id under which the proposal is held.
    pub proposal_id: Option<String>,
    /// The work that the task left outside its files. If that is all of its work, `proposalId` names the first.
    pub held_aside: Option<Vec<HeldAside>>,
    /// How many files are not proposed, because only git changed them, as in a checkout or a pull.
    pub checked_out_files: Option<u64>,
    /// The start of the patch of the files that clash.
    pub rejected_patch: Option<String>,
    /// How the verification of the merged result failed, with the end of the command's output.
    pub verification_failure: Option<String>,
    /// A commit in the user's repository, on no branch, with the proposed files as the task found them.
    pub baseline_ref: Option<String>,
    /// Its child, with those files as the task left them.
    pub proposal_ref: Option<String>,
    pub patch_path: Option<String>,
    /// The workspace, without the ignored files that it was given.
    pub worktree_path: Option<String>,
    /// Why the task counts as failed, if it does.
    pub error: Option<String>,
    /// The receipt of the apply, if one was asked for and a file changed.
    pub record: Option<TaskRecord>,
}

impl From<Settlement> for SettleRequest {
    fn from(settlement: Settlement) -> Self {
        Self {
            settlement,
            task: None,
            receipt: None,
            replaces: None,
            verified: None,
            verification_failure: None,
        }
    }
}

impl Workspace {
    /// Ends an isolated workspace. Unless it is discarded, whatever is not applied is kept.
    pub fn settle(self, request: SettleRequest) -> Integration {
        let (mut integration, settlement) = (
            Integration::new(IntegrationStatus::Discarded),
            request.settlement,
        );
        let proposal = match self.gather(&request, &mut integration) {
            Ok(proposal) => proposal,
            Err(_) if settlement == Settlement::Discard => Proposed::nothing(&self.home, None).main,
            Err(error) => {
                self.report_unstored(&error, &mut integration);
                return integration;
            }
        };
        integration.proposed_files = sorted_names(proposal.files.keys());

        let held = match settlement {
            Settlement::Discard => None,
            _ if proposal.files.is_empty() && integration.held_aside.is_some() => {
                self.report_only_aside(settlement, &mut integration);
                None
            }
            Settlement::Failed if proposal.files.is_empty() => None,
            _ if proposal.files.is_empty() => {
                integration.status = IntegrationStatus::NoChanges;
                None
            }
            Settlement::Review => Some((HoldReason::Review, String::new())),
            Settlement::Retain => Some((HoldReason::Cancelled, "the batch ended first".into())),
            Settlement::Failed => Some((HoldReason::Failed, "the task failed".into())),
            Settlement::Apply if proposal.verification_failure.is_some() => Some((
                HoldReason::VerificationFailed,
                "the merged result did not pass verification".into(),
            )),
            Settlement::Apply => {
                let task = request.task.filter(|_| request.receipt == Some(true));
                let plan = Apply::plan(&self.agent_dir, &proposal, &ApplyRequest::default());
                match plan.and_then(|plan| plan.commit(&self.agent_dir, task)) {
                    Ok((outcome, _)) if outcome.conflicts.is_empty() => {
                        integration.status = IntegrationStatus::AppliedUnverified;
                        integration.verified = request.verified.filter(|verified| *verified);
                        integration.applied_files = outcome.applied_files;
                        integration.record = outcome.record.map(|record| {
                            Receipts::new(&self.agent_dir)
                                .replace(request.replaces.as_deref(), record)
                        });
                        None
                    }
                    Ok((outcome, _)) => {
                        integration.conflicts = outcome.conflicts;
                        let files = Vec::from_iter(
                            integration.conflicts.iter().map(|conflict| &conflict.path),
                        );
                        Some((
                            HoldReason::Conflict,
                            format!("it conflicts in {}", path::some_of(&files, 10)),
                        ))
                    }
                    Err(error) => Some((HoldReason::ApplyFailed, error.message)),
                }
            }
        };
        match held {
            Some((reason, cause)) => self.hold(proposal, reason, &cause, &mut integration),
            None => {
                // The baseline goes first: after a kill, it would make the proposal anew.
                self.home.remove_baseline();
                StoredProposal::remove(&self.agent_dir, &self.home.id)
                    .or_log("removing a proposal");
                self.home.give_back();
            }
        }
        integration
    }

    /// Holds the work that the task left aside, and gives the proposal of its files.
    fn gather(
        &self,
        request: &SettleRequest,
        integration: &mut Integration,
    ) -> Result<StoredProposal> {
        let mut proposed = self.proposed()?;
        let main = &mut proposed.main;
        main.task = request.task.clone().or(main.task.take());
        let about = main.task.iter_mut().flat_map(|task| &mut task.about);
        about.for_each(About::shorten);
        main.verification_failure = request.verification_failure.clone();
        integration.checked_out_files =
            Some(proposed.checked_out as u64).filter(|count| *count > 0);
        if request.settlement != Settlement::Discard {
            let held = proposed.hold_aside(&self.agent_dir)?;
            integration.held_aside = Some(held).filter(|held| !held.is_empty());
        }
        Ok(proposed.main)
    }

    fn report_only_aside(&self, settlement: Settlement, integration: &mut Integration) {
        integration.status = match settlement {
            Settlement::Failed | Settlement::Retain => IntegrationStatus::Retained,
            _ => IntegrationStatus::Held,
        };
        if let Some(first) = integration.held_aside.iter().flatten().next() {
            let patch = StoredProposal::file(&self.agent_dir, &first.proposal_id, "patch");
            integration.patch_path = Some(path::text(&patch));
            integration.proposal_id = Some(first.proposal_id.clone());
            integration.proposed_files = first.files.clone();
        }
    }

    pub(super) fn proposed(&self) -> Result<Proposed> {
        let scratch = || Code::Refused.error("a scratch workspace has no proposal");
        propose(
            &self.agent_dir,
            &self.home,
            self.baseline.as_ref().ok_or_else(scratch)?,
        )
    }

    fn hold(
        &self,
        mut proposal: StoredProposal,
        reason: HoldReason,
        cause: &str,
        integration: &mut Integration,
    ) {
        proposal.keeps_workspace = reason != HoldReason::Review;
        let mut held = proposal.hold(&self.agent_dir, reason);
        // A copy that stays loses its dependencies. If the disk is full, that also makes room.
        match &self.baseline {
            Some(baseline) if held.is_err() => {
                baseline.remove_ignored(&self.root(), &proposal);
                held = proposal.hold(&self.agent_dir, reason);
            }
            Some(baseline) if proposal.keeps_workspace => {
                let trash = self.home.trash();
                baseline.move_ignored(&self.root(), &proposal, &trash);
                trash.empty();
            }
            _ => {}
        }
        if let Err(error) = held {
            return self.report_unstored(&error, integration);
        }
        self.home.remove_baseline();
        integration.proposal_id = Some(proposal.id.clone());
        integration.patch_path = Some(proposal.describe(&self.agent_dir).patch_path);
        integration.status = match reason {
            HoldReason::Review => IntegrationStatus::Held,
            HoldReason::Conflict => IntegrationStatus::Conflict,
            HoldReason::VerificationFailed => IntegrationStatus::VerificationFailed,
            HoldReason::ApplyFailed => IntegrationStatus::ApplyFailed,
            _ => IntegrationStatus::Retained,
        };
        if !proposal.keeps_workspace {
            return self.home.give_back();
        }
        integration.worktree_path = Some(path::text(&self.root()));
        (integration.baseline_ref, integration.proposal_ref) =
            commits::write(&self.agent_dir, &proposal)
                .or_log("committing a proposal")
                .unzip();
        integration.verification_failure = proposal.verification_failure.clone();
        integration.rejected_patch = self.rejected_patch(&proposal, &integration.conflicts);
        integration.error = Some(format!(
            "The changes were not applied, because {cause}. They are held as proposal {}.",
            proposal.id
        ));
    }

    /// The workspace stays whole, so that the next Pi can try again to make its proposal.
    fn report_unstored(&self, error: &crate::Error, integration: &mut Integration) {
        let root = path::text(&self.root());
        integration.status = IntegrationStatus::ApplyFailed;
        integration.error = Some(format!(
            "The changes were not applied, because they cannot be stored: {error}. They are kept in {root}, and the next start of Pi tries again to hold them as a proposal. To give them up, delete that folder."
        ));
        integration.worktree_path = Some(root);
    }

    fn rejected_patch(
        &self,
        proposal: &StoredProposal,
        conflicts: &[IntegrationConflict],
    ) -> Option<String> {
        let clashes = |path: &RepoPath| {
            conflicts
                .iter()
                .any(|conflict| conflict.path == path.to_string())
        };
        let mut start = [0; MAX_REJECTED_BYTES];
        let mut room = &mut start[..];
        // Writing fails once there is no room left.
        let is_cut = proposal
            .write_patch(&Blobs::at(&self.agent_dir), clashes, &mut room)
            .is_err();
        let length = MAX_REJECTED_BYTES - room.len();
        let text = String::from_utf8_lossy(&start[..length]).into_owned()
            + if is_cut { "\n[cut short]\n" } else { "" };
        (!text.is_empty()).then_some(text)
    }
}

impl Integration {
    fn new(status: IntegrationStatus) -> Self {
        Self {
            status,
            verified: None,
            proposed_files: Vec::new(),
            applied_files: Vec::new(),
            conflicts: Vec::new(),
            proposal_id: None,
            held_aside: None,
            checked_out_files: None,
            rejected_patch: None,
            verification_failure: None,
            baseline_ref: None,
            proposal_ref: None,
            patch_path: None,
            worktree_path: None,
            error: None,
            record: None,
        }
    }
}
