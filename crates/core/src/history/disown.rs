//! Taking files off a receipt for good, because the user knows that its task did not change them.

use std::collections::BTreeSet;
use std::path::Path;

use super::{DisownRequest, partial};
use crate::Result;
use crate::base::error::fail;
use crate::base::path::{RepoPath, word};
use crate::change::patch;
use crate::change::plan::Planner;
use crate::receipt::Attribution;
use crate::receipt::records::{Records, StoredReceipt};
use crate::receipt::writers::Turn;
use crate::store::blobs::Blobs;

/// Gives the files that were taken off, which include the other half of a move.
pub fn disown(
    agent_dir: &Path,
    DisownRequest { id, paths }: &DisownRequest,
) -> Result<Vec<String>> {
    let blobs = Blobs::at(agent_dir);
    let records = Records::at(&blobs.folder);
    let receipt = records.load(id)?.receipt;
    let root = Path::new(&receipt.root);
    let _turn = Turn::take(agent_dir, root)?;
    let (mut stored, mut undone) = (records.load(id)?, records.undone(id));
    if !receipt.applied || stored.is_rescue {
        fail!(
            Refused,
            "Receipt {id} credits no agent with changes to your files."
        );
    }
    let is_own = |path: &String| stored.receipt.own_files().any(|file| file.path == *path);
    if let Some(unknown) = paths.iter().find(|path| !is_own(path)) {
        fail!(NotFound, "Receipt {id} has no file '{unknown}'.");
    }
    let mut names = BTreeSet::from_iter(paths.iter().cloned());
    for file in &stored.receipt.files {
        if let Some(source) = &file.moved_from
            && (paths.contains(source) || paths.contains(&file.path))
        {
            names.extend([source.clone(), file.path.clone()]);
        }
    }
    let stays = |path: &RepoPath| !names.contains(&path.to_string());
    if let Some(path) = (undone.files.keys().chain(undone.partly.keys())).find(|path| !stays(path))
    {
        fail!(
            Refused,
            "{} is undone, and only this receipt can bring it back. Redo it first.",
            word(&path.to_string())
        );
    }

    stored.edits.retain(|path, _| stays(path));
    stored.steps.retain(|path, _| stays(path));
    undone.steps.retain(|path, _| stays(path));
    stored
        .receipt
        .out_of_scope
        .retain(|path| !names.contains(path));
    for file in (stored.receipt.files.iter_mut()).filter(|file| names.contains(&file.path)) {
        (file.attribution, file.moved_from, file.command) = (Attribution::External, None, None);
    }
    let mut changed = vec![
        records.staged(&stored),
        (records.file(id, "patch"), patch_of(&stored, &blobs)),
    ];
    changed.extend(
        records
            .file(id, "undone")
            .exists()
            .then(|| records.staged_undone(id, undone)),
    );
    let plan = Planner::new(agent_dir, root)?.finish();
    plan.commit(agent_dir, format!("a correction of receipt {id}"), changed)?;
    Ok(Vec::from_iter(names))
}

fn patch_of(stored: &StoredReceipt, blobs: &Blobs) -> Vec<u8> {
    let mut text = Vec::new();
    for file in stored.receipt.own_files() {
        if let Some(why) = &file.omitted {
            text.extend(format!("# {} is left out: {why}\n", word(&file.path)).bytes());
        }
    }
    for (path, edit) in (stored.edits.iter()).filter(|(path, _)| !partial::is_omitted(stored, path))
    {
        text.extend(patch::of_public_file(path, edit.step.diff, blobs));
    }
    text
}
