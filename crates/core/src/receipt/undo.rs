//! Undo and redo: a receipt's change, reversed or repeated, on the files as they are now.

use std::collections::BTreeSet;
use std::io::Cursor;
use std::path::Path;

use gix_hash::{Kind, ObjectId};

use super::store::{Edit, Store, StoredVersion};
use super::{Attribution, Receipt};
use crate::base::error::{IoContext, fail};
use crate::base::json::{self, apply, kebab_choice, record};
use crate::base::path::{RepoPath, some_of};
use crate::disk::{FileKind, Folder, Stat, read_content};
use crate::git::merge::merge;
use crate::git::parse_id;
use crate::store::transaction::{self, NewFile, Transaction};
use crate::{Cancel, Result, disk};

/// The largest file into which an undo is merged.
const MAX_MERGED_BYTES: u64 = 256 << 20;

/// Which way to go.
#[apply(kebab_choice)]
#[ts(rename = "RestoreDirection")]
#[allow(missing_docs)]
pub enum Direction {
    Undo,
    Redo,
}

/// What to undo or redo.
#[apply(record)]
pub struct RestoreRequest {
    /// The receipt's id.
    pub id: String,
    /// Which way.
    pub direction: Direction,
    /// Whether ambiguous files are included. By default they are left alone.
    pub ambiguous: Option<bool>,
    /// Only these files, from the repository root. By default all.
    pub paths: Option<Vec<String>>,
}

/// What happens to one file.
#[apply(kebab_choice)]
pub enum RestoreAction {
    /// It gets the exact bytes and mode on record.
    Restore,
    /// It is deleted.
    Delete,
    /// It was edited since, and those edits are kept.
    Merge,
    /// It is already as it should be.
    Unchanged,
    /// It is left alone: ambiguous and not confirmed, or not restorable.
    Skip,
    /// It keeps the whole change from happening.
    Conflict,
}

/// One file of an undo or redo.
#[apply(record)]
pub struct RestoreStep {
    /// From the repository root.
    pub path: String,
    /// What happens to it.
    pub action: RestoreAction,
    /// Whether another task may have made its change.
    pub ambiguous: bool,
    /// Why it is skipped, or conflicts.
    pub reason: Option<String>,
}

/// What an undo or redo does.
#[apply(record)]
pub struct RestorePlan {
    /// The receipt.
    pub receipt: Receipt,
    /// Each of the task's files.
    pub steps: Vec<RestoreStep>,
}

enum Outcome {
    Unchanged,
    Conflict(String),
    Replace {
        action: RestoreAction,
        old: Option<ObjectId>,
        new: Option<NewFile<Cursor<Vec<u8>>>>,
    },
}

pub fn restore(agent_dir: &Path, request: &RestoreRequest, for_real: bool) -> Result<RestorePlan> {
    let store = Store::for_reading(agent_dir);
    let stored = store.load(&request.id)?;
    let (receipt, verb) = (stored.receipt, json::name(request.direction));
    if !receipt.applied {
        fail!(
            Refused,
            "There is nothing to {verb}: the changes of receipt {} stayed in a workspace, and never reached your files.",
            receipt.id
        );
    }
    let root = Path::new(&receipt.root);
    if dunce::canonicalize(root).on("open", root)? != root {
        fail!(
            Refused,
            "{} now leads through a symlink, so nothing is written there.",
            root.display()
        );
    }
    let own: Vec<_> = receipt
        .files
        .iter()
        .filter(|file| file.attribution != Attribution::External)
        .collect();
    if let Some(unknown) = request
        .paths
        .iter()
        .flatten()
        .find(|path| own.iter().all(|file| file.path != **path))
    {
        fail!(NotFound, "Receipt {} has no file '{unknown}'.", receipt.id);
    }
    let is_asked = |path: &String| {
        request
            .paths
            .as_ref()
            .is_none_or(|paths| paths.contains(path))
    };
    let _alone = store.exclude_writers(root)?;
    if for_real {
        transaction::recover(agent_dir);
    }

    let (edits, unconfirmed): (Vec<&Edit>, Vec<&Edit>) = stored
        .edits
        .iter()
        .filter(|edit| is_asked(&edit.path.to_string()))
        .partition(|edit| !edit.ambiguous || request.ambiguous == Some(true));
    let ids = edits
        .iter()
        .flat_map(|edit| [&edit.before, &edit.after])
        .flatten();
    let hash = ids
        .take(1)
        .map(|version| parse_id(&version.id))
        .next()
        .transpose()?
        .map_or(Kind::Sha1, |id| id.kind());
    let planner = Planner {
        store: &store,
        root: Folder::open(root).on("open", root)?,
        hash,
        deleted: edits
            .iter()
            .filter(|edit| sides(edit, request.direction).1.is_none())
            .map(|edit| edit.path.bytes())
            .collect(),
    };
    let purpose = format!("the {verb} of receipt {}", receipt.id);
    let kept_folders = if request.direction == Direction::Undo {
        stored.kept_folders
    } else {
        Vec::new()
    };
    let mut transaction = for_real
        .then(|| Transaction::begin(agent_dir, root, hash, purpose, kept_folders))
        .transpose()?;

    let mut steps = Vec::new();
    for edit in &edits {
        transaction::check_path(&edit.path)?;
        let (from, to) = sides(edit, request.direction);
        let (action, reason) = match planner.plan(&edit.path, from, to)? {
            Outcome::Unchanged => (RestoreAction::Unchanged, None),
            Outcome::Conflict(reason) => (RestoreAction::Conflict, Some(reason)),
            Outcome::Replace { action, old, new } => {
                transaction
                    .as_mut()
                    .map(|transaction| transaction.stage(&edit.path, old, new))
                    .transpose()?;
                (action, None)
            }
        };
        steps.push(RestoreStep {
            path: edit.path.to_string(),
            action,
            ambiguous: edit.ambiguous,
            reason,
        });
    }
    let skip = |path: String, ambiguous, reason: &str| RestoreStep {
        path,
        action: RestoreAction::Skip,
        ambiguous,
        reason: Some(reason.into()),
    };
    steps.extend(unconfirmed.iter().map(|edit| {
        skip(
            edit.path.to_string(),
            true,
            "ambiguous: another task may have made this change",
        )
    }));
    let lost = own
        .iter()
        .filter(|file| !file.restorable && is_asked(&file.path));
    steps.extend(lost.map(|file| {
        skip(
            file.path.clone(),
            false,
            &format!(
                "not restorable: {}",
                file.reason.as_deref().unwrap_or_default()
            ),
        )
    }));

    let conflicts: Vec<&RestoreStep> = steps
        .iter()
        .filter(|step| step.action == RestoreAction::Conflict)
        .collect();
    if let (Some(first), true) = (conflicts.first(), for_real) {
        let paths = some_of(&Vec::from_iter(conflicts.iter().map(|step| &step.path)), 10);
        fail!(
            Conflict,
            "Nothing was changed: the {verb} conflicts in {paths} ({}).",
            first.reason.as_deref().unwrap_or_default()
        );
    }
    transaction.map(Transaction::commit).transpose()?;
    Ok(RestorePlan { receipt, steps })
}

/// The version to move from, and the one to move to.
fn sides(edit: &Edit, direction: Direction) -> (Option<&StoredVersion>, Option<&StoredVersion>) {
    match direction {
        Direction::Undo => (edit.after.as_ref(), edit.before.as_ref()),
        Direction::Redo => (edit.before.as_ref(), edit.after.as_ref()),
    }
}

struct Planner<'a> {
    store: &'a Store,
    root: Folder,
    hash: Kind,
    /// The paths that the change leaves without a file.
    deleted: BTreeSet<&'a [u8]>,
}

impl Planner<'_> {
    fn plan(
        &self,
        path: &RepoPath,
        from: Option<&StoredVersion>,
        to: Option<&StoredVersion>,
    ) -> Result<Outcome> {
        let conflict = |reason: &str| Ok(Outcome::Conflict(reason.into()));
        let folder = self.root.holder(path).on("open", path.to_string())?;
        let read =
            |folder: &Folder| read_content(folder, path.name(), self.hash, &Cancel::default());
        let found = folder
            .as_ref()
            .map_or(Ok(None), read)
            .on("read", path.to_string())?;
        let is = |version: &StoredVersion| {
            found.as_ref().is_some_and(|found| {
                found.id == version.id
                    && (found.stat.kind == FileKind::Symlink) == (version.kind == FileKind::Symlink)
            })
        };
        let replace = |action, kind, mode, bytes| {
            Ok(Outcome::Replace {
                action,
                old: found.as_ref().map(|found| found.id),
                new: Some(NewFile {
                    kind,
                    mode,
                    content: Cursor::new(bytes),
                }),
            })
        };

        match (&found, from, to) {
            (None, _, None) => Ok(Outcome::Unchanged),
            (None, None, Some(to)) => match self.obstacle(path).on("open", path.to_string())? {
                Some(reason) => Ok(Outcome::Conflict(reason)),
                None => replace(RestoreAction::Restore, to.kind, to.mode, self.bytes(to)?),
            },
            (None, Some(_), Some(_)) => {
                conflict("it has been deleted since, or a symlink now leads to it")
            }
            (Some(found), Some(from), None) if is(from) => Ok(Outcome::Replace {
                action: RestoreAction::Delete,
                old: Some(found.id),
                new: None,
            }),
            (Some(_), _, None) => conflict("it has been edited since, and would be deleted"),
            (Some(_), None, Some(to)) if is(to) => Ok(Outcome::Unchanged),
            (Some(_), None, Some(_)) => conflict("another file has taken its place"),
            (Some(found), Some(from), Some(to)) => {
                // A later chmod is kept, as a later edit is.
                let mode = if found.stat.mode == from.mode || found.stat.kind == FileKind::Symlink {
                    to.mode
                } else {
                    found.stat.mode
                };
                if is(to) && (mode == found.stat.mode || to.kind == FileKind::Symlink) {
                    return Ok(Outcome::Unchanged);
                }
                if is(from) || is(to) {
                    return replace(RestoreAction::Restore, to.kind, mode, self.bytes(to)?);
                }
                let current = folder.as_ref().and_then(|folder| {
                    disk::read_bytes(folder, path.name(), MAX_MERGED_BYTES).ok()?
                });
                let is_text = |(stat, _): &(Stat, _)| {
                    ![stat.kind, from.kind, to.kind].contains(&FileKind::Symlink)
                };
                let Some((_, current)) = current.filter(is_text) else {
                    return conflict("it has been replaced since");
                };
                match merge(&self.bytes(from)?, &current, &self.bytes(to)?) {
                    Some(merged) if merged == current && mode == found.stat.mode => {
                        Ok(Outcome::Unchanged)
                    }
                    Some(merged) => replace(RestoreAction::Merge, to.kind, mode, merged),
                    None => conflict("a later edit touches the same lines"),
                }
            }
        }
    }

    /// What stands in the way of creating a file at `path`: a file or symlink for one of its folders.
    fn obstacle(&self, path: &RepoPath) -> std::io::Result<Option<String>> {
        for name in path.folders().map(RepoPath::from) {
            let stat = self
                .root
                .holder(&name)?
                .map_or(Ok(None), |folder| folder.stat(name.name()))?;
            if stat.is_some_and(|stat| stat.kind != FileKind::Folder)
                && !self.deleted.contains(name.bytes())
            {
                return Ok(Some(format!(
                    "{name} is now a symlink or a file, not a folder"
                )));
            }
        }
        Ok(None)
    }

    fn bytes(&self, version: &StoredVersion) -> Result<Vec<u8>> {
        self.store.read(parse_id(&version.id)?)
    }
}
