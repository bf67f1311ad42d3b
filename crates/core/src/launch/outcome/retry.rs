//! What to do after a provider's error.

use crate::base::json::{apply, kebab_choice, record};
use crate::launch::config::RetryLimits;

const MAX_DELAY_MS: u64 = 5 * 60_000;
/// How long a model is passed over after a fault that usually passes.
const PASSING_EXCLUSION_MS: u64 = 5 * 60_000;

/// An attempt that ended in a provider's error.
#[apply(record)]
pub struct FailedAttempt {
    /// The error's text.
    pub error: String,
    /// Whether Pi would retry this error. If it is left out, the error's text decides.
    pub retryable: Option<bool>,
    /// The longest that a model may be passed over.
    pub model_exclusion_ms: Option<u64>,
    /// How often the task has been retried on this model.
    pub retries: u32,
    /// Whether the child had called any tool.
    pub called_tool: bool,
    /// Whether it had called one that can write.
    pub may_have_written: bool,
    /// Whether another model candidate is left.
    pub has_fallback: bool,
    /// False for pooled, resumed and isolated tasks, which cannot start over.
    pub restartable: bool,
    /// The limits.
    pub limits: RetryLimits,
}

/// What follows a failed attempt.
#[apply(kebab_choice)]
pub enum NextAction {
    /// Exclude this model, and go on to the next candidate.
    Fallback,
    /// Start over on this model after the delay.
    Retry,
    /// Fail.
    Stop,
}

/// The decision after a failed attempt.
#[apply(record)]
pub struct NextStep {
    /// What to do.
    pub action: NextAction,
    /// How long to wait before a retry.
    pub delay_ms: u64,
    /// Whether the account is at fault (authentication, quota, billing), so that waiting cannot help.
    pub model_error: bool,
    /// How long later launches should pass over the model, after a fallback.
    pub exclusion_ms: u64,
}

#[derive(PartialEq)]
enum Cause {
    /// The account has used up what it may.
    Quota,
    Authentication,
    MissingModel,
    Transient,
    /// The request itself is bad or too long, as it would be for any model.
    Request,
    Other,
}

fn cause(error: &str) -> Cause {
    let text = error.to_lowercase().replace(['_', '-'], " ");
    let says = |phrases: &[&str]| phrases.iter().any(|phrase| text.contains(phrase));
    let words = text
        .split(|found: char| !found.is_ascii_alphanumeric())
        .filter(|word| !word.is_empty());
    // A status comes early; a number further on is more likely a count of tokens.
    let status = words
        .take(8)
        .filter_map(|word| word.parse::<u16>().ok())
        .find(|number| (400..600).contains(number));
    const QUOTA: &[&str] = &[
        "quota",
        "billing",
        "usage limit",
        "credit balance",
        "insufficient credit",
        "available balance",
        "out of budget",
    ];
    const AUTHENTICATION: &[&str] = &["api key", "unauthorized", "authentication"];
    const MISSING_MODEL: &[&str] = &["model not found", "unknown model", "no such model"];
    const TRANSIENT: &[&str] = &[
        "overloaded",
        "rate limit",
        "too many requests",
        "timeout",
        "timed out",
        "network",
        "connection",
        "econn",
        "socket",
        "fetch failed",
        "terminated",
        "stream ended",
        "unavailable",
        "server error",
    ];
    match status {
        _ if says(QUOTA) => Cause::Quota,
        Some(402) => Cause::Quota,
        _ if says(AUTHENTICATION) => Cause::Authentication,
        Some(401 | 403) => Cause::Authentication,
        _ if says(MISSING_MODEL) => Cause::MissingModel,
        Some(404) => Cause::MissingModel,
        Some(408 | 429 | 500..) => Cause::Transient,
        Some(400 | 413 | 422) => Cause::Request,
        _ if says(&[
            "context length",
            "context window",
            "too long",
            "invalid request",
        ]) =>
        {
            Cause::Request
        }
        _ if says(TRANSIENT) => Cause::Transient,
        _ => Cause::Other,
    }
}

/// A fallback comes first, while no tool has run. A retry needs a passing fault and no side effect.
pub fn after_failure(attempt: &FailedAttempt) -> NextStep {
    let cause = match (attempt.retryable, cause(&attempt.error)) {
        (Some(true), _) => Cause::Transient,
        (Some(false), Cause::Transient) => Cause::Other,
        (_, cause) => cause,
    };
    let limits = &attempt.limits;
    let longest_exclusion = attempt.model_exclusion_ms.unwrap_or_default();
    let may_retry = attempt.restartable
        && !attempt.may_have_written
        && attempt.retries < limits.whole_task_max_retries;
    let action = match cause {
        Cause::Request => NextAction::Stop,
        _ if attempt.has_fallback && !attempt.called_tool => NextAction::Fallback,
        Cause::Transient if may_retry => NextAction::Retry,
        _ => NextAction::Stop,
    };
    let delay_ms = limits
        .whole_task_base_delay_ms
        .saturating_mul(2u64.saturating_pow(attempt.retries));
    NextStep {
        action,
        delay_ms: delay_ms.min(MAX_DELAY_MS),
        model_error: matches!(cause, Cause::Quota | Cause::Authentication),
        exclusion_ms: match cause {
            Cause::Quota | Cause::MissingModel => longest_exclusion,
            _ => longest_exclusion.min(PASSING_EXCLUSION_MS),
        },
    }
}
