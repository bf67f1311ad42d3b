//! The TypeScript types of the records that cross the boundary, for the script that writes `index.d.ts`.

use std::collections::BTreeMap;

use napi_derive::napi;
use subagents_core::coordination::admission;
use subagents_core::coordination::overlap;
use subagents_core::coordination::pause;
use subagents_core::history;
use subagents_core::launch::agents;
use subagents_core::launch::call;
use subagents_core::launch::config;
use subagents_core::launch::inspect;
use subagents_core::launch::outcome;
use subagents_core::launch::preflight;
use subagents_core::launch::profile;
use subagents_core::launch::resolver;
use subagents_core::launch::run;
use subagents_core::{evidence, probe, receipt, workspace, worktree};
use ts_rs::{Config, TS, TypeVisitor};

/// The declarations of every record that an export names, and of those that they hold.
#[napi(namespace = "raw")]
pub fn record_declarations() -> String {
    let mut all = Declarations {
        config: Config::new().with_large_int("number"),
        by_name: BTreeMap::new(),
    };
    all.visit::<evidence::Snapshot>();
    all.visit::<evidence::Evidence>();
    all.visit::<evidence::RecoveryInput>();
    all.visit::<evidence::RecoverySummary>();
    all.visit::<overlap::TaskWrites>();
    all.visit::<pause::PauseState>();
    all.visit::<probe::Verdict>();
    all.visit::<admission::Admission>();
    all.visit::<admission::WriterClaim>();
    all.visit::<agents::AgentLocations>();
    all.visit::<agents::AgentPlaces>();
    all.visit::<inspect::AgentReport>();
    all.visit::<outcome::LeftoverProcess>();
    all.visit::<outcome::Spending>();
    all.visit::<call::DelegateCall>();
    all.visit::<call::WorkflowLaunch>();
    all.visit::<config::LoadedConfig>();
    all.visit::<profile::LaunchSchedule>();
    all.visit::<profile::ProjectTrust>();
    all.visit::<profile::TrustVerdict>();
    all.visit::<profile::tools::ToolTraits>();
    all.visit::<resolver::LaunchHost>();
    all.visit::<preflight::PreflightResult>();
    all.visit::<resolver::Resolution>();
    all.visit::<outcome::AcceptanceEvidence>();
    all.visit::<outcome::AcceptanceVerdict>();
    all.visit::<outcome::FailedAttempt>();
    all.visit::<outcome::FileMutationEffect>();
    all.visit::<outcome::MutationFacts>();
    all.visit::<outcome::NextStep>();
    all.visit::<outcome::PermissionRequest>();
    all.visit::<history::CommitPlan>();
    all.visit::<history::CommitRequest>();
    all.visit::<history::ChosenChanges>();
    all.visit::<history::DisownRequest>();
    all.visit::<history::HistoryPage>();
    all.visit::<history::HistoryQuery>();
    all.visit::<history::ReceiptDiff>();
    all.visit::<history::ReceiptLookup>();
    all.visit::<history::RewindPlan>();
    all.visit::<history::RewindRequest>();
    all.visit::<history::UnrewindRequest>();
    all.visit::<receipt::LateFacts>();
    all.visit::<receipt::ReceiptLimits>();
    all.visit::<receipt::Report>();
    all.visit::<worktree::MonitorStatus>();
    all.visit::<receipt::RecordOptions>();
    all.visit::<history::RestorePlan>();
    all.visit::<history::RestoreRequest>();
    all.visit::<receipt::TaskRecord>();
    all.visit::<receipt::ToolCall>();
    all.visit::<receipt::GuardedCall>();
    all.visit::<receipt::GuardVerdict>();
    all.visit::<subagents_core::launch::recovery::InterruptedRun>();
    all.visit::<run::RecoveryDescriptor>();
    all.visit::<subagents_core::launch::ticket::StoredTicket>();
    all.visit::<workspace::ApplyOutcome>();
    all.visit::<workspace::ApplyRequest>();
    all.visit::<workspace::BoundaryKind>();
    all.visit::<workspace::IdleStatus>();
    all.visit::<workspace::LeftOut>();
    all.visit::<workspace::Program>();
    all.visit::<workspace::Proposal>();
    all.visit::<workspace::SettleRequest>();
    all.visit::<workspace::MergedTree>();
    all.visit::<workspace::Integration>();
    all.visit::<workspace::WorkspaceOptions>();
    all.by_name.into_values().collect()
}

struct Declarations {
    config: Config,
    by_name: BTreeMap<String, String>,
}

impl TypeVisitor for Declarations {
    fn visit<T: TS + 'static + ?Sized>(&mut self) {
        // Only a type that is declared by name has an output path.
        if T::output_path().is_some() {
            let declaration = format!(
                "{}export {}\n\n",
                T::docs().unwrap_or_default(),
                T::decl(&self.config)
            );
            if self
                .by_name
                .insert(T::ident(&self.config), declaration)
                .is_none()
            {
                T::visit_dependencies(self);
            }
        }
    }
}
