//! The types that describe how a child runs, and the rules that need nothing but those types.

mod acceptance;
mod ceiling;
mod families;
mod fast;
mod launch;
mod models;
pub(crate) mod names;
pub mod permissions;
mod refusal;
mod rules;
mod schedule;
mod settings;
pub mod tools;
mod trust;

pub use acceptance::{AcceptanceLevel, AcceptancePlan, AcceptanceRequest};
pub use ceiling::{CapabilityCeiling, check_capabilities, check_thinking};
pub use families::resolve_family;
pub use fast::{check_fast, fast_allowlist};
pub use launch::{AgentIdentity, Launch, ModelCandidate, SystemPromptMode};
pub use models::{ModelId, ThinkingLevel, resolve_model, split_thinking, verify_model};
pub(crate) use refusal::refuse;
pub use refusal::{Refusal, RefusalCode, Ruling};
pub(crate) use rules::dollars;
pub use rules::{AgentRules, TaskLimits, ToolBudget};
pub use schedule::LaunchSchedule;
pub use settings::{AgentOverride, AgentSource, ContextMode, ExternalRunner, WorkspaceKind};
pub use trust::{ProjectTrust, TrustAction, TrustVerdict, judge_trust};
