//! Carrying a plan out.

use std::collections::BTreeMap;
use std::fs::File;
use std::path::{Path, PathBuf};

use gix_hash::ObjectId;

use super::Plan;
use crate::base::debug_log::OrLog;
use crate::base::error::IoContext;
use crate::base::path::RepoPath;
use crate::change::FileVersion;
use crate::change::committed::Committed;
use crate::disk::{FileKind, Folder};
use crate::store::files;
use crate::store::transaction::{NewFile, Transaction};
use crate::{Code, Result};

impl Plan {
    /// Changes all the files that do not conflict and writes our own `records`, or does none of that.
    /// `purpose` completes "Pi stopped during …" in the message after a crash.
    pub fn commit(
        &self,
        agent_dir: &Path,
        purpose: String,
        records: Vec<(PathBuf, Vec<u8>)>,
    ) -> Result<()> {
        let mut transaction = Transaction::begin(agent_dir, self.root(), purpose)?;
        let files = self.files.iter();
        let on_disk = files.filter_map(|(path, file)| Some((file.diff.before?.id, path)));
        let (on_disk, committed) = (on_disk.collect(), Committed::under(self.root()));
        for (path, diff) in self.changes() {
            let open = |FileVersion { kind, mode, id }| {
                let content = self.open_content(path, id, &on_disk, &committed)?;
                Result::Ok(NewFile {
                    kind,
                    mode,
                    content,
                })
            };
            let old = diff.before.map(|version| version.id);
            transaction.stage(path, old, diff.after.map(open).transpose()?)?;
        }
        for (path, diff) in &self.folders {
            transaction.stage_folder(path, diff.after)?;
        }
        // Where a file takes the place of a folder, that folder and the empty ones in it go first.
        for (path, _) in self.changes().filter(|(_, diff)| diff.before.is_none()) {
            for place in self.tree.descendants(path).chain([path.clone()]) {
                if self
                    .tree
                    .stat(&place)
                    .is_some_and(|stat| stat.kind == FileKind::Folder)
                {
                    transaction.stage_folder(&place, None)?;
                }
            }
        }
        // Two of these can swap places, so one whose place is not free yet waits under another name.
        let mut waiting = Vec::new();
        for (old, new) in &self.carried {
            let stop = self
                .carried
                .contains_key(new)
                .then(|| new.with_suffix(&format!(".moving-{}", files::new_id())));
            transaction.stage_rename(old, stop.as_ref().unwrap_or(new))?;
            waiting.extend(stop.map(|stop| (stop, new)));
        }
        for (stop, new) in waiting {
            transaction.stage_rename(&stop, new)?;
        }
        for (file, content) in records {
            transaction.stage_record(file, content);
        }
        transaction.commit()
    }

    /// Opens the content `id` for the file at `path`. What the store lacks is fetched from a file of the
    /// plan, as after a move or a change of mode, or else from git, which may be all that holds a large file.
    fn open_content(
        &self,
        path: &RepoPath,
        id: ObjectId,
        on_disk: &BTreeMap<ObjectId, &RepoPath>,
        committed: &Committed,
    ) -> Result<File> {
        if let Some(stored) = self.blobs.open(id) {
            return Ok(stored);
        }
        if let Some(source) = on_disk.get(&id)
            && let Some(holder) = self.tree.holder(source)?
        {
            self.blobs.put_file(id, &holder, source.name())?;
        } else {
            let folder = &self.blobs.folder;
            let mut copy = tempfile::NamedTempFile::new_in(folder).on("write in", folder)?;
            committed
                .copy(path, id, copy.as_file_mut())
                .or_log("fetching a file from git");
            let name = copy
                .path()
                .file_name()
                .unwrap_or_default()
                .as_encoded_bytes();
            self.blobs
                .put_file(id, &Folder::open(folder).on("open", folder)?, name)?;
        }
        self.blobs.open(id).ok_or_else(|| {
            Code::Damaged.error(format!(
                "Nothing was changed: the stored content of {path} is missing or damaged, and git does not have it."
            ))
        })
    }
}
