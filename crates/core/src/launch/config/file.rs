//! Reading `delegate.json` as people type it.

use std::path::Path;

use serde_json::{Value, json};

use super::jsonc;
use super::settings::{DelegateConfig, RetryLimits, UnreadableRestriction};
use crate::base::json::{apply, record};
use crate::launch::lenient::{self, BadValue, ValuePath, fold};
use crate::launch::profile::fast_allowlist;
use crate::launch::typed_file;
use crate::{Code, Result};

/// The keys that hold children back. A launch is refused while one of them cannot be read.
const RESTRICTIONS: [&str; 6] = [
    "capabilityCeiling",
    "maxThinking",
    "maxTurns",
    "maxTokens",
    "maxCost",
    "fastModels",
];
/// The keys of an agent's override that hold that agent back.
const AGENT_RESTRICTIONS: [&str; 5] = ["tools", "readOnly", "maxTurns", "maxTokens", "maxCost"];
const CEILING_KEYS: [&str; 3] = ["allowedAgents", "allowedTools", "denyExtensions"];
/// The other keys that are unset by default, and so do not show in the default settings.
const OPTIONAL_KEYS: [&str; 7] = [
    "grantTools",
    "defaultProvider",
    "model",
    "fallbackModels",
    "thinking",
    "fast",
    "completionGuard",
];

/// The configuration in force, and what is wrong with its file.
#[apply(record)]
pub struct LoadedConfig {
    /// The settings.
    pub config: DelegateConfig,
    /// Each names the file and a cause.
    pub warnings: Vec<String>,
}

/// Reads `delegate.json`. A missing file gives the defaults, and one that is not JSON gives
/// `last_good` and a warning. `retry` holds where the file does not set its own.
pub fn load(
    agent_dir: &Path,
    last_good: Option<DelegateConfig>,
    retry: RetryLimits,
) -> LoadedConfig {
    let path = agent_dir.join("delegate.json");
    let text = match typed_file::read(&path) {
        Err(error) if error.code == Code::NotFound => Ok(String::new()),
        bytes => bytes.and_then(|bytes| typed_file::decode(&bytes)),
    };
    let parsed = text.clone().and_then(|text| parse(&text, &retry));
    let (mut config, problems) = parsed.unwrap_or_else(|error| {
        let kept = if last_good.is_some() {
            "last good"
        } else {
            "default"
        };
        let mut config = last_good.unwrap_or(DelegateConfig {
            retry,
            ..DelegateConfig::default()
        });
        let may_restrict = text.map_or(true, |text| names_a_restriction(&text));
        config.unreadable_restrictions = may_restrict.then(|| {
            vec![UnreadableRestriction {
                agent: None,
                cause: error.to_string(),
            }]
        });
        (
            config,
            vec![format!("{error}. The {kept} settings stay in force")],
        )
    });
    let in_file = |problem: &str| format!("{}: {problem}.", path.display());
    for restriction in config.unreadable_restrictions.iter_mut().flatten() {
        restriction.cause = in_file(&restriction.cause);
    }
    LoadedConfig {
        config,
        warnings: problems.iter().map(|problem| in_file(problem)).collect(),
    }
}

/// Reads the text of a `delegate.json`, and names each key and value that was left out.
pub fn parse(text: &str, retry: &RetryLimits) -> Result<(DelegateConfig, Vec<String>)> {
    let (mut values, mut bad) = jsonc::parse_object(text)?;
    if let Some(members) = values.as_object_mut() {
        members.shift_remove("unreadableRestrictions");
    }
    bad.extend(lenient::read::<DelegateConfig>(&mut values)?.1);
    // A key that is spelled another way hides the keys below it, so this goes level by level.
    while respell_keys(&mut values) {
        bad.extend(lenient::read::<DelegateConfig>(&mut values)?.1);
    }
    let unknown = unknown_keys(&values)
        .into_iter()
        .filter(|path| !is_ignored(path));
    let unknown = Vec::from_iter(unknown.map(|path| BadValue {
        cause: format!("the key '{}' is unknown", path.join(".")),
        path,
    }));

    let mut retry = json!(retry);
    for (key, value) in values["retry"].as_object().into_iter().flatten() {
        retry[key] = value.clone();
    }
    values["retry"] = retry;
    let (mut config, _) = lenient::read::<DelegateConfig>(&mut values)?;
    let out_of_range = reset_out_of_range(&mut config);
    // Whoever wrote the key meant to look before changes land, so doubt must not apply them.
    let is_review = |value: &mut BadValue| value.path == ["workspaces", "review"];
    let doubts = Vec::from_iter(bad.extract_if(.., is_review));
    config.workspaces.review |= !doubts.is_empty();

    let misspelled = unknown
        .iter()
        .filter(|key| was_meant_as_ceiling(&key.path, &values))
        .map(|key| UnreadableRestriction {
            agent: None,
            cause: key.cause.clone(),
        });
    // An unknown key may lie in the ceiling, or be a second spelling of a restriction.
    let lost = bad.iter().chain(&unknown).filter_map(as_restriction);
    let unreadable = Vec::from_iter(lost.chain(misspelled));
    config.unreadable_restrictions = Some(unreadable).filter(|found| !found.is_empty());
    let causes = bad
        .into_iter()
        .chain(unknown)
        .map(|value| value.cause)
        .chain(out_of_range);
    Ok((
        config,
        causes
            .map(|cause| format!("{cause}, so it is ignored"))
            .chain(
                doubts
                    .iter()
                    .map(|value| format!("{}, so proposals are held", value.cause)),
            )
            .collect(),
    ))
}

/// `telemetry` is pi-delegate's, and is accepted so that a file written for that loads in silence.
fn is_ignored(path: &ValuePath) -> bool {
    matches!(path.as_slice(), [key] if key == "telemetry" || key == "$schema")
}

fn unknown_keys(values: &Value) -> Vec<ValuePath> {
    fn steps(path: &serde_ignored::Path) -> ValuePath {
        use serde_ignored::Path::{Map, NewtypeStruct, NewtypeVariant, Root, Seq, Some};
        match path {
            Root => Vec::new(),
            Map { parent, key } => [steps(parent), vec![key.clone()]].concat(),
            Seq { parent, index } => [steps(parent), vec![index.to_string()]].concat(),
            Some { parent } | NewtypeStruct { parent } | NewtypeVariant { parent } => steps(parent),
        }
    }
    let mut unknown = Vec::new();
    drop(serde_ignored::deserialize::<_, _, DelegateConfig>(
        values,
        |path| unknown.push(steps(&path)),
    ));
    unknown
}

/// Gives keys such as `max_concurrent` and `MaxConcurrent` their proper spelling. Tells whether there were any.
fn respell_keys(values: &mut Value) -> bool {
    let defaults = json!(DelegateConfig::default());
    let sections = defaults
        .as_object()
        .into_iter()
        .flat_map(|top| top.values().filter_map(Value::as_object).chain([top]));
    let known = sections.flat_map(|section| section.keys().map(String::as_str));
    let known = Vec::from_iter(
        known
            .chain(RESTRICTIONS)
            .chain(AGENT_RESTRICTIONS)
            .chain(CEILING_KEYS)
            .chain(OPTIONAL_KEYS),
    );
    let mut respelled = false;
    for path in unknown_keys(values) {
        if let Some((typed, parents)) = path.split_last()
            && let Some(proper) = known.iter().find(|key| fold(key) == fold(typed))
            && let Some(Value::Object(section)) = lenient::value_at(values, parents)
            && !section.contains_key(*proper)
            && let Some(value) = section.shift_remove(typed)
        {
            section.insert((*proper).to_owned(), value);
            respelled = true;
        }
    }
    respelled
}

/// Resets the values that have the right type but cannot be used, and gives the cause of each.
fn reset_out_of_range(config: &mut DelegateConfig) -> Vec<String> {
    let (defaults, mut causes) = (DelegateConfig::default(), Vec::new());
    config.fast_models.retain(|glob| {
        let checked = fast_allowlist(std::slice::from_ref(glob));
        checked.map_err(|error| causes.push(error.message)).is_ok()
    });
    if config.receipts.max_age_days <= 0.0 {
        config.receipts.max_age_days = defaults.receipts.max_age_days;
        causes.push("receipts.maxAgeDays must be above zero".into());
    }
    if config.runs.max_age_days < 0.0 {
        config.runs.max_age_days = defaults.runs.max_age_days;
        causes.push("runs.maxAgeDays must not be negative".into());
    }
    causes
}

/// Whether an unknown key at the top is one of the ceiling's keys, or holds one.
fn was_meant_as_ceiling(path: &ValuePath, values: &Value) -> bool {
    let [key] = path.as_slice() else { return false };
    CEILING_KEYS
        .iter()
        .any(|member| fold(member) == fold(key) || values[key].get(member).is_some())
}

/// The restriction that was lost with a bad value, if it was one or could have held one.
fn as_restriction(BadValue { path, cause }: &BadValue) -> Option<UnreadableRestriction> {
    let is_among = |key: &str, keys: &[&str]| keys.iter().any(|known| fold(known) == fold(key));
    let in_overrides = match path.first()? {
        key if is_among(key, &RESTRICTIONS) => &[],
        key if is_among(key, &["agentOverrides"]) => &path[1..],
        key if is_among(key, &["agentOverridesByParentModel"]) => path.get(2..).unwrap_or_default(),
        _ => return None,
    };
    let restricts = in_overrides
        .get(1)
        .is_none_or(|key| is_among(key, &AGENT_RESTRICTIONS));
    restricts.then(|| UnreadableRestriction {
        agent: in_overrides.first().cloned(),
        cause: cause.clone(),
    })
}

/// Whether text that could not be parsed may hold a restriction.
fn names_a_restriction(text: &str) -> bool {
    let text = fold(text);
    RESTRICTIONS
        .iter()
        .chain(&AGENT_RESTRICTIONS)
        .any(|key| text.contains(&fold(key)))
}
