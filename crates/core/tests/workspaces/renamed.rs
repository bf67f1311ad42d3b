//! Receipts and proposals belong to a project, not to a path.

use subagents_core::Code;
use subagents_core::history::{Direction, History, RestoreRequest};
use subagents_core::workspace::ApplyRequest;

use super::*;

/// A project with a receipt that added a line to `a`, and a held proposal that adds one to `b`.
struct Scene {
    repo: Repo,
    receipt: String,
    proposal: String,
}

impl Scene {
    fn new(repo: Repo) -> Self {
        let [first, second] = ["a", "b"].map(|file| {
            let workspace = open(&repo);
            inside(&repo, &workspace, &format!("echo x >> {file}"));
            settle(workspace, Settlement::Review)
        });
        let record = apply(&repo, &first, None, OnConflict::Stop).record;
        Self {
            receipt: record.unwrap().receipt.unwrap().id,
            proposal: second.proposal_id.unwrap(),
            repo,
        }
    }

    fn undo_and_apply(&self) -> [subagents_core::Result<()>; 2] {
        let agent_dir = agent_dir(&self.repo);
        let undo: RestoreRequest = serde_json::from_value(
            serde_json::json!({ "id": self.receipt, "direction": Direction::Undo }),
        )
        .unwrap();
        let apply = ApplyRequest {
            id: self.proposal.clone(),
            ..Default::default()
        };
        [
            History::new(&agent_dir).restore(&undo).map(drop),
            Proposals::new(&agent_dir).apply(&apply).map(drop),
        ]
    }
}

const UNRELATED: &str = "git init -q; printf 'aaa\\nx\\n' > a; echo bbb > b; commit";

#[test]
fn a_renamed_project_keeps_its_history_and_its_proposals() {
    let mut scene = Scene::new(Repo::new());
    scene.repo.sh(&format!(
        "cd ..; mv repo renamed; mkdir repo; cd repo; {UNRELATED}"
    ));
    scene.repo.root.set_file_name("renamed");
    assert_eq!(held(&scene.repo), ["b"]);
    let listed = Receipts::new(&agent_dir(&scene.repo))
        .list(&scene.repo.root, 9)
        .unwrap();
    assert_eq!(listed[0].id, scene.receipt);
    scene.undo_and_apply().into_iter().for_each(Result::unwrap);
    assert_eq!(
        scene.repo.sh("cat a b; git -C ../repo status -s"),
        "aaa\nbbb\nx\n"
    );
}

#[test]
fn an_unrelated_repository_at_the_old_path_is_left_alone() {
    for clear in ["cd ..; rm -r repo; mkdir repo; cd repo", "rm -r .git *"] {
        let scene = Scene::new(Repo::new());
        scene.repo.sh(&format!("{clear}; {UNRELATED}"));
        for error in scene.undo_and_apply().map(Result::unwrap_err) {
            assert!(
                error.code == Code::Refused && error.message.contains("shares no history"),
                "{error}"
            );
        }
        assert_eq!(scene.repo.sh("git status -s"), "");
    }
}

#[test]
fn a_fresh_clone_and_a_project_without_its_git_folder_are_the_same_project() {
    for replace in [
        "cd ..; rm -r repo; git clone -q origin repo",
        "cd ..; rm -r repo; git clone -q --depth 1 file://$PWD/origin repo",
        "rm -r .git",
    ] {
        let repo = Repo::new();
        repo.sh("echo 2 > two; commit; git clone -q --bare . ../origin; git remote add origin file://$(dirname $PWD)/origin; echo unpushed > three; commit");
        let scene = Scene::new(repo);
        scene.repo.sh(replace);
        scene.repo.sh("printf 'aaa\\nx\\n' > a");
        scene.undo_and_apply().into_iter().for_each(Result::unwrap);
        assert_eq!(scene.repo.sh("cat a b"), "aaa\nbbb\nx\n", "{replace}");
    }
}

#[test]
fn a_version_1_note_says_where_a_project_is() {
    let mut scene = Scene::new(Repo::new());
    let fixture = concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/../../tests/fixtures/formats/project-v1.json"
    );
    scene.repo.sh(&format!(
        "cd ..; mv repo renamed; for note in agent/*/receipts/projects/*; do sed \"s|{{{{ROOT}}}}|$PWD/renamed|\" '{fixture}' > $note; done"
    ));
    scene.repo.root.set_file_name("renamed");
    let receipt = Receipts::new(&agent_dir(&scene.repo))
        .get(&scene.receipt)
        .unwrap();
    assert_eq!(receipt.root, scene.repo.cwd());
}
