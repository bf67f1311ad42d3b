//! Reading one agent file: YAML frontmatter, then the system prompt.

use std::path::Path;

use serde::Deserialize;
use serde_json::{Map, Value};

use super::definition::{AgentDefinition, builtin};
use crate::base::error::fail;
use crate::base::json;
use crate::base::path;
use crate::launch::profile::tools::expand_tools;
use crate::launch::profile::{
    AcceptanceRequest, AgentOverride, AgentSource, ExternalRunner, WorkspaceKind, names,
};
use crate::launch::typed_file;
use crate::{Code, Result, digest};

/// The fields beside those of [`AgentOverride`]. Others are ignored: the same files serve other tools.
#[derive(Deserialize, Default)]
#[serde(rename_all = "camelCase", default)]
struct Fields {
    name: Option<String>,
    description: Option<String>,
    workspace: Option<WorkspaceKind>,
    #[serde(deserialize_with = "names::list")]
    disallowed_tools: Option<Vec<String>>,
    #[serde(deserialize_with = "names::list")]
    extensions: Option<Vec<String>>,
    runner: Option<ExternalRunner>,
    acceptance: Option<Value>,
    output_schema: Option<Map<String, Value>>,
}

/// Reads the bytes of the agent file at `file`. `is_claude` says that it names Claude Code's tools.
pub fn parse_agent_file(
    bytes: &[u8],
    file: &Path,
    source: AgentSource,
    is_claude: bool,
) -> Result<AgentDefinition> {
    let text = typed_file::decode(bytes)?;
    let (yaml, body) = split(&text)?;
    let mut values =
        parse_yaml(yaml).or_else(|error| parse_yaml(&quote_plain_text(yaml)).map_err(|_| error))?;
    values.retain(|_, value| !value.is_null() && value != "");
    for key in ["name", "description"] {
        if let Some(scalar @ (Value::Number(_) | Value::Bool(_))) = values.get_mut(key) {
            *scalar = scalar.to_string().into();
        }
    }
    let values = Value::Object(values);
    let (fields, mut settings): (Fields, AgentOverride) =
        (json::convert(&values)?, json::convert(&values)?);

    let name = fields.name.unwrap_or_else(|| {
        file.file_stem()
            .unwrap_or_default()
            .to_string_lossy()
            .into_owned()
    });
    let base = builtin(name.trim()).unwrap_or_else(|| AgentDefinition::blank(name.trim(), source));
    let description = fields.description.map_or(base.description, |text| {
        text.split_whitespace().collect::<Vec<_>>().join(" ")
    });
    if description.is_empty() {
        fail!(Invalid, "its frontmatter has no description");
    }
    settings.model.take_if(|model| model == "inherit");
    if is_claude {
        settings.tools = settings.tools.as_deref().map(from_claude);
    }
    let mut settings = settings.or(base.settings);
    if let Some(disallowed) = fields.disallowed_tools {
        let (disallowed, allowed) = (
            from_claude(&disallowed),
            settings.tools.unwrap_or_else(|| vec!["*".into()]),
        );
        settings.tools = Some(
            expand_tools(&allowed)
                .into_iter()
                .filter(|tool| !disallowed.contains(tool))
                .collect(),
        );
    }
    if let Some(runner) = &fields.runner
        && (runner.kind != "external-cli"
            || runner.command.is_empty()
            || runner
                .prompt_delivery
                .as_ref()
                .is_some_and(|way| way != "stdin"))
    {
        fail!(
            Invalid,
            "runner needs `type: external-cli` and a command, and its promptDelivery can only be stdin"
        );
    }

    let folder = file.parent().unwrap_or(file);
    let locate = |name: String| {
        if name.starts_with("~/") {
            name
        } else {
            path::text(
                &folder
                    .join(name)
                    .components()
                    .collect::<std::path::PathBuf>(),
            )
        }
    };
    Ok(AgentDefinition {
        name: base.name,
        description,
        source,
        path: Some(path::text(file)),
        file_content_digest: Some(digest::of_bytes(bytes)),
        system_prompt: Some(body.trim().to_owned())
            .filter(|body| !body.is_empty())
            .or(base.system_prompt),
        settings,
        workspace: fields.workspace,
        extensions: fields
            .extensions
            .into_iter()
            .flatten()
            .map(locate)
            .collect(),
        runner: fields.runner,
        acceptance: fields.acceptance.map(AcceptanceRequest::read).transpose()?,
        output_schema: fields.output_schema.map(Value::Object),
    })
}

/// The frontmatter, from the end of its opening line so that errors give the file's line numbers, and the body.
fn split(text: &str) -> Result<(&str, &str)> {
    let is_fence = |line: &str| line.trim_end() == "---";
    let text = text.trim_start();
    if !text.lines().next().is_some_and(is_fence) {
        fail!(
            Invalid,
            "it does not start with frontmatter between two `---` lines"
        );
    }
    let mut ends = text.match_indices("\n---").map(|(end, _)| end);
    match ends.find(|end| text[end + 1..].lines().next().is_some_and(is_fence)) {
        Some(end) => Ok((&text[3..=end], &text[end + 4..])),
        None => fail!(Invalid, "its frontmatter has no closing `---` line"),
    }
}

fn parse_yaml(yaml: &str) -> Result<Map<String, Value>> {
    // YAML 1.2, as Pi reads it: `thinking: off` is a word, not a boolean.
    let options = serde_saphyr::options! { strict_booleans: true, with_snippet: false };
    let values: Option<Map<String, Value>> = serde_saphyr::from_str_with_options(yaml, options)
        .map_err(|error| {
            Code::Invalid.error(format!("its frontmatter is not valid YAML: {error}"))
        })?;
    Ok(values.unwrap_or_default())
}

/// Quotes what people write as plain text and YAML reads as syntax: `tools: *`, or a colon in a description.
fn quote_plain_text(yaml: &str) -> String {
    let repair = |line: &str| match line.split_once(':').map(|(key, value)| (key, value.trim())) {
        Some(("description", value)) if is_plain_text(value) => {
            format!("description: >-\n {value}")
        }
        Some(("tools", value)) if value.contains('*') && !value.contains(['"', '\'']) => {
            let names = value.split(" #").next().unwrap_or(value).trim();
            format!(
                "tools: {}",
                json::text(
                    &names
                        .strip_prefix('[')
                        .and_then(|list| list.strip_suffix(']'))
                        .unwrap_or(names)
                )
            )
        }
        _ if line.trim() == "- *" => line.replace('*', "'*'"),
        _ => line.to_owned(),
    };
    yaml.lines().map(|line| repair(line) + "\n").collect()
}

fn is_plain_text(value: &str) -> bool {
    match value.chars().next() {
        None | Some('|' | '>' | '{') => false,
        Some('[') => value.contains(']'),
        Some(quote @ ('"' | '\'')) => !value.ends_with(quote) && value[1..].contains(quote),
        Some(_) => true,
    }
}

/// Pi's names for Claude Code's tools. Those that Pi lacks are dropped.
fn from_claude(tools: &[String]) -> Vec<String> {
    let translate = |tool: &String| match tool.to_lowercase().as_str() {
        "glob" => Some("find".to_owned()),
        "multiedit" => Some("edit".to_owned()),
        name @ ("read" | "write" | "edit" | "bash" | "grep" | "find" | "ls" | "*" | "ro") => {
            Some(name.to_owned())
        }
        _ => None,
    };
    tools.iter().filter_map(translate).collect()
}
