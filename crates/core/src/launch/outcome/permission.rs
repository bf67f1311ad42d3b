//! Judging one tool call of a child by its agent's permission rules.

use std::path::{Path, PathBuf};

use crate::base::json::{apply, record};
use crate::base::{env, path};
use crate::command::{self, Target};
use crate::launch::profile::permissions::{self, OUTSIDE, PermissionList, REPETITION};
use crate::launch::profile::tools::{self, ToolKind};

/// How many equal calls in a row opencode takes for a loop.
const LOOP: u32 = 3;

/// A tool call, as the permission rules see it.
#[apply(record)]
pub struct PermissionRequest {
    /// The tool's name.
    pub tool: String,
    /// The folder that the child works in.
    pub cwd: String,
    /// The user's folder that `cwd` is a copy of, or `cwd` itself.
    pub origin: String,
    /// The absolute path that the call works on.
    pub path: Option<String>,
    /// Its command, or what it searches for or fetches.
    pub text: Option<String>,
    /// How many times in a row the child has made this very call, with this one.
    pub repeats: u32,
}

/// Why the rules do not allow the call, if they do not.
pub fn refuse_call(lists: &[PermissionList], call: &PermissionRequest) -> Option<String> {
    let judge = Judge {
        lists,
        root: project_root(&call.cwd),
        origin: project_root(&call.origin),
    };
    judge.call(call).err()
}

fn project_root(folder: &str) -> PathBuf {
    let folder = path::real_path(Path::new(folder));
    let root = folder.ancestors().find(|root| root.join(".git").exists());
    root.unwrap_or(&folder).to_owned()
}

/// What a call works on. A rule that allows must match it as it is, but one that denies may match any spelling.
struct Resource {
    exact: String,
    others: Vec<String>,
}

impl Resource {
    fn plain(text: &str) -> Self {
        Self {
            exact: text.into(),
            others: Vec::new(),
        }
    }
}

struct Judge<'a> {
    lists: &'a [PermissionList],
    root: PathBuf,
    origin: PathBuf,
}

type Verdict = Result<(), String>;

impl Judge<'_> {
    fn call(&self, call: &PermissionRequest) -> Verdict {
        let (tool, text) = (&call.tool, call.text.as_deref());
        if call.repeats >= LOOP && permissions::forbids(self.lists, REPETITION) {
            return Err(format!(
                "This agent's file does not allow the same call {LOOP} times in a row."
            ));
        }
        if tools::kind_of(tool, false) == ToolKind::Shell {
            return self.command(text.unwrap_or_default(), Path::new(&call.cwd));
        }
        let file = call.path.as_deref().map(Path::new);
        file.map_or(Ok(()), |file| self.place(file))?;
        match (text, file) {
            (None, Some(file)) => self.file(tool, file),
            _ => self.check(tool, |_| Resource::plain(text.unwrap_or_default())),
        }
    }

    fn command(&self, text: &str, cwd: &Path) -> Verdict {
        let restricts = |action| permissions::restricts(self.lists, action);
        if !restricts("bash") && !restricts(OUTSIDE) {
            return Ok(());
        }
        let Some(outline) = command::outline(text, cwd, env::home()) else {
            return Err("This agent's file allows only some commands, and not every part of this one can be told from its text. Write it more plainly.".into());
        };
        for command in &outline.commands {
            if command.words.first().is_none_or(|name| name != "cd") {
                self.check("bash", |_| Resource {
                    exact: command.text.clone(),
                    others: vec![command.words.join(" ")],
                })?;
            }
            let arguments = command.words.iter().skip(1).map(|word| cwd.join(word));
            // An argument such as `/api/users` is more often text than a path.
            let is_path = |file: &PathBuf| {
                let mut places = file.ancestors().take(2);
                places.any(|place| place.parent().is_some() && place.exists())
            };
            arguments
                .filter(|file| is_path(file) && !file.starts_with("/dev"))
                .try_for_each(|file| self.place(&file))?;
        }
        for target in &outline.redirections {
            let Target::File(file) = target else {
                return Err("This agent's file does not allow a redirection to a pattern.".into());
            };
            self.place(file)?;
            if path::real_path(file).starts_with(&self.root) {
                self.file("write", file)?;
            }
        }
        Ok(())
    }

    /// Judges a path by where it lies.
    fn place(&self, file: &Path) -> Verdict {
        let real = path::real_path(file);
        if real.starts_with(&self.root) {
            return Ok(());
        }
        // A rule for `folder/*` covers the folder itself.
        self.file(OUTSIDE, &if real.is_dir() { real.join("") } else { real })
    }

    /// Judges a path by the rules of `tool`. A relative pattern starts at the project's root.
    fn file(&self, tool: &str, file: &Path) -> Verdict {
        let real = if tool == OUTSIDE {
            file.to_owned()
        } else {
            path::real_path(file)
        };
        self.check(tool, |pattern| {
            let spell = |file: &Path| match file.strip_prefix(&self.root) {
                Ok(inner) if Path::new(pattern).has_root() => path::text(&self.origin.join(inner)),
                Ok(inner) if pattern.starts_with("./") => format!("./{}", path::text(inner)),
                Ok(inner) => path::text(inner),
                Err(_) => path::text(file),
            };
            Resource {
                exact: spell(&real),
                others: vec![spell(file)],
            }
        })
    }

    /// Judges a resource, which `spell` gives in the form that suits a rule's pattern.
    fn check(&self, tool: &str, spell: impl Fn(&str) -> Resource) -> Verdict {
        for series in permissions::series(self.lists, tool) {
            let rules = permissions::in_force(&series);
            let decisive = rules.iter().find(|rule| {
                let pattern = expand_home(&rule.resource);
                let Resource { exact, others } = spell(&pattern);
                let mut texts = [exact]
                    .into_iter()
                    .chain(others.into_iter().filter(|_| !rule.allows));
                rule.is_general() || texts.any(|text| permissions::matches(&pattern, &text))
            });
            if let Some(rule) = decisive.filter(|rule| !rule.allows) {
                let allowed = rules
                    .iter()
                    .filter(|rule| rule.allows && !rule.is_general());
                let allowed =
                    Vec::from_iter(allowed.rev().map(|rule| format!("`{}`", rule.resource)));
                let hint = match allowed.is_empty() {
                    true => String::new(),
                    false => format!(" It allows {}.", path::some_of(&allowed, 20)),
                };
                return Err(format!(
                    "This agent's file does not allow {tool} for `{}` (its rule `{}: {}`).{hint}",
                    spell("").exact,
                    rule.action,
                    rule.resource
                ));
            }
        }
        Ok(())
    }
}

fn expand_home(pattern: &str) -> String {
    let rest = ["~/", "$HOME/"]
        .iter()
        .find_map(|home| pattern.strip_prefix(home));
    match (rest, env::home()) {
        (Some(rest), Some(home)) => format!("{}/{rest}", path::text(&path::real_path(home))),
        _ => pattern.into(),
    }
}
