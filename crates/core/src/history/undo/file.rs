//! What to do with one file, so that it goes from one recorded version to another and keeps later edits.

use gix_hash::Kind;

use super::RestoreAction;
use super::draft::Draft;
use crate::Result;
use crate::base::path::RepoPath;
use crate::change::FileVersion;
use crate::change::merge::merge;
use crate::disk::FileKind;

pub enum Outcome {
    Unchanged,
    Conflict(String),
    Replace(RestoreAction, Option<FileVersion>),
}

/// The hash function that named these versions.
pub fn hash_of(from: Option<FileVersion>, to: Option<FileVersion>) -> Kind {
    from.or(to).map_or(Kind::Sha1, |version| version.id.kind())
}

/// `found` is the file as it is now.
pub fn plan(
    draft: &mut Draft,
    path: &RepoPath,
    [found, from, to]: [Option<FileVersion>; 3],
) -> Result<Outcome> {
    let conflict = |reason: &str| Outcome::Conflict(reason.into());
    Ok(match (found, from, to) {
        (None, _, None) => Outcome::Unchanged,
        (None, None, Some(_)) => match path
            .folders()
            .map(RepoPath::from)
            .find(|folder| draft.has_file(folder))
        {
            Some(folder) => {
                Outcome::Conflict(format!("{folder} is now a symlink or a file, not a folder"))
            }
            None if draft.has_file(path) || !draft.clear_folder(path) => {
                conflict("a folder or a special file has taken its place")
            }
            None => Outcome::Replace(RestoreAction::Restore, to),
        },
        (None, Some(_), Some(_)) => {
            conflict("it has been deleted since, or a symlink now leads to it")
        }
        (Some(found), Some(from), None) if same_content(found, from) => {
            Outcome::Replace(RestoreAction::Delete, None)
        }
        (Some(_), _, None) => conflict("it has been edited since, and would be deleted"),
        (Some(found), None, Some(to)) if same_content(found, to) => Outcome::Unchanged,
        (Some(_), None, Some(_)) => conflict("another file has taken its place"),
        (Some(found), Some(from), Some(to)) => return edit(draft, path, found, from, to),
    })
}

fn edit(
    draft: &mut Draft,
    path: &RepoPath,
    found: FileVersion,
    from: FileVersion,
    to: FileVersion,
) -> Result<Outcome> {
    // A later chmod is kept, as a later edit is.
    let keeps_mode = found.mode != from.mode && !is_symlink(found) && !is_symlink(to);
    let target = if keeps_mode {
        FileVersion { id: to.id, ..found }
    } else {
        to
    };
    if same_content(found, to) && (target.mode == found.mode || is_symlink(to)) {
        return Ok(Outcome::Unchanged);
    }
    if same_content(found, from) || same_content(found, to) {
        return Ok(Outcome::Replace(RestoreAction::Restore, Some(target)));
    }
    let is_text = ![found, from, to].into_iter().any(is_symlink);
    let (true, Some(current), Some(base), Some(wanted)) = (
        is_text,
        draft.read(path, found)?,
        draft.read(path, from)?,
        draft.read(path, to)?,
    ) else {
        return Ok(Outcome::Conflict("it has been replaced since".into()));
    };
    Ok(match merge(&base, &current, &wanted) {
        Some(merged) if merged == current && target.mode == found.mode => Outcome::Unchanged,
        Some(merged) => Outcome::Replace(
            RestoreAction::Merge,
            Some(FileVersion {
                id: draft.add_merged(to.id.kind(), merged),
                ..target
            }),
        ),
        None => Outcome::Conflict("a later edit touches the same lines".into()),
    })
}

fn is_symlink(version: FileVersion) -> bool {
    version.kind == FileKind::Symlink
}

fn same_content(left: FileVersion, right: FileVersion) -> bool {
    left.id == right.id && is_symlink(left) == is_symlink(right)
}
