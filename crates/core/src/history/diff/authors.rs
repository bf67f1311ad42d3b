//! Who wrote each hunk in a diff of several receipts.

use std::collections::BTreeMap;
use std::time::Instant;

use crate::change::{Diff, DiffLineKind, FileVersion};
use crate::history::FileDiff;
use crate::history::blame::trace::{ChangedLines, Trace};
use crate::history::combined::CreditedStep;
use crate::log::contents::Contents;
use crate::log::observed::ObservedVersion;
use crate::receipt::Receipt;

/// Names the authors of the hunks of `file`, which show `diff`. `steps` are those on its old and its new path.
pub fn name(
    file: &mut FileDiff,
    diff: Diff<FileVersion>,
    steps: &Diff<Vec<CreditedStep>>,
    contents: &Contents,
    deadline: Instant,
) {
    let lines_of = |kind| {
        let lines = file.hunks.iter().flatten().flat_map(|hunk| &hunk.lines);
        Trace::new(
            lines
                .filter(|line| line.kind == kind)
                .map(|line| line.number as usize - 1),
        )
    };
    let diff = diff.map(ObservedVersion::from);
    let backwards = steps
        .after
        .iter()
        .flatten()
        .rev()
        .map(|(step, stored)| (step.diff, &stored.receipt));
    let adders = trace(
        lines_of(DiffLineKind::Added),
        diff.after,
        backwards,
        contents,
        deadline,
    );
    // Whoever removed a line is who adds it when time runs the other way.
    let forwards = steps
        .before
        .iter()
        .flatten()
        .map(|(step, stored)| (step.diff.reversed(), &stored.receipt));
    let removers = trace(
        lines_of(DiffLineKind::Removed),
        diff.before,
        forwards,
        contents,
        deadline,
    );
    for hunk in file.hunks.iter_mut().flatten() {
        let authors = hunk.lines.iter().filter_map(|line| match line.kind {
            DiffLineKind::Context => None,
            DiffLineKind::Added => adders.get(&(line.number as usize - 1)),
            DiffLineKind::Removed => removers.get(&(line.number as usize - 1)),
        });
        hunk.authors = Some(
            authors
                .map(|receipt| (receipt.id.clone(), receipt.label.clone()))
                .collect(),
        );
    }
}

/// Follows some `lines` of `version` back through the `changes` that led to it. Gives who added each.
fn trace<'a>(
    mut lines: Trace,
    version: Option<ObservedVersion>,
    changes: impl Iterator<Item = (Diff<ObservedVersion>, &'a Receipt)>,
    contents: &Contents,
    deadline: Instant,
) -> BTreeMap<usize, &'a Receipt> {
    let (mut authors, mut text) = (BTreeMap::new(), None);
    for (diff, receipt) in changes {
        if lines.is_done() {
            break;
        }
        let newer = text.take().or_else(|| contents.read(version));
        let (Some(before), Some(after), Some(newer)) =
            (contents.read(diff.before), contents.read(diff.after), newer)
        else {
            break;
        };
        lines.over_other(&ChangedLines::between(&after, &newer, deadline), true);
        let written = lines.over_task(&ChangedLines::between(&before, &after, deadline), false);
        authors.extend(written.into_iter().map(|line| (line, receipt)));
        text = Some(before);
    }
    authors
}
