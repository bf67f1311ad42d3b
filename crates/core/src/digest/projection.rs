//! Which parts of an agent definition and of a launch go into their digests.

use std::path::Path;

use super::collate::Locale;
use super::reorder::reorder;
use super::{MAX_DEPTH, of_bytes, of_text};
use crate::OrLog;
use crate::Result;
use crate::base::error::IoContext;

/// An agent file larger than this is digested as if it could not be read.
const MAX_AGENT_FILE_BYTES: u64 = 64 << 20;

/// The members of an agent that [`agent_definition`] reads.
#[rustfmt::skip]
pub const DEFINITION_FIELDS: &[&str] = &[
    "acceptanceRole", "allowedAgents", "allowNestedSubagents", "defaultAcceptance", "defaultAsync", "defaultContext",
    "defaultProgress", "defaultReads", "defaultTimeoutMs", "excludeTools", "extensions", "fast", "filePath",
    "inheritGlobalContext", "inheritProjectContext", "inheritSkills", "interactive", "localName", "maxSubagentDepth",
    "mcpDirectTools", "memory", "model", "modelProvider", "mutationTools", "name", "output", "outputSchema",
    "packageName", "runner", "skillPath", "skills", "subagentOnlyExtensions", "systemPrompt", "systemPromptMode",
    "thinking", "toolBudget", "tools",
];

/// The members of a launch that [`launch_binding`] reads.
#[rustfmt::skip]
pub const BINDING_FIELDS: &[&str] = &[
    "definitionDigest", "excludeTools", "extensionBindings", "extensions", "fast", "inheritGlobalContext",
    "inheritProjectContext", "inheritSkills", "mcpDirectTools", "model", "outputMode", "outputPath", "skills",
    "structuredOutputSchema", "subagentOnlyExtensions", "systemPrompt", "systemPromptMode", "task", "thinking", "tools",
];

/// The digest of an agent definition, given as JSON text: its [`DEFINITION_FIELDS`], and the bytes
/// of the file at `filePath` if that can be read.
pub fn agent_definition(agent: &[u8]) -> Result<String> {
    project(agent, DEFINITION_FIELDS, |key, value, projection| {
        projection.keep(key, value);
        if key == b"filePath"
            && let Some(bytes) = serde_json::from_slice::<String>(value)
                .ok()
                .and_then(|path| read_file(Path::new(&path)))
        {
            projection.digest("fileContentDigest", &bytes);
        }
    })
}

/// The digest of a launch, given as JSON text: its [`BINDING_FIELDS`], with the task and the system
/// prompt each replaced by its own digest.
pub fn launch_binding(launch: &[u8]) -> Result<String> {
    project(launch, BINDING_FIELDS, |key, value, projection| match key {
        b"task" => projection.digest("taskDigest", value),
        b"systemPrompt" if value == b"null" => {}
        b"systemPrompt" => projection.digest("systemPromptDigest", value),
        _ => projection.keep(key, value),
    })
}

struct Projection(Vec<u8>);

impl Projection {
    fn keep(&mut self, key: &[u8], value: &[u8]) {
        for part in [b",\"", key, b"\":", value] {
            self.0.extend_from_slice(part);
        }
    }

    fn digest(&mut self, key: &str, bytes: &[u8]) {
        self.keep(
            key.as_bytes(),
            format!("\"{}\"", of_bytes(bytes)).as_bytes(),
        );
    }
}

fn project(
    json: &[u8],
    fields: &[&str],
    add: impl Fn(&[u8], &[u8], &mut Projection),
) -> Result<String> {
    let source = reorder::<Locale>(json, MAX_DEPTH)?;
    let mut projection = Projection(br#"{"version":2"#.to_vec());
    for member in source
        .members
        .iter()
        .filter(|member| fields.iter().any(|field| field.as_bytes() == member.key))
    {
        add(member.key, source.value(member), &mut projection);
    }
    projection.0.push(b'}');
    of_text(&projection.0)
}

fn read_file(path: &Path) -> Option<Vec<u8>> {
    path.metadata()
        .ok()
        .filter(|found| found.is_file() && found.len() <= MAX_AGENT_FILE_BYTES)?;
    std::fs::read(path)
        .on("read", path)
        .or_log("reading an agent file for its digest")
}
