//! The resolver. Its checks run in the order of [`RefusalCode`].

mod defaults;
mod exclusions;
mod host;
mod pool;

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

pub use exclusions::exclude_model;
pub use host::LaunchHost;
pub use pool::check_pool_reuse;

use self::defaults::Profile;
use crate::base::json::{self, apply, record};
use crate::base::path;
use crate::coordination::scope::WriteScope;
use crate::digest;
use crate::launch::call::DelegateTask;
use crate::launch::config::find;
use crate::launch::profile::tools::{self, expand_tools};
use crate::launch::profile::{
    AcceptancePlan, AcceptanceRequest, AgentOverride, ContextMode, Launch, ModelCandidate, Refusal,
    RefusalCode, Ruling, SystemPromptMode, ThinkingLevel, WorkspaceKind, check_capabilities,
    check_fast, check_thinking, refuse, resolve_model,
};

const CONTINUE: &str = "Continue the task from where you stopped. Check the state of the files first: the work was cut off.";

/// A task's launch, or why it has none.
#[apply(record)]
pub struct Resolution {
    /// The launch.
    pub launch: Option<Launch>,
    /// Why there is none.
    pub refusal: Option<Refusal>,
}

impl From<Ruling<Launch>> for Resolution {
    fn from(ruling: Ruling<Launch>) -> Self {
        Self {
            refusal: ruling.as_ref().err().cloned(),
            launch: ruling.ok(),
        }
    }
}

/// Reads the launch that wrote a transcript, given Pi's agent folder and the transcript's path.
pub type StoredLaunch = fn(&Path, &Path) -> crate::Result<Option<Launch>>;

/// Decides everything about a task, or refuses it. It starts nothing and writes nothing.
pub fn resolve(
    task: &DelegateTask,
    host: &LaunchHost,
    stored_launch: StoredLaunch,
) -> Ruling<Launch> {
    let earlier = task
        .resume_from
        .as_deref()
        .map(|transcript| earlier_run(transcript, task, host, stored_launch))
        .transpose()?
        .flatten();
    let cwd = resolve_cwd(
        task.cwd
            .as_deref()
            .or(earlier.as_ref().map(|run| run.cwd.as_str())),
        host,
    )?;
    let profile = match &earlier {
        Some(run)
            if task
                .agent
                .as_ref()
                .is_none_or(|agent| *agent == run.agent.name) =>
        {
            Profile::of_run(run.clone())
        }
        _ => Profile::of_agent(task.agent.as_deref(), host)?,
    };
    let (workspace, writes) = (
        task.workspace.or(profile.workspace).unwrap_or_default(),
        task.writes
            .clone()
            .or(earlier.as_ref().and_then(|run| run.writes.clone())),
    );
    check_mode(task, &profile, workspace)?;
    let unsupported = |error: crate::Error| RefusalCode::UnsupportedMode.because(error);
    writes
        .as_deref()
        .map(|globs| WriteScope::new(&cwd, globs))
        .transpose()
        .map_err(unsupported)?;
    let asked = task
        .acceptance
        .clone()
        .map(AcceptanceRequest::read_from_task)
        .transpose()
        .map_err(unsupported)?;
    let bindings = task.extension_bindings.as_ref().or(earlier
        .as_ref()
        .and_then(|run| run.extension_bindings.as_ref()));
    let extension_bindings = bindings.map(canonical_bindings).transpose()?;
    let ceiling = host.config.capability_ceiling.clone().unwrap_or_default();
    ceiling.check_agent(&profile.agent.name)?;

    let settings = AgentOverride {
        model: task.model.clone(),
        fallback_models: task.fallback_models.clone(),
        thinking: task.thinking,
        tools: task.tools.clone(),
        fast: task.fast.or(host.fast),
        completion_guard: task.completion_guard,
    }
    .or(profile.settings.clone());
    let is_external = profile.runner.is_some();
    let model_inherited = task.model.is_none()
        && earlier
            .as_ref()
            .map_or(settings.model.is_none(), |run| run.model_inherited);
    let model_candidates = if is_external {
        Vec::new()
    } else {
        candidates(&settings, profile.default_thinking, host)?
    };
    check_exclusions(&model_candidates, task.model.is_some(), host)?;

    let tools = if is_external {
        Vec::new()
    } else {
        expand_tools(settings.tools.as_deref().unwrap_or(&["*".into()]))
    };
    let has_extensions = !profile.extensions.is_empty()
        || model_candidates
            .iter()
            .any(|model| !model.extensions.is_empty());
    let is_fast = settings.fast == Some(true);
    tools::check_known(&tools, has_extensions)?;
    // A program can do all that a shell can.
    let powers = if is_external {
        vec!["bash".to_owned()]
    } else {
        tools.clone()
    };
    check_capabilities(
        &ceiling,
        &profile.agent.name,
        &powers,
        has_extensions || is_fast,
    )?;
    if is_fast {
        check_fast(
            &model_candidates
                .iter()
                .map(ModelCandidate::name)
                .collect::<Vec<_>>(),
            &host.config.fast_models,
        )?;
    }
    let (can_write, completion_guard) = (
        powers.iter().any(|tool| tools::can_write(tool)),
        settings.completion_guard == Some(true),
    );
    if completion_guard && !can_write {
        refuse!(
            DeniedRequiredTool,
            "completionGuard needs the task to change files, but it has no tool that can write. Give it one, or set completionGuard to false"
        );
    }

    let prompt = task.prompt.clone().unwrap_or_else(|| {
        if task.resume_from.is_some() {
            CONTINUE.into()
        } else {
            String::new()
        }
    });
    let system_prompt = task.system_prompt.clone().or(profile.system_prompt);
    let mut launch = Launch {
        id: task.id.clone(),
        agent: profile.agent,
        task: earlier.map_or_else(|| prompt.clone(), |run| run.task),
        prompt,
        cwd: path::text(&cwd),
        context: task.context.unwrap_or_default(),
        system_prompt_mode: if system_prompt.is_some() {
            SystemPromptMode::Replace
        } else {
            SystemPromptMode::Append
        },
        system_prompt,
        model_candidates,
        model_inherited,
        tools,
        can_write,
        extensions: profile
            .extensions
            .iter()
            .map(|file| path::text(&expand_home(file, host)))
            .collect(),
        extension_bindings,
        fast: settings.fast,
        workspace,
        writes,
        session_id: task.session_id.clone(),
        resume_from: task.resume_from.clone(),
        deadline_ms: task.deadline_ms,
        completion_guard,
        output_schema: task.output_schema.clone().or(profile.output_schema),
        acceptance: AcceptancePlan::decide(
            asked,
            profile.acceptance,
            can_write,
            &host.config.acceptance.verify,
        )
        .map_err(unsupported)?,
        runner: profile.runner,
        launch_contract_digest: String::new(),
    };
    launch.launch_contract_digest = contract_digest(&launch).map_err(unsupported)?;
    Ok(launch)
}

/// The launch that wrote `transcript`, if it was one of ours.
fn earlier_run(
    transcript: &str,
    task: &DelegateTask,
    host: &LaunchHost,
    stored_launch: StoredLaunch,
) -> Ruling<Option<Launch>> {
    let file = Path::new(transcript);
    if !file.is_absolute()
        || file
            .extension()
            .is_none_or(|extension| extension != "jsonl")
    {
        refuse!(
            UnsupportedMode,
            "resumeFrom must be the absolute path of a .jsonl transcript, not '{transcript}'"
        );
    }
    if !file
        .metadata()
        .is_ok_and(|found| found.is_file() && found.len() > 0)
    {
        refuse!(
            UnsupportedMode,
            "resumeFrom: there is no transcript at {transcript}"
        );
    }
    if task.extension_bindings.is_some() {
        refuse!(
            InvalidExtensionBindings,
            "extensionBindings cannot go with resumeFrom: a resumed run keeps its own"
        );
    }
    stored_launch(Path::new(&host.agent_dir), file)
        .map_err(|error| RefusalCode::InvalidRecoveryDescriptor.because(error))
}

fn expand_home(name: &str, host: &LaunchHost) -> PathBuf {
    Path::new(name)
        .strip_prefix("~")
        .map_or_else(|_| name.into(), |rest| Path::new(&host.home_dir).join(rest))
}

fn resolve_cwd(cwd: Option<&str>, host: &LaunchHost) -> Ruling<PathBuf> {
    let folder = Path::new(&host.cwd).join(expand_home(cwd.unwrap_or("."), host));
    match dunce::canonicalize(&folder) {
        Ok(real) if real.is_dir() => Ok(real),
        Ok(_) => refuse!(InvalidCwd, "cwd {} is not a folder", folder.display()),
        Err(error) => refuse!(
            InvalidCwd,
            "cwd {} cannot be used: {error}",
            folder.display()
        ),
    }
}

fn check_mode(task: &DelegateTask, profile: &Profile, workspace: WorkspaceKind) -> Ruling<()> {
    if workspace != WorkspaceKind::Shared
        && (task.session_id.is_some() || task.resume_from.is_some())
    {
        refuse!(
            UnsupportedMode,
            "A {} workspace lasts for one task, so it cannot go with sessionId or resumeFrom",
            json::name(workspace)
        );
    }
    let needs_pi = [
        (
            "model",
            task.model.is_some() || task.fallback_models.is_some(),
        ),
        ("thinking", task.thinking.is_some()),
        ("tools", task.tools.is_some()),
        ("extensionBindings", task.extension_bindings.is_some()),
        ("extensions", !profile.extensions.is_empty()),
        (
            "outputSchema",
            task.output_schema.is_some() || profile.output_schema.is_some(),
        ),
        (
            "acceptance",
            task.acceptance
                .as_ref()
                .is_some_and(|level| level != false && level != "none")
                || profile.acceptance.is_some(),
        ),
        (
            "context",
            task.context == Some(ContextMode::WithParentTranscript),
        ),
        ("sessionId", task.session_id.is_some()),
        ("resumeFrom", task.resume_from.is_some()),
    ];
    let given: Vec<&str> = needs_pi
        .iter()
        .filter(|(_, given)| *given)
        .map(|(field, _)| *field)
        .collect();
    if profile.runner.is_some() && !given.is_empty() {
        refuse!(
            UnsupportedMode,
            "The agent '{}' is an external runner, which does not support: {}",
            profile.agent.name,
            given.join(", ")
        );
    }
    Ok(())
}

fn canonical_bindings(bindings: &Value) -> Ruling<Value> {
    let canonical = digest::canonical_bindings(json::text(bindings).as_bytes())
        .and_then(|text| json::parse(&text));
    canonical.map_err(|error| RefusalCode::InvalidExtensionBindings.because(error))
}

/// The model and then its fallbacks, each once, each within the thinking ceiling.
fn candidates(
    settings: &AgentOverride,
    default_thinking: ThinkingLevel,
    host: &LaunchHost,
) -> Ruling<Vec<ModelCandidate>> {
    let config = &host.config;
    let providers: Vec<&str> = config
        .default_provider
        .iter()
        .chain(host.parent_model.iter().map(|model| &model.provider))
        .map(String::as_str)
        .collect();
    let inherited = host
        .parent_model
        .clone()
        .filter(|_| settings.model.is_none())
        .map(|model| Ok((model, None)));
    let named = settings
        .model
        .iter()
        .chain(settings.fallback_models.iter().flatten());
    let excluded = exclusions::excluded_models(Path::new(&host.agent_dir));

    let mut candidates: Vec<ModelCandidate> = Vec::new();
    for found in inherited
        .into_iter()
        .chain(named.map(|name| resolve_model(name, host.available_models.as_deref(), &providers)))
    {
        let (model, suffix) = found?;
        let (name, thinking) = (
            model.name(),
            settings.thinking.or(suffix).unwrap_or(default_thinking),
        );
        check_thinking(thinking, config.max_thinking)?;
        if candidates.iter().all(|known| known.name() != name) {
            candidates.push(ModelCandidate {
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
    if candidates.is_empty() {
        check_thinking(
            settings.thinking.unwrap_or(default_thinking),
            config.max_thinking,
        )?;
    }
    Ok(candidates)
}

fn check_exclusions(
    candidates: &[ModelCandidate],
    is_explicit: bool,
    host: &LaunchHost,
) -> Ruling<()> {
    match candidates.first() {
        Some(model) if is_explicit && model.excluded => {
            let file = exclusions::file(Path::new(&host.agent_dir));
            refuse!(
                UnavailableModel,
                "Model '{}' is excluded, because it failed lately. Name another, or delete {}",
                model.name(),
                file.display()
            )
        }
        _ => Ok(()),
    }
}

/// Binds what the child is given. Exclusions are left out, so that all attempts share one digest.
fn contract_digest(launch: &Launch) -> crate::Result<String> {
    let models = &launch.model_candidates;
    let mut binding = json!({
        "version": 2,
        "definitionDigest": launch.agent.definition_digest,
        "taskDigest": digest::of_string(launch.task.as_bytes()),
        "modelCandidates": models.iter().map(|model| format!("{}:{}", model.name(), json::name(model.thinking))).collect::<Vec<_>>(),
        "fast": launch.fast,
        "systemPromptDigest": launch.system_prompt.as_ref().map(|prompt| digest::of_string(prompt.as_bytes())),
        "systemPromptMode": launch.system_prompt_mode,
        "tools": std::collections::BTreeSet::from_iter(&launch.tools),
        "extensions": launch.extensions.iter().chain(models.iter().flat_map(|model| &model.extensions)).collect::<Vec<_>>(),
        "structuredOutputSchema": launch.output_schema,
        "extensionBindings": launch.extension_bindings,
    });
    if let Value::Object(members) = &mut binding {
        members.retain(|_, value| !value.is_null());
    }
    digest::of_record(&binding)
}
