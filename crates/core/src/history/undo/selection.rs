//! Which of a receipt's files and folders a request covers, and why it leaves the others.

use std::collections::{BTreeMap, BTreeSet};

use super::{Direction, RestoreAction, RestoreRequest, RestoreStep};
use crate::Result;
use crate::base::error::fail;
use crate::base::path::{RepoPath, word};
use crate::log::observed::FolderChange;
use crate::receipt::records::{Edit, StoredReceipt, Undone};

pub struct Selection<'a> {
    pub edits: Vec<&'a Edit>,
    pub folders: Vec<FolderChange>,
    pub skipped: Vec<RestoreStep>,
}

pub fn select<'a>(
    stored: &'a StoredReceipt,
    request: &RestoreRequest,
    undone: &Undone,
) -> Result<Selection<'a>> {
    let receipt = &stored.receipt;
    let own: BTreeSet<&str> = receipt.own_files().map(|file| file.path.as_str()).collect();
    let mut asked: BTreeSet<&str> = request.paths.as_ref().map_or(own.clone(), |paths| {
        paths.iter().map(String::as_str).collect()
    });
    if let Some(unknown) = asked.difference(&own).next() {
        fail!(NotFound, "Receipt {} has no file '{unknown}'.", receipt.id);
    }
    // A rename is undone as a whole.
    let renamed = receipt
        .files
        .iter()
        .filter(|file| asked.contains(file.path.as_str()));
    asked.extend(
        renamed
            .filter_map(|file| file.moved_from.as_deref())
            .collect::<Vec<_>>(),
    );

    let is_confirmed = request.ambiguous == Some(true);
    let edits = stored
        .edits
        .iter()
        .filter(|edit| asked.contains(edit.path.to_string().as_str()));
    let (edits, unconfirmed): (Vec<&Edit>, Vec<&Edit>) =
        edits.partition(|edit| !edit.ambiguous || is_confirmed);
    let mut edits: BTreeMap<&RepoPath, &Edit> =
        edits.into_iter().map(|edit| (&edit.path, edit)).collect();
    let skip = |path: String, ambiguous, reason: String| RestoreStep {
        path,
        action: RestoreAction::Skip,
        ambiguous,
        reason: Some(reason),
    };
    let why = "ambiguous: someone else may have made this change";
    let mut skipped: Vec<RestoreStep> = unconfirmed
        .iter()
        .map(|edit| skip(edit.path.to_string(), true, why.into()))
        .collect();

    let already_undone: BTreeSet<&RepoPath> = undone.files.iter().map(|file| &file.path).collect();
    // Leaving one file can strand the next in a chain of moves.
    loop {
        let is_stranded = |edit: &&Edit| {
            edit.moved_from.as_ref().is_some_and(|source| {
                !edits.contains_key(source) && !already_undone.contains(source)
            })
        };
        let stranded: Vec<&Edit> = edits.values().copied().filter(is_stranded).collect();
        if stranded.is_empty() || request.direction == Direction::Redo {
            break;
        }
        for edit in stranded {
            edits.remove(&edit.path);
            let source = word(&edit.moved_from.clone().unwrap_or_default().to_string());
            skipped.push(skip(
                edit.path.to_string(),
                edit.ambiguous,
                format!("its content came from {source}, which is not being put back"),
            ));
        }
    }
    let lost = receipt
        .own_files()
        .filter(|file| !file.restorable && asked.contains(file.path.as_str()));
    skipped.extend(lost.map(|file| {
        skip(
            file.path.clone(),
            false,
            format!(
                "not restorable: {}",
                file.reason.as_deref().unwrap_or_default()
            ),
        )
    }));

    let holders: BTreeSet<&[u8]> = edits.keys().flat_map(|path| path.folders()).collect();
    let folders = stored.folders.iter().filter(|folder| {
        let goes_with_a_file = holders.contains(folder.change.path.bytes())
            && folder.change.before.zip(folder.change.after).is_none();
        goes_with_a_file || (request.paths.is_none() && (!folder.ambiguous || is_confirmed))
    });
    let mut folders: Vec<FolderChange> = folders.map(|folder| folder.change.clone()).collect();
    if stored.version == 1 {
        folders = folders_of_version_1(stored, &edits, request.direction);
    }
    Ok(Selection {
        edits: edits.into_values().collect(),
        folders,
        skipped,
    })
}

/// Version 1 records no folders. The folders that its deletions leave empty are removed.
fn folders_of_version_1(
    stored: &StoredReceipt,
    edits: &BTreeMap<&RepoPath, &Edit>,
    direction: Direction,
) -> Vec<FolderChange> {
    let is_undo = direction == Direction::Undo;
    let deleted = edits.values().filter(|edit| {
        if is_undo {
            edit.before.is_none()
        } else {
            edit.after.is_none()
        }
    });
    let folders: BTreeSet<RepoPath> = deleted
        .flat_map(|edit| edit.path.folders())
        .map(RepoPath::from)
        .collect();
    let (before, after) = if is_undo {
        (None, Some(0))
    } else {
        (Some(0), None)
    };
    let removable = folders
        .into_iter()
        .filter(|folder| !(is_undo && stored.kept_folders.contains(folder)));
    removable
        .map(|path| FolderChange {
            path,
            before,
            after,
        })
        .collect()
}
