//! The keys of an agent file, as we, Claude Code, opencode, pi-subagents and @tintinweb/pi-subagents spell them.

use serde_json::{Map, Value};

use crate::Result;
use crate::base::error::fail;
use crate::launch::lenient::fold;

/// Each key that is read, then its other names. Case, `_` and `-` never matter.
const READ: &[&[&str]] = &[
    &["name"],
    &["description"],
    &["package"],
    &["aliases", "alias"],
    &["enabled"],
    &["disabled", "disable"],
    &["mode"],
    &["model"],
    &["fallbackModels"],
    &["thinking"],
    &["effort"],
    &["reasoningEffort"],
    &["variant"],
    &["fast"],
    &["tools", "allowedTools"],
    &["builtinTools"],
    &["extensionTools"],
    &["disallowedTools"],
    &["excludeTools"],
    &["permissionMode"],
    &["permission"],
    &["permissions"],
    &["hooks"],
    &["readOnly"],
    &["extensions", "inheritExtensions"],
    &["subagentOnlyExtensions"],
    &["excludeExtensions"],
    &["isolated"],
    &["maxTurns", "maxSteps"],
    &["steps"],
    &["maxTokens"],
    &["maxCost"],
    &["timeoutMs"],
    &["toolTimeoutMs"],
    &["toolBudget"],
    &["workspace"],
    &["review"],
    &["isolation"],
    &["launcher"],
    &["machine"],
    &["runner"],
    &["systemPromptMode", "promptMode"],
    &["inheritProjectContext"],
    &["inheritGlobalContext"],
    &["omitClaudeMd"],
    &["skills", "skill"],
    &["inheritSkills"],
    &["defaultContext"],
    &["inheritContext"],
    &["completionGuard"],
    &["acceptance"],
    &["outputSchema"],
];

/// The keys that grant something which children lack here, each with what happens instead.
const UNSUPPORTED: &[(&[&str], &str)] = &[
    (&["memory"], "children keep no memory between tasks"),
    (
        &["mcpServers"],
        "a child gets the parent's MCP tools, where `tools` names them",
    ),
    (
        &["allowNestedSubagents", "allowedSubagents"],
        "children cannot start children",
    ),
    (
        &["async", "background", "runInBackground"],
        "the call decides whether a task runs in the background",
    ),
    (
        &["output", "outputMode", "defaultProgress"],
        "the answer comes back in the result, not in a file",
    ),
    (
        &["defaultReads", "initialPrompt"],
        "a child gets only its task's prompt",
    ),
    (
        &["skillPath"],
        "a child gets only skills that the parent has",
    ),
    (&["sessionDir"], "transcripts are kept with their runs"),
];

/// Keys that change nothing here: they are about other tools' displays and records, or narrow what children lack anyway.
const IGNORED: [&str; 11] = [
    "color",
    "hidden",
    "displayName",
    "advertise",
    "interactive",
    "acceptanceRole",
    "mutationTools",
    "persistSession",
    "outputTranscript",
    "allowedAgents",
    "maxSubagentDepth",
];

fn proper_name(key: &str) -> Option<&'static str> {
    let key = fold(key);
    READ.iter()
        .find(|names| names.iter().any(|name| name.eq_ignore_ascii_case(&key)))
        .map(|names| names[0])
}

fn why_unsupported(key: &str) -> Option<&'static str> {
    let key = fold(key);
    UNSUPPORTED
        .iter()
        .find(|(names, _)| names.iter().any(|name| name.eq_ignore_ascii_case(&key)))
        .map(|(_, why)| *why)
}

/// Whether any of the tools that read agent files gives the key a meaning.
pub fn is_known(key: &str) -> bool {
    proper_name(key).is_some()
        || why_unsupported(key).is_some()
        || IGNORED.iter().any(|name| fold(name) == fold(key))
}

/// Whether a key is known, or sounds as if it should be. Other keys are not worth a notice.
pub fn matters(key: &str) -> bool {
    is_known(key) || may_restrict(key)
}

/// Whether a key sounds like a restriction, as a misspelled `disallowedTools` does.
fn may_restrict(key: &str) -> bool {
    let key = fold(key);
    let words = [
        "tools",
        "permission",
        "sandbox",
        "readonly",
        "disallow",
        "maxturn",
        "maxstep",
        "maxtoken",
        "maxcost",
        "maxbudget",
    ];
    key == "tool" || words.iter().any(|word| key.contains(word))
}

/// Whether a key was written without a value.
pub fn is_blank(value: &Value) -> bool {
    value.is_null() || value == ""
}

/// The values under their proper keys, and a notice for each key that asks for something which we lack.
pub fn normalise(entries: Vec<(String, Value)>) -> Result<(Map<String, Value>, Vec<String>)> {
    let (mut values, mut notices) = (Map::new(), Vec::new());
    for (key, value) in entries.into_iter().filter(|(_, value)| !is_blank(value)) {
        if let Some(proper) = proper_name(&key) {
            if values
                .insert(proper.to_owned(), value.clone())
                .is_some_and(|earlier| earlier != value)
            {
                fail!(Invalid, "its frontmatter sets {proper} twice");
            }
        } else if let Some(why) = why_unsupported(&key).filter(|_| value != false) {
            notices.push(format!("`{key}` has no effect: {why}."));
        } else if may_restrict(&key) && !is_known(&key) {
            notices.push(format!(
                "`{key}` is not a key that is read here, so it restricts nothing."
            ));
        }
    }
    Ok((values, notices))
}
