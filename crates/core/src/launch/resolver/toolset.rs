//! Deciding a child's tools from what was asked for, what its agent rules out and what the parent has.

use super::authority::ToolAuthority;
use crate::launch::profile::{AgentRules, Ruling, permissions, refuse, tools};

/// The tools that a task or its agent asks for.
pub struct ToolRequest<'a> {
    pub agent: &'a str,
    pub selectors: &'a [String],
    /// A task that names a tool it cannot have is refused, because its caller can correct it. An
    /// agent's file was often written for another program, so it only loses that tool.
    pub from_task: bool,
    pub rules: &'a AgentRules,
    /// Whether the child loads extensions, whose tools only loading them can tell.
    pub has_extensions: bool,
    /// Whether the task fails unless it changes a file.
    pub must_write: bool,
}

/// The child's tools. `notices` gets what was asked for and left out.
pub fn decide(
    request: &ToolRequest,
    authority: &ToolAuthority,
    notices: &mut Vec<String>,
) -> Ruling<Vec<String>> {
    let ToolRequest {
        agent, from_task, ..
    } = *request;
    let (mut granted, mut withheld, mut unknown) = (Vec::new(), Vec::new(), Vec::new());
    let mut needs_to_edit = request.must_write;
    for selector in request.selectors.iter().map(|selector| selector.trim()) {
        let mut meant = authority.select(selector);
        if meant.is_empty() && request.has_extensions && tools::may_come_from_extension(selector) {
            meant.push(selector.to_owned());
        }
        if meant.is_empty() {
            if from_task {
                refuse!(
                    DeniedRequiredTool,
                    "Unknown tool '{selector}'. There are: {}, * and ro, ask_parent, and the parent's extension tools",
                    tools::NATIVE[..7].join(", ")
                );
            }
            unknown.push(selector);
        }
        let is_named = meant.len() == 1;
        for tool in meant {
            let list = if is_denied(&tool, request.rules, authority, notices) {
                if from_task && is_named {
                    refuse!(
                        DeniedRequiredTool,
                        "The file of the agent '{agent}' does not allow the tool {tool}"
                    );
                }
                continue;
            } else if authority.allows(&tool) {
                &mut granted
            } else if from_task && is_named {
                refuse!(DeniedRequiredTool, "{}", beyond_parent(agent, &[tool]));
            } else {
                needs_to_edit |= is_named && tools::FILE_WRITERS.contains(&tool.as_str());
                &mut withheld
            };
            if !list.contains(&tool) {
                list.push(tool);
            }
        }
    }

    let edits = |list: &[String]| {
        list.iter()
            .any(|tool| tools::FILE_WRITERS.contains(&tool.as_str()))
    };
    if !withheld.is_empty() {
        let can_only_ask = granted.iter().all(|tool| tools::asks_parent(tool));
        if can_only_ask || (needs_to_edit && edits(&withheld) && !edits(&granted)) {
            refuse!(DeniedRequiredTool, "{}", beyond_parent(agent, &withheld));
        }
        notices.push(format!(
            "It runs without {}, which the parent does not have (see grantTools in delegate.json).",
            withheld.join(", ")
        ));
    }
    if agent == "default" && request.selectors.is_empty() {
        notices.push(
            "It has no tools, because the parent has none of Pi's own (see grantTools in delegate.json)."
                .into(),
        );
    }
    let (partial, unknown): (Vec<&str>, Vec<&str>) = unknown
        .into_iter()
        .partition(|selector| selector.contains('('));
    if !partial.is_empty() {
        notices.push(format!(
            "It runs without {}, because a tool cannot be given in part.",
            partial.join(", ")
        ));
    }
    if !unknown.is_empty() {
        notices.push(format!(
            "It runs without {}, which this Pi does not have for children.",
            unknown.join(", ")
        ));
    }
    Ok(granted)
}

/// The refusal of an agent that needs tools which the parent lacks.
pub fn beyond_parent(agent: &str, tools: &[String]) -> String {
    let grant = serde_json::json!({ agent: tools });
    format!(
        "The agent '{agent}' needs {}, which the parent does not have, and a child can do no more than its parent. The user can allow it with \"grantTools\": {grant} in delegate.json",
        tools.join(", ")
    )
}

fn is_denied(
    tool: &str,
    rules: &AgentRules,
    authority: &ToolAuthority,
    notices: &mut Vec<String>,
) -> bool {
    let denial = rules.denied_tools.iter().flatten().find(|denied| {
        let whole = denied.split('(').next().unwrap_or_default().trim();
        authority.selects(whole, tool)
    });
    if let Some(partial) = denial.filter(|denied| denied.contains('(')) {
        notices.push(format!("It runs without {tool}, because its file restricts {partial} and a tool cannot be given in part."));
    }
    denial.is_some()
        || permissions::forbids(rules.permission_lists(), tool)
        || (rules.only_reads == Some(true) && tools::can_write(tool))
}
