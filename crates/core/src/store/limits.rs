//! The `receipts` section of the settings.

use std::time::Duration;

use crate::base::json::{apply, record};

/// What receipts may keep.
#[apply(record)]
#[serde(default)]
pub struct ReceiptLimits {
    /// A larger file is listed, but cannot be restored.
    pub max_file_bytes: u64,
    /// The most that the receipts of all projects hold together.
    pub max_total_bytes: u64,
    /// Older receipts are deleted.
    pub max_age_days: f64,
    /// Gitignore-style patterns for the ignored files that are recorded all the same.
    pub keep_ignored: Vec<String>,
}

impl ReceiptLimits {
    /// Whether something of this age has expired.
    pub(crate) fn is_past_age(&self, age: Duration) -> bool {
        age.as_secs_f64() > self.max_age_days * 86_400.0
    }
}

impl Default for ReceiptLimits {
    fn default() -> Self {
        Self {
            max_file_bytes: 10 << 20,
            max_total_bytes: 1 << 30,
            max_age_days: 14.0,
            keep_ignored: [".env", ".env.*", "*.local", "*.local.*"]
                .map(String::from)
                .into(),
        }
    }
}
