//! The one error type: a stable code for programs, and a message that names the cause for people.

use std::fmt::Display;
use std::path::Path;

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
    pub fn error(self, message: impl Into<String>) -> Error {
        Error {
            code: self,
            message: message.into(),
        }
    }
}

/// A failure.
#[derive(Debug, Clone, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    /// Its kind.
    pub code: Code,
    /// What went wrong, and with what.
    pub message: String,
}

impl Error {
    /// Puts `subject` in front of the message.
    pub fn about(self, subject: impl Display) -> Self {
        self.code.error(format!("{subject}: {}", self.message))
    }
}

impl From<git2::Error> for Error {
    fn from(error: git2::Error) -> Self {
        Code::Git.error(error.message())
    }
}

/// Returns early with an error of the given [`Code`].
macro_rules! fail {
    ($code:ident, $($message:tt)+) => {
        return Err($crate::Code::$code.error(format!($($message)+)))
    };
}
pub(crate) use fail;

/// Names the action and the file that an I/O error came from.
pub(crate) trait IoContext<T> {
    fn on(self, action: &str, path: impl AsRef<Path>) -> Result<T>;
}

impl<T> IoContext<T> for std::io::Result<T> {
    fn on(self, action: &str, path: impl AsRef<Path>) -> Result<T> {
        self.map_err(|error| {
            Code::Io.error(format!(
                "cannot {action} {}: {error}",
                path.as_ref().display()
            ))
        })
    }
}
