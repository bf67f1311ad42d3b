//! Judging how a child ended: whether to try again, and whether its claim of success stands.

mod acceptance;
mod guard;
mod leftovers;
mod limits;
mod permission;
mod retry;
mod structured;

pub use acceptance::{
    AcceptanceEvidence, AcceptanceVerdict, acceptance_instructions, judge_acceptance, staged_files,
};
pub use guard::{FileMutationEffect, MutationFacts, judge_completion};
pub use leftovers::{LeftoverProcess, leftover_processes};
pub use limits::{Spending, exceeds_tool_budget, reached_limit};
pub use permission::{PermissionRequest, refuse_call};
pub use retry::{FailedAttempt, NextStep, after_failure};
pub use structured::structured_output_parameters;
