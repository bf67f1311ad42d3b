//! Tool names, and what each tool can do to files.

use crate::base::json::{apply, kebab_choice, record};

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
/// Tools that touch no file, although they are not marked as read-only.
const INERT: [&str; 3] = ["web_search", "tool_search", "structured_output"];
/// The usual names, without case or underscores, of tools that put a question to the user.
const QUESTIONS: [&str; 4] = ["askuser", "askuserquestion", "question", "questionnaire"];
/// The tools with which a child asks its parent: ours, and the one that pi-subagents' agent files name.
const ASK_PARENT: [&str; 2] = ["ask_parent", "contact_supervisor"];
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
        "ro" => [&["read"][..], &SEARCH].concat(),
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

/// What a tool can do to files.
#[apply(kebab_choice)]
pub enum ToolKind {
    /// Reads the file that its `path` names.
    Read,
    /// Looks through the folder or file that its `path` names.
    Search,
    /// Changes part of the file that its `path` names.
    Edit,
    /// Replaces the file that its `path` names.
    Write,
    /// Runs its `command`, which can change anything.
    Shell,
    /// Runs a script, which reaches files only by calling other tools.
    Script,
    /// Starts agents. What they change is theirs, and not the caller's.
    Launcher,
    /// Touches no file.
    Inert,
    /// May change anything.
    Unknown,
}

/// The kind of the tool with this name. A tool's own claim to be read-only counts only if we do not know it.
pub fn kind_of(tool: &str, claims_read_only: bool) -> ToolKind {
    let is_question = || QUESTIONS.contains(&tool.to_lowercase().replace('_', "").as_str());
    match tool {
        "read" => ToolKind::Read,
        "edit" => ToolKind::Edit,
        "write" => ToolKind::Write,
        "codemode" => ToolKind::Script,
        _ if SEARCH.contains(&tool) => ToolKind::Search,
        _ if SHELLS.contains(&tool) => ToolKind::Shell,
        _ if is_launcher(tool) => ToolKind::Launcher,
        _ if asks_parent(tool) => ToolKind::Inert,
        _ if claims_read_only || INERT.contains(&tool) || is_question() => ToolKind::Inert,
        _ => ToolKind::Unknown,
    }
}

/// Whether having a tool lets an agent change files. One that we do not know does.
pub fn can_write(tool: &str) -> bool {
    !matches!(
        kind_of(tool, false),
        ToolKind::Read | ToolKind::Search | ToolKind::Inert
    )
}

/// How Pi's side treats the calls of one tool.
#[apply(record)]
pub struct ToolTraits {
    /// What the tool can do to files.
    pub kind: ToolKind,
    /// Whether it is one of Pi's own tools, which work in a folder and never wait for another agent.
    pub is_native: bool,
    /// Whether its `path` argument names what it works on.
    pub takes_path: bool,
    /// Whether what changes during a call can be the calling agent's doing.
    pub is_recorded: bool,
}

impl ToolTraits {
    /// The traits of the tool with this name. See [`kind_of`] for `claims_read_only`.
    pub fn of(tool: &str, claims_read_only: bool) -> Self {
        use ToolKind::{Edit, Read, Script, Search, Shell, Unknown, Write};
        let kind = kind_of(tool, claims_read_only);
        Self {
            kind,
            is_native: is_native(tool),
            takes_path: matches!(kind, Read | Search | Edit | Write),
            is_recorded: matches!(kind, Edit | Write | Shell | Script | Unknown),
        }
    }
}

/// Whether a tool puts a question to the parent. `delegate` provides it, so the parent need not have it.
pub(crate) fn asks_parent(tool: &str) -> bool {
    ASK_PARENT.contains(&tool)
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
