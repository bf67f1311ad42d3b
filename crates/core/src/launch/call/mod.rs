//! The arguments of the `delegate` tool: repairing what models get wrong, and refusing the rest by name.

mod repair;

use std::collections::BTreeSet;

use serde_json::{Map, Value};

use crate::base::error::fail;
use crate::base::json::{self, apply, kebab_choice, record};
use crate::launch::profile::{AcceptanceRequest, ContextMode, ThinkingLevel, WorkspaceKind};
use crate::{Code, Result};

const MAX_PROMPT_BYTES: usize = 4 << 20;
const MAX_SCRIPT_BYTES: usize = 256 << 10;
const MAX_SCHEMA_BYTES: usize = 64 << 10;

/// What to do with a ticket.
#[apply(kebab_choice)]
#[allow(missing_docs)]
pub enum TicketAction {
    Poll,
    Wait,
    Pause,
    Resume,
    Cancel,
    Steer,
}

/// What to do with pooled sessions.
#[apply(kebab_choice)]
#[allow(missing_docs)]
pub enum SessionAction {
    List,
    Close,
}

/// One task, as the caller gave it. `docs/delegate.md` describes each field.
#[apply(record)]
#[derive(Default)]
#[serde(default, deny_unknown_fields)]
#[allow(missing_docs)]
pub struct DelegateTask {
    pub id: Option<String>,
    pub prompt: Option<String>,
    pub agent: Option<String>,
    pub cwd: Option<String>,
    pub system_prompt: Option<String>,
    pub context: Option<ContextMode>,
    pub model: Option<String>,
    pub fallback_models: Option<Vec<String>>,
    pub thinking: Option<ThinkingLevel>,
    pub tools: Option<Vec<String>>,
    pub session_id: Option<String>,
    pub resume_from: Option<String>,
    pub deadline_ms: Option<f64>,
    pub workspace: Option<WorkspaceKind>,
    pub review: Option<bool>,
    pub writes: Option<Vec<String>>,
    pub fast: Option<bool>,
    pub completion_guard: Option<bool>,
    pub extension_bindings: Option<Value>,
    pub output_schema: Option<Value>,
    pub acceptance: Option<Value>,
}

/// A call whose fields fit one mode: `ticketAction`, else `sessionAction`, else `tasks` or
/// `workflowScript`, else the help page.
#[apply(record)]
#[derive(Default)]
#[serde(default, deny_unknown_fields)]
#[allow(missing_docs)]
pub struct DelegateCall {
    pub tasks: Option<Vec<DelegateTask>>,
    pub workflow_script: Option<String>,
    #[serde(rename = "async")]
    pub background: Option<bool>,
    pub fast: Option<bool>,
    pub ticket_action: Option<TicketAction>,
    pub ticket: Option<String>,
    pub task_id: Option<String>,
    pub message: Option<String>,
    pub force: Option<bool>,
    pub timeout_ms: Option<f64>,
    pub session_action: Option<SessionAction>,
    pub session_id: Option<String>,
}

/// Repairs and checks the tool's arguments. The result passes through again unchanged.
pub fn parse(arguments: Value) -> Result<DelegateCall> {
    let parsed = repair::call(arguments).and_then(|fields| {
        let call: DelegateCall = json::convert(&fields)?;
        check_mode(&call, &fields)?;
        check_tasks(call.tasks.as_deref().unwrap_or_default())?;
        Ok(call)
    });
    parsed.map_err(|error| error.about("Invalid delegate call"))
}

/// Repairs one task, without the checks that need its whole call.
pub(crate) fn parse_task(task: Map<String, Value>) -> Result<DelegateTask> {
    json::convert(repair::task(task))
}

fn check_mode(call: &DelegateCall, fields: &Map<String, Value>) -> Result<()> {
    let (mode, allowed, required): (String, &[&str], Option<&str>) =
        match (call.ticket_action, call.session_action) {
            (Some(action), _) => {
                let allowed: &[&str] = match action {
                    TicketAction::Wait => &["ticketAction", "ticket", "timeoutMs"],
                    TicketAction::Cancel => &["ticketAction", "ticket", "force", "taskId"],
                    TicketAction::Steer => &["ticketAction", "ticket", "taskId", "message"],
                    _ => &["ticketAction", "ticket"],
                };
                (
                    format!("ticketAction '{}'", json::name(action)),
                    allowed,
                    (action != TicketAction::Poll).then_some("ticket"),
                )
            }
            (_, Some(SessionAction::List)) => {
                ("sessionAction 'list'".into(), &["sessionAction"], None)
            }
            (_, Some(SessionAction::Close)) => (
                "sessionAction 'close'".into(),
                &["sessionAction", "sessionId"],
                Some("sessionId"),
            ),
            _ if call.tasks.is_some() => ("tasks".into(), &["tasks", "async", "fast"], None),
            _ if call.workflow_script.is_some() => (
                "workflowScript".into(),
                &["workflowScript", "async", "fast"],
                None,
            ),
            _ => (
                "a call without tasks, workflowScript, ticketAction or sessionAction".into(),
                &[],
                None,
            ),
        };
    if let Some(other) = fields.keys().find(|key| !allowed.contains(&key.as_str())) {
        fail!(Invalid, "'{other}' does not go with {mode}");
    }
    if let Some(missing) = required.filter(|key| !fields.contains_key(*key)) {
        fail!(Invalid, "{mode} needs '{missing}'");
    }
    if call.ticket_action == Some(TicketAction::Steer) && call.message.is_none() {
        fail!(Invalid, "{mode} needs 'message'");
    }
    check_size("message", call.message.as_deref(), MAX_PROMPT_BYTES)?;
    if call.timeout_ms.is_some_and(|timeout| timeout < 0.0) {
        fail!(Invalid, "timeoutMs must not be negative");
    }
    check_size(
        "workflowScript",
        call.workflow_script.as_deref(),
        MAX_SCRIPT_BYTES,
    )
}

fn check_tasks(tasks: &[DelegateTask]) -> Result<()> {
    let mut taken = BTreeSet::new();
    for (index, task) in tasks.iter().enumerate() {
        let unique = [
            ("id", &task.id),
            ("sessionId", &task.session_id),
            ("resumeFrom", &task.resume_from),
        ];
        let repeated = unique
            .into_iter()
            .filter_map(|(field, value)| Some((field, value.as_ref()?)))
            .find(|pair| !taken.insert(*pair));
        match repeated {
            Some((field, value)) => {
                Err(Code::Invalid.error(format!("duplicate {field} '{value}'")))
            }
            None => check_task(task),
        }
        .map_err(|error| error.about(format!("tasks[{index}]")))?;
    }
    Ok(())
}

fn check_task(task: &DelegateTask) -> Result<()> {
    let is_id = |id: &String| {
        id.len() <= 64
            && id
                .bytes()
                .all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(&byte))
    };
    if !task.id.as_ref().is_none_or(is_id) {
        fail!(
            Invalid,
            "id must be 1 to 64 of A-Z, a-z, 0-9, '.', '_' and '-'"
        );
    }
    if task.prompt.is_none() && task.resume_from.is_none() {
        fail!(Invalid, "prompt is required, unless resumeFrom is given");
    }
    if task.deadline_ms.is_some_and(|deadline| deadline <= 0.0) {
        fail!(Invalid, "deadlineMs must be above zero");
    }
    if task
        .output_schema
        .as_ref()
        .is_some_and(|schema| !schema.is_object())
    {
        fail!(Invalid, "outputSchema must be a JSON Schema object");
    }
    task.acceptance
        .clone()
        .map(AcceptanceRequest::read_from_task)
        .transpose()?;
    check_size("prompt", task.prompt.as_deref(), MAX_PROMPT_BYTES)?;
    check_size(
        "systemPrompt",
        task.system_prompt.as_deref(),
        MAX_PROMPT_BYTES,
    )?;
    check_size(
        "outputSchema",
        task.output_schema.as_ref().map(json::text).as_deref(),
        MAX_SCHEMA_BYTES,
    )
}

fn check_size(field: &str, text: Option<&str>, limit: usize) -> Result<()> {
    match text {
        Some(text) if text.len() > limit => fail!(
            Limit,
            "{field} has {} bytes; the limit is {limit}",
            text.len()
        ),
        _ => Ok(()),
    }
}

/// One launch of a workflow script.
#[apply(record)]
pub struct WorkflowLaunch {
    /// Names the run within its script.
    pub key: String,
    /// The task, whose id is the key.
    pub task: DelegateTask,
    /// Equal for two launches exactly when their parameters are.
    pub fingerprint: String,
}

/// Checks the launches of one `runs.run` or `runs.all`: each is a task's fields and a `key`.
pub fn parse_workflow_launches(launches: Value) -> Result<Vec<WorkflowLaunch>> {
    let Value::Array(launches) = launches else {
        fail!(Invalid, "runs.all takes an array of {{ key, prompt, ... }}")
    };
    repair::check_count(launches.len())?;
    let mut keys = BTreeSet::new();
    let parse_one = |launch: Value| {
        let Value::Object(mut fields) = launch else {
            fail!(
                Invalid,
                "a launch must be an object, such as {{ key, prompt }}"
            )
        };
        let key = fields
            .shift_remove("key")
            .and_then(|key| key.as_str().map(String::from))
            .unwrap_or_default();
        let is_key_byte = |byte: u8| byte.is_ascii_alphanumeric() || b"._-".contains(&byte);
        if key.len() > 128
            || !key.starts_with(|first: char| first.is_ascii_alphanumeric())
            || !key.bytes().all(is_key_byte)
        {
            fail!(
                Invalid,
                "a run's key must be 1 to 128 of A-Z, a-z, 0-9, '.', '_' and '-', and start with a letter or digit"
            );
        }
        if !keys.insert(key.clone()) {
            fail!(Invalid, "runs.all has the key '{key}' twice");
        }
        let task = parse_task(fields)
            .and_then(|task| check_task(&task).map(|()| task))
            .map_err(|error| error.about(format!("run '{key}'")))?;
        let task = DelegateTask {
            id: Some(key.clone()),
            ..task
        };
        Ok(WorkflowLaunch {
            key,
            fingerprint: crate::digest::of_record(&task)?,
            task,
        })
    };
    launches.into_iter().map(parse_one).collect()
}
