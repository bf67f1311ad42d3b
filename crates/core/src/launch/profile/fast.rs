//! Fast mode: a child's requests ask for the provider's priority tier, which costs more.

use globset::{GlobBuilder, GlobSet, GlobSetBuilder};

use super::models::split_thinking;
use super::refusal::{RefusalCode, Ruling, refuse};
use crate::{Code, Result};

/// Compiles the `fastModels` globs, which match `provider/id` in any case.
pub fn fast_allowlist(globs: &[String]) -> Result<GlobSet> {
    let invalid = |error: globset::Error| Code::Invalid.error(format!("fastModels: {error}"));
    let mut allowlist = GlobSetBuilder::new();
    for glob in globs {
        crate::coordination::scope::check_glob(glob).map_err(|error| error.about("fastModels"))?;
        allowlist.add(
            GlobBuilder::new(glob)
                .case_insensitive(true)
                .build()
                .map_err(invalid)?,
        );
    }
    allowlist.build().map_err(invalid)
}

/// Refuses fast mode unless there is a model, and every candidate is on the allowlist.
pub fn check_fast(candidates: &[String], allowlist: &[String]) -> Ruling<()> {
    if candidates.is_empty() {
        refuse!(
            DeniedRequiredTool,
            "fast mode needs a model of Pi's, and this launch has none"
        );
    }
    let allowed = fast_allowlist(allowlist)
        .map_err(|error| RefusalCode::DeniedRequiredTool.because(error))?;
    let offenders: Vec<&str> = candidates
        .iter()
        .map(|name| split_thinking(name).0)
        .filter(|name| !allowed.is_match(name))
        .collect();
    if !offenders.is_empty() {
        refuse!(
            DeniedRequiredTool,
            "fast mode is not allowed for: {}. fastModels in delegate.json allows: {}",
            offenders.join(", "),
            allowlist.join(", ")
        );
    }
    Ok(())
}
