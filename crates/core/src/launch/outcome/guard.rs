//! The completion guard: a task that had to change something, and provably did not, has failed.

use crate::base::json::{apply, kebab_choice, record};

/// What is known of a finished task's effect on files.
#[apply(record)]
pub struct MutationFacts {
    /// Whether the guard applies.
    pub expected: bool,
    /// The files that the task changed or created.
    pub changed_files: Vec<String>,
    /// Whether it made a commit.
    pub committed: bool,
    /// Why there may be changes that are not listed.
    pub unavailable: Option<String>,
}

/// Whether a task changed anything.
#[apply(kebab_choice)]
pub enum MutationStatus {
    /// It did.
    Observed,
    /// It had to, and did not.
    Missing,
    /// It did not have to, and did not.
    NotApplicable,
    /// There is no telling.
    Unknown,
}

/// The guard's verdict.
#[apply(record)]
pub struct FileMutationEffect {
    /// What was found.
    pub status: MutationStatus,
    /// Whether the guard applied.
    pub expected: bool,
    /// Whether a change or a commit was seen.
    pub attempted: bool,
    /// What the verdict rests on, in words.
    pub evidence: String,
    /// Why the task fails, if it does.
    pub error: Option<String>,
}

/// Judges from evidence alone. Unknown evidence never fails a task.
pub fn judge_completion(facts: &MutationFacts) -> FileMutationEffect {
    let attempted = facts.committed || !facts.changed_files.is_empty();
    let seen = format!(
        "{} files changed, {} commit",
        facts.changed_files.len(),
        if facts.committed { "a" } else { "no" }
    );
    let (status, evidence) = match &facts.unavailable {
        _ if attempted => (MutationStatus::Observed, seen),
        Some(reason) => (MutationStatus::Unknown, reason.clone()),
        None if facts.expected => (MutationStatus::Missing, seen),
        None => (MutationStatus::NotApplicable, seen),
    };
    let error = (status == MutationStatus::Missing).then(|| {
        "Subagent completed without making edits for an implementation task. No file was changed or created, and no commit was made.".into()
    });
    FileMutationEffect {
        status,
        expected: facts.expected,
        attempted,
        evidence,
        error,
    }
}
