//! Whatever is in a stored receipt or a change log, reading it gives an answer or an error.
//!
//! The files in `tests/fixtures/formats` make a good first corpus. Nothing here undoes anything,
//! since an input can name any folder as its root.

#![no_main]

use std::fs;

use subagents_core::base::json;
use subagents_core::history::History;
use subagents_core::receipt::{Receipts, RecordOptions, ToolCall};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let folder = tempfile::tempdir().unwrap();
    let (agent_dir, cwd) = (folder.path().join("agent"), folder.path().join("project"));
    let (receipts, store) = (
        Receipts::new(&agent_dir),
        agent_dir.join("native-subagents/receipts"),
    );
    fs::create_dir(&cwd).unwrap();
    let cwd = cwd.to_str().unwrap();
    let text = text.replace("{{ROOT}}", cwd);

    let options = RecordOptions {
        cwd: cwd.into(),
        ..RecordOptions::default()
    };
    let call = ToolCall {
        id: "call".into(),
        paths: Some(vec!["dirty".into()]),
        ..ToolCall::default()
    };
    let mut recorder = receipts.record(options).unwrap();
    recorder.before(call);
    let logs = store
        .join("logs")
        .read_dir()
        .unwrap()
        .map(|entry| entry.unwrap().path());
    for log in logs.filter(|file| {
        file.extension()
            .is_some_and(|extension| extension == "jsonl")
    }) {
        fs::write(log, text.replace("task0001", recorder.id())).unwrap();
    }
    fs::write(format!("{cwd}/dirty"), &text).unwrap();
    recorder.finish(Default::default());

    fs::create_dir_all(store.join("records")).unwrap();
    fs::write(store.join("records/fuzzed.json"), &text).unwrap();
    let request = serde_json::json!({ "id": "fuzzed", "direction": "undo", "ambiguous": true });
    drop(History::new(&agent_dir).preview(&json::convert(request).unwrap()));
    let lookup = serde_json::json!({ "cwd": cwd, "name": "fuzzed" });
    drop(History::new(&agent_dir).diff(&json::convert(lookup).unwrap()));
});
