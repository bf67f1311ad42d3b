//! Tool names, and which tools can write.

use super::refusal::{Ruling, refuse};

/// The tools that Pi has without any extension.
const NATIVE: [&str; 8] = [
    "read",
    "write",
    "edit",
    "bash",
    "grep",
    "find",
    "ls",
    "powershell",
];
const READ_ONLY: [&str; 5] = ["read", "grep", "find", "ls", "web_search"];

/// Replaces `*` and `ro` by the tools that they stand for, and drops repeats.
pub fn expand_tools(names: &[String]) -> Vec<String> {
    let mut tools: Vec<String> = Vec::new();
    for name in names {
        let lower = name.trim().to_lowercase();
        let meant = match lower.as_str() {
            "*" => &NATIVE[..4],
            "ro" => &READ_ONLY[..4],
            native if is_native(native) => &[native],
            _ => &[name.trim()],
        };
        for tool in meant {
            if !tools.iter().any(|known| known == tool) {
                tools.push((*tool).to_owned());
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

/// Refuses names that no child could have. With extensions, only loading them can tell.
pub fn check_known(tools: &[String], has_extensions: bool) -> Ruling<()> {
    // Pi would read `*`, `+` and `-` in a name as a pattern or a modifier.
    let may_exist = |tool: &str| {
        has_extensions && tool != "delegate" && !tool.contains('*') && !tool.starts_with(['+', '-'])
    };
    match tools
        .iter()
        .find(|tool| !is_native(tool) && !may_exist(tool))
    {
        Some(unknown) => {
            refuse!(
                DeniedRequiredTool,
                "Unknown tool '{unknown}'. There are: {}, * and ro",
                NATIVE[..7].join(", ")
            )
        }
        None => Ok(()),
    }
}
