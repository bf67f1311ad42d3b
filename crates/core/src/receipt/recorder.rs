//! Recording one task, from its first tool call to its receipt.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::assemble::{Net, content, net_changes};
use super::patch::{FilePatch, file_patch};
use super::site::{OpenCall, Site, TaskKey};
use super::store::{Edit, RECEIPT_VERSION, Store, StoredReceipt, StoredVersion};
use super::version::Version;
use super::{
    Attribution, Coverage, LostWork, Receipt, ReceiptFile, RecordOptions, TaskRecord, lost_work,
    summary,
};
use crate::Result;
use crate::base::json::{apply, record};
use crate::base::path::{self, RepoPath, js_order, sorted_names};
use crate::coordination::scope::WriteScope;
use crate::disk::{Folder, Stat};
use crate::git::Repository;
use crate::store::files;

/// A tool call that can write.
#[apply(record)]
#[ts(rename = "RecordedCall")]
pub struct ToolCall {
    /// Tells it from the task's other open calls.
    pub id: String,
    /// The only files that it can change, absolute or from the task's folder. Unset for a shell.
    pub paths: Option<Vec<String>>,
    /// Whether it edits text that the child has seen, rather than replacing it.
    pub is_edit: Option<bool>,
}

/// Records one task.
pub struct Recorder {
    site: Arc<Mutex<Site>>,
    key: TaskKey,
    store: Store,
    options: RecordOptions,
    /// The real paths that each open call names, as they were when it began.
    open: BTreeMap<String, Vec<(PathBuf, Option<Stat>)>>,
    /// The real paths that file tools wrote.
    written: BTreeSet<PathBuf>,
}

impl Recorder {
    pub(super) fn new(
        site: Arc<Mutex<Site>>,
        store: Store,
        options: RecordOptions,
    ) -> Result<Self> {
        let scope = options
            .writes
            .as_deref()
            .map(|globs| WriteScope::new(&path::real_path(Path::new(&options.cwd)), globs))
            .transpose()?;
        let key = lock(&site).join(options.label.clone(), scope);
        Ok(Self {
            site,
            key,
            store,
            options,
            open: BTreeMap::new(),
            written: BTreeSet::new(),
        })
    }

    /// Call this before a tool runs. From now until [`Self::after`], the task can be credited with changes.
    pub fn before(&mut self, call: ToolCall) {
        let named = call.paths.map(|paths| {
            paths
                .iter()
                .map(|name| path::real_path(&Path::new(&self.options.cwd).join(name)))
                .collect::<BTreeSet<_>>()
        });
        let mut site = lock(&self.site);
        let targets = named.as_ref().map(|named| {
            named
                .iter()
                .filter_map(|file| RepoPath::between(&site.watch.root, file))
                .collect::<BTreeSet<_>>()
        });
        let targets = targets.map(Vec::from_iter);
        let is_first = site.tasks[&self.key].first_event.is_none();
        // The first scan is of everything, so that nothing older is taken for a change during the task.
        if is_first && targets.is_some() {
            site.observe(None, &self.store);
        }
        site.observe(targets.as_deref(), &self.store);
        if is_first {
            site.begin(self.key);
        }
        site.calls.push(OpenCall {
            task: self.key,
            id: call.id.clone(),
            targets,
            is_edit: call.is_edit == Some(true),
        });
        self.open.insert(
            call.id,
            named
                .into_iter()
                .flatten()
                .map(|file| (file.clone(), stat(&file)))
                .collect(),
        );
    }

    /// Call this once the tool has ended, however it did. An unknown `id` is ignored.
    pub fn after(&mut self, id: &str) {
        let Some(named) = self.open.remove(id) else {
            return;
        };
        self.written.extend(
            named
                .into_iter()
                .filter(|(file, before)| stat(file) != *before)
                .map(|(file, _)| file),
        );
        let mut site = lock(&self.site);
        let is_it = |call: &OpenCall| call.task == self.key && call.id == id;
        let targets = site
            .calls
            .iter()
            .find(|call| is_it(call))
            .and_then(|call| call.targets.clone());
        site.observe(targets.as_deref(), &self.store);
        site.calls.retain(|call| !is_it(call));
    }

    /// Ends any open call, and stores the receipt. Trouble with the store is a warning, never an error.
    pub fn finish(mut self) -> TaskRecord {
        while let Some(id) = self.open.keys().next().cloned() {
            self.after(&id);
        }
        let mut site = lock(&self.site);
        if site.tasks[&self.key].first_event.is_some() {
            site.observe(None, &self.store);
        }
        match site
            .failure
            .clone()
            .filter(|_| site.tasks[&self.key].first_event.is_some())
        {
            None => self.conclude(&site),
            Some(reason) => TaskRecord {
                root: path::text(&site.watch.root),
                summary: "No receipt: what this task changed is unknown.".into(),
                warnings: vec![format!(
                    "WARNING: {} has no receipt: {reason}",
                    self.options.label
                )],
                written_files: sorted_names(self.written.iter().map(|file| file.display())),
                unavailable: Some(reason),
                ..TaskRecord::default()
            },
        }
    }

    fn conclude(&self, site: &Site) -> TaskRecord {
        let (root, changes) = (&site.watch.root, net_changes(site, self.key, &self.store));
        let (stored, patch) = self.compile(site, &changes);
        let saved = self.store.failure().map_or_else(
            || {
                self.store
                    .save(&stored, &patch)
                    .map_err(|error| error.message)
            },
            |reason| Err(reason.into()),
        );
        let receipt = stored.receipt;

        let losses = if receipt.applied {
            lost_work::find(site, self.key, &changes, &self.store)
        } else {
            Vec::new()
        };
        let files: BTreeMap<&str, &ReceiptFile> = receipt
            .files
            .iter()
            .map(|file| (file.path.as_str(), file))
            .collect();
        let lost_files: Vec<&ReceiptFile> = losses
            .iter()
            .map(|(net, _)| files[net.change.path.to_string().as_str()])
            .collect();
        let command = summary::recovery_command(&receipt, &lost_files).filter(|_| saved.is_ok());
        let lost_work = losses
            .into_iter()
            .zip(lost_files)
            .map(|((_, victim), file)| LostWork {
                path: file.path.clone(),
                by: receipt.label.clone(),
                victim,
                command: command.clone().filter(|_| file.restorable),
            });
        let lost_work: Vec<LostWork> = lost_work.collect();
        let mut warnings = summary::warnings(&receipt, &lost_work);
        warnings.extend(saved.as_ref().err().map(|reason| {
            format!(
                "WARNING: {} has no receipt, and cannot be undone: {reason}",
                receipt.label
            )
        }));
        warnings.extend(site.watch.blind_spot.iter().map(|reason| {
            format!(
                "WARNING: the receipt of {} may be incomplete: {reason}",
                receipt.label
            )
        }));

        let in_receipt: BTreeSet<&RepoPath> = changes.iter().map(|net| &net.change.path).collect();
        let is_covered = |file: &&PathBuf| {
            RepoPath::between(root, file)
                .is_some_and(|path| site.watch.follows(&path) || in_receipt.contains(&path))
        };
        let uncovered: BTreeSet<PathBuf> = self
            .written
            .iter()
            .filter(|file| !is_covered(file) && stat(file).is_some())
            .cloned()
            .collect();
        if !receipt.applied {
            warnings.extend(summary::workspace_warnings(&receipt, root, &uncovered));
        }
        let paths = |wanted: &dyn Fn(&Net) -> bool| {
            changes
                .iter()
                .filter(|net| wanted(net))
                .map(|net| net.change.path.under(root))
                .collect::<BTreeSet<_>>()
        };
        let names =
            |files: BTreeSet<PathBuf>| sorted_names(files.iter().map(|file| file.display()));
        let outside_git = (!site.watch.is_repository)
            .then(|| "outside git, only the file tools are seen".to_owned());
        TaskRecord {
            root: path::text(root),
            summary: summary::summarise(&receipt, saved.is_ok(), &names(uncovered.clone())),
            warnings,
            lost_work,
            written_files: names(&paths(&|net| net.is_likely) | &self.written),
            changed_files: names(
                &paths(&|net| net.attribution != Attribution::External) | &uncovered,
            ),
            committed: receipt.committed,
            unavailable: site.watch.blind_spot.clone().or(outside_git),
            receipt: saved.is_ok().then_some(receipt),
        }
    }

    /// The receipt as it is stored, and its patch.
    fn compile(&self, site: &Site, changes: &[Net]) -> (StoredReceipt, Vec<u8>) {
        let (mut files, mut edits, mut patch) = (Vec::new(), Vec::new(), Vec::new());
        for net in changes {
            let diff = net.obstacle().map_or_else(
                || self.diff(site, net).ok_or("its stored content is damaged"),
                Err,
            );
            let is_own = net.attribution != Attribution::External;
            if let (Ok(diff), true) = (&diff, is_own) {
                let fits = self
                    .store
                    .reserve(diff.text.len() as u64, self.store.limits.max_total_bytes);
                let left_out = format!(
                    "# {} is left out: there was no room within receipts.maxTotalBytes\n",
                    path::word(&net.change.path.to_string())
                );
                patch.extend_from_slice(if fits {
                    &diff.text
                } else {
                    left_out.as_bytes()
                });
                let [before, after] = [net.change.before, net.change.after]
                    .map(|version| version.and_then(stored_version));
                edits.push(Edit {
                    path: net.change.path.clone(),
                    ambiguous: net.attribution == Attribution::Ambiguous,
                    before,
                    after,
                });
            }
            files.push(ReceiptFile {
                path: net.change.path.to_string(),
                change: net.kind(),
                lines_added: diff.as_ref().map_or(0, |diff| diff.lines_added),
                lines_removed: diff.as_ref().map_or(0, |diff| diff.lines_removed),
                attribution: net.attribution,
                restorable: diff.is_ok() && is_own,
                reason: diff.err().map(String::from),
            });
        }
        files.sort_by(|left, right| js_order(&left.path, &right.path));

        let RecordOptions {
            cwd,
            label,
            source_cwd,
            ..
        } = &self.options;
        let id = files::new_id();
        let source_root = source_cwd.as_ref().map(|cwd| {
            Repository::root_or_folder(Path::new(cwd), &Default::default())
                .unwrap_or_else(|_| cwd.into())
        });
        let strays = changes
            .iter()
            .filter(|net| net.is_likely && !site.is_in_scope(self.key, &net.change.path));
        let own_folder = RepoPath::between(&site.watch.root, &path::real_path(Path::new(cwd)));
        let was_there = |folder: &RepoPath| {
            site.tasks[&self.key].empty_folders.contains(folder)
                || Some(folder) == own_folder.as_ref()
        };
        let added = changes.iter().filter(|net| net.change.before.is_none());
        let kept_folders: BTreeSet<RepoPath> = added
            .flat_map(|net| net.change.path.folders())
            .map(RepoPath::from)
            .filter(was_there)
            .collect();
        let receipt = Receipt {
            label: label.clone(),
            created_at: files::now_ms(),
            root: path::text(source_root.as_ref().unwrap_or(&site.watch.root)),
            coverage: if site.watch.is_repository {
                Coverage::Repository
            } else {
                Coverage::FileTools
            },
            applied: source_cwd.is_none(),
            committed: site.tasks[&self.key].committed,
            files,
            out_of_scope: sorted_names(strays.map(|net| &net.change.path)),
            patch_path: path::text(&self.store.patch(&id)),
            id,
        };
        (
            StoredReceipt {
                version: RECEIPT_VERSION,
                receipt,
                edits,
                kept_folders: kept_folders.into_iter().collect(),
            },
            patch,
        )
    }

    fn diff(&self, site: &Site, net: &Net) -> Option<FilePatch> {
        let (before, after) = (
            content(net.change.before, &self.store)?,
            content(net.change.after, &self.store)?,
        );
        let (before, after) = (
            net.change.before.zip(Some(&before[..])),
            net.change.after.zip(Some(&after[..])),
        );
        file_patch(&net.change.path, before, after, site.watch.hash).ok()
    }
}

impl Drop for Recorder {
    fn drop(&mut self) {
        lock(&self.site).leave(self.key);
    }
}

fn lock(site: &Mutex<Site>) -> MutexGuard<'_, Site> {
    site.lock().unwrap_or_else(|poisoned| {
        let mut site = PoisonError::into_inner(poisoned);
        site.failure
            .get_or_insert_with(|| "an earlier scan hit a bug".into());
        site
    })
}

fn stat(file: &Path) -> Option<Stat> {
    Folder::open(file.parent()?)
        .ok()?
        .stat(file.file_name()?.as_encoded_bytes())
        .ok()?
}

fn stored_version(version: Version) -> Option<StoredVersion> {
    Some(StoredVersion {
        kind: version.kind,
        mode: version.mode,
        id: version.id?.to_string(),
    })
}
