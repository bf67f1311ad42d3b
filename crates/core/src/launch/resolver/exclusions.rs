//! Models that failed lately, which launches pass over for their fallbacks.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use crate::Result;
use crate::base::json::{apply, record};
use crate::launch::profile::split_thinking;
use crate::store::files::{self, Lock};

const VERSION: u32 = 1;
const MAX_ENTRIES: usize = 200;

#[apply(record)]
struct Exclusions {
    version: u32,
    /// When each exclusion ends, in milliseconds since 1970, by lower-case `provider/id`.
    until: BTreeMap<String, u64>,
}

/// The file that holds the exclusions. Deleting it ends them all.
pub(super) fn file(agent_dir: &Path) -> PathBuf {
    files::folder(agent_dir, "models").join("exclusions.json")
}

fn current(agent_dir: &Path) -> BTreeMap<String, u64> {
    // Exclusions only save time, so an unreadable file is as good as none.
    let stored = files::load::<Exclusions>(&file(agent_dir), VERSION)
        .ok()
        .flatten();
    stored
        .into_iter()
        .flat_map(|stored| stored.until)
        .filter(|(_, until)| *until > files::now_ms())
        .collect()
}

/// The excluded models, as lower-case `provider/id`.
pub fn excluded_models(agent_dir: &Path) -> Vec<String> {
    current(agent_dir).into_keys().collect()
}

/// Excludes a model, at any thinking level, for `duration_ms`. Past 200 models, the exclusion that ends first goes.
pub fn exclude_model(agent_dir: &Path, model: &str, duration_ms: u64) -> Result<()> {
    let _lock = Lock::exclusive(&files::prepare(agent_dir, "models")?.join("lock"))?;
    let mut until = current(agent_dir);
    until.insert(
        split_thinking(model).0.to_lowercase(),
        files::now_ms().saturating_add(duration_ms),
    );
    let mut entries = Vec::from_iter(until);
    entries.sort_by_key(|(_, until)| std::cmp::Reverse(*until));
    files::save(
        &file(agent_dir),
        &Exclusions {
            version: VERSION,
            until: entries.into_iter().take(MAX_ENTRIES).collect(),
        },
    )
}
