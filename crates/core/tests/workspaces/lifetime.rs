//! How long proposals and workspaces stay, and what the next Pi does after a kill.

use super::*;

#[test]
fn a_held_proposal_never_expires() {
    let repo = Repo::new();
    let [_, old] = ["a", "b"].map(|file| {
        let workspace = open(&repo);
        inside(&repo, &workspace, &format!("echo x >>{file}"));
        settle(workspace, Settlement::Failed)
    });
    repo.sh(&format!(
        "touch -d '400 days ago' ../agent/native-subagents/proposals/{}.*",
        old.proposal_id.as_ref().unwrap()
    ));
    sweep(&repo, None);
    assert_eq!(held(&repo).len(), 2);
    assert_eq!(
        apply(&repo, &old, None, OnConflict::Stop).applied_files,
        ["b"]
    );
    wait_until(|| homes(&repo) == 1);
}

#[test]
fn recovery_holds_a_killed_tasks_work_and_leaves_live_workspaces_alone() {
    let repo = Repo::new();
    let [killed, idle, half_made, live] = [(); 4].map(|()| open(&repo));
    for workspace in [&killed, &half_made, &live] {
        inside(&repo, workspace, "echo x >>a");
    }
    inside(&repo, &half_made, "rm ../../../baseline.json");
    drop((killed, idle, half_made));
    assert_eq!(recover(&agent_dir(&repo), &repo.root).len(), 1);
    wait_until(|| homes(&repo) == 1);
    assert_eq!(
        (held(&repo), recover(&agent_dir(&repo), &repo.root).len()),
        (vec!["a".into()], 0)
    );
    assert!(live.cwd.join("a").exists());
}

#[test]
fn a_workspace_beside_a_project_on_an_unmounted_disk_waits_for_the_disk() {
    let repo = Repo::new();
    inside(&repo, &open(&repo), "echo x >>a");
    // This is the layout on a disk that has reflinks, where Pi's agent folder is on another.
    repo.sh("cd ../agent/native-subagents/workspaces/*; sed -i s/false/true/ workspace.json; mv files $OLDPWD/../.pi-workspace-${PWD##*/}");
    let beside = |script: &str| {
        Repo::without_git().sh(&format!("cd '{}'; {script}", repo.beside.path().display()))
    };
    beside("mkdir away; mv repo .pi-workspace-* away");
    assert!(recover(&agent_dir(&repo), &repo.root).is_empty());
    beside("mv away/repo away/.pi-workspace-* .");
    assert_eq!(recover(&agent_dir(&repo), &repo.root).len(), 1);
    assert_eq!(held(&repo), ["a"]);
}

fn wait_until(is_done: impl Fn() -> bool) {
    let started = std::time::Instant::now();
    while !is_done() {
        assert!(started.elapsed().as_secs() < 60);
        std::thread::sleep(std::time::Duration::from_millis(10));
    }
}
