//! Exports that panic, one for each route through the boundary, so that tests can show the shipped
//! binary contains it. `index.js` does not export them.

use napi::Env;
use napi_derive::napi;

use crate::boundary::{Promise, Result, later, now};

/// Panics on the JS thread.
#[napi(namespace = "raw")]
pub fn panic_now() -> Result<()> {
    now(|| panic!("on the JS thread"))
}

/// Panics in background work.
#[napi(namespace = "raw")]
pub fn panic_later(env: &Env) -> Result<Promise<()>> {
    later(env, || panic!("in the background"))
}
