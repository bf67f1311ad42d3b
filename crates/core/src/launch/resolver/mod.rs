//! The resolver. Its checks run in the order of [`RefusalCode`].

mod authority;
mod candidates;
mod checks;
mod defaults;
mod exclusions;
mod host;
mod pool;
mod toolset;

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

pub use authority::{ParentTool, ToolAuthority};
pub use exclusions::exclude_model;
pub use host::LaunchHost;
pub use pool::check_pool_reuse;

use self::candidates::Candidates;
use self::checks::{check_commands, check_mode, check_restrictions_readable, choose_workspace};
use self::defaults::Profile;
use self::toolset::ToolRequest;
use crate::base::json::{self, apply, record};
use crate::base::path;
use crate::coordination::scope::WriteScope;
use crate::digest;
use crate::launch::call::DelegateTask;
use crate::launch::profile::{
    AcceptancePlan, AcceptanceRequest, AgentOverride, Launch, ModelCandidate, Refusal, RefusalCode,
    Ruling, SystemPromptMode, TaskLimits, WorkspaceKind, check_capabilities, check_fast,
    permissions, refuse, tools,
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
        choose_workspace(task, &profile)?,
        task.writes
            .clone()
            .or(earlier.as_ref().and_then(|run| run.writes.clone())),
    );
    check_mode(task, &profile, workspace)?;
    // A task cannot waive a review that its agent or the user asks for.
    let wants_review =
        host.config.workspaces.review || [task.review, profile.review].contains(&Some(true));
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
    check_restrictions_readable(&profile.agent.name, host)?;
    if let Some(ceiling) = &host.config.capability_ceiling {
        ceiling.check_agent(&profile.agent.name)?;
    }

    let settings = AgentOverride {
        model: task.model.clone(),
        fallback_models: task.fallback_models.clone(),
        thinking: task.thinking,
        tools: task.tools.clone(),
        fast: task.fast.or(host.fast),
        completion_guard: task.completion_guard,
        ..AgentOverride::default()
    }
    .or(profile.settings.clone());
    let is_external = profile.runner.is_some();
    let mut notices = Vec::new();
    let Candidates {
        models: model_candidates,
        inherited,
    } = if is_external {
        Candidates {
            inherited: settings.model.is_none(),
            ..Candidates::default()
        }
    } else {
        candidates::decide(
            task,
            &settings,
            profile.default_thinking,
            host,
            &mut notices,
        )?
    };
    let model_inherited = task.model.is_none()
        && earlier
            .as_ref()
            .map_or(inherited, |run| run.model_inherited);

    let authority = host.authority(&profile.agent.name);
    let completion_guard = settings.completion_guard == Some(true);
    let (tools, can_write) = equip(
        task,
        &profile,
        &settings,
        &model_candidates,
        host,
        &mut notices,
    )?;

    let acceptance = AcceptancePlan::decide(
        asked,
        profile.acceptance,
        can_write,
        &host.config.acceptance.verify,
    )
    .map_err(unsupported)?;
    check_commands(
        &profile.agent.name,
        is_external,
        acceptance.as_ref(),
        &authority,
    )?;
    let limits = limits(&settings);
    if is_external && limits.is_some() {
        refuse!(
            UnsupportedMode,
            "The agent '{0}' is an external runner, whose turns, tokens and cost cannot be counted. The user can lift maxTurns, maxTokens and maxCost by setting them to 0 under agentOverrides.{0} in delegate.json",
            profile.agent.name
        );
    }
    // A task that is set up to change files is a writer, whatever its agent usually is.
    let means_to_write = completion_guard
        || writes.is_some()
        || workspace == WorkspaceKind::Isolated
        || tools
            .iter()
            .any(|tool| tools::FILE_WRITERS.contains(&tool.as_str()));
    let read_only = settings
        .read_only
        .filter(|read_only| *read_only && !means_to_write);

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
        context: task
            .context
            .or(profile.context.filter(|_| !is_external))
            .unwrap_or_default(),
        system_prompt_mode: if system_prompt.is_some() && profile.rules.append_prompt != Some(true)
        {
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
        review: (workspace == WorkspaceKind::Isolated && wants_review).then_some(true),
        writes,
        session_id: task.session_id.clone(),
        resume_from: task.resume_from.clone(),
        deadline_ms: task.deadline_ms.or(profile.deadline_ms),
        completion_guard,
        output_schema: task.output_schema.clone().or(profile.output_schema),
        acceptance,
        read_only,
        limits,
        rules: profile.rules.if_any(),
        notices: Some(notices).filter(|notices| !notices.is_empty()),
        runner: profile.runner,
        launch_contract_digest: String::new(),
    };
    launch.launch_contract_digest = contract_digest(&launch).map_err(unsupported)?;
    Ok(launch)
}

/// The child's tools within the parent's and the ceiling, and whether it can change files.
fn equip(
    task: &DelegateTask,
    profile: &Profile,
    settings: &AgentOverride,
    models: &[ModelCandidate],
    host: &LaunchHost,
    notices: &mut Vec<String>,
) -> Ruling<(Vec<String>, bool)> {
    let agent = &profile.agent.name;
    let has_extensions =
        !profile.extensions.is_empty() || models.iter().any(|model| !model.extensions.is_empty());
    let is_fast = settings.fast == Some(true);
    let must_write = settings.completion_guard == Some(true);
    let only_reads = profile.rules.only_reads == Some(true);
    // Without a free shell, an agent needs the search tools to find anything.
    let lacks_shell = permissions::restricts(profile.rules.permission_lists(), "bash");
    let default_tools = [match (only_reads, lacks_shell) {
        (true, _) => "ro",
        (_, true) => "all",
        _ => "*",
    }
    .to_owned()];
    let request = ToolRequest {
        agent,
        selectors: settings.tools.as_deref().unwrap_or(&default_tools),
        from_task: task.tools.is_some(),
        rules: &profile.rules,
        has_extensions,
        must_write,
    };
    let (tools, powers) = if profile.runner.is_some() {
        // A program can do all that a shell can.
        (Vec::new(), vec!["bash".to_owned()])
    } else {
        let tools = toolset::decide(&request, &host.authority(agent), notices)?;
        (tools.clone(), tools)
    };
    if let Some(ceiling) = &host.config.capability_ceiling {
        let borrows_tools = !tools
            .iter()
            .all(|tool| tools::is_native(tool) || tools::asks_parent(tool));
        check_capabilities(
            ceiling,
            agent,
            &powers,
            has_extensions || is_fast || borrows_tools,
        )?;
    }
    if is_fast {
        let names = Vec::from_iter(models.iter().map(ModelCandidate::name));
        check_fast(&names, &host.config.fast_models)?;
    }
    let can_write = powers.iter().any(|tool| tools::can_write(tool));
    if must_write && !can_write {
        refuse!(
            DeniedRequiredTool,
            "completionGuard needs the task to change files, but it has no tool that can write. Give it one, or set completionGuard to false"
        );
    }
    Ok((tools, can_write))
}

/// The limits that are set. Zero lifts a limit that would otherwise apply by default.
fn limits(settings: &AgentOverride) -> Option<TaskLimits> {
    let limits = TaskLimits {
        max_turns: settings.max_turns.filter(|limit| *limit > 0),
        max_tokens: settings.max_tokens.filter(|limit| *limit > 0),
        max_cost: settings.max_cost.filter(|limit| *limit > 0.0),
    };
    (limits != TaskLimits::default()).then_some(limits)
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

fn canonical_bindings(bindings: &Value) -> Ruling<Value> {
    let canonical = digest::canonical_bindings(json::text(bindings).as_bytes())
        .and_then(|text| json::parse(&text));
    canonical.map_err(|error| RefusalCode::InvalidExtensionBindings.because(error))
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
