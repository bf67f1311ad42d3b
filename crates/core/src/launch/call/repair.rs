//! Silent repairs of arguments whose meaning is clear.

use serde_json::{Map, Value};

use crate::Result;
use crate::base::error::fail;
use crate::launch::profile::names;

type Fields = Map<String, Value>;

/// The most tasks in one call.
const MAX_TASKS: usize = 1024;
const CALL_FIELDS: [&str; 11] = [
    "tasks",
    "workflowScript",
    "async",
    "fast",
    "ticketAction",
    "ticket",
    "taskId",
    "message",
    "force",
    "timeoutMs",
    "sessionAction",
];

pub fn call(arguments: Value) -> Result<Fields> {
    let mut fields = match arguments {
        Value::Object(fields) => fields,
        Value::Null => Fields::new(),
        _ => fail!(Invalid, "the arguments must be an object"),
    };
    decode(
        &mut fields,
        &["tasks", "async", "fast", "force", "timeoutMs"],
    );
    if let Some(tasks) = fields
        .get_mut("tasks")
        .filter(|tasks| tasks.is_array() || tasks.is_object())
    {
        let listed = match tasks.take() {
            Value::Array(listed) => listed,
            one => vec![one],
        };
        check_count(listed.len())?;
        // A model that fills every field also invents one blank task.
        let listed = if listed.iter().all(is_blank_task) {
            Vec::new()
        } else {
            listed
        };
        *tasks = listed
            .into_iter()
            .map(|entry| {
                if let Value::Object(fields) = entry {
                    task(fields).into()
                } else {
                    entry
                }
            })
            .collect();
    }

    let has = |fields: &Fields, key: &str| fields.get(key).is_some_and(|value| !is_blank(value));
    let is_control = has(&fields, "ticketAction") || has(&fields, "sessionAction");
    let is_batch = has(&fields, "tasks") || has(&fields, "workflowScript");
    if !is_control
        && !is_batch
        && ["prompt", "task", "resumeFrom", "agent"]
            .iter()
            .any(|key| has(&fields, key))
    {
        let (of_call, of_task): (Fields, Fields) = fields
            .into_iter()
            .partition(|(key, _)| CALL_FIELDS.contains(&key.as_str()));
        fields = of_call;
        fields.insert("tasks".into(), vec![Value::from(task(of_task))].into());
    }

    let launches = !is_control && (has(&fields, "tasks") || has(&fields, "workflowScript"));
    let waits = fields
        .get("ticketAction")
        .is_some_and(|action| action == "wait");
    fields.retain(|key, value| match key.as_str() {
        "fast" if launches && value.is_boolean() => true,
        "timeoutMs" if waits && value.is_number() => true,
        _ => !is_blank(value),
    });
    Ok(fields)
}

pub fn task(mut fields: Fields) -> Fields {
    decode(
        &mut fields,
        &[
            "deadlineMs",
            "fast",
            "completionGuard",
            "writes",
            "extensionBindings",
            "outputSchema",
            "acceptance",
        ],
    );
    // Before blanks go, because text such as "[]" or "," is a blank list.
    for (key, value) in fields
        .iter_mut()
        .filter(|(key, _)| ["tools", "fallbackModels"].contains(&key.as_str()))
    {
        let read = if key == "tools" {
            names::tools(&*value)
        } else {
            names::list(&*value)
        };
        if let Ok(names) = read {
            *value = names.into();
        }
    }
    // `false` switches these off where the agent has them on.
    let is_switch = |key: &str| ["fast", "completionGuard", "acceptance"].contains(&key);
    fields.retain(|key, value| !is_blank(value) || (is_switch(key) && value.is_boolean()));
    if !fields.contains_key("prompt")
        && let Some(prompt) = fields.shift_remove("task")
    {
        fields.insert("prompt".into(), prompt);
    }
    if let Some(glob @ Value::String(_)) = fields.get_mut("writes") {
        *glob = vec![glob.take()].into();
    }
    if let Some(context) = fields
        .get_mut("context")
        .filter(|context| *context == "fork")
    {
        *context = "with-parent-transcript".into();
    }
    fields
}

pub fn check_count(tasks: usize) -> Result<()> {
    if tasks > MAX_TASKS {
        fail!(Limit, "there are {tasks} tasks; the limit is {MAX_TASKS}");
    }
    Ok(())
}

/// Reads fields that are never text, but came as JSON in a string.
fn decode(fields: &mut Fields, keys: &[&str]) {
    for (_, value) in fields
        .iter_mut()
        .filter(|(key, _)| keys.contains(&key.as_str()))
    {
        let decoded = value
            .as_str()
            .and_then(|text| serde_json::from_str::<Value>(text).ok());
        if let Some(decoded) = decoded.filter(|decoded| !decoded.is_string()) {
            *value = decoded;
        }
    }
}

/// Whether this is what a model writes into a field that it has nothing for.
fn is_blank(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::Bool(flag) => !flag,
        Value::Number(number) => number.as_f64() == Some(0.0),
        Value::String(text) => text.trim().is_empty(),
        Value::Array(items) => items.iter().all(|item| item == ""),
        Value::Object(members) => members.is_empty(),
    }
}

fn is_blank_task(task: &Value) -> bool {
    task.as_object()
        .is_some_and(|fields| fields.len() > 1 && fields.values().all(is_blank))
}
