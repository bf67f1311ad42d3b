//! Reading the receipts of earlier releases as today's. The files themselves are left as they are.

use serde_json::{Map, Value, json};

/// The mode of a folder that version 1 did not record.
const USUAL_FOLDER_MODE: u32 = 0o755;

/// Versions 1 and 2 keep lists where version 3 keeps maps by path, and know no order.
pub fn receipt(mut record: Value) -> Value {
    let version = record["version"].as_u64();
    if version >= Some(3) {
        return record;
    }
    let (mut edits, mut steps, mut folders) = (Map::new(), Map::new(), Map::new());
    for (path, edit) in by_path(&record["edits"]) {
        if version == Some(1) {
            folders.extend(folders_of_version_1(&path, edit, &record["keptFolders"]));
        }
        // `earlier` holds the changes that someone else's edit cut off from the last one.
        if let Some(earlier) = edit["earlier"].as_array() {
            let sides = earlier.iter().map(|sides| [&sides[0], &sides[1]]);
            let step = |[before, after]: [&Value; 2]| {
                json!({
                    "before": in_store(before), "after": in_store(after), "ambiguous": true,
                    "suspects": edit.get("suspects").unwrap_or(&json!([])),
                })
            };
            let all = sides.chain([[&edit["before"], &edit["after"]]]).map(step);
            steps.insert(path.clone(), all.collect());
        }
        edits.insert(path, edit.clone());
    }
    folders.extend(by_path(&record["folders"]).map(|(path, folder)| (path, json!([folder]))));
    if let Some(report) = record.get_mut("report").and_then(Value::as_object_mut) {
        let warnings = report
            .get("warnings")
            .and_then(Value::as_array)
            .into_iter()
            .flatten();
        let notices = warnings.map(|message| json!({ "kind": "other", "message": message }));
        report.insert("notices".into(), notices.collect());
    }
    if record["edits"].is_array() {
        (record["edits"], record["steps"], record["folders"]) =
            (edits.into(), steps.into(), folders.into());
        record["holdsOnlyCopy"] = true.into();
    }
    record
}

/// Version 1 of the list of undone files names what an undo `found` and `left`.
pub fn undone(list: Value) -> Value {
    if list["version"] != 1 {
        return list;
    }
    let diff = |(path, file): (_, &Value)| {
        (
            path,
            json!({ "before": file["found"], "after": file["left"] }),
        )
    };
    let files: Map<_, _> = by_path(&list["files"]).map(diff).collect();
    json!({ "version": 2, "files": files, "partly": {}, "steps": {} })
}

/// Version 1 records no folders. Its undo and redo remove those that they empty, other than `kept`.
fn folders_of_version_1(path: &str, edit: &Value, kept: &Value) -> Vec<(String, Value)> {
    let was_there = |folder: &str| {
        kept.as_array()
            .is_some_and(|kept| kept.contains(&folder.into()))
    };
    // A path that is not UTF-8 ends in a NUL and its bytes.
    let folders = path
        .match_indices('/')
        .map(|(end, _)| &path[..end])
        .filter(|_| !path.contains('\0'));
    let step = |folder: &str| match (edit["before"].is_null(), edit["after"].is_null()) {
        (true, _) if !was_there(folder) => {
            Some((folder.into(), json!([{ "after": USUAL_FOLDER_MODE }])))
        }
        (_, true) => Some((folder.into(), json!([{ "before": USUAL_FOLDER_MODE }]))),
        _ => None,
    };
    folders.filter_map(step).collect()
}

fn by_path(list: &Value) -> impl Iterator<Item = (String, &Value)> {
    let items = list.as_array().into_iter().flatten();
    items.filter_map(|item| Some((item["path"].as_str()?.into(), item)))
}

fn in_store(version: &Value) -> Value {
    let mut version = version.clone();
    if version.is_object() {
        version["location"] = "store".into();
    }
    version
}
