//! `delegate.json`, in Pi's agent folder.

mod file;
mod jsonc;
mod settings;

pub use file::{LoadedConfig, load, parse};
pub(crate) use settings::find;
pub use settings::{DelegateConfig, ReceiptSettings, RecordedWork, RetryLimits, RunLimits};
