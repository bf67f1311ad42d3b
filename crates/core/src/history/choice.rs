//! From what a person names or points at to the files and hunks of a request.

use std::collections::{BTreeMap, BTreeSet};

use super::combined::Combined;
use super::{ChosenChanges, History, ReceiptLookup, partial};
use crate::Result;
use crate::base::error::fail;
use crate::base::path::word;
use crate::change::Hunk;
use crate::change::hunks::Texts;
use crate::change::place::{self, Place};
use crate::log::contents::Contents;
use crate::receipt::ReceiptLimits;

pub fn by_name(history: &History, lookup: &ReceiptLookup) -> Result<ChosenChanges> {
    let find = |files: Vec<&str>| {
        let files = Some(files.into_iter().map(String::from).collect());
        history.find(&ReceiptLookup {
            files,
            ..lookup.clone()
        })
    };
    let (mut whole, mut places) = (Vec::new(), Vec::new());
    for name in lookup.files.iter().flatten() {
        // A file's own name can end in a colon and a number.
        match Place::split(name).filter(|_| find(vec![name]).is_err()) {
            Some((file, place)) => places.push((name, file, place)),
            None => whole.push(name.as_str()),
        }
    }
    if places.is_empty() {
        let entry = history.find(lookup)?;
        return Ok(ChosenChanges {
            paths: entry.matched_files.clone(),
            hunks: None,
            entry,
        });
    }

    let (entry, catalog) = (find(whole)?, history.catalog(&lookup.cwd)?);
    let combined = Combined::named(&catalog, &entry.receipt.id, None)?;
    let contents = Contents::new(&catalog.agent_dir, ReceiptLimits::default());
    let paths = entry.matched_files.clone().unwrap_or_default();
    let (_store, mut hunks) = (catalog.blobs.hold()?, BTreeMap::<_, BTreeSet<Hunk>>::new());
    for (name, file, place) in places {
        let matched = find(vec![file])?.matched_files.unwrap_or_default();
        let path = match &matched[..] {
            [only] => combined.paths().remove(only),
            _ => None,
        };
        let Some(path) = path else {
            fail!(Invalid, "{} is no file whose lines were kept.", word(file));
        };
        let picked = (combined.shown(path, &contents))
            .and_then(|shown| place.pick(shown, &catalog.agent_dir, combined.root(), path))
            .map_err(|error| error.about(name))?;
        hunks.entry(path.to_string()).or_default().extend(picked);
    }
    hunks.retain(|path, _| !paths.contains(path));
    let hunks = hunks
        .into_iter()
        .map(|(path, picked)| (path, Vec::from_iter(picked)));
    Ok(ChosenChanges {
        entry,
        paths: Some(paths),
        hunks: Some(hunks.collect()),
    })
}

pub fn shares(history: &History, chosen: &ChosenChanges) -> Result<Vec<ChosenChanges>> {
    let catalog = history.catalog(&chosen.entry.receipt.root)?;
    let combined = Combined::named(&catalog, &chosen.entry.receipt.id, None)?;
    let contents = Contents::new(&catalog.agent_dir, ReceiptLimits::default());
    let (_store, known) = (catalog.blobs.hold()?, combined.paths());
    let mut shares = Vec::new();
    for (stored, _) in combined.parts.iter().rev() {
        let mut hunks = BTreeMap::new();
        for (name, picked) in chosen.hunks.iter().flatten() {
            let Some(&path) = known
                .get(name)
                .filter(|path| stored.edits.contains_key(**path))
            else {
                continue;
            };
            let all = combined
                .shown(path, &contents)
                .map_err(|error| error.about(name))?;
            let source = partial::renames(stored, &catalog.blobs).remove(path);
            let own = Texts::read(
                partial::shown(stored, path, source.as_ref()),
                &catalog.blobs,
            )?;
            let lines = Vec::from_iter(picked.iter().map(|hunk| hunk.replacement()));
            let singles = place::singles_in(&own, &Texts::read(all, &catalog.blobs)?.new, &lines);
            hunks.extend((!singles.is_empty()).then(|| (name.clone(), singles)));
        }
        let is_whole = chosen.paths.is_none() && chosen.hunks.is_none();
        let own = stored.receipt.own_files().map(|file| file.path.clone());
        let paths = Vec::from_iter(
            own.filter(|path| chosen.paths.iter().flatten().any(|named| named == path)),
        );
        if is_whole || !paths.is_empty() || !hunks.is_empty() {
            shares.push(ChosenChanges {
                entry: catalog.entry(stored, false),
                paths: (!is_whole).then_some(paths),
                hunks: (!hunks.is_empty()).then_some(hunks),
            });
        }
    }
    Ok(shares)
}
