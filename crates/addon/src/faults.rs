//! Exports that panic or block, so that tests can show how the shipped binary's boundary copes.
//! `index.js` does not export them.

use std::sync::{Arc, Barrier};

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

/// Starts `count` jobs, each of which blocks until all of them are running.
#[napi(namespace = "raw")]
pub fn wait_for_each_other(env: &Env, count: u32) -> Result<Vec<Promise<bool>>> {
    let barrier = Arc::new(Barrier::new(count as usize));
    let start = |barrier: Arc<Barrier>| spawn_promise(env, move || Ok(barrier.wait().is_leader()));
    std::iter::repeat_n(barrier, count as usize)
        .map(start)
        .collect()
}
