//! Keeping the objects that a workspace borrows, whatever the user does to their repository.
//!
//! `git gc --prune=now` deletes what an amend, a rebase or a deleted branch has left unreachable, though
//! a copy still needs it. Git never changes an object's file, so a hard link keeps it, as in a local
//! clone. Unlike a ref, a link leaves no trace in the user's repository.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs;
use std::io::ErrorKind;
use std::path::Path;
use std::time::Duration;

use rayon::prelude::*;

use crate::base::error::IoContext;
use crate::store::files;
use crate::{Cancel, OrLog, Result};

/// The largest file that is copied where it cannot be linked. A larger pack is mostly old history.
const MAX_COPIED_BYTES: u64 = 32 << 20;
/// A folder that changed more recently can change again without getting a new time.
const SETTLING_TIME: Duration = Duration::from_secs(2);
/// A file in each kept folder, which has the modification time that the original had.
const MARK: &str = ".kept";

/// Makes `kept` hold the loose objects and the packs of the object folder `objects`. If `kept` is left
/// from an earlier workspace, only the folders that have changed since are read.
pub fn keep(objects: &Path, kept: &Path, cancel: &Cancel) -> Result<()> {
    let keep_one = |name: &str| {
        cancel.check()?;
        keep_folder(&objects.join(name), &kept.join(name))
    };
    files::create_folder(kept)?;
    let loose = (0..=u8::MAX).into_par_iter();
    loose.try_for_each(|byte| keep_one(&format!("{byte:02x}")))?;
    // Packs come last, because a repack that runs meanwhile moves loose objects into them.
    keep_one("pack")
}

fn keep_folder(from: &Path, to: &Path) -> Result<()> {
    let modified = |path: &Path| path.metadata().and_then(|found| found.modified()).ok();
    let (changed_at, mark) = (modified(from), to.join(MARK));
    if changed_at == modified(&mark) {
        return Ok(());
    }
    let (wanted, present) = (object_files(from), object_files(to));
    files::create_folder(to)?;
    for name in present.difference(&wanted) {
        fs::remove_file(to.join(name)).or_log("letting go of an object");
    }
    for name in wanted.difference(&present) {
        keep_file(&from.join(name), &to.join(name))?;
    }
    let settled = changed_at.filter(|time| time.elapsed().is_ok_and(|age| age > SETTLING_TIME));
    fs::File::create(&mark)
        .and_then(|file| file.set_modified(settled.unwrap_or(std::time::UNIX_EPOCH)))
        .on("write", &mark)
}

/// Leaves out the files that git is still writing, and its index of several packs.
fn object_files(folder: &Path) -> BTreeSet<OsString> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let is_object = |name: &OsString| {
        let name = name.as_encoded_bytes();
        name.iter().all(u8::is_ascii_hexdigit)
            || [&b".pack"[..], b".idx", b".promisor"]
                .iter()
                .any(|end| name.ends_with(end) && !name.starts_with(b"."))
    };
    let names = entries.map(|entry| entry.file_name());
    names.filter(is_object).collect()
}

fn keep_file(from: &Path, to: &Path) -> Result<()> {
    let copy = |_| match from.metadata()?.len() <= MAX_COPIED_BYTES {
        true => reflink_copy::reflink_or_copy(from, to).map(drop),
        false => Ok(()),
    };
    match fs::hard_link(from, to).or_else(copy) {
        Err(error)
            if matches!(
                error.kind(),
                ErrorKind::NotFound | ErrorKind::PermissionDenied
            ) =>
        {
            Ok(())
        }
        kept => kept.on("copy", from),
    }
}
