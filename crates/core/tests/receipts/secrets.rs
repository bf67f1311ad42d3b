//! A secret reaches no patch, diff, message or git object, wherever its content goes.

use proptest::prelude::*;
use subagents_core::Cancel;
use subagents_core::history::ReceiptLookup;
use subagents_core::workspace::{ApplyRequest, OnConflict, Proposals, Settlement, Workspace};

use super::*;

/// The secret's value is put together by the shell, so that no command holds it.
const SET_UP: &str = "printf '.env\\nsecrets.yml\\nkeys/\\n' >.gitignore; printf '# Settings\\nPORT=3000\\nAPI_KEY=your-key-here\\n' >.env.example; commit
    printf '# Settings\\nPORT=3000\\nAPI_KEY=%s\\n' hush-$((6*7))-hush >.env";
const SECRET: &str = "hush-42-hush";

impl Scene {
    /// Runs `script` as a task, and gives all that is then shown of it.
    fn shown_by_task(&self, path: Option<&str>, script: &str) -> String {
        let mut recorder = self.start("child");
        self.call(&mut recorder, path, script);
        self.shown(&finish(recorder))
    }

    fn shown(&self, record: &TaskRecord) -> String {
        let receipt = record.receipt.as_ref().unwrap();
        let lookup = ReceiptLookup {
            cwd: self.repo.cwd().into(),
            name: Some(receipt.id.clone()),
            ..Default::default()
        };
        let diff = History::new(&self.agent_dir).diff(&lookup).unwrap();
        json::text(record)
            + &json::text(&diff)
            + &std::fs::read_to_string(&receipt.patch_path).unwrap()
    }

    /// Runs `script` in a workspace and `meanwhile` at home, and gives all that is shown of the proposal and its apply.
    fn shown_by_workspace(&self, script: &str, meanwhile: &str, settlement: Settlement) -> String {
        let cwds = [self.repo.cwd().into()];
        let workspace = Workspace::isolated(
            &self.agent_dir,
            &cwds,
            &Default::default(),
            &Cancel::default(),
        )
        .unwrap()
        .remove(0);
        self.repo
            .sh(&format!("cd '{}'; {script}", workspace.cwd.display()));
        self.repo.sh(meanwhile);
        let integration = workspace.settle(settlement.into());
        let mut shown = json::text(&integration);
        if let Some(id) = integration.proposal_id {
            let proposals = Proposals::new(&self.agent_dir);
            shown += &json::text(&proposals.diff(&id, None).unwrap());
            shown += &std::fs::read_to_string(integration.patch_path.unwrap()).unwrap();
            let range = integration.baseline_ref.zip(integration.proposal_ref);
            shown.extend(range.map(|(baseline, proposal)| {
                self.repo
                    .sh(&format!("git show --no-textconv {baseline} {proposal}"))
            }));
            let request = ApplyRequest {
                id,
                on_conflict: Some(OnConflict::Skip),
                ..Default::default()
            };
            shown.extend(
                proposals
                    .apply(&request)
                    .unwrap()
                    .record
                    .map(|record| self.shown(&record)),
            );
        }
        shown
    }
}

#[test]
fn a_secret_stays_out_of_every_later_patch() {
    let value = "hush-$((6*7))-hush";
    for (dirt, tasks) in [
        ("", &["sed -i.bak s/3000/4000/ .env", "rm .env.bak"][..]),
        (
            "",
            &[
                "echo dist >.gitignore",
                "echo A=1 >>.env",
                "commit",
                "echo B=2 >>.env",
            ],
        ),
        ("git add -f .env", &["echo A=1 >>.env"]),
        (
            "",
            &[
                "cp .env notes; echo more >>notes",
                "mv notes moved; rm .env",
                "echo again >>moved",
            ],
        ),
        ("", &["cat .env >>a; commit", "echo x >>a"]),
        ("", &["cut -d= -f2 .env >values"]),
        ("", &["cp .env .env.example; echo A=1 >>.env.example"]),
        (
            "sed -i 's/$/\\r/; s/^API/export API/' .env",
            &["tr -d '\\r' <.env >unix"],
        ),
        ("rm .gitignore", &["echo A=1 >>.env; cp .env copy"]),
        (
            &format!("rm .env; echo 'password: {value}' >secrets.yml"),
            &["mv secrets.yml open.yml", "echo x >>open.yml"],
        ),
        (
            &format!("rm .env; mkdir -p keys/live; echo {value} >keys/live/token"),
            &["(echo token:; cat keys/live/token) >n"],
        ),
        (
            "git config filter.crypt.clean 'tr a-z n-za-m'; echo 'vault filter=crypt' >.gitattributes; mv .env vault; commit",
            &["cp vault plain", "echo x >>vault"],
        ),
    ] {
        let scene = Scene::new(Repo::new(), &format!("{SET_UP}; {dirt}"));
        for script in tasks {
            let shown = scene.shown_by_task(None, script);
            assert!(!shown.contains(SECRET), "{dirt}; {script}: {shown}");
        }
    }
}

#[test]
fn an_edit_of_a_private_file_outside_git_is_in_no_patch() {
    let scene = Scene::new(Repo::without_git(), &format!("echo KEY={SECRET} >.env"));
    assert!(
        !scene
            .shown_by_task(Some(".env"), "echo A=1 >>.env")
            .contains(SECRET)
    );
    assert!(
        scene
            .shown_by_task(Some("open"), "echo A=1 >open")
            .contains("+A=1")
    );
}

#[test]
fn a_secret_stays_out_of_a_proposal_and_its_conflict() {
    let crypt = "git config filter.crypt.clean 'tr a-z n-za-m'; echo 'vault filter=crypt' >.gitattributes; mv .env vault; commit";
    for (dirt, child, user) in [
        ("", "cp .env env.example", "echo mine >env.example"),
        (crypt, "echo child >>vault", "echo mine >>vault"),
        ("", "sed -i.bak s/3000/4000/ .env; echo x >a", "echo y >a"),
    ] {
        let scene = Scene::new(Repo::new(), &format!("{SET_UP}; {dirt}"));
        let shown = scene.shown_by_workspace(
            &format!("{child}; echo public >>b"),
            user,
            Settlement::Apply,
        );
        let objects = scene
            .repo
            .sh("git cat-file --batch-all-objects --batch | tr -d '\\0'");
        assert!(
            shown.contains("+public") && !(shown + &objects).contains(SECRET),
            "{child}"
        );
    }
}

#[test]
fn what_only_resembles_a_private_file_is_still_shown() {
    let dirt = format!(
        "{SET_UP}; echo REGION=eu-central-1 >>.env; printf 'dist\\n*.local.py\\n' >>.gitignore; echo 'import collections' >settings.local.py; commit"
    );
    for (before, script, line) in [
        (
            ":",
            "echo LOG=debug | tee -a .env .env.example",
            "+LOG=debug",
        ),
        (
            ":",
            "echo REGION=eu-central-1 >>.env.example",
            "+REGION=eu-central-1",
        ),
        ("cp .env.example .env", "echo A=1 >>.env.example", "+A=1"),
        (
            ":",
            "printf '# Settings\\nPORT=3000\\n' >README",
            "+PORT=3000",
        ),
        (
            ":",
            "(echo 'import collections'; echo pass) >new.py",
            "+import collections",
        ),
        (
            "seq 9 >page; mkdir dist; cp page dist",
            "echo more >>page",
            "+more",
        ),
        ("cat .env >>a", "git checkout -q a", "# a is left out"),
    ] {
        let scene = Scene::new(Repo::new(), &dirt);
        scene.task(before);
        let shown = scene.shown_by_task(None, script);
        assert!(shown.contains(line), "{script}: {shown}");
        assert!(
            scene
                .shown_by_task(None, "echo clean >>a")
                .contains("+clean")
        );
    }
}

fn script() -> impl Strategy<Value = String> {
    use proptest::sample::select;
    const NAMES: &[&str] = &[".env", ".env", "copy", "sub/other", "a", ".env.example"];
    #[rustfmt::skip]
    const SCRIPTS: &[&str] = &[
        "cp @1 @2", "cp @1 @2", "mv @1 @2", "cat @1 >>@2", "echo A=$RANDOM >>@1", "sed -i.bak 1d @1", "sed -i s/3000/4000/ @1",
        "grep KEY @1 >@2", "rm -f @1 @1.bak", "echo x >>b; git commit -qm other b", ": >.gitignore", "echo @1 >>.gitignore",
        "git add -f @1", "git rm -q --cached @1",
    ];
    let one = (select(SCRIPTS), select(NAMES), select(NAMES));
    let one = one.prop_map(|(script, first, second)| {
        format!(
            "({}) 2>/dev/null || :",
            script.replace("@1", first).replace("@2", second)
        )
    });
    proptest::collection::vec(one, 1..4).prop_map(|scripts| scripts.join("\n"))
}

proptest! {
    #![proptest_config(support::seeded(40))]

    #[test]
    fn a_secret_appears_in_no_output(tasks in proptest::collection::vec((script(), 0..4u8), 1..5)) {
        let scene = Scene::new(Repo::new(), SET_UP);
        for (script, place) in &tasks {
            let shown = match place {
                0 => scene.shown_by_workspace(script, ":", Settlement::Failed),
                1 => scene.shown_by_workspace(script, "echo mine | tee -a copy a", Settlement::Apply),
                _ => scene.shown_by_task(None, script),
            };
            prop_assert!(!shown.contains(SECRET), "{}", shown);
        }
    }
}
