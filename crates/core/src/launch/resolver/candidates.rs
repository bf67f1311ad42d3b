//! Deciding the models that a launch may use.

use std::path::Path;

use super::exclusions;
use super::host::LaunchHost;
use crate::launch::call::DelegateTask;
use crate::launch::config::find;
use crate::launch::profile::{
    AgentOverride, ModelCandidate, ModelId, Ruling, ThinkingLevel, check_thinking, refuse,
    resolve_family, resolve_model, split_thinking,
};

/// The model of a launch and then its fallbacks.
#[derive(Default)]
pub struct Candidates {
    pub models: Vec<ModelCandidate>,
    /// Whether the first is the parent's, because nothing names a model that is available.
    pub inherited: bool,
}

type NamedModel = (ModelId, Option<ThinkingLevel>);

/// Each model once, and each within the thinking ceiling. `notices` gets the names that were passed over.
pub fn decide(
    task: &DelegateTask,
    settings: &AgentOverride,
    default_thinking: ThinkingLevel,
    host: &LaunchHost,
    notices: &mut Vec<String>,
) -> Ruling<Candidates> {
    let config = &host.config;
    let (named, inherited) = named_models(task, settings, host, notices)?;
    let excluded = exclusions::excluded_models(Path::new(&host.agent_dir));
    let mut models: Vec<ModelCandidate> = Vec::new();
    for (model, suffix) in named {
        let (name, thinking) = (
            model.name(),
            settings.thinking.or(suffix).unwrap_or(default_thinking),
        );
        check_thinking(thinking, config.max_thinking)?;
        if models.iter().all(|known| known.name() != name) {
            models.push(ModelCandidate {
                thinking,
                extensions: find(&config.provider_extensions, &model.provider)
                    .cloned()
                    .unwrap_or_default(),
                concurrency: config.concurrency.of(&model.provider, &name).get(),
                excluded: config.model_exclusion_ms > 0 && excluded.contains(&name.to_lowercase()),
                provider: model.provider,
                id: model.id,
            });
        }
    }
    match models.first() {
        None => check_thinking(
            settings.thinking.unwrap_or(default_thinking),
            config.max_thinking,
        )?,
        Some(model) if model.excluded && task.model.is_some() => refuse!(
            UnavailableModel,
            "Model '{}' is excluded, because it failed lately. Name another, or delete {}",
            model.name(),
            exclusions::file(Path::new(&host.agent_dir)).display()
        ),
        Some(_) => {}
    }
    Ok(Candidates { models, inherited })
}

/// The models that the settings name, and whether the parent's stands first.
///
/// A task that names an unavailable model is refused. An agent's file may have been written for
/// another account, so it moves on to its next model, and from a bare name to the parent's. A name
/// with a provider never gives way to the parent's, since the provider may have been chosen for privacy.
fn named_models(
    task: &DelegateTask,
    settings: &AgentOverride,
    host: &LaunchHost,
    notices: &mut Vec<String>,
) -> Ruling<(Vec<NamedModel>, bool)> {
    let listed = settings
        .model
        .iter()
        .flat_map(|models| models.split(','))
        .map(|name| (name, task.model.is_some()));
    let fallbacks = settings
        .fallback_models
        .iter()
        .flatten()
        .map(|name| (name.as_str(), task.fallback_models.is_some()));
    let (mut found, mut missing) = (Vec::new(), Vec::new());
    for (name, from_task) in listed
        .chain(fallbacks)
        .filter(|(name, _)| !name.trim().is_empty())
    {
        match find_model(name.trim(), from_task, host, notices) {
            Ok(model) => found.push(model),
            Err(refusal) if from_task || is_ambiguous(name.trim(), host) => return Err(refusal),
            Err(refusal) => missing.push((name.trim(), refusal)),
        }
    }
    let inherited = settings.model.is_none() || found.is_empty();
    if let Some((_, refusal)) = missing
        .iter()
        .find(|(name, _)| name.contains('/'))
        .filter(|_| inherited && settings.model.is_some())
    {
        return Err(refusal.clone());
    }
    if inherited {
        let suffix = settings
            .model
            .as_deref()
            .and_then(|name| split_thinking(name).1);
        found.splice(..0, host.parent_model.clone().map(|model| (model, suffix)));
    }
    if !missing.is_empty() {
        let names = Vec::from_iter(missing.iter().map(|(name, _)| *name)).join(", ");
        let instead = if inherited {
            "the parent's model".to_owned()
        } else {
            found[0].0.name()
        };
        notices.push(format!(
            "No available model matches {names}, so it runs on {instead}."
        ));
    }
    Ok((found, inherited))
}

/// Whether `name` is the id of an available model, and so failed only for want of a provider.
fn is_ambiguous(name: &str, host: &LaunchHost) -> bool {
    host.available_models
        .iter()
        .flatten()
        .any(|model| model.id.eq_ignore_ascii_case(split_thinking(name).0))
}

fn find_model(
    name: &str,
    from_task: bool,
    host: &LaunchHost,
    notices: &mut Vec<String>,
) -> Ruling<NamedModel> {
    let parent = host.parent_model.as_ref();
    let providers = host
        .config
        .default_provider
        .iter()
        .chain(parent.map(|model| &model.provider));
    let providers = Vec::from_iter(providers.map(String::as_str));
    resolve_model(name, host.available_models.as_deref(), &providers).or_else(|refusal| {
        let (family, thinking) = split_thinking(name);
        let available = host
            .available_models
            .as_deref()
            .filter(|_| !is_ambiguous(name, host))
            .unwrap_or_default();
        if let Some(model) = resolve_family(family, available, &providers, parent, false) {
            return Ok((model.clone(), thinking));
        }
        let newest = resolve_family(family, available, &providers, parent, true)
            .filter(|_| !from_task)
            .ok_or(refusal)?;
        notices.push(format!(
            "The model {family} is not available, so {} takes its place.",
            newest.name()
        ));
        Ok((newest.clone(), thinking))
    })
}
