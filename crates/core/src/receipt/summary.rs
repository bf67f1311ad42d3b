//! A receipt in a few lines, for the model and for people.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use super::{Attribution, Coverage, FileChange, LostWork, Receipt, ReceiptFile};
use crate::base::json;
use crate::base::path::{RepoPath, some_of, sorted_names, word};

/// How many files a summary or a warning names.
const LISTED: usize = 12;

/// `uncovered` are the files that a file tool changed and the receipt does not cover.
pub fn summarise(receipt: &Receipt, is_stored: bool, uncovered: &[String]) -> String {
    let (external, own): (Vec<&ReceiptFile>, Vec<&ReceiptFile>) = receipt
        .files
        .iter()
        .partition(|file| file.attribution == Attribution::External);
    let (added, removed) = own.iter().fold((0, 0), |(added, removed), file| {
        (added + file.lines_added, removed + file.lines_removed)
    });
    let count = match own.len() {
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
    let notes = [
        (own.len() > LISTED).then(|| format!("and {} more", own.len() - LISTED)),
        (is_stored && !own.is_empty()).then(|| format!("Patch: {}", receipt.patch_path)),
        (!receipt.applied && !own.is_empty()).then(|| {
            "These changes stayed in the task's workspace, and did not reach your files.".into()
        }),
        (!uncovered.is_empty()).then(|| {
            format!(
                "Also wrote, ignored by git or outside the project: {}",
                some_of(uncovered, 5)
            )
        }),
        (!external.is_empty()).then(|| {
            format!(
                "Changed meanwhile, not by this task: {}",
                some_of(&Vec::from_iter(external.iter().map(|file| &file.path)), 5)
            )
        }),
        (receipt.coverage == Coverage::FileTools).then(|| {
            "Outside git, a receipt covers only the file tools (edit and write), not the shell."
                .into()
        }),
    ];
    lines.extend(notes.into_iter().flatten().map(|note| format!("  {note}")));
    lines.join("\n")
}

fn describe(file: &ReceiptFile) -> String {
    let mut line = format!("{} {}", json::name(file.change), word(&file.path));
    if file.restorable && file.change != FileChange::Mode {
        line += &format!(" (+{} -{})", file.lines_added, file.lines_removed);
    }
    if file.attribution == Attribution::Ambiguous {
        line += " [ambiguous: another task may have done this]";
    }
    line + &file
        .reason
        .as_ref()
        .map(|reason| format!(" [not restorable: {reason}]"))
        .unwrap_or_default()
}

/// The command that brings `lost` back: an undo of those files, or of the whole receipt if that is the same or they are many.
pub fn recovery_command(receipt: &Receipt, lost: &[&ReceiptFile]) -> Option<String> {
    let restorable: Vec<_> = lost.iter().filter(|file| file.restorable).collect();
    let own = receipt
        .files
        .iter()
        .filter(|file| file.attribution != Attribution::External)
        .count();
    let mut words = vec!["/delegate undo".to_owned(), receipt.id.clone()];
    words.extend(
        restorable
            .iter()
            .filter(|_| lost.len() < own && lost.len() <= LISTED)
            .map(|file| word(&file.path)),
    );
    words.extend(
        restorable
            .iter()
            .any(|file| file.attribution == Attribution::Ambiguous)
            .then(|| "--ambiguous".to_owned()),
    );
    (!restorable.is_empty()).then(|| words.join(" "))
}

pub fn warnings(receipt: &Receipt, lost: &[LostWork]) -> Vec<String> {
    let mut groups: BTreeMap<_, Vec<&String>> = BTreeMap::new();
    lost.iter().for_each(|loss| {
        groups
            .entry((&loss.victim, &loss.command))
            .or_default()
            .push(&loss.path)
    });
    let alert = |((victim, command), paths): ((&Option<String>, &Option<String>), Vec<&String>)| {
        let whose = victim
            .as_ref()
            .map_or("the user's uncommitted changes".to_owned(), |victim| {
                format!("the work of {victim}")
            });
        let remedy = command
            .as_ref()
            .map_or("It was not kept.".to_owned(), |command| {
                format!("To bring it back, the user can type: {command}")
            });
        format!(
            "LOST WORK: {} reverted or overwrote {whose} in {}. {remedy}",
            receipt.label,
            some_of(&paths, LISTED)
        )
    };
    let strays = (!receipt.out_of_scope.is_empty()).then(|| {
        format!(
            "WARNING: {} wrote outside its write scope: {}",
            receipt.label,
            some_of(&receipt.out_of_scope, LISTED)
        )
    });
    groups
        .into_iter()
        .take(LISTED)
        .map(alert)
        .chain(strays)
        .collect()
}

/// Warns of the writes of a task in `workspace` that do not go where the others do. `uncovered` are
/// the files that its file tools changed and its receipt does not cover.
pub fn workspace_warnings(
    receipt: &Receipt,
    workspace: &Path,
    uncovered: &BTreeSet<PathBuf>,
) -> Vec<String> {
    let (inside, outside): (Vec<&PathBuf>, Vec<&PathBuf>) = uncovered
        .iter()
        .partition(|file| file.starts_with(workspace));
    let warn = |files: Vec<&PathBuf>, root: &Path, what: &str| {
        let names = sorted_names(
            files
                .into_iter()
                .filter_map(|file| RepoPath::between(root, file)),
        );
        (!names.is_empty()).then(|| {
            format!(
                "WARNING: {} {what}: {}",
                receipt.label,
                some_of(&names, LISTED)
            )
        })
    };
    let ignored = warn(
        inside,
        workspace,
        "wrote files that git ignores, which never leave a workspace",
    );
    let escaped = warn(
        outside,
        Path::new(&receipt.root),
        "left its workspace and wrote to your files, with no undo",
    );
    ignored.into_iter().chain(escaped).collect()
}
