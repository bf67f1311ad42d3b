//! Tool names, and which tools can write.

/// The tools that Pi has without any extension.
pub(crate) const NATIVE: [&str; 8] = [
    "read",
    "write",
    "edit",
    "bash",
    "grep",
    "find",
    "ls",
    "powershell",
];
/// Pi's tools that change the one file which they name.
pub(crate) const FILE_WRITERS: [&str; 2] = ["edit", "write"];
/// Pi's tools that run commands.
pub(crate) const SHELLS: [&str; 2] = ["bash", "powershell"];
/// Pi's tools that look for files or text.
pub(crate) const SEARCH: [&str; 3] = ["grep", "find", "ls"];
const READ_ONLY: [&str; 5] = ["read", "grep", "find", "ls", "web_search"];
/// Tools that start agents, whose children would be outside the rules of the child that called them.
const LAUNCHERS: [&str; 5] = [
    "delegate",
    "subagent",
    "subagent_launch",
    "Agent",
    "SubagentWorkflow",
];
/// Claude Code's tools that Pi has no match for.
const CLAUDE_ONLY: [&str; 11] = [
    "Task",
    "TodoWrite",
    "TodoRead",
    "WebFetch",
    "WebSearch",
    "NotebookEdit",
    "NotebookRead",
    "BashOutput",
    "KillShell",
    "AskUserQuestion",
    "Skill",
];

/// Pi's own tools that a name stands for: a tool in any case, Claude Code's name for one, or a group.
pub(crate) fn native_tools(name: &str) -> Vec<&'static str> {
    match name.trim().to_lowercase().as_str() {
        "*" => NATIVE[..4].to_vec(),
        "all" => NATIVE[..7].to_vec(),
        "ro" => READ_ONLY[..4].to_vec(),
        "glob" => vec!["find"],
        "multiedit" => vec!["edit"],
        lower => NATIVE.into_iter().filter(|tool| *tool == lower).collect(),
    }
}

/// Replaces groups and other spellings by the tools that they stand for, and drops repeats.
pub fn expand_tools(names: &[String]) -> Vec<String> {
    let mut tools: Vec<String> = Vec::new();
    for name in names {
        let native = native_tools(name);
        for tool in if native.is_empty() {
            vec![name.trim()]
        } else {
            native
        } {
            if !tools.iter().any(|known| known == tool) {
                tools.push(tool.to_owned());
            }
        }
    }
    tools
}

/// Whether Pi has the tool without any extension.
pub fn is_native(tool: &str) -> bool {
    NATIVE.contains(&tool)
}

/// Whether a tool may change files. One that we do not know may.
pub fn can_write(tool: &str) -> bool {
    !READ_ONLY.contains(&tool)
}

/// Whether a tool starts agents. No child gets one.
pub(crate) fn is_launcher(tool: &str) -> bool {
    LAUNCHERS.contains(&tool)
}

/// Whether an extension that the child loads could have a tool of this name.
pub(crate) fn may_come_from_extension(name: &str) -> bool {
    // Pi would read `*`, `+` and `-` in a name as a pattern or a modifier.
    let is_plain = !name.contains(['*', '(', ':']) && !name.starts_with(['+', '-']);
    is_plain && !is_launcher(name) && !CLAUDE_ONLY.contains(&name)
}
