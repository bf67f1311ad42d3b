//! What the drop-in needs to try an unknown release of pi-subagents: a tiny repository, and a memory of verdicts.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use crate::base::error::IoContext;
use crate::base::json::{apply, record};
use crate::store::files;
use crate::{Result, digest};

const VERDICT_VERSION: u32 = 1;

/// What a probe found out about one upstream file.
#[apply(record)]
#[ts(rename = "ContractVerdict")]
pub struct Verdict {
    /// Why each function that must not be swapped differs from ours.
    #[ts(type = "Record<string, string>")]
    pub refused: BTreeMap<String, String>,
    /// Whether upstream collects evidence asynchronously.
    pub async_collect: Option<bool>,
}

#[apply(record)]
struct Remembered {
    version: u32,
    verdict: Verdict,
}

/// Makes `folder` a repository with one commit of the files `clean`, `dirty` and `edited`.
pub fn create_repository(folder: &Path) -> Result<()> {
    crate::git::library::start();
    let repository = git2::Repository::init_opts(
        folder,
        git2::RepositoryInitOptions::new().external_template(false),
    )?;
    let mut index = repository.index()?;
    for name in ["clean", "dirty", "edited"] {
        std::fs::write(folder.join(name), name).on("write", folder.join(name))?;
        index.add_path(Path::new(name))?;
    }
    index.write()?;
    let tree = repository.find_tree(index.write_tree()?)?;
    let author = git2::Signature::new(
        "pi-native-subagents",
        "probe@localhost",
        &git2::Time::new(0, 0),
    )?;
    repository.commit(Some("HEAD"), &author, &author, "Probe", &tree, &[])?;
    Ok(())
}

/// The verdict that this release reached for `key`, if any. An unreadable one is as good as none.
pub fn recall(agent_dir: &Path, key: &str) -> Option<Verdict> {
    files::load::<Remembered>(&file(agent_dir, key), VERDICT_VERSION)
        .ok()?
        .map(|found| found.verdict)
}

/// Remembers a verdict for `key`.
pub fn remember(agent_dir: &Path, key: &str, verdict: Verdict) -> Result<()> {
    files::save(
        &file(agent_dir, key),
        &Remembered {
            version: VERDICT_VERSION,
            verdict,
        },
    )
}

fn file(agent_dir: &Path, key: &str) -> PathBuf {
    let name = digest::of_string(format!("{} {key}", env!("CARGO_PKG_VERSION")).as_bytes());
    files::folder(agent_dir, "verdicts").join(name + ".json")
}
