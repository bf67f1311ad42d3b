//! A receipt in a few lines, for the model and for people.

use super::records::StoredReceipt;
use super::{Attribution, Coverage, HeadMove, ReceiptFile};
use crate::base::json;
use crate::base::path::{some_of, sorted_names, word};
use crate::change::FileChange;

/// How many files a summary or a warning names.
pub const LISTED: usize = 12;

/// `uncovered` are the files that a file tool changed and the receipt does not cover. `passed_limit`
/// says why a repository was not scanned.
pub fn summarise(
    stored: &StoredReceipt,
    is_stored: bool,
    uncovered: &[String],
    passed_limit: Option<&str>,
) -> String {
    let (receipt, unseen) = (&stored.receipt, stored.unseen.as_ref());
    let vanished = sorted_names(&stored.vanished);
    let (external, own): (Vec<&ReceiptFile>, Vec<&ReceiptFile>) = receipt
        .files
        .iter()
        .partition(|file| file.attribution == Attribution::External);
    let (added, removed) = own.iter().fold((0, 0), |(added, removed), file| {
        (added + file.lines_added, removed + file.lines_removed)
    });
    let count = match own.len() {
        0 if unseen.is_some() => "no changes seen".to_owned(),
        0 if !uncovered.is_empty() || !vanished.is_empty() => "no covered files changed".to_owned(),
        0 => "no files changed".to_owned(),
        files => format!(
            "{files} file{} changed (+{added} -{removed})",
            if files == 1 { "" } else { "s" }
        ),
    };
    let heading = if is_stored {
        format!("Receipt {}", receipt.id)
    } else {
        "No receipt".into()
    };
    let mut lines = vec![format!(
        "{heading}: {count}{}",
        if receipt.committed { "; committed" } else { "" }
    )];
    lines.extend(
        own.iter()
            .take(LISTED)
            .map(|file| format!("  {}", describe(file))),
    );
    let omitted = Vec::from_iter(
        own.iter()
            .filter(|file| file.omitted.is_some())
            .map(|file| &file.path),
    );
    let notes = [
        (own.len() > LISTED).then(|| format!("and {} more", own.len() - LISTED)),
        (is_stored && !own.is_empty()).then(|| format!("Patch: {}", receipt.patch_path)),
        (!omitted.is_empty()).then(|| format!("The patch leaves out: {}", some_of(&omitted, 5))),
        (!receipt.applied && !own.is_empty()).then(|| {
            "These changes stayed in the task's workspace, and did not reach your files.".into()
        }),
        (!uncovered.is_empty()).then(|| {
            format!(
                "Also wrote, outside the project or in .git: {}",
                some_of(uncovered, 5)
            )
        }),
        (!vanished.is_empty())
            .then(|| format!("Also removed, and not kept: {}", some_of(&vanished, 5))),
        receipt.moves.as_deref().map(describe_moves),
        (!external.is_empty()).then(|| {
            format!(
                "Changed meanwhile, not by this task: {}",
                some_of(&Vec::from_iter(external.iter().map(|file| &file.path)), 5)
            )
        }),
        (receipt.coverage == Coverage::FileTools).then(|| {
            const COVERS: &str = "covers only the file tools (edit and write), not the shell";
            match passed_limit {
                Some(limit) => format!("This receipt {COVERS}, because {limit}."),
                None => format!("Outside git, a receipt {COVERS}."),
            }
        }),
        unseen
            .filter(|_| receipt.coverage == Coverage::Repository)
            .map(|reason| format!("There may be other changes: {reason}.")),
    ];
    lines.extend(notes.into_iter().flatten().map(|note| format!("  {note}")));
    lines.join("\n")
}

fn describe_moves(moves: &[HeadMove]) -> String {
    let describe = |moved: &HeadMove| {
        let place = moved
            .repository
            .as_ref()
            .map(|path| format!(" in {}", word(path)));
        format!(
            "from {} to {}{}",
            word(&moved.from),
            word(&moved.to),
            place.unwrap_or_default()
        )
    };
    let mut listed = Vec::from_iter(moves.iter().take(LISTED).map(describe));
    listed.extend((moves.len() > LISTED).then(|| format!("{} more times", moves.len() - LISTED)));
    format!(
        "Git moved HEAD {}. What it checked out is not counted.",
        listed.join(", then ")
    )
}

fn describe(file: &ReceiptFile) -> String {
    let mut line = format!("{} {}", json::name(file.change), word(&file.path));
    if file.restorable && file.change != FileChange::Mode && file.omitted.is_none() {
        line += &format!(" (+{} -{})", file.lines_added, file.lines_removed);
    }
    if file.attribution == Attribution::Ambiguous {
        line += " [ambiguous: someone else may have done this]";
    }
    line + &file
        .reason
        .as_ref()
        .map(|reason| format!(" [not restorable: {reason}]"))
        .unwrap_or_default()
}
