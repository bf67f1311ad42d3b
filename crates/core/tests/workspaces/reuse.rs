//! A copy that is given back serves the next task, and nothing of one task reaches the next.

use std::cell::Cell;
use std::collections::BTreeSet;
use std::process::{Child, Command, Stdio};

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::TestRunner;
use subagents_core::workspace::{finish_tidying, idle_status};

use super::*;

const IDLE: &str = "../agent/native-subagents/idle-workspaces";
/// A file that no test changes. It keeps its inode and ctime for as long as its copy is reused.
const WITNESS: &str = "stat -c '%i %z' filler/1";

/// A project that is large enough for its copies to be kept.
fn project() -> Repo {
    let repo = Repo::new();
    repo.sh(r#"mkdir -p filler deps/m/lib deps/empty .venv/bin; (cd filler; touch $(seq 100))
        printf 'filler\ndeps\n.venv\n.env\n' >.gitignore; ln -s $PWD/a absolute; commit
        echo m >deps/m/lib/i.js; ln deps/m/lib/i.js ../store; ln -s ../sub deps/near; ln -s $PWD/sub deps/far
        echo KEY >.env; touch .venv/pyvenv.cfg; echo "$PWD/.venv" >.venv/bin/activate; echo u >untracked"#);
    repo
}

fn scratch(repo: &Repo, agent_dir: &std::path::Path, settings: WorkspaceSettings) -> Workspace {
    let options = WorkspaceOptions {
        settings: Some(settings),
        tasks: None,
    };
    Workspace::scratch(agent_dir, &repo.root, &options, &Cancel::default()).unwrap()
}

fn never_idle() -> WorkspaceSettings {
    WorkspaceSettings {
        max_idle_bytes: 0,
        ..WorkspaceSettings::default()
    }
}

/// All that a task can see of its workspace. Whether git notices that a link was retargeted depends on the clock.
fn view(repo: &Repo, workspace: &Workspace) -> String {
    let script = r"find .. -name .git -printf '%p\n' -prune -o -type d -printf '%p %m %G %TY\n' -o -type l -printf '%p %l\n' \
            -o -name activate -printf '%p %m\n' -o -printf '%p %y %m %n %T@\n'
        grep -ra '' --exclude-dir=.git .; ls .git .git/hooks; git status --porcelain=2 -b | grep -v '120000 120000 120000'; git for-each-ref; git config --local -l";
    let seen = inside(repo, workspace, script);
    seen.replace(workspace.root().to_str().unwrap(), "<root>")
}

fn assert_like_new(repo: &Repo, workspace: &Workspace) {
    let new = scratch(repo, &repo.beside.path().join("other"), never_idle());
    let (seen, expected) = (view(repo, workspace), view(repo, &new));
    let [seen, expected] = [&seen, &expected].map(|view| BTreeSet::from_iter(view.lines()));
    let differing = Vec::from_iter(seen.symmetric_difference(&expected));
    assert!(differing.is_empty(), "{differing:#?}");
    assert_eq!(workspace.left_out, new.left_out);
}

fn idle_homes(repo: &Repo) -> usize {
    finish_tidying();
    repo.root.join(IDLE).read_dir().map_or(0, Iterator::count)
}

/// Leaves one idle copy, and gives its witness. A process of another user that happens to start can prevent that.
fn leave_idle(repo: &Repo) -> String {
    let attempt = |_| {
        let workspace = open(repo);
        let witness = inside(repo, &workspace, WITNESS);
        settle(workspace, Settlement::Discard);
        (idle_homes(repo) == 1).then_some(witness)
    };
    (0..10).find_map(attempt).unwrap()
}

/// What tools and careless scripts do to a tree.
fn mischief() -> impl Strategy<Value = String> {
    #[rustfmt::skip]
    const PATHS: &[&str] = &[
        "a", "sub", "sub/s", "untracked", ".env", "absolute", "deps", "deps/m", "deps/m/lib/i.js", "deps/empty",
        "deps/near", "deps/new", ".venv/bin/activate", ".venv/pyvenv.cfg",
    ];
    #[rustfmt::skip]
    const SCRIPTS: &[&str] = &[
        "echo x >>P", "echo x >P/new", "rm -rf P", "rm -rf P; mkdir -p P/empty", "rm -rf P; echo x >P", "rm -rf P; ln -s b P",
        "mv -T P Q", "mv -T P ../away; mv -T Q P; mv -T ../away Q", "chmod u+rwx,go-rwx P", "chmod g+s P", "touch -h -d 2001-01-01 P",
        "mkdir -p P/locked/in; touch P/locked/in/f; chmod 555 P/locked/in P/locked", "mkfifo P/pipe",
        "t=$(stat -c %y P); printf Z 1<>P; touch -d \"$t\" P", "ln P P.link; echo x >>P.link; rm P.link", "ln -f P ../outside",
        "echo x >>../outside", "echo x >>../store", "git add -f P", "echo P >>.gitignore", "sed -i /deps/d .gitignore",
        "git init -q P; git -C P commit -q --allow-empty -m x", "git config x.y z; touch .git/hooks/new .git/junk",
    ];
    let script =
        (select(SCRIPTS), select(PATHS), select(PATHS)).prop_map(|(script, first, second)| {
            let script = script.replace('P', first).replace('Q', second);
            format!("( {script} ) >/dev/null 2>&1 || :")
        });
    let step = prop_oneof![3 => script, 1 => support::action()];
    prop::collection::vec(step, 0..6).prop_map(|steps| steps.join("\n") + "\n:")
}

#[test]
fn a_reused_workspace_equals_a_new_one() {
    let endings = [
        None,
        Some(Settlement::Apply),
        Some(Settlement::Review),
        Some(Settlement::Discard),
    ];
    let round = (
        mischief(),
        mischief(),
        select(endings.to_vec()),
        any::<bool>(),
    );
    let (rounds, reused) = (Cell::new(0), Cell::new(0));
    let mut runner = TestRunner::new(support::seeded(6));
    let property = |script: Vec<(String, String, Option<Settlement>, bool)>| {
        let repo = project();
        let mut last = None;
        for (task, user, ending, is_other_process) in script {
            let workspace = match ending {
                Some(_) => open(&repo),
                None => scratch(&repo, &agent_dir(&repo), WorkspaceSettings::default()),
            };
            let witness = Some(inside(&repo, &workspace, WITNESS));
            if last.is_some() {
                assert_like_new(&repo, &workspace);
                rounds.set(rounds.get() + 1);
                reused.set(reused.get() + u32::from(witness == last));
            }
            last = witness;
            inside(&repo, &workspace, &task);
            match ending {
                Some(ending) => drop(settle(workspace, ending)),
                None => drop(workspace),
            }
            finish_tidying();
            repo.sh(&user);
            if is_other_process {
                // Under another id, this process has neither the inventory nor a monitor.
                repo.sh(&format!(
                    "for home in {IDLE}/*; do test ! -e $home || mv $home ${{home}}x; done"
                ));
            }
        }
        repo.sh("chmod -R u+rwx ..");
        Ok(())
    };
    runner
        .run(&prop::collection::vec(round, 5), property)
        .unwrap();
    assert!(reused.get() * 2 > rounds.get(), "{reused:?} of {rounds:?}");
}

#[test]
fn a_reused_workspace_proposes_and_merges_only_its_own_tasks_work() {
    let repo = project();
    repo.sh("seq 50 >untracked");
    drop(scratch(
        &repo,
        &agent_dir(&repo),
        WorkspaceSettings::default(),
    ));
    assert_eq!(
        applied(&repo, "echo x >>a; ln b l; echo x >>l; rm l"),
        "a b"
    );
    let workspace = open(&repo);
    inside(
        &repo,
        &workspace,
        "echo dropped >>b; echo dropped >new; for f in ../../originals/*; do echo x >>$f; done",
    );
    settle(workspace, Settlement::Discard);
    let merged = run(
        &repo,
        "sed -i 1d untracked big",
        "echo 51 >>untracked; echo 101 >>big",
    );
    assert_eq!(merged.applied_files, ["big", "untracked"]);
    repo.sh("seq 2 51 | cmp - untracked; seq 2 101 | cmp - big");
    assert_eq!(run(&repo, ":", ":").status, Status::NoChanges);
}

#[test]
fn changes_to_an_idle_copy_are_repaired_even_if_their_events_overflow() {
    let repo = project();
    let overflow = "for i in $(seq $(cat /proc/sys/fs/inotify/max_queued_events)); do : >deps/$((i % 2)); done";
    for noise in [":", overflow] {
        let witness = leave_idle(&repo);
        repo.sh(&format!(
            "cd {IDLE}/*/files/tree/repo; {noise}; rm -r sub deps/m; echo x >>a; touch deps/empty/f"
        ));
        repo.sh(&format!("{noise}; echo x >>.venv/pyvenv.cfg"));
        let workspace = open(&repo);
        assert_eq!(inside(&repo, &workspace, WITNESS), witness);
        assert_like_new(&repo, &workspace);
        assert_eq!(
            settle(workspace, Settlement::Apply).status,
            Status::NoChanges
        );
    }
}

/// Starts `script` in the workspace, and returns once it has printed something. It runs until its input ends.
fn leave_running(workspace: &Workspace, script: &str) -> Child {
    let mut bash = Command::new("bash");
    bash.args(["-c", script]).current_dir(&workspace.cwd);
    let mut child = bash
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    std::io::Read::read_exact(child.stdout.as_mut().unwrap(), &mut [0]).unwrap();
    child
}

#[test]
fn a_process_that_a_task_left_running_cannot_reach_the_next_workspace() {
    let repo = project();
    repo.sh("cp $(command -v cat) deps/program");
    for (script, is_kept) in [
        ("cd deps/m; echo; read; echo late >>lib/i.js", false),
        ("exec 3>>a; cd /; echo; read; echo late >&3", false),
        (
            "exec 3<sub; cd /; echo; read; echo late >/dev/fd/3/new",
            false,
        ),
        ("p=$PWD; cd /; exec -a cat $p/deps/program <(echo) -", false),
        (
            "p=$PWD; cd /; echo; read; mkdir -p $p; echo late >>$p/a",
            true,
        ),
    ] {
        leave_idle(&repo);
        let workspace = open(&repo);
        let mut process = leave_running(&workspace, script);
        settle(workspace, Settlement::Discard);
        assert!(is_kept || idle_homes(&repo) == 0, "{script}");
        let next = open(&repo);
        process.wait().unwrap();
        assert_like_new(&repo, &next);
        settle(next, Settlement::Discard);
    }
}

#[test]
fn a_link_in_the_copys_place_moves_nothing_of_the_users() {
    let repo = project();
    let before = repo.work_tree();
    let workspace = scratch(&repo, &agent_dir(&repo), WorkspaceSettings::default());
    let parent = repo.beside.path().display();
    inside(
        &repo,
        &workspace,
        &format!("cd ../..; mv tree old; ln -s {parent} tree"),
    );
    drop(workspace);
    assert_eq!((idle_homes(&repo), repo.work_tree()), (0, before));
}

#[test]
fn idle_copies_are_private_and_go_when_too_old_too_large_half_made_or_orphaned() {
    let repo = project();
    let agent = agent_dir(&repo);
    for spoil in [
        r#"sed -i 's/"expiresAt":[0-9]*/"expiresAt":1/' idle.json"#,
        r#"sed -i 's/"since":[0-9]*/"since":1/' idle.json"#,
        r#"sed -i 's/"version":1/"version":9/' idle.json"#,
        r#"sed -i 's,/repo",/gone",' idle.json"#,
        "rm idle.json",
    ] {
        leave_idle(&repo);
        assert_eq!(
            repo.sh(&format!("cd {IDLE}; stat -c %a . * */files")),
            "700\n700\n700\n"
        );
        recover(&agent, &repo.root);
        assert_eq!(idle_homes(&repo), 1);
        repo.sh(&format!("cd {IDLE}/*; {spoil}"));
        recover(&agent, &repo.root);
        assert_eq!(idle_homes(&repo), 0, "{spoil}");
    }

    leave_idle(&repo);
    let room_for_one = WorkspaceSettings {
        max_idle_bytes: idle_status(&agent).bytes * 3 / 2,
        ..WorkspaceSettings::default()
    };
    drop([(); 3].map(|()| scratch(&repo, &agent, room_for_one.clone())));
    assert!(idle_homes(&repo) <= 1);
    drop(scratch(&repo, &agent, never_idle()));
    assert_eq!((idle_homes(&repo), homes(&repo)), (0, 0));
}

#[test]
fn a_damaged_inventory_costs_only_a_new_copy() {
    let repo = project();
    leave_idle(&repo);
    repo.sh(&format!(
        "cd {IDLE}; mv * other; echo '{{' >other/inventory.json"
    ));
    assert_like_new(&repo, &open(&repo));
    assert_eq!(idle_homes(&repo), 0);
}
