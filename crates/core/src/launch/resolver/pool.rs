//! When a pooled session may serve another task.

use crate::launch::profile::{Launch, ModelCandidate, Ruling, refuse};

/// Refuses to continue a pooled session that was opened as `pooled` with a launch that it cannot serve.
pub fn check_pool_reuse(pooled: &Launch, launch: &Launch) -> Ruling<()> {
    let model = |launch: &Launch| launch.model_candidates.first().map(ModelCandidate::name);
    let thinking = |launch: &Launch| launch.model_candidates.first().map(|model| model.thinking);
    let tools = |launch: &Launch| std::collections::BTreeSet::from_iter(launch.tools.clone());
    let differences = [
        ("cwd", pooled.cwd != launch.cwd),
        ("thinking", thinking(pooled) != thinking(launch)),
        ("tools", tools(pooled) != tools(launch)),
        (
            "model",
            !launch.model_inherited && model(pooled) != model(launch),
        ),
        (
            "systemPrompt",
            launch.system_prompt.is_some() && pooled.system_prompt != launch.system_prompt,
        ),
        ("extensions", pooled.extensions != launch.extensions),
        (
            "extensionBindings",
            pooled.extension_bindings != launch.extension_bindings,
        ),
        (
            "agent",
            pooled.rules != launch.rules && launch.rules.is_some(),
        ),
        ("outputSchema", pooled.output_schema != launch.output_schema),
        ("resumeFrom", launch.resume_from.is_some()),
    ];
    let differing: Vec<&str> = differences
        .iter()
        .filter(|(_, differs)| *differs)
        .map(|(field, _)| *field)
        .collect();
    if !differing.is_empty() {
        let id = launch.session_id.as_deref().unwrap_or_default();
        refuse!(
            UnsupportedMode,
            "Session '{id}' is open with other settings for: {}. Repeat them, or close it first",
            differing.join(", ")
        );
    }
    Ok(())
}
