//! The record of a rewind, and taking the rewind back.
//!
//! The record is a receipt of what the rewind did to the files. So it expires as receipts do, keeps the
//! contents that it names, and taking it back is an undo that keeps later edits.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use crate::base::error::fail;
use crate::base::path::{self, RepoPath, sorted_names};
use crate::change::plan::{Plan, Planner};
use crate::change::{ChangeSet, FileVersion};
use crate::history::catalog::Catalog;
use crate::history::{RewindPlan, UnrewindRequest, outcome};
use crate::receipt::records::{Edit, Rewound, StoredReceipt};
use crate::receipt::steps::Step;
use crate::receipt::writers::Turn;
use crate::receipt::{Attribution, Coverage, Receipt, ReceiptFile};
use crate::store::files;
use crate::{Code, OrLog, Result};

/// The record of a rewind that carries `plan` out, and marks the files in `undone`, by receipt.
pub fn new(plan: &Plan, undone: BTreeMap<String, BTreeSet<RepoPath>>) -> StoredReceipt {
    let files = plan.changes().map(|(path, diff)| ReceiptFile {
        path: path.to_string(),
        change: diff.kind(FileVersion::same_content),
        lines_added: 0,
        lines_removed: 0,
        attribution: Attribution::Certain,
        restorable: true,
        reason: None,
        omitted: Some("a rewind has no patch".into()),
        moved_from: None,
        command: None,
    });
    let mut record = StoredReceipt::new(Receipt {
        id: files::new_id(),
        label: "rewind".into(),
        created_at: files::now_ms(),
        root: path::text(plan.root()),
        coverage: Coverage::FileTools,
        applied: true,
        committed: false,
        moves: None,
        files: files.collect(),
        out_of_scope: Vec::new(),
        patch_path: String::new(),
        about: None,
    });
    let order = outcome::order_now();
    for (path, diff) in plan.changes() {
        let edit = Edit {
            step: Step::certain(order, diff),
            moved_from: None,
            is_foreign: false,
        };
        record.edits.insert(path.clone(), edit);
    }
    for (path, diff) in &plan.folders {
        record
            .folders
            .insert(path.clone(), vec![Step::certain(order, *diff)]);
    }
    record.carried = plan.carried.clone();
    (record.is_rescue, record.holds_only_copy) = (true, true);
    record.rewind = Some(Rewound::new(undone));
    record
}

pub fn unrewind(catalog: &Catalog, request: &UnrewindRequest) -> Result<RewindPlan> {
    let (agent_dir, is_preview) = (&catalog.agent_dir, request.preview == Some(true));
    let notices = if is_preview {
        Vec::new()
    } else {
        outcome::roll_back_interrupted(agent_dir)
    };
    let Receipt { id, root, .. } = match &request.id {
        Some(id) => catalog.records.load(id)?.receipt,
        None => newest(catalog)?.receipt,
    };
    let (mut planner, turn) = (
        Planner::new(agent_dir, Path::new(&root))?,
        Turn::take(agent_dir, Path::new(&root))?,
    );
    let mut record = catalog.records.load(&id)?;
    record.check_project()?;
    let rewound = match &mut record.rewind {
        None => fail!(Invalid, "{id} is a receipt, not a rewind."),
        Some(rewound) if rewound.is_taken_back => {
            fail!(Refused, "Rewind {id} has been taken back already.")
        }
        Some(rewound) => {
            rewound.is_taken_back = true;
            rewound.clone()
        }
    };
    let mut changes = ChangeSet {
        carried: record.carried.clone(),
        ..ChangeSet::default()
    };
    changes.files.extend(
        record
            .edits
            .iter()
            .map(|(path, edit)| (path.clone(), edit.step.diff)),
    );
    for (path, steps) in &record.folders {
        steps
            .iter()
            .for_each(|step| changes.push_folder(path.clone(), step.diff));
    }
    planner.add(changes.reversed())?;
    let plan = planner.finish();
    turn.check(&plan)?;

    let (mut receipts, mut records, order) = (
        Vec::new(),
        vec![catalog.records.staged(&record)],
        outcome::order_now(),
    );
    for (id, paths) in &rewound.undone {
        let Some(stored) = catalog.records.load(id).or_log("reading a rewound receipt") else {
            continue;
        };
        let prefix =
            RepoPath::between(plan.root(), Path::new(&stored.receipt.root)).unwrap_or_default();
        let mut undone = catalog.records.undone(id);
        for path in paths {
            let in_plan = prefix.join(path.bytes());
            // Other tasks may have changed the file since the rewind. With the rewind and this change as
            // steps of the receipt, a later rewind again finds each change beginning where the last ended.
            if undone.files.remove(path).is_some()
                && let Some(edit) = record.edits.get(&in_plan)
                && plan.files[&in_plan].diff != edit.step.diff.reversed()
            {
                let mut steps = stored.steps_in_effect(path, &undone);
                let both = [
                    edit.step.clone(),
                    Step::certain(order, plan.files[&in_plan].diff),
                ];
                steps.extend(both.map(|step| step.map(Into::into)));
                undone.steps.insert(path.clone(), steps);
            }
        }
        records.push(catalog.records.staged_undone(id, undone));
        receipts.push(stored.receipt);
    }
    let steps = Vec::from_iter(outcome::describe(&plan).into_values());
    if !is_preview {
        outcome::commit(
            &turn,
            &plan,
            &steps,
            format!("the undo of rewind {id}"),
            records,
        )?;
    }
    receipts.sort_by_key(|receipt| Reverse(receipt.created_at));
    Ok(RewindPlan {
        id: Some(id),
        root,
        receipts,
        steps,
        folders: sorted_names(plan.folders.keys()),
        notices,
        ..RewindPlan::default()
    })
}

fn newest(catalog: &Catalog) -> Result<StoredReceipt> {
    let is_in_effect = |stored: &StoredReceipt| {
        stored
            .rewind
            .as_ref()
            .is_some_and(|rewound| !rewound.is_taken_back)
            && catalog.holds(&stored.receipt.root)
    };
    let found = catalog.load_all().0.into_iter().find(is_in_effect);
    found.ok_or_else(|| Code::NotFound.error("This project has no rewind to take back."))
}
