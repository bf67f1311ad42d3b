//! What to do after a provider's error.

use crate::base::json::{apply, kebab_choice, record};
use crate::launch::config::RetryLimits;

const MAX_DELAY_MS: u64 = 5 * 60_000;

/// An attempt that ended in a provider's error.
#[apply(record)]
pub struct FailedAttempt {
    /// The error's text.
    pub error: String,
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
}

#[derive(PartialEq)]
enum Cause {
    Account,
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
    const ACCOUNT: &[&str] = &[
        "quota",
        "billing",
        "usage limit",
        "credit balance",
        "insufficient credit",
        "api key",
        "unauthorized",
        "authentication",
    ];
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
        _ if says(ACCOUNT) => Cause::Account,
        Some(401..=403) => Cause::Account,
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
    let (cause, limits) = (cause(&attempt.error), &attempt.limits);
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
        model_error: cause == Cause::Account,
    }
}
