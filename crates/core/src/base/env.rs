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

/// Takes the copy, and has the standard library and `tempfile` read now what they would read later.
pub(crate) fn capture() {
    drop(tempfile::env::override_temp_dir(&COPY.temp));
    // The first thread that is started reads `RUST_MIN_STACK`.
    drop(std::thread::Builder::new().spawn(|| ()));
}

/// The value of a variable, unless it is unset or empty.
pub(crate) fn variable(name: &str) -> Option<&'static OsStr> {
    let is_named = |key: &OsStr| key == name || (cfg!(windows) && key.eq_ignore_ascii_case(name));
    variables()
        .find(|(key, value)| is_named(key) && !value.is_empty())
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
