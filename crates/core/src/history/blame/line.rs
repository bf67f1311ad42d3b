//! The answer to "who wrote `file:line`".

use std::fs::File;
use std::io::Read;

use bstr::ByteSlice;

use super::{Author, Blame, MAX_BYTES};
use crate::Result;
use crate::base::error::{IoContext, fail};
use crate::base::json::{apply, kebab_choice, record};
use crate::base::path::{self, real_path};
use crate::change::hunks::MAX_LINES;
use crate::change::is_binary;
use crate::history::catalog::Catalog;
use crate::history::{HistoryEntry, catalog::Found, typed_path};

/// How much of a line is given.
const MAX_SHOWN_CHARACTERS: usize = 500;

/// Where a line came from.
#[apply(kebab_choice)]
pub enum LineOrigin {
    /// A task wrote it.
    Task,
    /// It was added while no task was writing, so by the user or by a program of theirs.
    User,
    /// It was there before the oldest receipt that changed the file, or no receipt did.
    Older,
    /// A version of the file that would tell was not kept.
    Unknown,
}

/// Who wrote one line of a file as it is now.
#[apply(record)]
pub struct LineBlame {
    /// The file, from the project's root.
    pub path: String,
    /// The line's number, from one.
    pub line: usize,
    /// Where it came from. If from a task, that task's receipt is the page's one entry.
    pub origin: LineOrigin,
    /// The start of a task's line. Unset if the receipt's patch omits the file.
    pub text: Option<String>,
    /// The file's path on the receipt, if it was renamed since.
    pub renamed_from: Option<String>,
    /// The command or tool call that wrote it, if that is on record.
    pub command: Option<String>,
    /// Whether someone else may have written it.
    pub ambiguous: bool,
}

/// Who wrote the line that `place` names, and their receipt. `None` if it is no `file:line` of a file.
pub fn of_place(
    catalog: &Catalog,
    receipts: &[Found],
    place: &str,
) -> Result<Option<(LineBlame, Option<HistoryEntry>)>> {
    let Some((name, line)) = split_place(place) else {
        return Ok(None);
    };
    let bases = [&catalog.cwd, &catalog.project].into_iter();
    let mut meanings = bases.flat_map(|base| typed_path::meanings(base, name));
    let Some(file) = meanings
        .find(|file| file.is_file())
        .map(|file| real_path(&file))
    else {
        return Ok(None);
    };
    let mut text = Vec::new();
    let read = File::open(&file).and_then(|found| found.take(MAX_BYTES + 1).read_to_end(&mut text));
    let (size, lines) = (read.on("read", &file)?, text.lines().count());
    if size as u64 > MAX_BYTES || lines > MAX_LINES {
        fail!(
            Limit,
            "{name} is too large: lines are traced in files of up to {} MB and {MAX_LINES} lines.",
            MAX_BYTES >> 20
        );
    }
    if is_binary(&text) {
        fail!(Invalid, "{name} is a binary file, so it has no lines.");
    }
    let Some(shown) = line
        .checked_sub(1)
        .and_then(|index| text.lines().nth(index))
    else {
        fail!(NotFound, "{name} has no line {line}. It has {lines}.");
    };

    let blame = Blame::new(catalog, receipts.iter().map(|(stored, _)| stored));
    let answer = |origin| LineBlame {
        path: path::text(file.strip_prefix(&catalog.project).unwrap_or(&file)),
        line,
        origin,
        text: None,
        renamed_from: None,
        command: None,
        ambiguous: false,
    };
    let written = match blame.tag(&file, &text, line - 1..line).pop() {
        Some(Author::Task(written)) => written,
        Some(Author::User) => return Ok(Some((answer(LineOrigin::User), None))),
        Some(Author::Older) => return Ok(Some((answer(LineOrigin::Older), None))),
        _ => return Ok(Some((answer(LineOrigin::Unknown), None))),
    };
    let (receipt, then) = (&written.stored.receipt, written.path.to_string());
    let listed = receipt.own_files().find(|file| file.path == then);
    let is_running = (receipts.iter())
        .any(|(stored, is_running)| *is_running && stored.receipt.id == receipt.id);
    let entry = HistoryEntry {
        matched_files: listed.map(|file| vec![file.path.clone()]),
        ..catalog.entry(written.stored, is_running)
    };
    let blame = LineBlame {
        text: listed
            .filter(|file| file.omitted.is_none())
            .map(|_| shown.chars().take(MAX_SHOWN_CHARACTERS).collect()),
        renamed_from: (written.path.under(receipt.root.as_ref()) != file).then_some(then),
        ambiguous: written.step.ambiguous,
        command: written.step.command,
        ..answer(LineOrigin::Task)
    };
    Ok(Some((blame, Some(entry))))
}

/// Reads `file:line`, also with the column and the colon that compilers print after it.
fn split_place(place: &str) -> Option<(&str, usize)> {
    fn split(text: &str) -> Option<(&str, usize)> {
        let (name, number) = text.rsplit_once(':')?;
        Some((name, number.parse().ok()?))
    }
    let last = split(place.trim_end_matches(':'))?;
    split(last.0).or(Some(last))
}
