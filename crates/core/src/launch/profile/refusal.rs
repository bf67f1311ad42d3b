//! Why a launch may not start.

use crate::base::json::{apply, record, snake_choice};

/// Why a launch is refused.
#[apply(snake_choice)]
#[allow(missing_docs)]
pub enum RefusalCode {
    InvalidCwd,
    UnsupportedMode,
    AmbiguousAgent,
    MissingAgent,
    InvalidExtensionBindings,
    RestrictedAgent,
    UnavailableModel,
    ThinkingCeiling,
    DeniedRequiredTool,
    InvalidRecoveryDescriptor,
}

/// A launch that may not start.
#[apply(record)]
pub struct Refusal {
    /// The reason, for programs.
    pub code: RefusalCode,
    /// The reason, for people.
    pub message: String,
}

/// The outcome of a rule about launches.
pub type Ruling<T> = Result<T, Refusal>;

impl RefusalCode {
    pub(crate) fn because(self, message: impl ToString) -> Refusal {
        Refusal {
            code: self,
            message: message.to_string(),
        }
    }
}

/// Returns early with a [`Refusal`].
macro_rules! refuse {
    ($code:ident, $($message:tt)+) => {
        return Err($crate::launch::profile::RefusalCode::$code.because(format!($($message)+)))
    };
}
pub(crate) use refuse;
