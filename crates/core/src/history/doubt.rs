//! The certain part of an ambiguous file.
//!
//! An agent edits a file, and the user saves the same file while that agent runs the tests. Only the second change
//! is in doubt, so the first needs no question.

use crate::base::path::RepoPath;
use crate::change::Hunk;
use crate::change::hunks::Texts;
use crate::log::contents::Contents;
use crate::log::observed::ObservedVersion;
use crate::receipt::records::StoredReceipt;
use crate::receipt::steps::{self, FileStep};

/// Why a file, or a part of it, waits for a yes.
pub fn reason(is_part: bool) -> String {
    match is_part {
        true => "ambiguous: someone else may have made its other changes",
        false => "ambiguous: someone else may have made this change",
    }
    .into()
}

/// The file as `steps` leave it, but without those that are in doubt. There is none unless some steps are
/// certain, the file stays, and the others can be taken out with no conflict.
pub fn without<'a>(
    steps: impl DoubleEndedIterator<Item = &'a FileStep> + Clone,
    is_in_doubt: impl Fn(&FileStep) -> bool,
    contents: &Contents,
) -> Option<ObservedVersion> {
    steps.clone().find(|step| !is_in_doubt(step))?;
    let last = steps.clone().next_back()?.diff.after?;
    let mut doubtful = steps.rev().filter(|step| is_in_doubt(step));
    doubtful.try_fold(last, |version, step| {
        steps::make_change(step.diff.reversed(), Some(version), contents)?
    })
}

/// The single lines of a receipt's diff at `path` that are certainly its task's, if they can be told from the rest.
pub fn certain_lines(
    stored: &StoredReceipt,
    path: &RepoPath,
    contents: &Contents,
) -> Option<Vec<Hunk>> {
    let edit = stored.edits.get(path)?;
    let whole = edit.step.diff;
    if whole.before.is_none() || edit.moved_from.is_some() || edit.is_foreign {
        return None;
    }
    let mut certain = whole;
    certain.after = without(
        stored.steps.get(path)?.iter(),
        |step| step.ambiguous,
        contents,
    )?
    .kept();
    let [whole, certain] = [whole, certain].map(|diff| Texts::read(diff, &contents.blobs).ok());
    let (whole, certain) = (whole?, certain?);
    let (all, part) = (whole.diff(), certain.diff());
    let mut wanted = part.single_lines().into_iter().peekable();
    let mut lines = all.single_lines();
    lines.retain(|line| {
        let is_same =
            |other: &Hunk| other.old() == line.old() && part.sides(*other) == all.sides(*line);
        wanted.next_if(is_same).is_some()
    });
    // Two diffs can pair equal lines in different ways, so only the text tells that these are the right ones.
    (!lines.is_empty() && whole.with(&lines).ok()? == certain.new).then_some(lines)
}
