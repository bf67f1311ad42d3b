//! Exports that panic, one for each route through the boundary, so that tests can show the shipped
//! binary contains it. `index.js` does not export them.

use napi::Env;
use napi_derive::napi;

use crate::boundary::{Held, Promise, Result, catch_panic, spawn_promise};

/// Panics on the JS thread.
#[napi(namespace = "raw")]
pub fn panic_now() -> Result<()> {
    catch_panic(|| panic!("on the JS thread"))
}

/// Panics in background work.
#[napi(namespace = "raw")]
pub fn panic_later(env: &Env) -> Result<Promise<()>> {
    spawn_promise(env, || panic!("in the background"))
}

/// Panics in a method's background work, while it holds its object's lock, and on a thread of the scan pool.
#[napi(namespace = "raw")]
pub fn panic_in_method(env: &Env) -> Result<Promise<()>> {
    Held::new(()).lend(env, |()| rayon::join(|| (), || panic!("in the pool")).1)
}
