//! What to tell someone whose child was cut off midway.

use std::collections::BTreeMap;

use super::Evidence;
use crate::base::json::{self, apply, kebab_choice, record};

/// How many changed files a summary names.
const LISTED_FILES: usize = 20;
const WARNING: &str =
    "The work may be half done: inspect these changes before you retry or resume.";

/// How a child was cut off.
#[apply(kebab_choice)]
pub enum Termination {
    /// It ran out of time, or stalled.
    TimedOut,
    /// Someone stopped it.
    Stopped,
}

/// Whether the child wrote the report that it was asked for.
#[apply(kebab_choice)]
#[allow(missing_docs)]
pub enum ReportStatus {
    Missing,
    Written,
    NotRequested,
}

/// Where a child was when it was cut off, and where its traces are.
#[apply(record)]
#[derive(Default)]
#[ts(rename = "RecoveryTraces")]
pub struct Traces {
    /// The tool whose call did not finish.
    pub current_tool: Option<String>,
    /// That call's arguments, as text.
    pub current_tool_args: Option<String>,
    /// The file that call was working on.
    pub current_path: Option<String>,
    /// The Pi session file.
    pub session_file: Option<String>,
    /// The transcript.
    pub transcript_path: Option<String>,
    /// Other files of the run, by name.
    #[ts(type = "Record<string, string>", optional)]
    pub artifact_paths: Option<BTreeMap<String, String>>,
}

/// What a recovery summary is made from.
#[apply(record)]
#[ts(rename = "TimeoutRecoveryInput")]
pub struct RecoveryInput {
    /// How the child was cut off.
    pub termination: Termination,
    /// What it had changed.
    #[ts(
        type = "Pick<TrackedMutationEvidence, \"changedFiles\"> & Partial<TrackedMutationEvidence>"
    )]
    pub evidence: Evidence,
    /// Whether a report that was asked for is missing. Unset if none was asked for.
    pub required_output_missing: Option<bool>,
    /// Where it was.
    #[serde(flatten)]
    pub traces: Traces,
}

/// The state that a cut-off child left behind.
#[apply(record)]
#[ts(rename = "TimeoutRecoverySummary")]
pub struct RecoverySummary {
    /// How the child was cut off.
    pub termination: Termination,
    /// The first 20 files that it had changed.
    pub changed_files: Vec<String>,
    /// Set when there are more.
    pub truncated: Option<bool>,
    /// Set when it timed out with files changed and its report missing.
    pub recovery_needed: Option<bool>,
    /// `timed-out-with-dirty-worktree` when recovery is needed.
    pub reason: Option<String>,
    /// Whether it wrote its report.
    pub report_status: ReportStatus,
    /// Where it was.
    #[serde(flatten)]
    pub traces: Traces,
    /// Advice to inspect before retrying.
    pub warning: String,
    /// All of this as text, headed `Recovery summary:`.
    pub message: String,
}

/// Summarises what a child that timed out or was stopped left behind.
pub fn recovery_summary(input: RecoveryInput) -> RecoverySummary {
    let RecoveryInput {
        termination,
        evidence,
        required_output_missing,
        traces,
    } = input;
    let report_status = match required_output_missing {
        Some(true) => ReportStatus::Missing,
        Some(false) => ReportStatus::Written,
        None => ReportStatus::NotRequested,
    };
    let listed: Vec<String> = evidence
        .changed_files
        .iter()
        .take(LISTED_FILES)
        .cloned()
        .collect();
    let unlisted = evidence.changed_files.len() - listed.len();
    let needed = termination == Termination::TimedOut
        && report_status == ReportStatus::Missing
        && !listed.is_empty();

    let changed = match &evidence.unavailable {
        Some(reason) => format!("unknown ({reason})"),
        None if listed.is_empty() => "none".to_owned(),
        None if unlisted > 0 => format!("{} and {unlisted} more", listed.join(", ")),
        None => listed.join(", "),
    };
    let call = traces.current_tool.as_ref().map(|tool| {
        format!(
            "{tool} {}",
            traces.current_tool_args.as_deref().unwrap_or("")
        )
    });
    let facts = [
        ("termination", Some(json::name(termination))),
        ("changed files", Some(changed)),
        (
            "requested report",
            required_output_missing.map(|_| json::name(report_status)),
        ),
        ("unfinished tool call", call),
        ("file in use", traces.current_path.clone()),
        ("session file", traces.session_file.clone()),
        (
            "transcript",
            traces
                .transcript_path
                .clone()
                .filter(|path| Some(path) != traces.session_file.as_ref()),
        ),
    ];
    let facts = facts
        .iter()
        .filter_map(|(label, fact)| Some((*label, fact.as_ref()?)));
    let artifacts = traces
        .artifact_paths
        .iter()
        .flatten()
        .map(|(name, path)| (name.as_str(), path));
    let lines: String = facts
        .chain(artifacts)
        .map(|(label, fact)| format!("- {label}: {}\n", fact.trim_end()))
        .collect();

    RecoverySummary {
        termination,
        changed_files: listed,
        truncated: (unlisted > 0 || evidence.truncated == Some(true)).then_some(true),
        recovery_needed: needed.then_some(true),
        reason: needed.then(|| "timed-out-with-dirty-worktree".to_owned()),
        report_status,
        warning: WARNING.to_owned(),
        message: format!("Recovery summary:\n{lines}Warning: {WARNING}"),
        traces,
    }
}
