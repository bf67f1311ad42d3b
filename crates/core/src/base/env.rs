//! A copy of the process's environment, taken once.
//!
//! Node changes the real environment whenever JavaScript assigns to `process.env`, and C's `getenv`
//! on another thread can then read freed memory. So nothing in this crate reads the real one again.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

struct Environment {
    variables: BTreeMap<OsString, OsString>,
    home: Option<PathBuf>,
    temp: PathBuf,
}

static COPY: LazyLock<Environment> = LazyLock::new(|| Environment {
    variables: std::env::vars_os().collect(),
    home: std::env::home_dir(),
    temp: std::env::temp_dir(),
});

/// Takes the copy, and tells `tempfile` what it would otherwise read later.
pub(crate) fn capture() {
    // This is refused only when the addon loads again, in a worker, and the folder is then set already.
    drop(tempfile::env::override_temp_dir(&COPY.temp));
}

/// The value of a variable, unless it is unset or empty.
pub(crate) fn variable(name: &str) -> Option<&'static OsStr> {
    variable_or_empty(name).filter(|value| !value.is_empty())
}

/// The value of a variable that is set, for those whose empty value has a meaning.
pub(crate) fn variable_or_empty(name: &str) -> Option<&'static OsStr> {
    let is_named = |key: &OsStr| key == name || (cfg!(windows) && key.eq_ignore_ascii_case(name));
    variables()
        .find(|(key, _)| is_named(key))
        .map(|(_, value)| value.as_os_str())
}

pub(crate) fn variables() -> impl Iterator<Item = (&'static OsString, &'static OsString)> {
    COPY.variables.iter()
}

pub(crate) fn home() -> Option<&'static Path> {
    COPY.home.as_deref()
}

pub(crate) fn temp_dir() -> &'static Path {
    &COPY.temp
}
