//! Model names: `provider/id`, a bare id, and a thinking suffix.

use super::refusal::{Ruling, refuse};
use crate::base::json::{self, apply, kebab_choice, record};
use crate::base::path::some_of;

/// How many valid models a refusal names.
const LISTED_MODELS: usize = 30;

/// How hard a model thinks, from least to most.
#[apply(kebab_choice)]
#[allow(missing_docs)]
pub enum ThinkingLevel {
    Off,
    Minimal,
    Low,
    Medium,
    High,
    Xhigh,
    Max,
}

/// A model.
#[apply(record)]
pub struct ModelId {
    /// The provider.
    pub provider: String,
    /// The model's id there. It may hold `/` and a variant tag such as `:free`.
    pub id: String,
}

impl ModelId {
    /// `provider/id`.
    pub fn name(&self) -> String {
        format!("{}/{}", self.provider, self.id)
    }

    /// Splits a name at its first `/`.
    pub fn parse(name: &str) -> Option<Self> {
        name.split_once('/').map(|(provider, id)| Self {
            provider: provider.into(),
            id: id.into(),
        })
    }
}

/// Splits off a final `:level`. Any other tag, such as `:free` or `:7b`, is part of the id.
pub fn split_thinking(name: &str) -> (&str, Option<ThinkingLevel>) {
    let level = |suffix: &str| json::convert(serde_json::Value::from(suffix.to_lowercase())).ok();
    name.rsplit_once(':')
        .and_then(|(model, suffix)| Some((model, Some(level(suffix)?))))
        .unwrap_or((name, None))
}

/// Finds the model that `name` means, in any case. A bare id goes to the first of `preferred_providers`
/// that has it, else to the only provider that does. Without `available`, a name is taken on trust.
pub fn resolve_model(
    name: &str,
    available: Option<&[ModelId]>,
    preferred_providers: &[&str],
) -> Ruling<(ModelId, Option<ThinkingLevel>)> {
    let (model, thinking) = split_thinking(name.trim());
    let Some(available) = available else {
        let bare = || {
            Some(ModelId {
                provider: (*preferred_providers.first()?).into(),
                id: model.into(),
            })
        };
        let Some(found) = ModelId::parse(model).or_else(bare) else {
            refuse!(UnavailableModel, "Model '{name}' names no provider")
        };
        return Ok((found, thinking));
    };
    // An id may itself end like a level, so the whole name is tried first.
    for (wanted, thinking) in [(name.trim(), None), (model, thinking)] {
        let qualified = available
            .iter()
            .find(|known| known.name().eq_ignore_ascii_case(wanted));
        let bare: Vec<&ModelId> = available
            .iter()
            .filter(|known| known.id.eq_ignore_ascii_case(wanted))
            .collect();
        let preferred = preferred_providers.iter().find_map(|provider| {
            bare.iter()
                .find(|known| known.provider.eq_ignore_ascii_case(provider))
        });
        match (qualified.or(preferred.copied()), bare.as_slice()) {
            (Some(found), _) | (None, &[found]) => return Ok((found.clone(), thinking)),
            (None, []) => {}
            (None, several) => {
                let names: Vec<String> = several.iter().map(|known| known.name()).collect();
                refuse!(
                    UnavailableModel,
                    "Model '{name}' could be {}. Name its provider, or set defaultProvider",
                    names.join(" or ")
                );
            }
        }
    }
    let mut names: Vec<String> = available.iter().map(ModelId::name).collect();
    names.sort_by_key(|known| {
        preferred_providers
            .iter()
            .all(|provider| !known.starts_with(&format!("{provider}/")))
    });
    refuse!(
        UnavailableModel,
        "Model '{name}' is not available. Available models: {}",
        some_of(&names, LISTED_MODELS)
    )
}

/// Whether the model that answered is the one that was asked for: by `provider/id`, id or the id's
/// last segment, a dated snapshot of those, or one of `aliases`. Any model may answer for a
/// router. Gives the error if it is not.
pub fn verify_model(expected: &ModelId, reported: &str, aliases: &[String]) -> Option<String> {
    let (full, answered) = (expected.name(), split_thinking(reported).0.to_lowercase());
    let own = [
        full.as_str(),
        &expected.id,
        expected.id.rsplit('/').next().unwrap_or_default(),
    ];
    let is_date = |rest: &str| {
        rest.len() >= 5
            && rest.starts_with('-')
            && rest
                .bytes()
                .all(|byte| byte == b'-' || byte.is_ascii_digit())
    };
    let matches = own
        .into_iter()
        .chain(aliases.iter().map(String::as_str))
        .any(|name| {
            let name = split_thinking(name).0.to_lowercase();
            answered == name
                || answered
                    .strip_prefix(name.trim_end_matches("-latest"))
                    .is_some_and(is_date)
        });
    (!matches && !is_router(expected) && !aliases.iter().any(|alias| alias == "*")).then(|| {
        format!("model_verification_failed: '{full}' was asked for, but '{reported}' answered. If they are the same, add that name to modelResponseAliases in delegate.json.")
    })
}

/// Whether a provider picks another model for each request to this one, as for `openrouter/auto`.
fn is_router(model: &ModelId) -> bool {
    let id = model.id.to_lowercase();
    let mut words = id.split(|found: char| !found.is_ascii_alphanumeric());
    id.starts_with("openrouter/") || words.any(|word| word == "auto" || word == "router")
}
