//! What a stopped agent is told.

use bstr::ByteSlice;
use itertools::Itertools;

use super::Stake;
use super::owners::Owner;
use crate::base::path::{self, some_of};
use crate::change::Diff;
use crate::change::privacy::{Privacy, Subject};
use crate::command::Action;
use crate::log::contents::Contents;
use crate::receipt::task_file::StoredTask;

const SHOWN_FILES: usize = 5;
const SHOWN_LINES: usize = 6;
const SHOWN_CHARACTERS: usize = 160;

/// The message for a call that would take `stakes` and delete `unkept`, if it would do either.
pub fn stop_message(
    task: &StoredTask,
    contents: &Contents,
    stakes: &[Stake],
    unkept: &[String],
) -> Option<String> {
    let mut lines = Vec::new();
    let stakes = Vec::from_iter(stakes.iter().unique_by(|stake| &stake.path));
    if !stakes.is_empty() {
        let verbs = stakes
            .iter()
            .map(|stake| verb(stake.action))
            .unique()
            .join(" and ");
        lines.push(format!(
            "It would {verbs} uncommitted work that is not yours:"
        ));
        let privacy = Privacy::open(
            &contents.blobs,
            &task.places.root,
            &contents.limits.keep_ignored,
        );
        for stake in stakes.iter().take(SHOWN_FILES) {
            lines.extend(describe(stake, &privacy, contents));
        }
        let more = stakes.len().saturating_sub(SHOWN_FILES);
        lines.extend((more > 0).then(|| format!("and {more} more")));
        lines.push(
            match stakes.iter().all(|stake| stake.action == Action::Overwrite) {
                true => "Read the file again and keep that work.".into(),
                false => "Leave that work alone: name only your own files, or edit your own lines."
                    .into(),
            },
        );
    }
    if !unkept.is_empty() {
        lines.push(format!(
            "It would delete what git does not hold and is too large to keep a copy of: {}.",
            some_of(unkept, SHOWN_FILES)
        ));
    }
    (!lines.is_empty()).then(|| {
        format!(
            "STOPPED ONCE: this call did not run. {}\nIf you do mean it, repeat the same call and it will run.",
            lines.join("\n")
        )
    })
}

fn verb(action: Action) -> &'static str {
    match action {
        Action::Delete => "delete",
        Action::Overwrite => "overwrite",
        Action::Discard | Action::DropStash => "discard",
        Action::Stash => "stash",
        Action::Commit => "commit",
    }
}

/// Names a file and the owners of its work, and shows its first lines at stake unless they are private.
fn describe(stake: &Stake, privacy: &Privacy, contents: &Contents) -> Vec<String> {
    let name = |owner: &Owner| match owner {
        Owner::Agent {
            label,
            is_running: true,
        } => format!("{label} (still running)"),
        Owner::Agent { label, .. } => label.clone(),
        Owner::User => "the user".into(),
        Owner::Own | Owner::PerhapsOwn => "you or someone else, while your command ran".into(),
    };
    let owners = stake
        .pieces
        .iter()
        .map(|piece| name(&piece.owner))
        .unique()
        .join(" and ");
    let heading = format!(
        "{}, changed by {owners}",
        path::word(&stake.path.to_string())
    );
    let added = Vec::from_iter(
        stake
            .pieces
            .iter()
            .filter_map(|piece| piece.line.as_deref()),
    );
    if added.is_empty() {
        return vec![heading];
    }

    let version = stake.version.and_then(|version| version.kept());
    let mut subject = [Subject {
        path: &stake.path,
        diff: Diff::new(version, version),
        is_ignored: false,
        committed: None,
    }];
    privacy.ask_git(&mut subject);
    let judge = privacy.judge(&subject, &contents.blobs);
    // Staged lines may no longer be in the file, so both are judged.
    let whole = contents.read(stake.version).unwrap_or_default();
    let verdict = judge
        .by_name(&subject[0])
        .and_then(|()| judge.by_content(&subject[0], &added.join(&b'\n'), &whole));
    if let Err(why) = verdict {
        return vec![format!("{heading} (not shown: {why})")];
    }
    let show = |line: &&[u8]| {
        let plain = line
            .chars()
            .map(|found| if found.is_control() { ' ' } else { found });
        format!("  +{}", String::from_iter(plain.take(SHOWN_CHARACTERS)))
    };
    let more = added.len().saturating_sub(SHOWN_LINES);
    let shown = added.iter().take(SHOWN_LINES).map(show);
    let rest = (more > 0).then(|| format!("  and {more} more"));
    [format!("{heading}:")]
        .into_iter()
        .chain(shown)
        .chain(rest)
        .collect()
}
