//! The warnings that come with a receipt.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use super::summary::LISTED;
use super::{LostWork, Notice, NoticeKind, Receipt};
use crate::base::path::{RepoPath, some_of, sorted_names};

/// One alert for each victim.
pub fn lost_work(lost: &[LostWork]) -> impl Iterator<Item = Notice> {
    let mut groups: BTreeMap<_, Vec<&String>> = BTreeMap::new();
    for loss in lost {
        groups
            .entry((&loss.by, &loss.victim, &loss.command))
            .or_default()
            .push(&loss.path);
    }
    groups
        .into_iter()
        .take(LISTED)
        .map(|((by, victim, command), paths)| {
            let whose = victim
                .as_ref()
                .map_or("uncommitted changes made by hand".into(), |victim| {
                    format!("the work of {victim}")
                });
            let remedy = command
                .as_ref()
                .map_or("It was not kept.".into(), |command| {
                    format!("This command, typed in Pi, brings it back: {command}")
                });
            let message = format!(
                "LOST WORK: {by} reverted or overwrote {whose} in {}. {remedy}",
                some_of(&paths, LISTED)
            );
            Notice {
                kind: NoticeKind::LostWork,
                message,
            }
        })
}

pub fn warning(kind: NoticeKind, text: String) -> Notice {
    Notice {
        kind,
        message: format!("WARNING: {text}"),
    }
}

/// A warning that the task did `what` to these files, if there are any.
pub fn about_files(kind: NoticeKind, label: &str, what: &str, files: &[String]) -> Option<Notice> {
    (!files.is_empty())
        .then(|| warning(kind, format!("{label} {what}: {}", some_of(files, LISTED))))
}

/// Warns of the writes of a task in `workspace` that do not go where the others do. `uncovered` are
/// the files that its file tools changed and its receipt does not cover.
pub fn workspace(
    receipt: &Receipt,
    workspace: &Path,
    uncovered: &BTreeSet<PathBuf>,
) -> impl Iterator<Item = Notice> + use<> {
    let (inside, outside): (Vec<&PathBuf>, Vec<&PathBuf>) = uncovered
        .iter()
        .partition(|file| file.starts_with(workspace));
    let warn = |kind, files: Vec<&PathBuf>, root: &Path, what| {
        about_files(
            kind,
            &receipt.label,
            what,
            &sorted_names(
                files
                    .into_iter()
                    .filter_map(|file| RepoPath::between(root, file)),
            ),
        )
    };
    let ignored = warn(
        NoticeKind::IgnoredInWorkspace,
        inside,
        workspace,
        "wrote files that git ignores, which never leave a workspace",
    );
    let escaped = warn(
        NoticeKind::LeftWorkspace,
        outside,
        Path::new(&receipt.root),
        "left its workspace and wrote to your files, with no undo",
    );
    ignored.into_iter().chain(escaped)
}
