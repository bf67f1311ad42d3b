//! Who wrote each line of a file: the receipts' steps on it, followed back in the order of the log.
//!
//! Between two steps lies what no task did, such as the user's edits and any undo.

mod line;
pub mod trace;

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::catalog::Catalog;
use crate::base::path::RepoPath;
use crate::change::hunks::MAX_LINES;
use crate::change::{FileVersion, moves, read_stored};
use crate::log::observed::ObservedVersion;
use crate::receipt::records::{StoredReceipt, Undone};
use crate::receipt::steps::FileStep;
pub use line::{LineBlame, LineOrigin, of_place};
use trace::{ChangedLines, Trace};

/// A larger version of a file is not read.
pub const MAX_BYTES: u64 = 16 << 20;
/// How long to look for the shortest diff of one step.
const DIFF_BUDGET: Duration = Duration::from_millis(500);
/// How many steps are read at once. Most lines are found long before the oldest step.
const STEPS_AT_ONCE: usize = 16;

/// Where a line came from.
#[derive(Clone)]
pub enum Author<'a> {
    /// A task wrote it.
    Task(Box<Written<'a>>),
    /// It was added while no task was writing, so by the user or by a program of theirs.
    User,
    /// It was there before the oldest step on the file.
    Older,
    /// A version of the file that would tell was not kept.
    Unknown,
}

/// One step of a receipt on one file.
#[derive(Clone)]
pub struct Written<'a> {
    pub stored: &'a StoredReceipt,
    /// The file's path on that receipt. It may have been renamed since.
    pub path: &'a RepoPath,
    pub step: FileStep,
}

impl Written<'_> {
    /// Earlier releases stored no order, so their steps go by the end of their task.
    fn order(&self) -> i64 {
        (self.step.order).unwrap_or(self.stored.receipt.created_at as i64 * 1000)
    }
}

/// Finds the authors of lines among some receipts.
pub struct Blame<'a> {
    catalog: &'a Catalog,
    /// The receipts that changed each file, by its absolute path.
    by_file: FxHashMap<PathBuf, Vec<(&'a StoredReceipt, &'a RepoPath)>>,
}

impl<'a> Blame<'a> {
    /// `receipts` should be all of the project's: the lines of one that is left out count as the user's.
    pub fn new(
        catalog: &'a Catalog,
        receipts: impl IntoIterator<Item = &'a StoredReceipt>,
    ) -> Self {
        let mut by_file = FxHashMap::<_, Vec<_>>::default();
        let receipts = receipts.into_iter();
        for stored in receipts.filter(|stored| stored.receipt.applied && !stored.is_rescue) {
            let without_edit =
                (stored.steps.keys()).filter(|path| !stored.edits.contains_key(*path));
            for path in stored.edits.keys().chain(without_edit) {
                let file = path.under(Path::new(&stored.receipt.root));
                by_file.entry(file).or_default().push((stored, path));
            }
        }
        Self { catalog, by_file }
    }

    /// The author of each of the `lines` of `text`, which count from zero. `text` is what the file at the
    /// absolute path `file` holds now, or held at some time, or a text much like it.
    pub fn tag(&self, file: &Path, text: &[u8], lines: Range<usize>) -> Vec<Author<'a>> {
        let (first, mut authors) = (lines.start, vec![Author::User; lines.len()]);
        let (mut trace, mut rest) = (Trace::new(lines), Author::Older);
        let steps = self.lineage(file, text);
        // Each step, with the one that came after it.
        let pairs =
            Vec::from_iter(steps.iter().enumerate().map(|(index, written)| {
                (written, index.checked_sub(1).map(|newer| &steps[newer]))
            }));
        let compare = |(written, newer): &(&Written, Option<&Written>)| {
            let after = self.read(written.step.diff.after)?;
            let between = |old: &[u8], new: &[u8]| match old == new {
                true => ChangedLines::default(),
                false => ChangedLines::between(old, new, Instant::now() + DIFF_BUDGET),
            };
            let id = |side: Option<ObservedVersion>| side.map(|side| side.id);
            let since = match newer.map(|newer| newer.step.diff.before) {
                None => between(&after, text),
                Some(next) if id(next) == id(written.step.diff.after) => ChangedLines::default(),
                Some(next) => between(&after, &self.read(next)?),
            };
            let own = between(&self.read(written.step.diff.before)?, &after);
            let undone = self.catalog.records.undone(&written.stored.receipt.id);
            Some((since, own, undone))
        };
        let compared = pairs
            .chunks(STEPS_AT_ONCE)
            .flat_map(|pairs| pairs.par_iter().map(compare).collect::<Vec<_>>());
        for (written, compared) in steps.iter().zip(compared) {
            let Some((since, own, undone)) = compared else {
                rest = Author::Unknown;
                break;
            };
            trace.over_other(&since, false);
            if written
                .stored
                .steps_in_effect(written.path, &undone)
                .is_empty()
            {
                trace.over_other(&own, true);
            } else {
                for line in trace.over_task(&own, undone.steps.contains_key(written.path)) {
                    authors[line - first] = Author::Task(Box::new(written.clone()));
                }
            }
            if trace.is_done() {
                break;
            }
        }
        (trace.placed()).for_each(|line| authors[line - first] = rest.clone());
        authors
    }

    /// The steps that led to `file`, newest first and through renames. A step that renamed the file
    /// begins with what the old path held.
    fn lineage(&self, file: &Path, text: &[u8]) -> Vec<Written<'a>> {
        let (mut lineage, mut file) = (Vec::<Written>::new(), file.to_owned());
        let mut until = i64::MAX;
        'paths: loop {
            for mut written in self.steps_on(&file, until) {
                until = written.order();
                let Some(source) = self.moved_by_task(&written) else {
                    lineage.push(written);
                    continue;
                };
                written.step.diff.before = source.step.diff.before;
                until = until.min(source.order());
                file = source.path.under(Path::new(&source.stored.receipt.root));
                lineage.push(written);
                continue 'paths;
            }
            let oldest = match lineage.last() {
                Some(written) => self.read(written.step.diff.before),
                None => Some(text.to_vec()),
            };
            match oldest.and_then(|oldest| self.moved_by_user(&oldest, until)) {
                Some(source) => file = source,
                None => return lineage,
            }
        }
    }

    /// The steps on `file` before the order `until`, newest first.
    fn steps_on(&self, file: &Path, until: i64) -> Vec<Written<'a>> {
        let receipts = self.by_file.get(file).into_iter().flatten();
        let steps = receipts.flat_map(|(stored, path)| own_steps(stored, path));
        let mut steps = Vec::from_iter(steps.filter(|written| written.order() < until));
        steps.sort_by_key(|written| (written.order(), !written.step.ambiguous));
        steps.reverse();
        // A change that is on two receipts is one change.
        steps.dedup_by(|left, right| left.step.order.is_some() && left.order() == right.order());
        steps
    }

    /// If `written` moved a file to its path, the task's step on the old path.
    fn moved_by_task(&self, written: &Written<'a>) -> Option<Written<'a>> {
        let Written { stored, path, step } = written;
        let edit = stored.edits.get(*path)?;
        let is_first = || {
            own_steps(stored, path)
                .next()
                .is_some_and(|first| first.step == *step)
        };
        let source = match &edit.moved_from {
            Some(source) if is_first() => source.clone(),
            None if edit.step.diff.before.is_none() && is_first() => {
                let edits = stored.edits.iter();
                let files = edits
                    .map(|(path, edit)| (path.clone(), edit.step.diff))
                    .collect();
                moves::pair(&files, [].into_iter(), &self.catalog.blobs).remove(*path)?
            }
            _ => return None,
        };
        let (source, _) = stored.edits.get_key_value(&source)?;
        own_steps(stored, source).min_by_key(|written| written.step.diff.after.is_some())
    }

    /// The file that no longer exists, and that a task left most like `text` before the order `until`.
    fn moved_by_user(&self, text: &[u8], until: i64) -> Option<PathBuf> {
        let files = self.by_file.par_iter().filter(|_| !text.is_empty());
        let gone = files.filter(|(file, _)| file.symlink_metadata().is_err());
        let last_versions = gone.filter_map(|(file, _)| {
            let last = self.steps_on(file, until).into_iter().next()?;
            Some(((-last.order(), file), last.step.diff.after?.kept()?))
        });
        let last_versions: BTreeMap<_, FileVersion> = last_versions.collect();
        let newest_first = last_versions
            .iter()
            .map(|((_, file), version)| (*file, version.id));
        moves::most_like(text, newest_first, &self.catalog.blobs).cloned()
    }

    /// The text of a version, which is empty for no file, or `None` if it cannot be compared.
    fn read(&self, version: Option<ObservedVersion>) -> Option<Vec<u8>> {
        version.map_or(Some(Vec::new()), |version| {
            let text = read_stored(&self.catalog.blobs, version.kept()?.id, MAX_BYTES).ok()?;
            (memchr::memchr_iter(b'\n', &text).count() <= MAX_LINES).then_some(text)
        })
    }
}

/// The steps that the task itself made on `path`, whatever was undone since.
fn own_steps<'a>(
    stored: &'a StoredReceipt,
    path: &'a RepoPath,
) -> impl Iterator<Item = Written<'a>> {
    let steps = stored.steps_in_effect(path, &Undone::default());
    (steps.into_iter()).map(move |step| Written { stored, path, step })
}
