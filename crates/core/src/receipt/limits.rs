//! The `receipts` section of the settings.

use crate::base::json::{apply, record};

/// What receipts may keep.
#[apply(record)]
#[derive(Copy)]
#[serde(default)]
#[allow(missing_docs)]
pub struct ReceiptLimits {
    pub max_file_bytes: u64,
    pub max_total_bytes: u64,
    pub max_age_days: f64,
}

impl Default for ReceiptLimits {
    fn default() -> Self {
        Self {
            max_file_bytes: 10 << 20,
            max_total_bytes: 1 << 30,
            max_age_days: 14.0,
        }
    }
}
