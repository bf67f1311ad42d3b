//! The `structured_output` tool, through which a child returns a value that meets the caller's schema.

use serde_json::{Value, json};

use crate::launch::profile::AcceptancePlan;

const DEFINITIONS: [&str; 2] = ["$defs", "definitions"];

/// The tool's parameters: `value` with the caller's schema, and beside it any acceptance report, so
/// that a strict schema need not know of the report.
pub fn structured_output_parameters(
    mut schema: Value,
    acceptance: Option<&AcceptancePlan>,
) -> Value {
    // An `$id` that nothing refers to would only keep the definitions from moving.
    let is_unused = |id: &str| schema.to_string().matches(id).count() == 1;
    if schema["$id"].as_str().is_some_and(is_unused) {
        schema
            .as_object_mut()
            .map(|members| members.shift_remove("$id"));
    }
    rebase(&mut schema);
    // Some providers resolve references only to definitions at the root of a tool's parameters.
    let movable = schema
        .as_object_mut()
        .filter(|members| !members.contains_key("$id"));
    let definitions =
        movable.map(|members| DEFINITIONS.map(|keyword| members.shift_remove_entry(keyword)));
    let mut parameters = json!({ "type": "object", "properties": { "value": schema }, "required": ["value"], "additionalProperties": false });
    for (keyword, named) in definitions.into_iter().flatten().flatten() {
        parameters[keyword] = named;
    }
    if let Some(plan) = acceptance.filter(|plan| plan.report != Some(false)) {
        let strings = json!({ "type": "array", "items": { "type": "string" } });
        let members = json!({
            "changedFiles": strings, "testsAddedOrUpdated": strings, "commandsRun": { "type": "array", "items": {} },
            "residualRisks": strings, "noStagedFiles": { "type": "boolean" },
        });
        parameters["properties"]["acceptanceReport"] =
            json!({ "type": "object", "properties": members });
        if plan.report == Some(true) {
            parameters["required"] = json!(["value", "acceptanceReport"]);
        }
    }
    parameters
}

/// Points a schema's references to its own parts at their new place.
fn rebase(schema: &mut Value) {
    let members = match schema {
        Value::Array(schemas) => return schemas.iter_mut().for_each(rebase),
        // References under an `$id` are relative to it, wherever it moves.
        Value::Object(members) if !members.get("$id").is_some_and(Value::is_string) => members,
        _ => return,
    };
    for (keyword, value) in members {
        match (keyword.as_str(), value) {
            ("$ref", Value::String(target))
                if DEFINITIONS
                    .iter()
                    .any(|keyword| target.starts_with(&format!("#/{keyword}/"))) => {}
            ("$ref", Value::String(target)) if target == "#" || target.starts_with("#/") => {
                target.insert_str(1, "/properties/value")
            }
            ("const" | "enum" | "default" | "examples", _) => {}
            (
                "properties" | "patternProperties" | "dependentSchemas" | "$defs" | "definitions",
                Value::Object(named),
            ) => {
                named.values_mut().for_each(rebase);
            }
            (_, value) => rebase(value),
        }
    }
}
