//! Which of the receipts' files and hunks are staged or committed, and why the others are left out.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;

use super::CommitRequest;
use crate::Result;
use crate::base::error::fail;
use crate::base::path::RepoPath;
use crate::change::hunks::Texts;
use crate::change::{Diff, FileVersion, Hunk, hunks};
use crate::history::combined::{Combined, CreditedStep};
use crate::history::{RestoreAction, RestoreStep, doubt};
use crate::log::contents::Contents;
use crate::receipt::steps::FileStep;

#[derive(Default)]
pub struct Chosen {
    /// The steps on each file, oldest first.
    pub files: BTreeMap<RepoPath, Vec<Diff<FileVersion>>>,
    /// The files that are left out, or that conflict.
    pub others: Vec<RestoreStep>,
}

impl Chosen {
    pub fn of(combined: &Combined, request: &CommitRequest, contents: &Contents) -> Result<Self> {
        let (mut chosen, paths) = (Self::default(), combined.paths());
        let (asked, mut obstacles) = (asked_files(combined, request)?, obstacles(combined));
        for name in asked {
            let (path, obstacle) = (paths.get(name), obstacles.remove(name));
            let Some(&path) = path.filter(|_| obstacle.is_none()) else {
                chosen.leave(
                    &name.as_bytes().into(),
                    RestoreAction::Skip,
                    obstacle.unwrap_or_default(),
                );
                continue;
            };
            let steps = combined.steps(path);
            let Some(mut diffs) = kept(&steps) else {
                chosen.leave(path, RestoreAction::Skip, "its content was not kept");
                continue;
            };
            // A change that is surely the work of one of these tasks is not in doubt.
            let is_among = |id: &String| combined.receipts().any(|receipt| receipt.id == *id);
            let is_in_doubt = |step: &FileStep| {
                step.ambiguous && (step.suspects.is_empty() || !step.suspects.iter().all(is_among))
            };
            let hunks = request.hunks.as_ref().and_then(|hunks| hunks.get(name));
            let is_confirmed = request
                .confirmed
                .iter()
                .flatten()
                .any(|other| other == name);
            let plain = steps.iter().map(|(step, _)| step);
            if let Some(in_doubt) = plain.clone().rfind(|step| is_in_doubt(step))
                && request.ambiguous != Some(true)
                && !is_confirmed
            {
                let has_certain_part = hunks.is_none()
                    && doubt::without(plain.clone(), is_in_doubt, contents).is_some();
                let left = chosen.leave(path, RestoreAction::Skip, doubt::reason(has_certain_part));
                (left.ambiguous, left.command) = (true, in_doubt.command.clone());
                if !has_certain_part {
                    continue;
                }
                let certain = plain.zip(diffs).filter(|(step, _)| !is_in_doubt(step));
                diffs = certain.map(|(_, diff)| diff).collect();
            }
            if let Some(hunks) = hunks {
                let part = select_hunks(combined, path, hunks, contents);
                diffs = vec![part.map_err(|error| error.about(path))?];
            }
            match diffs.is_empty() {
                true => _ = chosen.leave(path, RestoreAction::Skip, "it was undone"),
                false => _ = chosen.files.insert(path.clone(), diffs),
            }
        }
        Ok(chosen)
    }

    /// Takes a file out of those that are chosen.
    pub fn leave(
        &mut self,
        path: &RepoPath,
        action: RestoreAction,
        reason: impl ToString,
    ) -> &mut RestoreStep {
        self.files.remove(path);
        let position = self.others.len();
        self.others.push(RestoreStep {
            path: path.to_string(),
            action,
            ambiguous: false,
            reason: Some(reason.to_string()),
            command: None,
        });
        &mut self.others[position]
    }
}

/// The changes that `steps` make, if all their contents were kept.
pub fn kept(steps: &[CreditedStep]) -> Option<Vec<Diff<FileVersion>>> {
    steps.iter().map(|(step, _)| step.diff.kept()).collect()
}

fn asked_files<'a>(
    combined: &'a Combined,
    request: &'a CommitRequest,
) -> Result<BTreeSet<&'a str>> {
    let files = || combined.receipts().flat_map(|receipt| receipt.own_files());
    let own: BTreeSet<&str> = files().map(|file| file.path.as_str()).collect();
    if request.paths.is_none() && request.hunks.is_none() {
        return Ok(own);
    }
    let with_hunks = request.hunks.iter().flat_map(BTreeMap::keys);
    let named = request.paths.iter().flatten().chain(with_hunks);
    let mut asked: BTreeSet<&str> = named.map(String::as_str).collect();
    if let Some(unknown) = asked.difference(&own).next() {
        fail!(NotFound, "Receipt {} has no file '{unknown}'.", request.id);
    }
    // A rename is taken as a whole, back through each earlier name.
    for file in files().collect_vec().into_iter().rev() {
        if asked.contains(file.path.as_str()) {
            asked.extend(file.moved_from.as_deref());
        }
    }
    Ok(asked)
}

/// Why files cannot be given to git, as their receipts tell.
fn obstacles(combined: &Combined) -> BTreeMap<&str, String> {
    let mut obstacles = BTreeMap::new();
    for (stored, _) in &combined.parts {
        for file in stored.receipt.own_files() {
            let private = file
                .omitted
                .as_ref()
                .filter(|_| !stored.committable.contains(&file.path));
            let why = private
                .map(|why| format!("private: {why}"))
                .or(file.reason.clone());
            obstacles.extend(why.map(|why| (file.path.as_str(), why)));
        }
    }
    obstacles
}

/// Some hunks of the change that the receipts' diff shows.
fn select_hunks(
    combined: &Combined,
    path: &RepoPath,
    chosen: &[Hunk],
    contents: &Contents,
) -> Result<Diff<FileVersion>> {
    let shown = combined.shown(path, contents)?;
    let mut singles = Texts::read(shown, &contents.blobs)?.diff().single_lines();
    singles.retain(|single| chosen.iter().any(|hunk| hunk.covers(*single)));
    if let [(only, undone)] = &combined.parts[..] {
        if shown != only.edits[path].step.diff {
            fail!(Invalid, "it was renamed, so it is taken only as a whole");
        }
        // A line that the user has rejected stays out, even from a hunk that is chosen.
        let rejected = undone.partly.get(path).map_or(&[][..], Vec::as_slice);
        singles.retain(|single| !undone.files.contains_key(path) && !rejected.contains(single));
    }
    hunks::select(shown, &singles, &contents.blobs)
}
