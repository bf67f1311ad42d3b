//! Acceptance: how much proof a child's success needs.

use std::collections::BTreeMap;
use std::path::Path;

use serde_json::Value;

use crate::base::json::{self, apply, record};
use crate::base::path::some_of;
use crate::git::Repository;
use crate::git::index::Index;
use crate::git::trees::Trees;
use crate::launch::profile::{AcceptanceLevel, AcceptancePlan};
use crate::{Cancel, Result};

const FENCE: &str = "```acceptance-report";
const LISTS: [&str; 4] = [
    "changedFiles",
    "testsAddedOrUpdated",
    "commandsRun",
    "residualRisks",
];

/// What to add to a child's task so that it ends as its launch requires. Empty if nothing is required.
pub fn acceptance_instructions(plan: Option<&AcceptancePlan>, has_schema: bool) -> String {
    let mut text = String::new();
    if has_schema {
        text += "\n\nFinish by calling the structured_output tool, with your result as `value`.";
    }
    if let Some(plan) = plan {
        let place = match has_schema && plan.report != Some(false) {
            true => "Pass a report of your work as its `acceptanceReport`".to_owned(),
            false => format!("End your text with a report of your work in a {FENCE} fence"),
        };
        text += &format!(
            "\n\n{place}: a JSON object with the string arrays {}, and noStagedFiles (true if you left nothing staged in git). Report only what you did.",
            LISTS.join(", ")
        );
    }
    text
}

/// What one verification command did.
#[apply(record)]
pub struct VerifyRun {
    /// The command.
    pub command: String,
    /// Its exit code. Unset if it was cut off.
    pub exit_code: Option<i32>,
    /// The end of what it printed.
    pub output: String,
}

/// What acceptance is judged on.
#[apply(record)]
pub struct AcceptanceEvidence {
    /// What is required.
    pub plan: AcceptancePlan,
    /// The child's text, which may hold the report in a fence.
    pub output: String,
    /// The report, if it came through `structured_output`.
    pub report: Option<Value>,
    /// The files that were staged while the child ran, and still are.
    pub staged: Vec<String>,
    /// The verification commands that were run.
    pub verify_runs: Vec<VerifyRun>,
}

/// Whether a child's work was accepted.
#[apply(record)]
pub struct AcceptanceVerdict {
    /// The level that was required.
    pub level: AcceptanceLevel,
    /// That level if it was met, else `rejected`.
    pub status: String,
    /// What was missing or failed.
    pub problems: Vec<String>,
    /// The child's report.
    pub report: Option<Value>,
    /// The verification commands that were run.
    pub verify_runs: Vec<VerifyRun>,
    /// Why the task fails, if it does.
    pub error: Option<String>,
}

/// Judges the evidence. A level that was only inferred is recorded and fails nothing.
pub fn judge_acceptance(evidence: AcceptanceEvidence) -> AcceptanceVerdict {
    let AcceptanceEvidence {
        plan,
        output,
        report,
        staged,
        verify_runs,
    } = evidence;
    let report = report
        .or_else(|| fenced_report(&output))
        .filter(Value::is_object);
    let mut problems = Vec::new();
    match &report {
        None => {
            problems.push("there is no acceptance report, or it is not a JSON object".to_owned())
        }
        Some(report) if plan.level >= AcceptanceLevel::Checked => {
            problems.extend(
                LISTS
                    .iter()
                    .filter(|list| !report[**list].is_array())
                    .map(|list| format!("the report lacks {list}")),
            );
            if report["commandsRun"].as_array().is_some_and(Vec::is_empty) {
                problems.push("the report's commandsRun is empty".into());
            }
            if report["noStagedFiles"] != true {
                problems.push("the report does not confirm noStagedFiles".into());
            }
        }
        Some(_) => {}
    }
    if plan.level >= AcceptanceLevel::Checked && !staged.is_empty() {
        problems.push(format!("files were left staged: {}", some_of(&staged, 10)));
    }
    for command in &plan.verify {
        match verify_runs.iter().find(|run| run.command == *command) {
            Some(VerifyRun {
                exit_code: Some(0), ..
            }) => {}
            Some(run) => problems.push(format!("`{command}` failed: {}", run.output.trim())),
            None => problems.push(format!("`{command}` was not run")),
        }
    }
    let level = json::name(plan.level);
    let error = (plan.explicit && !problems.is_empty())
        .then(|| format!("Acceptance rejected ({level}): {}", problems.join("; ")));
    let status = if problems.is_empty() {
        level
    } else {
        "rejected".into()
    };
    AcceptanceVerdict {
        level: plan.level,
        status,
        problems,
        report,
        verify_runs,
        error,
    }
}

/// The JSON value that opens the last report fence.
fn fenced_report(output: &str) -> Option<Value> {
    serde_json::Deserializer::from_str(output.rsplit_once(FENCE)?.1)
        .into_iter()
        .next()?
        .ok()
}

/// The staged files of the repository that holds `cwd`, each with what is staged, so that a later
/// list shows which are new. None outside git.
pub fn staged_files(cwd: &Path) -> Result<BTreeMap<String, String>> {
    let Some(repository) = Repository::find(cwd, &Cancel::default())? else {
        return Ok(BTreeMap::new());
    };
    let index = Index::read(&repository, None)?;
    let staged = Trees::new(&repository.objects).staged(repository.tree(), &index)?;
    let held = |path: &[u8]| {
        index
            .state
            .entry_by_path(path.into())
            .map(|entry| format!("{:o} {}", entry.mode.bits(), entry.id))
    };
    Ok(staged
        .keys()
        .map(|path| (path.to_string(), held(path.bytes()).unwrap_or_default()))
        .collect())
}
