//! The warnings that come with a receipt.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use super::summary::LISTED;
use super::{LostWork, Notice, NoticeKind, Receipt};
use crate::base::path::{RepoPath, some_of, sorted_names};

impl Notice {
    /// A notice that is about no file in particular.
    pub(crate) fn new(kind: NoticeKind, message: String) -> Self {
        Self {
            kind,
            message,
            files: None,
            undo: None,
        }
    }

    pub(crate) fn warning(kind: NoticeKind, text: String) -> Self {
        Self::new(kind, format!("WARNING: {text}"))
    }
}

/// One alert for each victim.
pub fn lost_work(lost: &[LostWork]) -> impl Iterator<Item = Notice> {
    let mut groups: BTreeMap<_, Vec<&LostWork>> = BTreeMap::new();
    for loss in lost {
        let key = (&loss.by, &loss.victim, loss.undo.is_some());
        groups.entry(key).or_default().push(loss);
    }
    groups
        .into_iter()
        .take(LISTED)
        .map(|((by, victim, is_kept), losses)| {
            let whose = victim
                .as_ref()
                .map_or("uncommitted changes made by hand".into(), |victim| {
                    format!("the work of {victim}")
                });
            let files = Vec::from_iter(losses.iter().map(|loss| loss.path.clone()));
            let (paths, end) = (
                some_of(&files, LISTED),
                if is_kept { "" } else { " It was not kept." },
            );
            Notice {
                kind: NoticeKind::LostWork,
                message: format!("LOST WORK: {by} reverted or overwrote {whose} in {paths}.{end}"),
                files: Some(files),
                undo: losses[0].undo.clone(),
            }
        })
}

/// A warning that the task did `what` to these files, if there are any.
pub fn about_files(
    kind: NoticeKind,
    label: &str,
    what: &str,
    files: Vec<String>,
) -> Option<Notice> {
    let warning = Notice::warning(kind, format!("{label} {what}: {}", some_of(&files, LISTED)));
    (!files.is_empty()).then_some(Notice {
        files: Some(files),
        ..warning
    })
}

/// Warns of the writes of a task in `workspace` that do not go where the others do. `uncovered` are
/// the files that it changed and that are ignored or outside the workspace.
pub fn workspace(
    receipt: &Receipt,
    workspace: &Path,
    uncovered: &BTreeSet<PathBuf>,
) -> impl Iterator<Item = Notice> + use<> {
    let (inside, outside): (Vec<&PathBuf>, Vec<&PathBuf>) = uncovered
        .iter()
        .partition(|file| file.starts_with(workspace));
    let warn = |kind, files: Vec<&PathBuf>, root: &Path, what| {
        let files = files
            .into_iter()
            .filter_map(|file| RepoPath::between(root, file));
        about_files(kind, &receipt.label, what, sorted_names(files))
    };
    let ignored = warn(
        NoticeKind::IgnoredInWorkspace,
        inside,
        workspace,
        "wrote files that git ignores, of which only those that edit or write named can be proposed",
    );
    let escaped = warn(
        NoticeKind::LeftWorkspace,
        outside,
        Path::new(&receipt.root),
        "left its workspace and wrote to your files, with no undo",
    );
    ignored.into_iter().chain(escaped)
}
