//! Whatever is in a stored proposal or a workspace's baseline, reading it gives an answer or an error.
//!
//! `proposal-v1` and `workspace-v1` in `tests/fixtures/formats` make a good first corpus. Nothing
//! here applies anything, since an input can name any folder as its root.

#![no_main]

use std::fs;

use subagents_core::workspace::{ApplyRequest, OnConflict, Proposals, recover};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let folder = tempfile::tempdir().unwrap();
    let (agent_dir, cwd) = (folder.path().join("agent"), folder.path().join("project"));
    let text = text.replace("{{ROOT}}", cwd.to_str().unwrap());
    let store = |path: &str, text: &str| {
        let file = agent_dir.join("native-subagents").join(path);
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(file, text).unwrap();
    };
    fs::create_dir(&cwd).unwrap();
    fs::write(cwd.join("dirty"), "the user's\n").unwrap();

    let record = serde_json::json!({ "version": 1, "source": cwd, "isBesideSource": false });
    store("workspaces/killed01/workspace.json", &record.to_string());
    store("workspaces/killed01/baseline.json", &text);
    store(
        "workspaces/killed01/files/tree/project/dirty",
        "the task's\n",
    );
    store("proposals/held0001.json", &text);
    recover(&agent_dir, &cwd);

    let proposals = Proposals::new(&agent_dir);
    for id in ["held0001", "killed01"] {
        drop(proposals.diff(id, None));
        drop(proposals.preview(&ApplyRequest {
            id: id.into(),
            on_conflict: Some(OnConflict::Markers),
            ..ApplyRequest::default()
        }));
    }
    assert_eq!(fs::read(cwd.join("dirty")).unwrap(), b"the user's\n");
});
