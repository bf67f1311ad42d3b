//! Whether an agent that a project defines may be launched.

use itertools::Itertools;

use super::launch::Launch;
use crate::base::json::{apply, kebab_choice, record};

/// What Pi says of a project.
#[apply(kebab_choice)]
pub enum ProjectTrust {
    /// The user trusts it.
    Trusted,
    /// The user does not.
    Untrusted,
    /// Pi would ask before it loaded anything from there.
    Undecided,
    /// Pi has nothing there to ask about, so agents load, but their code needs a yes.
    Unasked,
}

/// What must happen before a project's agent is launched.
#[apply(kebab_choice)]
#[allow(missing_docs)]
pub enum TrustAction {
    Allow,
    Ask,
    Refuse,
}

/// The decision on a project's agent.
#[apply(record)]
pub struct TrustVerdict {
    /// Whether to launch it, ask the user first, or refuse it.
    pub action: TrustAction,
    /// The programs, extensions and commands that its file would have run.
    pub code: Vec<String>,
}

/// Decides on the launch of a project's agent. `can_ask` is whether there is a user to ask.
pub fn judge_trust(launch: Launch, trust: ProjectTrust, can_ask: bool) -> TrustVerdict {
    let runner = launch
        .runner
        .map(|runner| [runner.command].into_iter().chain(runner.args).join(" "));
    let verify = launch.acceptance.into_iter().flat_map(|plan| plan.verify);
    let code = Vec::from_iter(runner.into_iter().chain(launch.extensions).chain(verify));
    let action = match trust {
        ProjectTrust::Trusted => TrustAction::Allow,
        ProjectTrust::Unasked if code.is_empty() => TrustAction::Allow,
        ProjectTrust::Unasked | ProjectTrust::Undecided if can_ask => TrustAction::Ask,
        _ => TrustAction::Refuse,
    };
    TrustVerdict { action, code }
}
