//! Following the lines of a text back through the changes that led to it.

use std::collections::VecDeque;
use std::time::Instant;

use bstr::ByteSlice;
use rustc_hash::FxHashMap;

use crate::change::DiffLineKind;
use crate::change::hunks::LineDiff;

/// A line with this many letters and digits is the same line wherever it turns up, as for `git blame -M`.
const MIN_DISTINCT_CHARACTERS: usize = 20;

/// The lines that one change added and removed, each with its index on its own side.
#[derive(Default)]
pub struct ChangedLines {
    added: Vec<(usize, Vec<u8>)>,
    removed: Vec<(usize, Vec<u8>)>,
}

impl ChangedLines {
    /// Line endings do not count, so that converting them gives no line a new author.
    pub fn between(old: &[u8], new: &[u8], deadline: Instant) -> Self {
        let [old, new] = [old, new].map(|text| {
            let mut text = text.replace("\r\n", "\n");
            text.extend(text.last().filter(|last| **last != b'\n').map(|_| b'\n'));
            text
        });
        let (diff, mut changed) = (LineDiff::new(&old, &new, deadline), Self::default());
        for line in diff.hunks().flat_map(|(_, lines)| lines) {
            let side = match line.kind {
                DiffLineKind::Context => continue,
                DiffLineKind::Added => &mut changed.added,
                DiffLineKind::Removed => &mut changed.removed,
            };
            side.push((line.number - 1, line.text.to_vec()));
        }
        changed
    }
}

/// The lines of a text whose origin is not known yet. Each goes by its index in that text.
pub struct Trace {
    /// The lines that are in the version reached so far, each after its index there, in that order.
    placed: Vec<(usize, usize)>,
    /// The lines that no task added, by their text. An older change may show that they only came back.
    loose: FxHashMap<Vec<u8>, VecDeque<usize>>,
}

impl Trace {
    /// `lines` are in ascending order.
    pub fn new(lines: impl Iterator<Item = usize>) -> Self {
        Self {
            placed: lines.map(|line| (line, line)).collect(),
            loose: FxHashMap::default(),
        }
    }

    pub fn is_done(&self) -> bool {
        self.placed.is_empty() && self.loose.values().all(VecDeque::is_empty)
    }

    /// The lines that are in the version reached so far.
    pub fn placed(&self) -> impl Iterator<Item = usize> {
        self.placed.iter().map(|(_, line)| *line)
    }

    /// Goes back over a task's change, and gives the lines that it wrote.
    ///
    /// If the change `was_restored`, by an undo or a redo, either may have brought its lines back.
    pub fn over_task(&mut self, change: &ChangedLines, was_restored: bool) -> Vec<usize> {
        let added = self.step_back(change);
        let mut written = Vec::from_iter(added.iter().map(|(line, _)| *line));
        if was_restored {
            let absent = change.added.iter().filter(|(index, _)| {
                (added.binary_search_by_key(index, |(_, found)| found.0)).is_err()
            });
            written.extend(absent.filter_map(|(_, text)| self.loose.get_mut(text)?.pop_front()));
        }
        self.place(change, was_restored);
        written
    }

    /// Goes back over a change that no task is credited with: one between tasks, or one that `is_undone`.
    pub fn over_other(&mut self, change: &ChangedLines, is_undone: bool) {
        for (line, (_, text)) in self.step_back(change) {
            self.loose.entry(text.clone()).or_default().push_back(line);
        }
        self.place(change, is_undone);
    }

    /// Moves the placed lines to their indexes before the change, and takes out those that it added.
    fn step_back<'a>(&mut self, change: &'a ChangedLines) -> Vec<(usize, &'a (usize, Vec<u8>))> {
        let (mut taken, mut removed_above) = (Vec::new(), 0);
        self.placed.retain_mut(|(index, line)| {
            match (change.added).binary_search_by_key(index, |(added, _)| *added) {
                Ok(found) => {
                    taken.push((*line, &change.added[found]));
                    false
                }
                Err(added_above) => {
                    *index -= added_above;
                    while (change.removed.get(removed_above))
                        .is_some_and(|(removed, _)| *removed <= *index + removed_above)
                    {
                        removed_above += 1;
                    }
                    *index += removed_above;
                    true
                }
            }
        });
        taken
    }

    /// Takes the loose lines that the change removed for those very lines. Unless `is_any`, only the
    /// distinct ones: a brace that the user types is not the one that was deleted last week.
    fn place(&mut self, change: &ChangedLines, is_any: bool) {
        for (index, text) in &change.removed {
            let found = self.loose.get_mut(text).filter(|_| {
                let characters = text.chars().filter(|found| found.is_alphanumeric());
                is_any || characters.count() >= MIN_DISTINCT_CHARACTERS
            });
            let line = found.and_then(VecDeque::pop_front);
            self.placed.extend(line.map(|line| (*index, line)));
        }
        self.placed.sort_unstable();
    }
}
