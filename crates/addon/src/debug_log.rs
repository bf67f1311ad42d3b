//! Writes the core's debug log to the file that `PI_NATIVE_SUBAGENTS_LOG` names.

use std::fs::{File, OpenOptions};
use std::io;
use std::path::Path;

use napi::Env;
use napi::bindgen_prelude::{Function, JsObjectValue, Object, Unknown};
use subagents_core::OrLog;

const VARIABLE: &str = "PI_NATIVE_SUBAGENTS_LOG";

/// Turns the log on if the user asked for it. Runs on the JS thread, because it reads the environment.
pub fn start(env: &Env) -> napi::Result<()> {
    let Some(path) = std::env::var_os(VARIABLE).filter(|path| !path.is_empty()) else {
        return Ok(());
    };
    let path = Path::new(&path);
    let file = match open_private(path) {
        Ok(file) => file,
        Err(error) => {
            return warn(
                env,
                format!("{VARIABLE}: cannot open {}: {error}", path.display()),
            );
        }
    };
    let subscriber = tracing_subscriber::fmt()
        .with_writer(file)
        .with_max_level(tracing::Level::DEBUG)
        .with_target(false)
        // A failed write would otherwise be reported in the middle of Pi's screen.
        .log_internal_errors(false)
        .finish();
    tracing::subscriber::set_global_default(subscriber).or_log("starting the log a second time");
    tracing::info!(
        pid = std::process::id(),
        version = crate::addon_version(),
        "the addon loaded"
    );
    Ok(())
}

/// Opens the file for appending, since Pi and the agents that it starts all write to it.
fn open_private(path: &Path) -> io::Result<File> {
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.create(true).append(true).open(path)
}

fn warn(env: &Env, message: String) -> napi::Result<()> {
    let process: Object = env.get_global()?.get_named_property("process")?;
    let emit: Function<String, Unknown> = process.get_named_property("emitWarning")?;
    emit.apply(process, message).map(drop)
}
