//! The resolver's checks that only refuse, and decide nothing about the launch.

use super::authority::ToolAuthority;
use super::defaults::Profile;
use super::host::LaunchHost;
use super::toolset::beyond_parent;
use crate::base::json;
use crate::launch::call::DelegateTask;
use crate::launch::profile::{AcceptancePlan, ContextMode, Ruling, WorkspaceKind, refuse};

/// The task's workspace, else its agent's. Asking for a review implies an isolated one.
pub fn choose_workspace(task: &DelegateTask, profile: &Profile) -> Ruling<WorkspaceKind> {
    let wants_review = [task.review, profile.review].contains(&Some(true));
    match task.workspace.or(profile.workspace) {
        None if wants_review => Ok(WorkspaceKind::Isolated),
        Some(WorkspaceKind::Shared) if wants_review => refuse!(
            UnsupportedMode,
            "{} review, which holds changes back, so it cannot go with workspace: shared. Use workspace: isolated",
            if task.review == Some(true) {
                "The task sets"
            } else {
                "Its agent sets"
            }
        ),
        chosen => Ok(chosen.unwrap_or_default()),
    }
}

/// Refuses fields that do not go with the task's workspace, or with an external runner.
pub fn check_mode(task: &DelegateTask, profile: &Profile, workspace: WorkspaceKind) -> Ruling<()> {
    if workspace != WorkspaceKind::Shared
        && (task.session_id.is_some() || task.resume_from.is_some())
    {
        refuse!(
            UnsupportedMode,
            "A {} workspace lasts for one task, so it cannot go with sessionId or resumeFrom",
            json::name(workspace)
        );
    }
    let rules = &profile.rules;
    let needs_pi = [
        (
            "model",
            task.model.is_some() || task.fallback_models.is_some(),
        ),
        ("thinking", task.thinking.is_some()),
        ("tools", task.tools.is_some()),
        ("extensionBindings", task.extension_bindings.is_some()),
        ("extensions", !profile.extensions.is_empty()),
        (
            "outputSchema",
            task.output_schema.is_some() || profile.output_schema.is_some(),
        ),
        (
            "acceptance",
            task.acceptance
                .as_ref()
                .is_some_and(|level| level != false && level != "none")
                || profile.acceptance.is_some(),
        ),
        (
            "context",
            task.context == Some(ContextMode::WithParentTranscript),
        ),
        (
            "restrictions on tools",
            rules.only_reads.is_some()
                || rules.permissions.is_some()
                || rules.tool_budget.is_some()
                || rules.tool_timeout_ms.is_some()
                || rules
                    .denied_tools
                    .iter()
                    .flatten()
                    .any(|tool| !tool.starts_with("ext:")),
        ),
        ("sessionId", task.session_id.is_some()),
        ("resumeFrom", task.resume_from.is_some()),
    ];
    let given: Vec<&str> = needs_pi
        .iter()
        .filter(|(_, given)| *given)
        .map(|(field, _)| *field)
        .collect();
    if profile.runner.is_some() && !given.is_empty() {
        refuse!(
            UnsupportedMode,
            "The agent '{}' is an external runner, which does not support: {}",
            profile.agent.name,
            given.join(", ")
        );
    }
    Ok(())
}

/// Refuses an agent that a value of `delegate.json` may have held back, if only it could be read.
pub fn check_restrictions_readable(agent: &str, host: &LaunchHost) -> Ruling<()> {
    let mut unreadable = host.config.unreadable_restrictions.iter().flatten();
    if let Some(restriction) =
        unreadable.find(|found| found.agent.as_ref().is_none_or(|name| name == agent))
    {
        refuse!(
            RestrictedAgent,
            "A restriction in the settings cannot be read, so the launch is refused until the user mends it. {}",
            restriction.cause
        );
    }
    Ok(())
}

/// Refuses a runner or verification commands under a parent that could not run them itself.
pub fn check_commands(
    agent: &str,
    is_external: bool,
    acceptance: Option<&AcceptancePlan>,
    authority: &ToolAuthority,
) -> Ruling<()> {
    let verifies = acceptance.is_some_and(|plan| !plan.verify.is_empty());
    let cause = if is_external && !authority.allows_commands() {
        "A runner can do all that a shell can"
    } else if is_external && !authority.allows_programs() {
        "A runner counts as Pi's own bash, not as a shell that an extension provides"
    } else if verifies && !authority.allows_commands() {
        "Verification commands run in the parent's shell"
    } else {
        return Ok(());
    };
    let needed = beyond_parent(agent, &["bash".to_owned()]);
    refuse!(DeniedRequiredTool, "{cause}. {needed}")
}
