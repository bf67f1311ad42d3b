//! Reading permission rules in each shape that opencode and pi-subagents have for them.

use serde_json::{Map, Value};

use crate::Result;
use crate::base::error::fail;
use crate::launch::lenient::fold;
use crate::launch::profile::permissions::{PermissionList, PermissionRule, action_of};

/// The most rules under one key.
const MAX_RULES: usize = 500;
/// The longest pattern, in bytes.
const MAX_PATTERN: usize = 500;

/// Reads one effect for everything, a map of actions, or a list of `{ action, resource, effect }`.
pub fn read(key: &str, value: &Value, notices: &mut Vec<String>) -> Result<PermissionList> {
    let mut written = Vec::new();
    match value {
        Value::Object(actions) => {
            for (action, effects) in actions {
                match effects.as_object() {
                    Some(resources) => written.extend(
                        (resources.iter())
                            .map(|(resource, effect)| (&action[..], &resource[..], effect)),
                    ),
                    None => written.push((action, "*", effects)),
                }
            }
        }
        Value::Array(rules) => {
            for rule in rules {
                let (Some(action), Some(resource)) =
                    (rule["action"].as_str(), rule["resource"].as_str())
                else {
                    fail!(
                        Invalid,
                        "{key}: each rule needs an action, a resource and an effect"
                    );
                };
                written.push((action, resource, &rule["effect"]));
            }
        }
        effect => written.push(("*", "*", effect)),
    }
    if written.len() > MAX_RULES {
        fail!(Invalid, "{key}: it has more than {MAX_RULES} rules");
    }
    if written.iter().any(|(_, _, effect)| word(effect) == "ask") {
        notices.push(format!(
            "`ask` under `{key}` counts as `deny`, because nobody is asked."
        ));
    }
    let rules = written.into_iter();
    rules
        .map(|(action, resource, effect)| rule(key, action, resource, effect))
        .collect()
}

/// Reads `tools: { write: false }`. The switches of all tools that change files set one action, `edit`.
pub fn read_switches(switches: &Map<String, Value>) -> Result<PermissionList> {
    let mut rules = Vec::new();
    for (tool, switch) in switches {
        let rule = rule("tools", tool, "*", switch)?;
        let action = match action_of(tool).as_str() {
            "edit" => "edit".into(),
            _ => rule.action.clone(),
        };
        rules.push(PermissionRule { action, ..rule });
    }
    Ok(rules)
}

/// The tools that `tools: { write: false }` switches off by name, whatever a later switch says of their action.
pub fn switched_off(switches: &Map<String, Value>) -> impl Iterator<Item = &str> {
    let is_off = |tool: &&str| {
        switches
            .get(*tool)
            .is_some_and(|switch| allows(switch) != Some(true))
    };
    ["edit", "write"].into_iter().filter(is_off)
}

fn rule(key: &str, action: &str, resource: &str, effect: &Value) -> Result<PermissionRule> {
    if ["allow", "ask", "deny"].contains(&action) {
        fail!(
            Invalid,
            "{key}: expected a tool's name as each key, not `{action}`"
        );
    }
    if action.len().max(resource.len()) > MAX_PATTERN {
        fail!(
            Invalid,
            "{key}: a pattern is longer than {MAX_PATTERN} bytes"
        );
    }
    let Some(allows) = allows(effect) else {
        fail!(
            Invalid,
            "{key}: expected allow, ask or deny for `{action}`, not {effect}"
        );
    };
    let action = match fold(action).as_str() {
        "shell" => "bash",
        "multiedit" => "edit",
        _ => action.trim(),
    };
    Ok(PermissionRule {
        action: action.into(),
        resource: resource.trim().into(),
        allows,
    })
}

fn allows(effect: &Value) -> Option<bool> {
    match word(effect).as_str() {
        "allow" | "true" | "yes" | "on" => Some(true),
        "deny" | "ask" | "false" | "no" | "off" => Some(false),
        _ => None,
    }
}

fn word(effect: &Value) -> String {
    effect.as_str().map_or_else(|| effect.to_string(), fold)
}
