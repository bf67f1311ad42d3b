//! The Node binding. It converts types, moves slow work off the JS thread and catches panics; every
//! rule is in `subagents-core`.
//!
//! Doc comments on exports become those of `index.d.ts`. Those in the namespace `raw` are the native
//! halves of the functions in `lib/`, and are not public.

mod boundary;
mod debug_log;

pub mod admission;
pub mod confine;
pub mod digest;
pub mod evidence;
pub mod faults;
pub mod history;
pub mod launch;
pub mod outcome;
pub mod overlap;
pub mod pause;
pub mod probe;
pub mod receipt;
pub mod records;
pub mod rehearsal;
pub mod run;
pub mod ticket;
pub mod workspace;

use napi::Env;
use napi::bindgen_prelude::Object;
use napi_derive::napi;

/// The version of the loaded binary.
#[napi]
pub fn addon_version() -> &'static str {
    env!("CARGO_PKG_VERSION")
}

/// Runs on the JS thread as the addon loads.
#[napi(module_exports)]
pub fn start(_exports: Object, env: Env) -> napi::Result<()> {
    boundary::install_panic_hook();
    boundary::install_runtime()?;
    debug_log::start(&env)?;
    subagents_core::capture_environment();
    Ok(())
}
