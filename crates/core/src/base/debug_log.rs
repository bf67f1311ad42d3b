//! Where errors go that the work can do without. They become `tracing` events, which cost nothing
//! until a host subscribes to them.
//!
//! The log never holds file content. A message can quote some, as a parser's or a git filter's does,
//! so no message is logged: an error is described by its kind, its path and the line that made it.

use std::error::Error as StdError;
use std::io;
use std::panic::Location;

use itertools::Itertools;

use super::error::{Error, FileError};

/// Drops an error into the debug log. Use it in place of `drop(result)`, `let _ =` and `.ok()`.
pub trait OrLog<T> {
    /// Gives the value, or logs the error and gives `None`. `doing` says what failed, as in "removing a stale lock".
    fn or_log(self, doing: &'static str) -> Option<T>;
}

impl<T, E: StdError + 'static> OrLog<T> for Result<T, E> {
    #[track_caller]
    fn or_log(self, doing: &'static str) -> Option<T> {
        if let Err(error) = &self {
            log_error(doing, error);
        }
        self.ok()
    }
}

/// Logs an error that the caller goes on to handle or to return.
#[track_caller]
pub fn log_error<E: StdError + 'static>(doing: &'static str, error: &E) {
    tracing::debug!(
        pid = std::process::id(),
        at = %Location::caller(),
        error = describe(error),
        "{doing}"
    );
}

/// The error and its causes, outermost first. One of an unknown type is described by that type's name.
fn describe<E: StdError + 'static>(error: &E) -> String {
    let outermost = facts(error).unwrap_or_else(|| std::any::type_name::<E>().into());
    let causes = std::iter::successors(error.source(), |&cause| cause.source());
    std::iter::once(outermost)
        .chain(causes.filter_map(facts))
        .join(": ")
}

/// What can be said of one error without quoting any data.
fn facts(error: &(dyn StdError + 'static)) -> Option<String> {
    #[cfg(unix)]
    if let Some(errno) = error.downcast_ref::<rustix::io::Errno>() {
        return Some(errno.to_string());
    }
    if let Some(error) = error.downcast_ref::<Error>() {
        Some(format!("{} from {}", error.code.as_str(), error.origin))
    } else if let Some(error) = error.downcast_ref::<FileError>() {
        Some(error.to_string())
    } else if let Some(error) = error.downcast_ref::<io::Error>() {
        // Only an error that wraps another has text that is not the system's.
        Some(match error.get_ref() {
            Some(_) => error.kind().to_string(),
            None => error.to_string(),
        })
    } else if let Some(error) = error.downcast_ref::<git2::Error>() {
        Some(format!("libgit2 {:?} {:?}", error.class(), error.code()))
    } else if let Some(error) = error.downcast_ref::<serde_json::Error>() {
        let (kind, line, column) = (error.classify(), error.line(), error.column());
        Some(format!("JSON {kind:?} at {line}:{column}"))
    } else {
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::error::IoContext;
    use crate::base::json;

    #[test]
    fn an_error_keeps_its_cause_and_is_described_with_it() {
        let read = std::fs::read("/no/such/file").on("read", "/no/such/file");
        let error = read.unwrap_err().about("a task");
        let cause = error.source().and_then(StdError::source).unwrap();
        let cause = cause.downcast_ref::<io::Error>().unwrap();
        assert_eq!(cause.kind(), io::ErrorKind::NotFound);

        let said = format!("cannot read /no/such/file: {cause}");
        assert_eq!(error.message, format!("a task: {said}"));
        let described = describe(&error);
        assert!(described.starts_with(&format!("ERR_IO from {}:", file!())));
        assert!(described.ends_with(&said), "{described}");
    }

    #[test]
    fn no_description_quotes_data() {
        fn check(error: impl StdError + 'static) {
            assert!(error.to_string().contains("hunter2"));
            assert!(!describe(&error).contains("hunter2"));
        }
        let parsed = || serde_json::from_str::<u32>("\"hunter2\"").unwrap_err();
        check(parsed());
        check(json::parse::<u32>("\"hunter2\"").unwrap_err());
        check(io::Error::other(parsed()));
        check(Err::<(), _>(parsed().into()).on("read", "a").unwrap_err());
        check(Error::from(git2::Error::from_str("hunter2")));
        check(globset::Glob::new("hunter2[").unwrap_err());
    }
}
