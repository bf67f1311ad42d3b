//! Resolving a launch without starting it. The tool and outside programs both come through
//! [`resolve`], so the digest that preflight promises is the one that the result carries.

use std::path::Path;

use serde::Deserialize;
use serde_json::{Map, Value};

use crate::base::json::{self, apply, kebab_choice, record};
use crate::digest;
use crate::launch::agents::{self, AgentPlaces, AgentScope};
use crate::launch::call::{self, DelegateTask};
use crate::launch::profile::{
    AgentIdentity, CapabilityCeiling, ContextMode, Launch, ModelCandidate, ModelId, Refusal,
    RefusalCode, Ruling, SystemPromptMode, TaskLimits, ThinkingLevel, WorkspaceKind,
};
use crate::launch::resolver::{self, LaunchHost, ParentTool};
use crate::launch::{config, run};

/// What the caller says of the parent.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Surroundings {
    parent_cwd: String,
    agent_dir: String,
    home_dir: String,
    project_trusted: Option<bool>,
    agent_scope: Option<AgentScope>,
    parent_model: Option<ModelId>,
    parent_thinking: Option<ThinkingLevel>,
    parent_tools: Option<Vec<String>>,
    parent_tool_details: Option<Vec<ParentTool>>,
    available_models: Option<Vec<ModelId>>,
    preferred_provider: Option<String>,
    thinking_ceiling: Option<ThinkingLevel>,
    inherited_thinking_ceiling: Option<ThinkingLevel>,
    capability_ceiling: Option<CapabilityCeiling>,
    inherited_capability_ceiling: Option<CapabilityCeiling>,
    run_id: Option<String>,
    /// Everything else is the task.
    #[serde(flatten)]
    task: Map<String, Value>,
}

/// How much a diagnostic matters. `host-required` means that only a running Pi can check it.
#[apply(kebab_choice)]
#[allow(missing_docs)]
pub enum DiagnosticSeverity {
    Error,
    Warning,
    HostRequired,
}

/// A remark on a launch.
#[apply(record)]
#[allow(missing_docs)]
pub struct LaunchDiagnostic {
    pub code: String,
    pub severity: DiagnosticSeverity,
    pub message: String,
}

/// The folders of a launch.
#[apply(record)]
#[allow(missing_docs)]
pub struct LaunchRoots {
    pub cwd: String,
}

/// What a launch would run with. `docs/launch-contracts.md` describes each field.
#[apply(record)]
#[allow(missing_docs)]
pub struct LaunchContract {
    pub version: u32,
    pub run_id: String,
    pub agent: AgentIdentity,
    pub context: ContextMode,
    pub model: Option<String>,
    pub model_candidates: Vec<String>,
    pub thinking: Option<ThinkingLevel>,
    pub thinking_ceiling: Option<ThinkingLevel>,
    pub fast: Option<bool>,
    pub system_prompt_mode: SystemPromptMode,
    pub inherit_project_context: bool,
    pub inherit_global_context: bool,
    pub tools: Vec<String>,
    pub extensions: Vec<String>,
    pub workspace: WorkspaceKind,
    pub completion_guard: bool,
    pub read_only: Option<bool>,
    pub limits: Option<TaskLimits>,
    pub roots: LaunchRoots,
    pub diagnostics: Vec<LaunchDiagnostic>,
    pub launch_contract_digest: String,
    /// The digest of all the other fields.
    pub digest: Option<String>,
}

/// A contract, or the reason that there is none.
#[derive(Debug, serde::Serialize, ts_rs::TS)]
#[serde(untagged)]
#[allow(missing_docs)]
pub enum PreflightResult {
    Resolved {
        #[ts(type = "true")]
        ok: bool,
        contract: Box<LaunchContract>,
    },
    Refused {
        #[ts(type = "false")]
        ok: bool,
        code: RefusalCode,
        message: String,
        diagnostics: Vec<LaunchDiagnostic>,
    },
}

/// Decides everything about a task, or refuses it. A resumed task keeps the contract of its stored run.
pub fn resolve(task: &DelegateTask, host: &LaunchHost) -> Ruling<Launch> {
    resolver::resolve(task, host, |agent_dir, transcript| {
        Ok(run::descriptor_of(agent_dir, transcript)?.map(|descriptor| descriptor.launch))
    })
}

/// Resolves a task's fields, mixed with those of its surroundings, as the tool would.
pub fn preflight(input: Value) -> PreflightResult {
    let mut diagnostics = Vec::new();
    match contract(input, &mut diagnostics) {
        Ok(contract) => PreflightResult::Resolved {
            ok: true,
            contract: Box::new(contract),
        },
        Err(Refusal { code, message }) => {
            diagnostics.push(LaunchDiagnostic {
                code: json::name(code),
                severity: DiagnosticSeverity::Error,
                message: message.clone(),
            });
            PreflightResult::Refused {
                ok: false,
                code,
                message,
                diagnostics,
            }
        }
    }
}

fn contract(input: Value, diagnostics: &mut Vec<LaunchDiagnostic>) -> Ruling<LaunchContract> {
    let unsupported = |error: crate::Error| RefusalCode::UnsupportedMode.because(error);
    let given: Surroundings = json::convert(input).map_err(unsupported)?;
    let task = call::parse_task(given.task).map_err(unsupported)?;
    let config::LoadedConfig {
        mut config,
        warnings,
    } = config::load(
        Path::new(&given.agent_dir),
        None,
        config::RetryLimits::default(),
    );
    let catalog = agents::discover(&AgentPlaces {
        cwd: given.parent_cwd.clone(),
        agent_dir: given.agent_dir.clone(),
        home_dir: given.home_dir.clone(),
        project_trusted: given.project_trusted.unwrap_or(true),
        agent_scope: given.agent_scope,
    });
    let mut note = |code: &str, severity, message: &str| {
        diagnostics.push(LaunchDiagnostic {
            code: code.into(),
            severity,
            message: message.into(),
        })
    };
    warnings
        .iter()
        .for_each(|warning| note("invalid_config", DiagnosticSeverity::Warning, warning));
    catalog
        .warnings
        .iter()
        .for_each(|warning| note("invalid_agent_file", DiagnosticSeverity::Warning, warning));
    if given.available_models.is_none() {
        note(
            "host_required",
            DiagnosticSeverity::HostRequired,
            "Without availableModels, models are not checked.",
        );
    }

    config.default_provider = config.default_provider.or(given.preferred_provider);
    config.max_thinking = [
        config.max_thinking,
        given.thinking_ceiling,
        given.inherited_thinking_ceiling,
    ]
    .into_iter()
    .flatten()
    .min();
    let ceilings = [
        config.capability_ceiling,
        given.capability_ceiling,
        given.inherited_capability_ceiling,
    ];
    config.capability_ceiling = ceilings
        .into_iter()
        .flatten()
        .reduce(CapabilityCeiling::and);
    let host = LaunchHost {
        cwd: given.parent_cwd,
        agent_dir: given.agent_dir,
        home_dir: given.home_dir,
        config,
        catalog,
        parent_model: given.parent_model,
        parent_thinking: given.parent_thinking,
        parent_tools: given.parent_tools,
        parent_tool_details: given.parent_tool_details,
        available_models: given.available_models,
        fast: None,
    };
    let launch = resolve(&task, &host)?;
    if host.parent_model.is_none() && launch.model_inherited && launch.runner.is_none() {
        note(
            "host_required",
            DiagnosticSeverity::HostRequired,
            "The model is the parent's. Without parentModel, the digest will differ.",
        );
    }
    for notice in launch.notices.iter().flatten() {
        note("agent_notice", DiagnosticSeverity::Warning, notice);
    }
    let mut contract = describe(
        launch,
        given.run_id,
        host.config.max_thinking,
        diagnostics.clone(),
    );
    contract.digest = Some(digest::of_record(&contract).map_err(unsupported)?);
    Ok(contract)
}

fn describe(
    launch: Launch,
    run_id: Option<String>,
    thinking_ceiling: Option<ThinkingLevel>,
    diagnostics: Vec<LaunchDiagnostic>,
) -> LaunchContract {
    let rules = launch.rules.unwrap_or_default();
    let inherit_project_context =
        launch.runner.is_none() && rules.inherit_project_context != Some(false);
    LaunchContract {
        version: 3,
        run_id: run_id.unwrap_or_else(|| "preflight".into()),
        agent: launch.agent,
        context: launch.context,
        model: launch.model_candidates.first().map(ModelCandidate::name),
        model_candidates: launch
            .model_candidates
            .iter()
            .map(ModelCandidate::name)
            .collect(),
        thinking: launch.model_candidates.first().map(|model| model.thinking),
        thinking_ceiling,
        fast: launch.fast,
        system_prompt_mode: launch.system_prompt_mode,
        inherit_project_context,
        inherit_global_context: inherit_project_context
            && rules.inherit_global_context != Some(false),
        read_only: launch.read_only,
        limits: launch.limits,
        tools: launch.tools,
        extensions: launch.extensions,
        workspace: launch.workspace,
        completion_guard: launch.completion_guard,
        roots: LaunchRoots { cwd: launch.cwd },
        diagnostics,
        launch_contract_digest: launch.launch_contract_digest,
        digest: None,
    }
}
