//! The one error type: a stable code for programs, and a message that names the cause for people.

use std::fmt::Display;
use std::io;
use std::panic::Location;
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// The result of anything here that can fail.
pub type Result<T> = std::result::Result<T, Error>;

/// What kind of failure an [`Error`] is.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Code {
    /// The input has the wrong shape or value.
    Invalid,
    /// The input is past a stated limit.
    Limit,
    /// A rule forbids what was asked.
    Refused,
    /// The thing named does not exist.
    NotFound,
    /// Files are not in the state that the operation needs.
    Conflict,
    /// Stored state cannot be read.
    Damaged,
    /// Git could not answer.
    Git,
    /// The file system failed.
    Io,
    /// The caller cancelled.
    Aborted,
}

impl Code {
    /// The code as JavaScript sees it in `error.code`.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Invalid => "ERR_INVALID_INPUT",
            Self::Limit => "ERR_LIMIT",
            Self::Refused => "ERR_REFUSED",
            Self::NotFound => "ERR_NOT_FOUND",
            Self::Conflict => "ERR_CONFLICT",
            Self::Damaged => "ERR_DAMAGED",
            Self::Git => "ERR_GIT",
            Self::Io => "ERR_IO",
            Self::Aborted => "ABORT_ERR",
        }
    }

    /// An error of this kind.
    #[track_caller]
    pub fn error(self, message: impl Into<String>) -> Error {
        Error {
            code: self,
            message: message.into(),
            cause: None,
            origin: Location::caller(),
        }
    }
}

/// A failure. Its message is complete by itself, and [`source`](std::error::Error::source) gives the
/// lower error that caused it, if there is one.
#[derive(Debug, Clone)]
pub struct Error {
    /// Its kind.
    pub code: Code,
    /// What went wrong, and with what.
    pub message: String,
    cause: Option<Arc<dyn std::error::Error + Send + Sync>>,
    /// The line that made the error. The debug log shows it in place of the message.
    pub(super) origin: &'static Location<'static>,
}

impl Error {
    /// Puts `subject` in front of the message.
    pub fn about(self, subject: impl Display) -> Self {
        Self {
            message: format!("{subject}: {}", self.message),
            ..self
        }
    }

    /// Keeps the lower error that this one reports.
    pub fn caused_by(self, cause: impl std::error::Error + Send + Sync + 'static) -> Self {
        Self {
            cause: Some(Arc::new(cause)),
            ..self
        }
    }
}

impl Display for Error {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.write_str(&self.message)
    }
}

// Not derived, because a derived `source` would give the `Arc`, which hides the cause's type.
impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        Some(self.cause.as_deref()?)
    }
}

impl From<git2::Error> for Error {
    #[track_caller]
    fn from(error: git2::Error) -> Self {
        Code::Git.error(error.message()).caused_by(error)
    }
}

/// Returns early with an error of the given [`Code`].
macro_rules! fail {
    ($code:ident, $($message:tt)+) => {
        return Err($crate::Code::$code.error(format!($($message)+)))
    };
}
pub(crate) use fail;

/// An I/O error, with the action and the file that it came from.
#[derive(Debug, thiserror::Error)]
#[error("cannot {action} {}", path.display())]
pub(super) struct FileError {
    action: String,
    path: PathBuf,
    source: io::Error,
}

/// Names the action and the file that an I/O error came from.
pub(crate) trait IoContext<T> {
    fn on(self, action: &str, path: impl AsRef<Path>) -> Result<T>;
}

impl<T> IoContext<T> for io::Result<T> {
    #[track_caller]
    fn on(self, action: &str, path: impl AsRef<Path>) -> Result<T> {
        // A closure would hide the caller from `track_caller`.
        let source = match self {
            Ok(value) => return Ok(value),
            Err(source) => source,
        };
        let cause = FileError {
            action: action.into(),
            path: path.as_ref().into(),
            source,
        };
        let message = format!("{cause}: {}", cause.source);
        Err(Code::Io.error(message).caused_by(cause))
    }
}
