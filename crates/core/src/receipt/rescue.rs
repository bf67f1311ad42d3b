//! The undo that brings lost work back: that of the task's own receipt, or of one made for the purpose.

use super::build::{BuiltReceipt, build_receipt};
use super::guard::Notes;
use super::lost_work::{self, Loss};
use super::net_change::NetChange;
use super::records::Records;
use super::summary::LISTED;
use super::task_file::StoredTask;
use super::task_log::TaskLog;
use super::{Attribution, LostWork, Receipt, Remedy};
use crate::change::Diff;
use crate::log::Origin;
use crate::log::contents::Contents;
use crate::log::observed::same;
use crate::store::files;

/// The work that the task lost, once for each victim, with the undo that brings it back.
pub(super) fn lost_work(
    task: &StoredTask,
    task_log: &TaskLog,
    changes: &[NetChange],
    receipt: &Receipt,
    notes: &Notes,
    contents: &Contents,
) -> Vec<LostWork> {
    let losses = lost_work::find(task, task_log, notes, contents);
    let kept = Vec::from_iter(losses.iter().filter(|loss| loss.rescued.is_some()));
    let remedy = (!kept.is_empty()).then(|| {
        plain_undo(&kept, changes, receipt)
            .unwrap_or_else(|| store_rescue(task, task_log, &kept, contents))
    });
    let each_victim = |loss: &Loss| {
        let lost = |victim: &Option<String>| LostWork {
            path: loss.path.to_string(),
            by: loss.by.clone(),
            victim: victim.clone(),
            undo: remedy.clone().filter(|_| loss.rescued.is_some()),
        };
        Vec::from_iter(loss.victims.iter().map(lost))
    };
    losses.iter().flat_map(each_victim).collect()
}

/// The undo of the lost files on the task's own receipt, if that does just what is needed.
fn plain_undo(losses: &[&Loss], changes: &[NetChange], receipt: &Receipt) -> Option<Remedy> {
    let net_of = |loss: &&Loss| {
        let net = &changes[changes
            .binary_search_by_key(&loss.path, |net| net.path)
            .ok()?];
        let is_simple = net.is_own()
            && net.obstacle().is_none()
            && matches!(net.origin, None | Some(Origin::Created));
        (is_simple && same(net.diff.before, loss.rescued?) && same(net.diff.after, loss.now))
            .then_some(net)
    };
    let nets: Vec<&NetChange> = losses.iter().map(net_of).collect::<Option<_>>()?;
    let is_whole = nets.len() == receipt.own_files().count();
    (is_whole || nets.len() <= LISTED).then(|| Remedy {
        id: receipt.id.clone(),
        paths: (!is_whole).then(|| nets.iter().map(|net| net.path.to_string()).collect()),
        ambiguous: nets
            .iter()
            .any(|net| net.attribution == Attribution::Ambiguous),
    })
}

/// Stores a receipt of the loss alone.
fn store_rescue(
    task: &StoredTask,
    task_log: &TaskLog,
    losses: &[&Loss],
    contents: &Contents,
) -> Remedy {
    let changes = Vec::from_iter(losses.iter().map(|loss| {
        NetChange::certain(
            loss.path,
            Diff::new(loss.rescued.flatten(), loss.now),
            loss.events.clone(),
        )
    }));
    let id = files::new_id();
    let BuiltReceipt { mut stored, patch } = build_receipt(task, task_log, &id, &changes, contents);
    stored.receipt.label = format!("the work that {} lost", task.options.label);
    stored.receipt.out_of_scope.clear();
    (stored.is_rescue, stored.holds_only_copy) = (true, true);
    contents.check(Records::at(&contents.blobs.folder).save(&stored, patch));
    Remedy {
        id,
        paths: None,
        ambiguous: false,
    }
}
