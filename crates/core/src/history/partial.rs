//! Undoing and redoing some lines of a file.
//!
//! The record of what is undone names single lines of the receipt's diff. The task's version without those
//! lines is the one in effect, and each undo or redo is the change from one such version to the next.

use std::collections::BTreeMap;

use super::Direction;
use super::visible::visible;
use crate::Result;
use crate::base::error::fail;
use crate::base::path::RepoPath;
use crate::change::hunks::{self, Texts};
use crate::change::{Diff, FileVersion, Hunk, moves};
use crate::receipt::records::{StoredReceipt, Undone};
use crate::store::blobs::Blobs;

/// How many of the chosen lines of one file are quoted, and how much of each.
const MAX_QUOTED_LINES: usize = 60;
const MAX_QUOTED_BYTES: usize = 200;

/// What an undo or a redo does to one file.
pub struct Taking {
    /// The change to make.
    pub diff: Diff<FileVersion>,
    /// The single lines that are undone afterwards, if the file is then only partly undone.
    pub partly: Option<Vec<Hunk>>,
    /// The chosen lines, each after its sign.
    pub quoted: Vec<String>,
}

/// The renames that a receipt's diff shows: each old path, by the new one.
pub fn renames(stored: &StoredReceipt, blobs: &Blobs) -> BTreeMap<RepoPath, RepoPath> {
    let edits = (stored.edits.iter()).filter(|(path, _)| !is_omitted(stored, path));
    let known =
        (stored.edits.iter()).filter_map(|(path, edit)| Some((edit.moved_from.as_ref()?, path)));
    let files = edits.map(|(path, edit)| (path.clone(), edit.step.diff));
    moves::pair(&files.collect(), known, blobs)
}

/// The change whose hunks a receipt's diff shows at `path`, which it has renamed from `source`.
pub fn shown(
    stored: &StoredReceipt,
    path: &RepoPath,
    source: Option<&RepoPath>,
) -> Diff<FileVersion> {
    let diff_at = |path| stored.edits[path].step.diff;
    Diff::new(diff_at(source.unwrap_or(path)).before, diff_at(path).after)
}

/// Whether the receipt's patch leaves the file out, as it does a private one.
pub fn is_omitted(stored: &StoredReceipt, path: &RepoPath) -> bool {
    let mut files = stored.receipt.files.iter();
    files.any(|file| file.omitted.is_some() && file.path == path.to_string())
}

/// Takes the `chosen` hunks of a file, or else all of it.
pub fn take(
    (stored, undone): (&StoredReceipt, &Undone),
    (path, source): (&RepoPath, Option<&RepoPath>),
    chosen: Option<&Vec<Hunk>>,
    direction: Direction,
    blobs: &Blobs,
) -> Result<Taking> {
    let (edit, is_undo) = (stored.edits[path].step.diff, direction == Direction::Undo);
    let (whole, part) = (undone.files.get(path), undone.partly.get(path));
    let all = |diff| Taking {
        diff,
        partly: None,
        quoted: Vec::new(),
    };
    if chosen.is_none() && (whole.is_some() || part.is_none()) {
        return Ok(all(match whole {
            _ if is_undo => edit.reversed(),
            Some(done) if done.before != done.after => done.reversed(),
            _ => edit,
        }));
    }
    if whole.is_some() && is_undo {
        return Ok(all(Diff::new(edit.before, edit.before)));
    }

    let texts = Texts::read(shown(stored, path, source), blobs)?;
    let lines = texts.diff();
    let singles = lines.single_lines();
    let among = |hunks: Option<&Vec<Hunk>>| {
        let is_covered =
            |single: &Hunk| hunks.into_iter().flatten().any(|hunk| hunk.covers(*single));
        Vec::from_iter(singles.iter().map(is_covered))
    };
    let those = |flags: &[bool], wanted: bool| {
        let flagged = singles.iter().zip(flags);
        Vec::from_iter(flagged.filter_map(|(single, flag)| (*flag == wanted).then_some(*single)))
    };
    let version = |is_undone: &[bool]| match edit.after.or(edit.before) {
        _ if !is_undone.contains(&true) => Ok(edit.after),
        // A renamed file stays renamed, even without any of its changed lines.
        Some(like) if is_undone.contains(&false) || source.is_some() => {
            hunks::store(&texts.with(&those(is_undone, false))?, like, blobs).map(Some)
        }
        _ => Ok(edit.before),
    };
    let (was_undone, from) = match whole {
        Some(_) => (vec![true; singles.len()], edit.before),
        None => (among(part), version(&among(part))?),
    };
    if chosen.is_none() {
        return Ok(all(Diff::new(
            from,
            if is_undo { edit.before } else { edit.after },
        )));
    }
    let is_chosen = among(chosen);
    if !is_chosen.contains(&true) {
        fail!(Invalid, "the chosen hunks hold none of its changes");
    }
    let states = || was_undone.iter().zip(&is_chosen);
    let is_undone =
        Vec::from_iter(states().map(|(was, is_chosen)| if *is_chosen { is_undo } else { *was }));
    let turns = Vec::from_iter(states().map(|(was, is_chosen)| *is_chosen && *was != is_undo));
    let to = if turns.contains(&true) {
        version(&is_undone)?
    } else {
        from
    };
    let signed = those(&turns, true).into_iter().flat_map(|single| {
        let [removed, added] = lines.sides(single);
        [('-', removed.first()), ('+', added.first())]
    });
    let signed = signed.filter_map(|(sign, line)| Some((sign, *line?)));
    Ok(Taking {
        diff: Diff::new(from, to),
        partly: (to != edit.before && to != edit.after).then(|| those(&is_undone, true)),
        quoted: match is_omitted(stored, path) {
            true => Vec::new(),
            false => quote(signed),
        },
    })
}

fn quote<'a>(mut lines: impl Iterator<Item = (char, &'a [u8])>) -> Vec<String> {
    let quote_one = |(sign, line): (char, &[u8])| {
        let line = line.trim_ascii_end();
        let cut = if line.len() > MAX_QUOTED_BYTES {
            "…"
        } else {
            ""
        };
        format!(
            "{sign}{}{cut}",
            visible(&line[..line.len().min(MAX_QUOTED_BYTES)])
        )
    };
    let mut quoted = Vec::from_iter(lines.by_ref().take(MAX_QUOTED_LINES).map(quote_one));
    let rest = lines.count();
    quoted.extend((rest > 0).then(|| format!("and {rest} more lines")));
    quoted
}
