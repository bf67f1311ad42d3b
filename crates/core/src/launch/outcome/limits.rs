//! Whether a child has spent what its task may.

use crate::base::json::{apply, record};
use crate::launch::profile::{TaskLimits, ToolBudget, tools};

/// What a task has spent so far, over all its attempts.
#[apply(record)]
pub struct Spending {
    /// Responses of the model.
    pub turns: u32,
    /// Tokens, in and out, cached ones included.
    pub tokens: u64,
    /// Dollars.
    pub cost: f64,
}

/// The first limit that has been reached, in words.
pub fn reached_limit(limits: &TaskLimits, spent: &Spending) -> Option<String> {
    let turns = limits
        .max_turns
        .filter(|limit| spent.turns >= *limit)
        .map(|limit| format!("{limit} turns (maxTurns)"));
    let tokens = limits
        .max_tokens
        .filter(|limit| spent.tokens >= *limit)
        .map(|limit| format!("{limit} tokens (maxTokens)"));
    let cost = limits
        .max_cost
        .filter(|limit| spent.cost >= *limit)
        .map(|limit| format!("${limit} (maxCost)"));
    turns.or(tokens).or(cost)
}

/// Whether a budget blocks a call to `tool`, when `calls` have been made before it.
pub fn exceeds_tool_budget(budget: &ToolBudget, tool: &str, calls: u32) -> bool {
    let blocked = budget.block.clone().unwrap_or_else(|| vec!["ro".into()]);
    calls >= budget.hard
        && (blocked == ["*"]
            || tools::expand_tools(&blocked)
                .iter()
                .any(|name| name == tool))
}
