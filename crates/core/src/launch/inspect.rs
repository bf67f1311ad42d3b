//! How each agent would fare if it were launched now, for `/delegate agents` and the doctor.

use crate::base::json::{apply, record};
use crate::launch::call::DelegateTask;
use crate::launch::preflight::resolve;
use crate::launch::profile::AgentSource;
use crate::launch::resolver::LaunchHost;

/// One agent, and whatever stands between its file and its launch.
#[apply(record)]
pub struct AgentReport {
    /// Its name.
    pub name: String,
    /// Where it comes from.
    pub source: AgentSource,
    /// Its file.
    pub path: Option<String>,
    /// What it is for.
    pub description: String,
    /// Whether its file leaves it switched on.
    pub enabled: bool,
    /// Why it cannot be launched.
    pub problem: Option<String>,
    /// What its file asks for and does not get.
    pub notices: Vec<String>,
}

/// A report on every agent, sorted by name.
pub fn inspect_agents(host: &LaunchHost) -> Vec<AgentReport> {
    let offered = host.catalog.offered().map(|agent| {
        let task = DelegateTask {
            agent: Some(agent.name.clone()),
            ..DelegateTask::default()
        };
        let (of_launch, problem) = match resolve(&task, host) {
            Ok(launch) => (launch.notices, None),
            Err(refusal) => (None, Some(refusal.message)),
        };
        AgentReport {
            name: agent.name.clone(),
            source: agent.source,
            path: agent.path.clone(),
            description: agent.description.clone(),
            enabled: true,
            problem,
            notices: of_launch
                .into_iter()
                .chain(agent.notices.clone())
                .flatten()
                .collect(),
        }
    });
    let unavailable = host
        .catalog
        .unavailable
        .iter()
        .flatten()
        .map(|agent| AgentReport {
            name: agent.name.clone(),
            source: agent.source,
            path: Some(agent.path.clone()),
            description: String::new(),
            enabled: agent.problem.is_some(),
            problem: agent.problem.clone(),
            notices: Vec::new(),
        });
    let mut reports = Vec::from_iter(offered.chain(unavailable));
    reports.sort_by(|left, right| left.name.cmp(&right.name));
    reports
}
