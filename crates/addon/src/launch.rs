//! Settings, agents, calls and launches.

use std::path::Path;

use napi::Env;
use napi_derive::napi;
use serde_json::Value as JsonValue;
use subagents_core::Code;
use subagents_core::launch::agents::{self, AgentCatalog, AgentLocations, AgentPlaces};
use subagents_core::launch::call::{self, DelegateCall, DelegateTask, WorkflowLaunch};
use subagents_core::launch::config::{self, DelegateConfig, LoadedConfig, RetryLimits};
use subagents_core::launch::inspect::{self, AgentReport};
use subagents_core::launch::preflight::{self, PreflightResult};
use subagents_core::launch::profile::{
    self, CapabilityCeiling, Launch, LaunchSchedule, ModelId, ProjectTrust, Refusal, ThinkingLevel,
    TrustVerdict,
    tools::{self, ToolTraits},
};
use subagents_core::launch::resolver::{self, LaunchHost, ParentTool, Resolution, ToolAuthority};

use crate::boundary::{Json, Promise, Result, catch_panic, spawn_promise};

/// Reads `delegate.json` from Pi's agent folder. A missing file gives the defaults; a bad value
/// costs only itself. A file that cannot be read gives `lastGood`, or the defaults, and a warning, with
/// proposals held and `mayCleanUp` off. `retry` holds where the file does not set its own.
#[napi]
pub fn load_delegate_config(
    env: &Env,
    agent_dir: String,
    last_good: Option<Json<DelegateConfig>>,
    retry: Option<Json<RetryLimits>>,
) -> Result<Promise<Json<LoadedConfig>>> {
    spawn_promise(env, move || {
        Ok(config::load(
            Path::new(&agent_dir),
            last_good.map(Json::read).transpose()?,
            retry.map(Json::read).transpose()?.unwrap_or_default(),
        )
        .into())
    })
}

/// Reads all agent files. A broken one is a warning, and the others still load.
#[napi]
pub fn discover_agents(
    env: &Env,
    places: Json<AgentPlaces>,
) -> Result<Promise<Json<AgentCatalog>>> {
    spawn_promise(env, move || Ok(agents::discover(&places.read()?).into()))
}

/// Finds the project whose agents would load, and whether there is any agent file, without reading one.
#[napi]
pub fn locate_agents(
    env: &Env,
    places: Json<AgentPlaces>,
) -> Result<Promise<Json<AgentLocations>>> {
    spawn_promise(env, move || Ok(agents::locate(&places.read()?).into()))
}

/// How each agent would fare if it were launched now, sorted by name.
#[napi]
pub fn inspect_agents(
    env: &Env,
    host: Json<LaunchHost>,
) -> Result<Promise<Json<Vec<AgentReport>>>> {
    spawn_promise(env, move || {
        Ok(inspect::inspect_agents(&host.read()?).into())
    })
}

/// The agents' names and descriptions for a model to read, in at most `budget` characters.
#[napi]
pub fn agent_roster(env: &Env, places: Json<AgentPlaces>, budget: u32) -> Result<Promise<String>> {
    spawn_promise(env, move || {
        Ok(agents::roster(
            &agents::discover(&places.read()?),
            budget as usize,
        ))
    })
}

/// Whether a child of `agent` may call `tool`, given the parent's tools and the user's `grantTools`.
#[napi]
pub fn parent_allows_tool(
    tool: String,
    agent: String,
    parent_tools: Json<Vec<ParentTool>>,
    config: Json<DelegateConfig>,
) -> Result<bool> {
    catch_panic(|| {
        let authority = ToolAuthority {
            parent_tools: Some(parent_tools.read()?),
            granted: config.read()?.granted_to(&agent),
        };
        Ok(authority.allows(&tool))
    })
}

/// Repairs and checks the `delegate` tool's arguments. Its errors start `Invalid delegate call:`.
#[napi]
pub fn parse_delegate_call(args: Json<JsonValue>) -> Result<Json<DelegateCall>> {
    catch_panic(|| {
        call::parse(
            args.read()
                .map_err(|error| error.about("Invalid delegate call"))?,
        )
        .map(Json::from)
    })
}

/// Checks the launches of one `runs.run` or `runs.all`: each is a task's fields and a `key`.
#[napi]
pub fn parse_workflow_launches(launches: Json<JsonValue>) -> Result<Json<Vec<WorkflowLaunch>>> {
    catch_panic(|| call::parse_workflow_launches(launches.read()?).map(Json::from))
}

/// Decides each task's agent, models and tools, or refuses it. It starts nothing and writes nothing.
#[napi]
pub fn resolve_launches(
    env: &Env,
    tasks: Json<Vec<DelegateTask>>,
    host: Json<LaunchHost>,
) -> Result<Promise<Json<Vec<Resolution>>>> {
    spawn_promise(env, move || {
        let host = host.read()?;
        Ok(tasks
            .read()?
            .iter()
            .map(|task| preflight::resolve(task, &host).into())
            .collect::<Vec<Resolution>>()
            .into())
    })
}

/// The native half of `resolveSubagentLaunchContract`.
#[napi(namespace = "raw")]
pub fn preflight(env: &Env, input: Json<JsonValue>) -> Result<Promise<Json<PreflightResult>>> {
    spawn_promise(env, move || Ok(preflight::preflight(input.read()?).into()))
}

/// Why a pooled session that was opened as `pooled` cannot serve `launch`, or `null` if it can.
#[napi]
pub fn check_pool_reuse(
    pooled: Json<Launch>,
    launch: Json<Launch>,
) -> Result<Json<Option<Refusal>>> {
    catch_panic(|| {
        Ok(resolver::check_pool_reuse(&pooled.read()?, &launch.read()?)
            .err()
            .into())
    })
}

/// Why `ceiling` does not allow an agent with these tools, or `null` if it does.
#[napi]
pub fn check_capability_ceiling(
    ceiling: Json<CapabilityCeiling>,
    agent: String,
    tools: Json<Vec<String>>,
    has_extensions: Option<bool>,
) -> Result<Json<Option<Refusal>>> {
    catch_panic(|| {
        Ok(profile::check_capabilities(
            &ceiling.read()?,
            &agent,
            &tools.read()?,
            has_extensions == Some(true),
        )
        .err()
        .into())
    })
}

/// The refusal of a thinking level above `ceiling`, or `null`.
#[napi]
pub fn check_thinking_ceiling(
    level: Json<ThinkingLevel>,
    ceiling: Option<Json<ThinkingLevel>>,
) -> Result<Json<Option<Refusal>>> {
    catch_panic(|| {
        Ok(
            profile::check_thinking(level.read()?, ceiling.map(Json::read).transpose()?)
                .err()
                .into(),
        )
    })
}

/// Why fast mode is refused for these models, or `null` if each matches a glob of `allowlist`.
#[napi]
pub fn check_fast_mode(
    candidates: Json<Vec<String>>,
    allowlist: Json<Vec<String>>,
) -> Result<Json<Option<Refusal>>> {
    catch_panic(|| {
        Ok(profile::check_fast(&candidates.read()?, &allowlist.read()?)
            .err()
            .into())
    })
}

/// The model that `name` means among `available`, in any case and without any thinking suffix. A bare
/// id goes to `defaultProvider` if that has it. An unavailable model throws, naming the valid ones.
#[napi]
pub fn resolve_model_name(
    name: String,
    available: Json<Vec<ModelId>>,
    default_provider: Option<String>,
) -> Result<Json<ModelId>> {
    catch_panic(|| {
        let resolved = profile::resolve_model(
            &name,
            Some(&available.read()?),
            default_provider.as_deref().as_slice(),
        );
        resolved
            .map(|(model, _)| model.into())
            .map_err(|refusal| Code::NotFound.error(refusal.message))
    })
}

/// The `model_verification_failed` error if `reported` is not a name of the model asked for, else `null`.
#[napi]
pub fn verify_model(
    expected: Json<ModelId>,
    reported: String,
    aliases: Option<Json<Vec<String>>>,
) -> Result<Option<String>> {
    catch_panic(|| {
        Ok(profile::verify_model(
            &expected.read()?,
            &reported,
            &aliases.map(Json::read).transpose()?.unwrap_or_default(),
        ))
    })
}

/// Makes launches pass over a `provider/id` for `durationMs`.
#[napi]
pub fn exclude_model(
    env: &Env,
    agent_dir: String,
    model: String,
    duration_ms: f64,
) -> Result<Promise<()>> {
    spawn_promise(env, move || {
        resolver::exclude_model(Path::new(&agent_dir), &model, duration_ms as u64)
    })
}

/// Whether a tool may change files. One that is not known to be read-only may.
#[napi]
pub fn tool_can_write(name: String) -> bool {
    tools::can_write(&name)
}

/// What the tool with this name can do to files. `claimsReadOnly` counts only for a tool that we do not know.
#[napi]
pub fn tool_traits(name: String, claims_read_only: Option<bool>) -> Result<Json<ToolTraits>> {
    catch_panic(|| Ok(ToolTraits::of(&name, claims_read_only == Some(true)).into()))
}

/// How a launch is queued, and what may be tried when it fails.
#[napi]
pub fn launch_schedule(launch: Json<Launch>) -> Result<Json<LaunchSchedule>> {
    catch_panic(|| Ok(LaunchSchedule::of(launch.read()?).into()))
}

/// Decides on the launch of a project's agent. `canAsk` is whether there is a user to ask.
#[napi]
pub fn judge_trust(
    launch: Json<Launch>,
    trust: Json<ProjectTrust>,
    can_ask: bool,
) -> Result<Json<TrustVerdict>> {
    catch_panic(|| Ok(profile::judge_trust(launch.read()?, trust.read()?, can_ask).into()))
}
