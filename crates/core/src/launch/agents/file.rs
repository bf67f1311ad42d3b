//! Reading one agent file into a definition.

use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};

use super::definition::{AgentDefinition, builtin};
use super::restrictions::Restrictions;
use super::{frontmatter, keys};
use crate::base::error::fail;
use crate::base::path;
use crate::launch::lenient::{self, BadValue};
use crate::launch::profile::{
    AcceptanceRequest, AgentOverride, AgentRules, AgentSource, ContextMode, ExternalRunner,
    SystemPromptMode, ThinkingLevel, WorkspaceKind, names, permissions,
};
use crate::launch::typed_file;
use crate::{Result, digest};

/// The keys without which an agent can do no more than with them.
const DISPENSABLE: [&str; 7] = [
    "description",
    "package",
    "aliases",
    "skills",
    "systemPromptMode",
    "defaultContext",
    "inheritContext",
];

/// The fields beside those of [`AgentOverride`] and [`Restrictions`].
#[derive(Deserialize, Default)]
#[serde(rename_all = "camelCase", default)]
struct Fields {
    name: Option<String>,
    description: Option<String>,
    package: Option<String>,
    #[serde(deserialize_with = "names::list")]
    aliases: Option<Vec<String>>,
    enabled: Option<bool>,
    disabled: bool,
    #[serde(deserialize_with = "names::tools")]
    extension_tools: Option<Vec<String>>,
    workspace: Option<WorkspaceKind>,
    review: Option<bool>,
    isolation: Option<Isolation>,
    #[serde(deserialize_with = "names::list")]
    extensions: Option<Vec<String>>,
    #[serde(deserialize_with = "names::list")]
    subagent_only_extensions: Option<Vec<String>>,
    runner: Option<ExternalRunner>,
    timeout_ms: Option<u64>,
    system_prompt_mode: Option<SystemPromptMode>,
    inherit_project_context: Option<bool>,
    inherit_global_context: Option<bool>,
    omit_claude_md: bool,
    inherit_skills: Option<bool>,
    #[serde(deserialize_with = "names::list")]
    skills: Option<Vec<String>>,
    default_context: Option<String>,
    inherit_context: bool,
    acceptance: Option<Value>,
}

#[derive(Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
enum Isolation {
    Worktree,
    #[serde(alias = "none", alias = "no")]
    Off,
}

/// Reads the bytes of the agent file at `file`. Gives `None` if the file switches its agent off.
pub fn parse_agent_file(
    bytes: &[u8],
    file: &Path,
    source: AgentSource,
) -> Result<Option<AgentDefinition>> {
    let text = typed_file::decode(bytes)?;
    let (yaml, body) = frontmatter::split(&text)?;
    if yaml.trim().is_empty() && !body.trim().is_empty() {
        fail!(
            Invalid,
            "there is nothing between its first two `---` lines"
        );
    }
    let entries = frontmatter::parse(yaml, keys::matters)?;
    let has_blank_tools = entries
        .iter()
        .any(|(key, value)| key == "tools" && keys::is_blank(value));
    let (mut values, mut notices) = keys::normalise(entries)?;
    // Claude Code reads a blank list as every tool, and pi-subagents as none.
    if has_blank_tools && !file.iter().any(|part| part == ".claude") {
        values.entry("tools").or_insert(json!([]));
        notices.push("`tools` is blank, so it has none. Remove the key for the usual ones.".into());
    }
    // A schema is taken as it is written: `null` and spaces mean something in it.
    let output_schema = values.shift_remove("outputSchema");
    if output_schema
        .as_ref()
        .is_some_and(|schema| !schema.is_object())
    {
        fail!(Invalid, "outputSchema: expected a JSON Schema object");
    }
    translate_shapes(&mut values);
    let values = Value::Object(values);
    if values["runner"].get("adapter").is_some() {
        fail!(
            Refused,
            "`runner.adapter` has pi-subagents choose the program's arguments, those that confine it included. Give them in `runner.args` instead"
        );
    }
    let mut fields: Fields = read(&values, &mut notices)?;
    if fields.disabled || fields.enabled == Some(false) {
        return Ok(None);
    }
    if values["mode"]
        .as_str()
        .is_some_and(|mode| lenient::fold(mode) == "primary")
    {
        fail!(
            Refused,
            "`mode: primary` keeps it from being a subagent. `mode: all` would allow that"
        );
    }
    let mut settings: AgentOverride = read(&values, &mut notices)?;
    let restrictions: Restrictions = read(&values, &mut notices)?;
    if let Some(runner) = &mut fields.runner {
        check_runner(runner)?;
        if settings.tools.is_some() {
            notices.push("`tools` has no effect: a runner brings its own.".into());
        }
        // Reading trims text, but a space in an argument is the program's business.
        runner.args =
            Vec::deserialize(&values["runner"]["args"]).unwrap_or(std::mem::take(&mut runner.args));
    }

    settings
        .model
        .take_if(|model| ["inherit", "default"].contains(&model.to_lowercase().as_str()));
    settings.tools = settings.tools.or(restrictions.builtin_tools.clone());
    if let Some(lent) = fields.extension_tools {
        settings.tools.get_or_insert(vec!["*".into()]).extend(lent);
    }
    // In an agent file, zero means that the agent has no limit of its own.
    settings.max_turns.take_if(|limit| *limit == 0);
    let is_hermetic = restrictions.isolated;
    let restricted = restrictions.into_rules(&mut notices)?;
    // A child is told of all skills or of none.
    let lacks_skills =
        is_hermetic || permissions::restricts(restricted.permission_lists(), "skill");
    let rules = AgentRules {
        append_prompt: (fields.system_prompt_mode == Some(SystemPromptMode::Append))
            .then_some(true),
        inherit_project_context: fields
            .omit_claude_md
            .then_some(false)
            .or(fields.inherit_project_context),
        inherit_global_context: fields.inherit_global_context,
        inherit_skills: lacks_skills.then_some(false).or(fields.inherit_skills),
        skills: fields.skills.filter(|_| !is_hermetic),
        ..restricted
    };
    let listed = fields
        .extensions
        .into_iter()
        .chain(fields.subagent_only_extensions)
        .flatten();
    let extensions = listed
        .filter(|_| !is_hermetic)
        .filter_map(|name| locate_extension(name, file, &mut notices))
        .collect();

    let name = fields
        .name
        .filter(|name| !name.is_empty())
        .unwrap_or_else(|| name_of_file(file));
    let base = builtin(&name).unwrap_or_else(|| AgentDefinition {
        description: name.clone(),
        ..AgentDefinition::blank(&name, source)
    });
    let mut aliases = fields.aliases.unwrap_or_default();
    aliases.extend(fields.package.map(|package| format!("{package}.{name}")));
    let forks = fields.inherit_context
        || fields
            .default_context
            .is_some_and(|context| context == "fork");
    let description = fields
        .description
        .map(|text| Vec::from_iter(text.split_whitespace()).join(" "));
    Ok(Some(AgentDefinition {
        name,
        description: description
            .filter(|text| !text.is_empty())
            .unwrap_or(base.description),
        source,
        path: Some(path::text(file)),
        file_content_digest: Some(digest::of_bytes(bytes)),
        system_prompt: Some(body.trim().to_owned())
            .filter(|body| !body.is_empty())
            .or(base.system_prompt),
        settings: settings.or(base.settings),
        review: fields.review,
        workspace: fields
            .workspace
            .or((fields.isolation == Some(Isolation::Worktree)).then_some(WorkspaceKind::Isolated)),
        extensions,
        runner: fields.runner,
        acceptance: fields.acceptance.map(AcceptanceRequest::read).transpose()?,
        output_schema,
        aliases: Some(aliases).filter(|aliases| !aliases.is_empty()),
        context: forks.then_some(ContextMode::WithParentTranscript),
        deadline_ms: fields
            .timeout_ms
            .filter(|limit| *limit > 0)
            .map(|limit| limit as f64),
        rules: rules.if_any(),
        notices: Some(notices).filter(|notices| !notices.is_empty()),
    }))
}

/// The name of an agent whose file states none.
pub(super) fn name_of_file(file: &Path) -> String {
    file.file_stem()
        .unwrap_or_default()
        .to_string_lossy()
        .into_owned()
}

/// A value that cannot be read fails the whole agent, which would otherwise run as something that
/// its author did not write. One of the [`DISPENSABLE`] keys only gives a notice.
fn read<T: DeserializeOwned>(values: &Value, notices: &mut Vec<String>) -> Result<T> {
    let (record, bad) = lenient::read(&mut values.clone())?;
    for BadValue { path, cause } in bad {
        if !DISPENSABLE.contains(&path[0].as_str()) {
            fail!(Invalid, "{cause}");
        }
        notices.push(format!("{cause}, so it is ignored."));
    }
    Ok(record)
}

/// Rewrites the values that other tools give another shape than we do.
fn translate_shapes(values: &mut Map<String, Value>) {
    // opencode writes a variant, which is mostly a thinking level, as `provider/model#high`.
    if let Some(Value::String(model)) = values.get("model").cloned()
        && let Some((model, variant)) = model.split_once('#')
    {
        values.insert("model".into(), model.into());
        values.insert("variant".into(), variant.into());
    }
    let is_level = |effort: &Value| ThinkingLevel::deserialize(effort).is_ok();
    for key in ["effort", "reasoningEffort", "variant"] {
        if let Some(effort) = values.shift_remove(key).filter(is_level) {
            values.entry("thinking").or_insert(effort);
        }
    }
    // Other tools have a list of instructions under this key.
    let is_count = |steps: &Value| {
        steps.is_number()
            || steps
                .as_str()
                .is_some_and(|text| text.parse::<u32>().is_ok())
    };
    if let Some(steps) = values.shift_remove("steps").filter(is_count) {
        values.insert("maxTurns".into(), steps);
    }
    for (key, value) in values.clone() {
        let is_off = value == false || value == "none";
        let (new_key, new_value) = match (key.as_str(), &value) {
            ("thinking" | "isolation", _) if is_off => (key.as_str(), json!("off")),
            ("thinking", _) if value == "inherit" => ("thinking", Value::Null),
            ("name" | "description", Value::Bool(flag)) => (key.as_str(), json!(flag.to_string())),
            ("description", Value::Array(_) | Value::Object(_)) => {
                ("description", json!(value.to_string()))
            }
            ("model", Value::Array(models)) => (
                "model",
                json!(Vec::from_iter(models.iter().filter_map(Value::as_str)).join(",")),
            ),
            ("tools" | "builtinTools" | "extensionTools", _) if is_off => (key.as_str(), json!([])),
            ("extensionTools", _) if value == true || value == "all" || value == "*" => {
                ("extensionTools", json!("ext:*"))
            }
            ("tools", Value::Object(_)) => ("toolSwitches", value.clone()),
            ("extensions", _) if is_off => ("excludeExtensions", json!("*")),
            ("extensions", Value::Bool(true)) => ("extensions", Value::Null),
            ("skills", _) if is_off || value == true => ("inheritSkills", json!(!is_off)),
            ("acceptance", Value::Object(members)) => (
                "acceptance",
                members
                    .clone()
                    .into_iter()
                    .filter(|(key, _)| key != "reason")
                    .collect(),
            ),
            _ => continue,
        };
        values.shift_remove(&key);
        values.insert(new_key.to_owned(), new_value);
    }
}

fn check_runner(runner: &ExternalRunner) -> Result<()> {
    let uses_stdin = runner
        .prompt_delivery
        .as_ref()
        .is_none_or(|way| way == "stdin");
    if runner.kind != "external-cli" || runner.command.is_empty() || !uses_stdin {
        fail!(
            Invalid,
            "runner needs `type: external-cli` and a command, and its promptDelivery can only be stdin"
        );
    }
    Ok(())
}

/// The path of an extension that the agent loads, or `None` for the name of one that the parent has loaded.
fn locate_extension(name: String, file: &Path, notices: &mut Vec<String>) -> Option<String> {
    if name.starts_with("~/") {
        return Some(name);
    }
    let located: PathBuf = file
        .parent()
        .unwrap_or(file)
        .join(&name)
        .components()
        .collect();
    let is_package = ["npm:", "git:", "@"]
        .iter()
        .any(|prefix| name.starts_with(prefix));
    if located.exists() || (name.contains(['/', '\\', '.']) && !is_package) {
        return Some(path::text(&located));
    }
    notices.push(format!("The extension `{name}` is not loaded in the child. The child gets the parent's extension tools that `tools` names."));
    None
}
