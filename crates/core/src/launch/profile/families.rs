//! Model names that are not a model's id: a family such as `sonnet`, or an id spelled another way.

use std::cmp::Reverse;

use super::models::ModelId;

/// A model's name as its words and its version: `claude-sonnet-4-5-20250929` is `claude`, `sonnet` and 4.5.
#[derive(PartialEq)]
struct Spelling {
    words: Vec<String>,
    version: Vec<u32>,
}

impl Spelling {
    fn of(id: &str) -> Self {
        // Claude Code asks for a long context with a suffix such as `[1m]`.
        let id = id.split('[').next().unwrap_or(id).to_lowercase();
        let (mut words, mut version, mut version_ended) = (Vec::new(), Vec::new(), false);
        for part in id.split(|found: char| !found.is_ascii_alphanumeric()) {
            let is_size = part.starts_with(|first: char| first.is_ascii_digit())
                && part.ends_with(['b', 'k', 'm']);
            let runs = part
                .as_bytes()
                .chunk_by(|left, right| is_size || left.is_ascii_digit() == right.is_ascii_digit());
            for run in runs.map(String::from_utf8_lossy) {
                match run.parse() {
                    // A longer number starts a date.
                    Ok(number) if run.len() < 3 && !version_ended => version.push(number),
                    Ok(_) => version_ended = true,
                    Err(_) => {
                        version_ended |= !version.is_empty();
                        words.push(run.into_owned());
                    }
                }
            }
        }
        words.retain(|word| word != "latest");
        words.sort();
        Self { words, version }
    }
}

/// The model that `name` means although no id equals it: `claude-haiku-4.5` for `claude-haiku-4-5`,
/// or for a name without a version, such as `sonnet`, the newest of that family. With
/// `any_version`, a version that is not available gives the newest of its family too.
///
/// The first of `providers` that has a match wins. `provider/name` looks only at that provider.
pub fn resolve_family<'a>(
    name: &str,
    available: &'a [ModelId],
    providers: &[&str],
    parent: Option<&ModelId>,
    any_version: bool,
) -> Option<&'a ModelId> {
    let (provider, name) = name
        .split_once('/')
        .map_or((None, name), |(provider, name)| (Some(provider), name));
    let wanted = Spelling::of(name);
    if wanted.words.is_empty() || name.contains('/') {
        return None;
    }
    let family = available
        .iter()
        .filter(|model| {
            provider.is_none_or(|provider| model.provider.eq_ignore_ascii_case(provider))
        })
        .map(|model| (model, Spelling::of(&model.id)))
        .filter(|(_, found)| wanted.words.iter().all(|word| found.words.contains(word)))
        .filter(|(_, found)| any_version || wanted.version.is_empty() || *found == wanted);
    let best = family.min_by_key(|(model, found)| {
        let rank = providers
            .iter()
            .position(|provider| model.provider.eq_ignore_ascii_case(provider));
        // Bedrock lists one model under many regions, and the parent's region is known to work.
        let region = |id: &'_ str| id.split_once('.').map(|(region, _)| region.to_owned());
        let in_other_region = parent.is_none_or(|parent| region(&parent.id) != region(&model.id));
        (
            rank.unwrap_or(usize::MAX),
            Reverse(found.version.clone()),
            in_other_region,
            model.id.len(),
        )
    });
    best.map(|(model, _)| model)
}
