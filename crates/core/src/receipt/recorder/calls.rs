//! What the log is told of a call, beyond the files that it names.

use std::path::{Path, PathBuf};

use itertools::Itertools;

use crate::base::path;
use crate::command::{self, Effects, Target};
use crate::receipt::{Caller, ToolCall};

/// The most of a command that is kept.
const MAX_LABEL_BYTES: usize = 240;

/// What a call says of itself. The default is for one that says nothing.
#[derive(Default)]
pub struct Description {
    pub label: Option<String>,
    pub effects: Option<Effects>,
    pub is_edit: bool,
    pub is_users: bool,
    /// Whether it is known to change nothing, so that it needs no scan.
    pub only_reads: bool,
}

impl Description {
    /// `folder` is the task's.
    pub fn of(call: &ToolCall, folder: &Path) -> Self {
        let is_edit = call.is_edit == Some(true);
        let unknown = Effects {
            unknown: true,
            ..Effects::default()
        };
        let (label, effects) = match (&call.command, &call.tool) {
            _ if call.caller == Some(Caller::Extension) => {
                (Some("an extension, as the agent ended"), Some(unknown))
            }
            _ if call.paths.is_some() => (Some(if is_edit { "edit" } else { "write" }), None),
            (Some(text), _) => {
                let mut effects = effects_of(call, folder);
                effects.iter_mut().for_each(|all| all.destroys.clear());
                (Some(&text[..]), effects)
            }
            (None, Some(tool)) => (Some(&tool[..]), Some(unknown)),
            (None, None) => (None, None),
        };
        Self {
            label: label.map(on_one_line),
            effects,
            is_edit: is_edit || call.caller == Some(Caller::Extension),
            is_users: call.caller == Some(Caller::User),
            only_reads: false,
        }
    }
}

/// What the call's command may do, with the real path of each place that it names through a symlink.
/// `folder` is the task's.
pub fn effects_of(call: &ToolCall, folder: &Path) -> Option<Effects> {
    let text = call.command.as_ref()?;
    let folder =
        &(call.cwd.as_ref()).map_or(folder.into(), |cwd| path::real_path(&folder.join(cwd)));
    let home = std::env::home_dir().filter(|home| home.to_str().is_some());
    let mut effects = command::read(text, folder, home.as_deref());
    let resolve = |named: &Path| -> Option<PathBuf> {
        Some(path::real_path(named)).filter(|real| real != named && real.to_str().is_some())
    };
    for targets in [&mut effects.writes, &mut effects.formats] {
        let real: Vec<Target> = targets
            .iter()
            .filter_map(|target| target.moved(resolve))
            .collect();
        targets.extend(real);
    }
    // A shell on Windows has its own spelling of paths, such as `/c/project`.
    effects.unknown |= cfg!(windows) && !effects.writes.is_empty();
    Some(effects)
}

/// The start of a command, in whole words, without control characters or the text of a here-document.
fn on_one_line(text: &str) -> String {
    let lines = text
        .lines()
        .take_while_inclusive(|line| !line.contains("<<"));
    let is_gap = |found: char| found.is_whitespace() || found.is_control();
    let mut length = 0;
    let words = lines
        .flat_map(|line| line.split(is_gap))
        .filter(|word| !word.is_empty());
    let kept = words.take_while(|word| {
        length += word.len() + 1;
        length <= MAX_LABEL_BYTES
    });
    let kept = kept.collect_vec();
    let is_cut = text
        .split(is_gap)
        .filter(|word| !word.is_empty())
        .nth(kept.len())
        .is_some();
    kept.into_iter().chain(is_cut.then_some("…")).join(" ")
}
