//! The list of agents that the model is shown.

use super::catalog::AgentCatalog;
use crate::base::json;

/// A description is never longer than this, and never cut shorter than [`SHORTEST_DESCRIPTION`].
const LONGEST_DESCRIPTION: usize = 300;
const SHORTEST_DESCRIPTION: usize = 40;
/// The room for the line that counts the agents which did not fit.
const RESERVE: usize = 80;

/// One line for each agent, with its source and description, in at most `budget` characters.
///
/// Descriptions are cut until all fit. If that is not enough only names are given, and then only the first of those.
pub fn roster(catalog: &AgentCatalog, budget: usize) -> String {
    let agents = Vec::from_iter(catalog.offered());
    let length = |text: &str| text.chars().count();
    let listed = |width: usize| {
        let lines = agents.iter().map(|agent| {
            let (name, source) = (&agent.name, json::name(agent.source));
            format!(
                "- {name} ({source}): {}",
                summary(&agent.description, width)
            )
        });
        Vec::from_iter(lines).join("\n")
    };
    let widths = (SHORTEST_DESCRIPTION..=LONGEST_DESCRIPTION)
        .rev()
        .step_by(20);
    if let Some(text) = widths.map(listed).find(|text| length(text) <= budget) {
        return text;
    }
    let mut room = budget.saturating_sub(RESERVE);
    let fits = |name: &&str| {
        room.checked_sub(length(name) + 2)
            .map(|left| room = left)
            .is_some()
    };
    let names = Vec::from_iter(
        agents
            .iter()
            .map(|agent| agent.name.as_str())
            .take_while(fits),
    );
    match agents.len() - names.len() {
        0 => names.join(", "),
        more => format!("{}, and {more} more", names.join(", ")),
    }
}

/// The start of a description, without the example conversations that Claude Code's files end in.
fn summary(description: &str, width: usize) -> String {
    let lead = description
        .split("<example>")
        .find(|part| !part.trim().is_empty())
        .unwrap_or_default();
    let lead = lead.replace("\\n", " ");
    let lead = lead.trim().trim_end_matches("Examples:").trim_end();
    match lead.char_indices().nth(width) {
        Some((end, _)) => format!("{}…", lead[..end].trim_end()),
        None => lead.to_owned(),
    }
}
