//! The keys of an agent file that hold a child back.
//!
//! Where one cannot be honoured exactly, the child gets less rather than more, and a notice says so.

use serde::Deserialize;
use serde_json::{Map, Value};

use super::permissions;
use crate::Result;
use crate::base::error::fail;
use crate::launch::lenient::fold;
use crate::launch::profile::{AgentRules, ToolBudget, names, tools};

#[derive(Deserialize, Default)]
#[serde(rename_all = "camelCase", default)]
pub struct Restrictions {
    #[serde(deserialize_with = "names::tools")]
    pub builtin_tools: Option<Vec<String>>,
    #[serde(deserialize_with = "names::tools")]
    disallowed_tools: Option<Vec<String>>,
    #[serde(deserialize_with = "names::tools")]
    exclude_tools: Option<Vec<String>>,
    #[serde(deserialize_with = "names::list")]
    exclude_extensions: Option<Vec<String>>,
    permission_mode: Option<String>,
    permission: Option<Value>,
    permissions: Option<Value>,
    /// What `tools` holds when it is a map.
    tool_switches: Map<String, Value>,
    hooks: Map<String, Value>,
    pub isolated: bool,
    tool_timeout_ms: Option<u64>,
    tool_budget: Option<ToolBudget>,
    launcher: Option<Value>,
    machine: Option<Value>,
}

impl Restrictions {
    /// The rules that these keys come to. It fails if one of them cannot be honoured at all.
    pub fn into_rules(self, notices: &mut Vec<String>) -> Result<AgentRules> {
        if self.launcher.is_some() || self.machine.is_some() {
            fail!(
                Refused,
                "`launcher` and `machine` confine a child to another process or host, and children here run inside Pi"
            );
        }
        let mut rules = AgentRules {
            only_reads: only_reads(self.permission_mode.as_deref(), notices)?,
            tool_timeout_ms: self.tool_timeout_ms.filter(|limit| *limit > 0),
            tool_budget: self.tool_budget,
            ..AgentRules::default()
        };
        rules.deny(
            self.disallowed_tools
                .into_iter()
                .chain(self.exclude_tools)
                .flatten(),
        );
        rules.deny(
            self.exclude_extensions
                .iter()
                .flatten()
                .map(|name| format!("ext:{name}")),
        );
        if let Some(allowed) = self.builtin_tools.as_deref().map(tools::expand_tools) {
            rules.deny(
                tools::NATIVE
                    .into_iter()
                    .filter(|tool| !allowed.iter().any(|name| name == tool)),
            );
        }
        if self.isolated {
            rules.deny(["ext:*"]);
        }
        rules.deny(permissions::switched_off(&self.tool_switches));
        let mut lists = vec![permissions::read_switches(&self.tool_switches)?];
        for (key, value) in [
            ("permission", self.permission),
            ("permissions", self.permissions),
        ] {
            lists.extend(
                value
                    .map(|value| permissions::read(key, &value, notices))
                    .transpose()?,
            );
        }
        lists.retain(|list| list.iter().any(|rule| !rule.allows));
        rules.permissions = Some(lists).filter(|lists| !lists.is_empty());
        rules.deny(hooked_tools(&self.hooks, notices)?);
        Ok(rules)
    }
}

fn only_reads(mode: Option<&str>, notices: &mut Vec<String>) -> Result<Option<bool>> {
    let Some(mode) = mode else { return Ok(None) };
    match fold(mode).as_str() {
        "plan" | "readonly" => return Ok(Some(true)),
        "default" | "manual" => {}
        "acceptedits" | "bypasspermissions" | "dontask" | "auto" | "ignore" => {
            notices.push(format!(
                "`permissionMode: {mode}` has no effect: the parent's gates judge every call."
            ));
        }
        _ => fail!(
            Invalid,
            "permissionMode: unknown mode `{mode}`, expected `plan` or `default`"
        ),
    }
    Ok(None)
}

/// The tools that Claude Code would run a `PreToolUse` hook for. Such a hook can block a call, and we run none.
fn hooked_tools(hooks: &Map<String, Value>, notices: &mut Vec<String>) -> Result<Vec<String>> {
    if !hooks.is_empty() {
        notices.push("`hooks` are not run.".into());
    }
    let mut guarded = Vec::new();
    for (_, entries) in hooks
        .iter()
        .filter(|(event, _)| fold(event) == "pretooluse")
    {
        for entry in entries
            .as_array()
            .map_or(std::slice::from_ref(entries), Vec::as_slice)
        {
            let matcher = entry["matcher"].as_str().unwrap_or_default();
            let is_name = |name: &str| {
                !name.is_empty()
                    && name
                        .chars()
                        .all(|found| found.is_alphanumeric() || "_-".contains(found))
            };
            let names = matcher.split(['|', ',']).map(str::trim);
            if !names.clone().all(is_name) {
                fail!(
                    Refused,
                    "its PreToolUse hook may block any tool call, and hooks are not run here"
                );
            }
            // The scope marks the denial as wider than the file asked for, which results then say.
            guarded.extend(names.map(|name| format!("{name}(PreToolUse hook)")));
        }
    }
    Ok(guarded)
}
