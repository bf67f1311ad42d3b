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

/// The keys that say when stored work is deleted. Nothing is while one of them cannot be read.
const RETENTION: Topic = Topic {
    sections: &["receipts", "runs"],
    keys: &["maxAgeDays", "maxTotalBytes"],
};
/// The key that holds proposals for review. They are held while it cannot be read.
const REVIEW: Topic = Topic {
    sections: &["workspaces"],
    keys: &["review"],
};

/// Settings whose defaults would do something that cannot be taken back.
struct Topic {
    sections: &'static [&'static str],
    keys: &'static [&'static str],
}

impl Topic {
    /// Whether the value at `path` is one of the keys, or a whole section that holds them.
    fn covers(&self, path: &ValuePath) -> bool {
        match path.as_slice() {
            [section] => is_among(section, self.sections),
            [section, key, ..] => is_among(section, self.sections) && is_among(key, self.keys),
            [] => false,
        }
    }

    /// Whether an unknown key may be one of the keys, misspelled or out of place.
    fn may_be_meant_by(&self, path: &ValuePath, values: &Value) -> bool {
        let value = path.iter().fold(values, |value, step| &value[step]);
        let inner_keys = value.as_object().into_iter().flat_map(|inner| inner.keys());
        let mut keys = path.last().into_iter().chain(inner_keys);
        path.first().is_some_and(|key| is_among(key, self.sections))
            || keys.any(|key| is_among(key, self.keys))
    }
}

/// The configuration in force, and what is wrong with its file.
#[apply(record)]
pub struct LoadedConfig {
    /// The settings.
    pub config: DelegateConfig,
    /// Each names the file and a cause.
    pub warnings: Vec<String>,
}

/// Reads `delegate.json`. A missing file gives the defaults. One that cannot be read gives `last_good`
/// and a warning, with proposals held and clean-up off. `retry` holds where the file does not set its own.
pub fn load(
    agent_dir: &Path,
    last_good: Option<DelegateConfig>,
    retry: RetryLimits,
) -> LoadedConfig {
    let path = agent_dir.join("delegate.json");
    let text = match typed_file::read(&path) {
        // A link that leads nowhere stands for settings that are out of reach, not for none.
        Err(error) if error.code == Code::NotFound && !path.is_symlink() => Ok(String::new()),
        bytes => bytes.and_then(|bytes| typed_file::decode(&bytes)),
    };
    let parsed = text.clone().and_then(|text| parse(&text, &retry));
    let (mut config, problems) = parsed.unwrap_or_else(|error| {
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
        config.workspaces.review = true;
        config.may_clean_up = false;
        let problem = format!(
            "{error}. Until the file can be read, proposals are held, nothing old is deleted, \
             and the other settings keep their last good values or their defaults"
        );
        (config, vec![problem])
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
        members.retain(|key, _| !is_among(key, &["unreadableRestrictions", "mayCleanUp"]));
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
    bad.extend(reset_out_of_range(&mut config));

    let mut warnings = Vec::new();
    let problems = bad.iter().map(|value| (value, false));
    for (BadValue { path, cause }, is_unknown) in
        problems.chain(unknown.iter().map(|key| (key, true)))
    {
        let concerns = |topic: &Topic| {
            topic.covers(path) || (is_unknown && topic.may_be_meant_by(path, &values))
        };
        let (holds, keeps) = (concerns(&REVIEW), concerns(&RETENTION));
        config.workspaces.review |= holds;
        config.may_clean_up &= !keeps;
        let consequence = match (holds, keeps) {
            (true, true) => "proposals are held and nothing old is deleted",
            (true, false) => "proposals are held",
            (false, true) => "nothing old is deleted",
            (false, false) => "it is ignored",
        };
        warnings.push(format!("{cause}, so {consequence}"));
    }
    warnings.extend(drop_bad_fast_models(&mut config));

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
    Ok((config, warnings))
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

/// Resets the ages that have the right type but cannot be used.
fn reset_out_of_range(config: &mut DelegateConfig) -> Vec<BadValue> {
    let (defaults, mut bad) = (DelegateConfig::default(), Vec::new());
    let mut reject = |section: &str, rule: &str| {
        bad.push(BadValue {
            path: vec![section.into(), "maxAgeDays".into()],
            cause: format!("{section}.maxAgeDays must {rule}"),
        })
    };
    if config.receipts.max_age_days <= 0.0 {
        config.receipts.max_age_days = defaults.receipts.max_age_days;
        reject("receipts", "be above zero");
    }
    if config.runs.max_age_days < 0.0 {
        config.runs.max_age_days = defaults.runs.max_age_days;
        reject("runs", "not be negative");
    }
    bad
}

/// Takes the malformed globs out of `fastModels`, and gives a warning for each.
fn drop_bad_fast_models(config: &mut DelegateConfig) -> Vec<String> {
    let mut warnings = Vec::new();
    config.fast_models.retain(|glob| {
        fast_allowlist(std::slice::from_ref(glob))
            .map_err(|error| warnings.push(format!("{}, so it is ignored", error.message)))
            .is_ok()
    });
    warnings
}

fn is_among(key: &str, keys: &[&str]) -> bool {
    keys.iter().any(|known| fold(known) == fold(key))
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
