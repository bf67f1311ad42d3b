//! Choosing lines, finding a way past a conflict, disowning, and undoing beside running tasks.

use std::collections::BTreeMap;

use proptest::collection::vec;
use proptest::prelude::*;
use subagents_core::change::{Hunk, OnConflict};
use subagents_core::history::{DisownRequest, ReceiptLookup, ReceiptState};

use super::*;

impl Scene {
    fn history(&self) -> History {
        History::new(&self.agent_dir)
    }

    fn did(&self, script: &str) -> String {
        self.task(script).receipt.unwrap().id
    }

    fn named(&self, id: &str, files: &str) -> ReceiptLookup {
        ReceiptLookup {
            cwd: self.repo.cwd().into(),
            name: Some(id.into()),
            files: (!files.is_empty()).then(|| files.split(' ').map(String::from).collect()),
            ..Default::default()
        }
    }

    /// Undoes or redoes `files` as a command names them.
    fn take(&self, direction: Direction, id: &str, files: &str) -> Result<RestorePlan> {
        let chosen = self.history().choose(&self.named(id, files))?;
        self.history().restore(&RestoreRequest {
            direction,
            paths: chosen.paths,
            hunks: chosen.hunks,
            ..undo_of(id)
        })
    }

    fn words(&self, file: &str) -> String {
        self.repo.sh(&format!("xargs < {file}")).trim().into()
    }

    fn state_of(&self, id: &str) -> ReceiptState {
        self.history().find(&self.named(id, "")).unwrap().state
    }
}

fn undo_of(id: &str) -> RestoreRequest {
    RestoreRequest {
        id: id.into(),
        ..Default::default()
    }
}

proptest! {
    #![proptest_config(support::seeded(5))]

    #[test]
    fn hunk_by_hunk_in_any_order_equals_the_whole(
        texts in vec("[abc]\n([abc]{0,2}\r?\n){0,9}[ab]?", 4),
        order in vec(any::<prop::sample::Index>(), 64),
    ) {
        let scene = Scene::new(Repo::new(), "seq 30 > long");
        let write = |name: &str, text: &str| std::fs::write(scene.repo.root.join(name), text).unwrap();
        write("changed", &texts[0]);
        write("deleted", &texts[1].replace('a', "gone"));
        let (before, mut recorder) = (scene.repo.work_tree(), scene.start("child"));
        open_shell(&mut recorder);
        write("changed", &format!("{}z", texts[2]));
        write("added", &format!("{}\nand a line that is like no other\n", texts[3]));
        scene.repo.sh("rm deleted; sed -i '3d; s/^2.$/x&/' long; chmod +x long");
        let (id, after) = (finish(recorder).receipt.unwrap().id, scene.repo.work_tree());

        let mut parts: Vec<(String, Vec<Hunk>)> = Vec::new();
        for file in scene.history().diff(&scene.named(&id, "")).unwrap().files {
            for hunk in file.hunks.unwrap() {
                let split = if file.path == "long" { vec![hunk.range] } else { hunk.single_lines };
                parts.extend(split.into_iter().map(|hunk| (file.path.clone(), vec![hunk])));
            }
        }
        let mut order = order.iter().cycle();
        for (direction, goal, state) in [
            (Direction::Undo, &before, ReceiptState::Undone),
            (Direction::Redo, &after, ReceiptState::Applied),
        ] {
            let mut left = parts.clone();
            while !left.is_empty() {
                let hunks = Some(BTreeMap::from([left.swap_remove(order.next().unwrap().index(left.len()))]));
                scene.history().restore(&RestoreRequest { direction, hunks, ..undo_of(&id) }).unwrap();
                prop_assert_eq!(scene.state_of(&id), if left.is_empty() { state } else { ReceiptState::PartlyUndone });
            }
            prop_assert_eq!(&scene.repo.work_tree(), goal);
        }
    }
}

#[test]
fn a_line_of_the_file_as_it_is_now_picks_its_hunk() {
    let scene = Scene::new(Repo::new(), "seq 20 > f");
    let id = scene.did("sed -i 's/^2$/two/; s/^3$/three/; /^18$/d' f; printf 'x\\ny\\nz\\n' > new");
    scene.repo.sh("sed -i '1i u\\nv' f");
    let start = || scene.words("f")[..17].to_owned();
    let plan = scene.take(Direction::Undo, &id, "f:5-5 new:2-2").unwrap();
    assert_eq!(plan.lines["f"], ["-3", "+three"]);
    assert_eq!(
        (&*start(), &*scene.words("new")),
        ("u v 1 two 3 4 5 6", "x z")
    );
    scene.take(Direction::Undo, &id, "f:19").unwrap();
    assert!(scene.words("f").ends_with("17 18 19 20"));
    scene.take(Direction::Redo, &id, "f:5").unwrap();
    assert_eq!(start(), "u v 1 two three 4");
    for (place, why) in [
        ("f:12", "none of the changes"),
        ("f:99", "lines 1 to 22"),
        ("f:0", "lines 1 to"),
    ] {
        let error = scene.take(Direction::Undo, &id, place).unwrap_err();
        assert!(error.message.contains(why), "{error}");
    }
    scene.take(Direction::Undo, &id, "").unwrap();
    assert_eq!(
        scene.repo.sh("sed 1,2d f; ls new 2>/dev/null || :"),
        scene.repo.sh("seq 20")
    );
}

#[test]
fn a_renamed_file_loses_a_hunk_in_its_new_place() {
    let scene = Scene::new(Repo::new(), "seq 20 > f");
    let before = scene.repo.work_tree();
    let id = scene.did("mv f g; sed -i s/^2$/two/ g");
    scene.take(Direction::Undo, &id, "g:2").unwrap();
    assert_eq!(
        scene.repo.sh("cat g; ls f 2>/dev/null || :"),
        scene.repo.sh("seq 20")
    );
    scene.take(Direction::Undo, &id, "").unwrap();
    assert_eq!(scene.repo.work_tree(), before);
}

#[test]
fn the_lines_of_a_private_file_are_not_quoted() {
    let scene = Scene::new(Repo::new(), "echo .env > .gitignore; seq 3 > .env");
    let id = scene.did("sed -i s/2/secret/ .env");
    let hunk = Hunk {
        old_start: 1,
        old_lines: 1,
        new_start: 1,
        new_lines: 1,
    };
    let hunks = Some(BTreeMap::from([(".env".into(), vec![hunk])]));
    let plan = scene
        .history()
        .restore(&RestoreRequest {
            hunks,
            ..undo_of(&id)
        })
        .unwrap();
    assert_eq!((plan.lines.len(), &*scene.words(".env")), (0, "1 2 3"));
}

#[test]
fn a_hunk_of_several_receipts_is_shared_out_to_its_authors() {
    let scene = Scene::new(Repo::new(), "seq 20 > f");
    let ids = [
        scene.did("sed -i '2a one' f"),
        scene.did("sed -i 's/^18$/two/' f"),
    ];
    let chosen = scene
        .history()
        .choose(&scene.named(&ids.join(","), "f:3"))
        .unwrap();
    let shares = scene.history().shares(&chosen).unwrap();
    assert_eq!(
        Vec::from_iter(shares.iter().map(|share| &share.entry.receipt.id)),
        [&ids[0]]
    );
}

#[test]
fn only_its_own_line_goes_from_beside_a_neighbour() {
    let scene = Scene::new(Repo::new(), "echo changes > log");
    let first = scene.did("echo first >> log");
    scene.did("echo second >> log");
    scene.take(Direction::Undo, &first, "").unwrap();
    assert_eq!(scene.words("log"), "changes second");
    scene.take(Direction::Redo, &first, "").unwrap();
    assert_eq!(scene.words("log"), "changes first second");
}

#[test]
fn a_conflict_names_its_lines_and_its_receipt_and_has_ways_out() {
    let scene = Scene::new(Repo::new(), "seq 20 > f");
    let id = scene.did("sed -i s/^5$/five/ f; echo x >> a");
    let formatter = scene.did("sed -i s/five/FIVE/ f");
    scene.did("sed -i s/^15$/elsewhere/ f");
    let plan = scene.history().preview(&undo_of(&id)).unwrap();
    let reason =
        format!("a later edit touches the same lines, at 5; changed by receipt {formatter}");
    assert_eq!(
        (plan.steps[1].reason.as_ref(), plan.later.len()),
        (Some(&reason), 1)
    );

    let undo = |way| {
        let request = RestoreRequest {
            on_conflict: Some(way),
            ..undo_of(&id)
        };
        scene.history().restore(&request).unwrap();
    };
    undo(OnConflict::Skip);
    assert_eq!(
        (&*scene.words("a"), scene.state_of(&id)),
        ("aaa", ReceiptState::PartlyUndone)
    );
    undo(OnConflict::Markers);
    assert!(scene.words("f").contains(&format!(
        "4 <<<<<<< yours FIVE ======= 5 >>>>>>> undo of {id} 6"
    )));
    scene.take(Direction::Redo, &id, "").unwrap();
    assert!(scene.words("f").contains("4 FIVE 6"));
}

#[test]
fn a_disowned_file_leaves_the_receipt_and_its_patch() {
    let scene = Scene::new(Repo::new(), "");
    let receipt = scene
        .task("echo x >> a; echo mine > NOTES")
        .receipt
        .unwrap();
    let request = DisownRequest {
        id: receipt.id.clone(),
        paths: vec!["NOTES".into()],
    };
    scene.history().disown(&request).unwrap();
    let patch = std::fs::read_to_string(&receipt.patch_path).unwrap();
    assert!(patch.contains("+x") && !patch.contains("NOTES"), "{patch}");
    scene.restore(&receipt, Direction::Undo).unwrap();
    assert_eq!(scene.repo.sh("cat a NOTES"), "aaa\nmine\n");
    assert_eq!(
        scene.history().disown(&request).unwrap_err().code,
        Code::NotFound
    );
}

#[test]
fn an_undo_beside_an_open_shell_is_on_nobodys_receipt() {
    let scene = Scene::new(Repo::new(), "");
    let id = scene.did("echo x >> a; mkdir new; echo n > new/n");
    let other = scene.did("echo x >> b");
    let mut running = scene.start("tests");
    open_shell(&mut running);
    scene.repo.sh("sed -i '1i top' b");
    scene.take(Direction::Undo, &id, "").unwrap();
    // No scan has seen this change yet.
    let error = scene.take(Direction::Undo, &other, "").unwrap_err();
    assert!(
        error.message.starts_with("A task is writing in b: tests"),
        "{error}"
    );
    let record = finish(running);
    assert_eq!(
        (listed(&record), &record.notices),
        (vec!["modified b".into()], &Vec::new())
    );
    scene.undo(&record);
    assert_eq!(
        scene.repo.sh("cat a b; ls -d new 2>/dev/null || :"),
        "aaa\nbbb\nx\n"
    );
    assert_eq!(scene.receipts.list(&scene.repo.root, 9).unwrap().len(), 3);
}

#[test]
fn a_message_waits_for_its_conversation_and_is_given_once() {
    let scene = Scene::new(Repo::new(), "");
    scene.history().leave_message("one", "new").unwrap();
    let fixture = concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/../../tests/fixtures/formats/message-v1.json"
    );
    scene.in_store(&format!(
        "cd messages; cp '{fixture}' $(ls | cut -d. -f1).0000000000000001.x.json"
    ));
    assert!(scene.history().take_messages("two").is_empty());
    assert_eq!(
        scene.history().take_messages("one"),
        ["The user ran /receipts undo.", "new"]
    );
    assert!(scene.history().take_messages("one").is_empty());
}
