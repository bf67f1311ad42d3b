//! Taking out of a copy all that is not as its inventory says, so that nothing of a task is left.

use std::io;
use std::path::Path;

use rayon::prelude::*;

use super::system::Attributes;
use crate::base::path::RepoPath;
use crate::disk::{Folder, Moment, Stat, stat_of};
use crate::store::files;
use crate::workspace::home::Home;
use crate::workspace::inventory::{CopiedFolder, Inventory, is_untouched};
use crate::workspace::trash::Trash;
use crate::worktree::{Monitor, Selection};

struct Repair<'a> {
    tree: &'a Path,
    taken_at: Moment,
    /// Those of a folder that nobody has touched.
    usual: Attributes,
    trash: &'a Trash,
    monitor: Option<&'a Monitor>,
}

/// Looks at the selected part of the copy in `home`. What is removed from it leaves the inventory too.
/// `monitor` is set to watch each folder that stays.
pub fn repair(
    home: &Home,
    inventory: &mut Inventory,
    selection: &Selection,
    monitor: Option<&Monitor>,
    trash: &Trash,
) -> io::Result<()> {
    let tree = home.tree();
    let repair = Repair {
        tree: &tree,
        taken_at: inventory.taken_at,
        usual: Attributes::of(home.files())?,
        trash,
        monitor,
    };
    let (root, top) = (&mut inventory.root, RepoPath::default());
    let Some(stat) = stat_of(&tree).filter(|stat| repair.may_stay(&top, root, stat)) else {
        return Err(io::Error::other("its root folder was altered"));
    };
    repair.folder(&Folder::open(&tree)?, stat, &top, root, selection)?;
    if selection.is_whole() {
        repair.drop_recent(&home.originals(), 0)?;
        repair.drop_recent(&home.objects(), 1)?;
    }
    Ok(())
}

impl Repair<'_> {
    /// Removes what has changed since the task began in `folder`, and `levels` further down.
    fn drop_recent(&self, folder: &Path, levels: usize) -> io::Result<()> {
        for entry in files::entries(folder) {
            if !stat_of(&entry).is_some_and(|stat| stat.is_older_than(self.taken_at)) {
                self.trash.take(&entry)?;
            } else if levels > 0 {
                self.drop_recent(&entry, levels - 1)?;
            }
        }
        Ok(())
    }

    fn may_stay(&self, path: &RepoPath, record: &CopiedFolder, stat: &Stat) -> bool {
        let is_usual = || Attributes::of(&path.under(self.tree)).is_ok_and(|own| own == self.usual);
        is_untouched(record.stat, Some(*stat), self.taken_at) || (record.is(stat) && is_usual())
    }

    fn folder(
        &self,
        folder: &Folder,
        stat: Stat,
        path: &RepoPath,
        record: &mut CopiedFolder,
        selection: &Selection,
    ) -> io::Result<()> {
        // The watch comes first, so that whatever is missed from now on makes an event.
        if self.monitor.is_some_and(|monitor| !monitor.watch(path)) {
            return Err(io::Error::other("one of its folders cannot be watched"));
        }
        let mut unwanted = match is_untouched(record.stat, Some(stat), self.taken_at) {
            true => Vec::new(),
            false => record.differing_names(folder.names()?),
        };
        for (name, file) in &record.files {
            if selection.below(name.bytes()).is_some()
                && !is_untouched(Some(file.copy), folder.stat(name.bytes())?, self.taken_at)
            {
                unwanted.push(name.bytes().into());
            }
        }
        let remove = |record: &mut CopiedFolder, name: Vec<u8>| {
            record.files.remove(&name[..]);
            record.folders.remove(&name[..]);
            self.trash.take(&path.join(&name).under(self.tree))
        };
        unwanted
            .into_iter()
            .try_for_each(|name| remove(record, name))?;

        let if_unwanted = |(name, record): (&RepoPath, &mut CopiedFolder)| {
            let (name, path) = (name.bytes(), path.join(name.bytes()));
            let Some(selection) = selection.below(name) else {
                return Ok(None);
            };
            let stat = folder.stat(name)?;
            let Some(stat) = stat.filter(|stat| self.may_stay(&path, record, stat)) else {
                return Ok(Some(name.to_vec()));
            };
            let inner = folder.child(name)?.ok_or(io::ErrorKind::NotFound)?;
            self.folder(&inner, stat, &path, record, selection)?;
            io::Result::Ok(None)
        };
        let unwanted = record.folders.par_iter_mut().map(if_unwanted);
        let unwanted = unwanted.collect::<io::Result<Vec<_>>>()?;
        (unwanted.into_iter().flatten()).try_for_each(|name| remove(record, name))?;
        record.stat = folder.stat(b".")?;
        Ok(())
    }
}
