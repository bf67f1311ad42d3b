//! Judging how a child ended.

use std::collections::BTreeMap;
use std::path::Path;

use napi::Env;
use napi_derive::napi;
use serde_json::Value as JsonValue;
use subagents_core::launch::outcome::{
    self, AcceptanceEvidence, AcceptanceVerdict, FailedAttempt, FileMutationEffect,
    LeftoverProcess, MutationFacts, NextStep, PermissionRequest, Spending,
};
use subagents_core::launch::profile::permissions::PermissionRule;
use subagents_core::launch::profile::{AcceptancePlan, TaskLimits, ToolBudget};

use crate::boundary::{Json, Promise, Result, catch_panic, spawn_promise};

/// Decides between a fallback model, a retry and failure, after a provider's error.
#[napi]
pub fn decide_after_failure(attempt: Json<FailedAttempt>) -> Result<Json<NextStep>> {
    catch_panic(|| Ok(outcome::after_failure(&attempt.read()?).into()))
}

/// The completion guard's verdict, from evidence alone. Unknown evidence never fails a task.
#[napi]
pub fn judge_completion(facts: Json<MutationFacts>) -> Result<Json<FileMutationEffect>> {
    catch_panic(|| Ok(outcome::judge_completion(&facts.read()?).into()))
}

/// Whether a child's report, the index and the verification commands meet the level that was required.
#[napi]
pub fn judge_acceptance(evidence: Json<AcceptanceEvidence>) -> Result<Json<AcceptanceVerdict>> {
    catch_panic(|| Ok(outcome::judge_acceptance(evidence.read()?).into()))
}

/// What to add to a child's task so that it ends as its launch requires.
#[napi]
pub fn acceptance_instructions(
    plan: Option<Json<AcceptancePlan>>,
    has_schema: bool,
) -> Result<String> {
    catch_panic(|| {
        Ok(outcome::acceptance_instructions(
            plan.map(Json::read).transpose()?.as_ref(),
            has_schema,
        ))
    })
}

/// The parameters of the `structured_output` tool: `value` with `schema`, and beside it any acceptance report.
#[napi]
pub fn structured_output_parameters(
    schema: Json<JsonValue>,
    plan: Option<Json<AcceptancePlan>>,
) -> Result<Json<JsonValue>> {
    catch_panic(|| {
        Ok(outcome::structured_output_parameters(
            schema.read()?,
            plan.map(Json::read).transpose()?.as_ref(),
        )
        .into())
    })
}

/// The staged files of the repository that holds `cwd`, each with an opaque mark of what is staged.
#[napi(ts_return_type = "Promise<Record<string, string>>")]
pub fn staged_files(env: &Env, cwd: String) -> Result<Promise<Json<BTreeMap<String, String>>>> {
    spawn_promise(env, move || {
        outcome::staged_files(Path::new(&cwd)).map(Json::from)
    })
}

/// The first of `limits` that a task has reached, in words, or `null`.
#[napi]
pub fn reached_limit(limits: Json<TaskLimits>, spent: Json<Spending>) -> Result<Option<String>> {
    catch_panic(|| Ok(outcome::reached_limit(&limits.read()?, &spent.read()?)))
}

/// Whether `budget` blocks a call to `tool`, when `calls` have been made before it.
#[napi]
pub fn exceeds_tool_budget(budget: Json<ToolBudget>, tool: String, calls: u32) -> Result<bool> {
    catch_panic(|| Ok(outcome::exceeds_tool_budget(&budget.read()?, &tool, calls)))
}

/// Why an agent's permission rules do not allow a tool call, if they do not.
#[napi]
pub fn refuse_by_permissions(
    env: &Env,
    #[napi(ts_arg_type = "Array<Array<PermissionRule>>")] lists: Json<Vec<Vec<PermissionRule>>>,
    call: Json<PermissionRequest>,
) -> Result<Promise<Option<String>>> {
    spawn_promise(env, move || {
        Ok(outcome::refuse_call(&lists.read()?, &call.read()?))
    })
}

/// The live processes that the shell calls of a Pi session started. Only Linux can tell.
#[napi]
pub fn leftover_processes(
    env: &Env,
    session_id: String,
) -> Result<Promise<Json<Vec<LeftoverProcess>>>> {
    spawn_promise(env, move || {
        Ok(outcome::leftover_processes(&session_id).into())
    })
}
