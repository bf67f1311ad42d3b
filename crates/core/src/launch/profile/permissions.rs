//! An agent's permission rules, with the meaning that opencode gives them.

use globset::GlobBuilder;

use crate::base::json::{apply, record};
use crate::launch::lenient::fold;

/// The action of a call that touches a path outside the project.
pub(crate) const OUTSIDE: &str = "external_directory";
/// The action of a call that is the third of its kind in a row.
pub(crate) const REPETITION: &str = "doom_loop";
/// The patterns that people write for "everything".
const EVERYTHING: [&str; 3] = ["*", "**", "**/*"];

/// One rule. In its patterns, `*` stands for any text and `?` for one character.
#[apply(record)]
pub struct PermissionRule {
    /// A pattern of actions, which are mostly the names of tools.
    pub action: String,
    /// A pattern of the paths, commands or searches that the rule is about.
    pub resource: String,
    /// Whether such a call may run.
    pub allows: bool,
}

impl PermissionRule {
    /// Whether the rule is about every call of its action.
    pub(crate) fn is_general(&self) -> bool {
        EVERYTHING.contains(&self.resource.as_str())
    }
}

/// The rules under one key of an agent's file. Of those that match a call, the last one decides.
pub type PermissionList = Vec<PermissionRule>;

/// The action that opencode has for a tool, folded.
pub(crate) fn action_of(tool: &str) -> String {
    match fold(tool).as_str() {
        "write" | "multiedit" | "patch" | "applypatch" => "edit".into(),
        "shell" | "powershell" => "bash".into(),
        "find" => "glob".into(),
        "ls" => "list".into(),
        name => name.strip_prefix("mcp").unwrap_or(name).into(),
    }
}

/// The series of rules about `tool`, each of which must allow a call, with the last rule first.
///
/// Each list gives two: the rules about the tool's action, and those that give its own name. So
/// `edit: deny` takes `write` away too, and `write: deny` leaves `edit`.
pub(crate) fn series<'a>(lists: &'a [PermissionList], tool: &str) -> Vec<Vec<&'a PermissionRule>> {
    let (action, name) = (action_of(tool), fold(tool));
    let about = |list: &'a PermissionList, is_about: &dyn Fn(&str) -> bool| {
        Vec::from_iter(
            list.iter()
                .rev()
                .filter(|rule| is_about(&fold(&rule.action))),
        )
    };
    let both = lists.iter().flat_map(|list| {
        [
            about(list, &|pattern| {
                matches(pattern, &action) || (matches(pattern, &name) && name.starts_with("mcp"))
            }),
            about(list, &|pattern| pattern != "*" && matches(pattern, &name)),
        ]
    });
    both.collect()
}

/// Whether some call of `tool` is ruled out.
pub(crate) fn restricts(lists: &[PermissionList], tool: &str) -> bool {
    series(lists, tool)
        .iter()
        .any(|rules| in_force(rules).iter().any(|rule| !rule.allows))
}

/// Whether every call of `tool` is ruled out.
pub(crate) fn forbids(lists: &[PermissionList], tool: &str) -> bool {
    // A command is judged by its parts, and only Bash is parsed.
    if tool == "powershell" {
        return restricts(lists, tool);
    }
    series(lists, tool).iter().any(|rules| {
        let rules = in_force(rules);
        rules.last().is_some_and(|rule| rule.is_general()) && rules.iter().all(|rule| !rule.allows)
    })
}

/// The rules of a series down to the first general one, which hides the rest.
pub(crate) fn in_force<'a, 'b>(rules: &'b [&'a PermissionRule]) -> &'b [&'a PermissionRule] {
    let general = rules.iter().position(|rule| rule.is_general());
    &rules[..general.map_or(rules.len(), |position| position + 1)]
}

/// Whether a pattern matches all of `text`. `git log *` also matches `git log` alone.
pub(crate) fn matches(pattern: &str, text: &str) -> bool {
    if pattern
        .strip_suffix(" *")
        .is_some_and(|bare| matches(bare, text))
    {
        return true;
    }
    let literal = |found: char| match found {
        '*' | '?' => found.to_string(),
        _ => globset::escape(found.encode_utf8(&mut [0; 4])),
    };
    GlobBuilder::new(&String::from_iter(pattern.chars().map(literal)))
        .backslash_escape(false)
        .build()
        .is_ok_and(|glob| glob.compile_matcher().is_match(text))
}
