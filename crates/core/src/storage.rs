//! The store as the user has configured it. Only this module knows both the settings and every holder
//! of content, so only a task that starts here can have anything deleted.

use std::path::Path;

use crate::Result;
use crate::launch::config;
use crate::receipt::{ReceiptLimits, Receipts, RecordOptions, Recorder, roots};
use crate::store::retention::{Holder, Reason, Retention};
use crate::store::{files, transaction};
use crate::workspace::Proposals;

const HOLDERS: &[Holder] = &[
    roots::of_tasks,
    roots::of_receipts,
    transaction::roots,
    Proposals::roots,
];

/// Starts to record a task, after cleaning up if that is due.
///
/// All projects and callers share the store, so `options.limits` can raise its size and age limits,
/// but not lower them. While the user's limits cannot be read, nothing is deleted.
pub fn record(agent_dir: &Path, mut options: RecordOptions) -> Result<Recorder> {
    let config = config::load(agent_dir, None, Default::default()).config;
    let configured = config.receipts;
    let limits = options.limits.get_or_insert(ReceiptLimits {
        max_file_bytes: configured.max_file_bytes,
        max_total_bytes: configured.max_total_bytes,
        max_age_days: configured.max_age_days,
        keep_ignored: configured.keep_ignored,
    });
    limits.max_total_bytes = limits.max_total_bytes.max(configured.max_total_bytes);
    limits.max_age_days = limits.max_age_days.max(configured.max_age_days);
    let retention = config.may_clean_up.then(|| Retention {
        agent_dir: agent_dir.into(),
        limits: limits.clone(),
        holders: HOLDERS,
    });
    if let Some(retention) = &retention {
        if roots::has_expired(&files::folder(agent_dir, "receipts"), limits) {
            retention.sweep(Reason::Expiry);
        } else if retention.is_due() {
            retention.sweep(Reason::Routine);
        }
    }
    Receipts::new(agent_dir).record_with(options, retention)
}
