//! The store keeps to its limits, and damage costs only what is damaged.

use super::*;

fn limit(scene: &mut Scene, bytes: u64) {
    scene.limits.max_total_bytes = bytes;
    scene.configure(&format!(r#"{{"maxTotalBytes": {bytes}}}"#));
}

fn id(record: &TaskRecord) -> &str {
    &record.receipt.as_ref().unwrap().id
}

#[test]
fn the_store_stays_within_its_limit_and_makes_room() {
    let mut scene = Scene::new(
        Repo::new(),
        "for n in $(seq 60); do head -c 50000 /dev/urandom > junk$n; done; sleep .05",
    );
    limit(&mut scene, 1 << 20);
    let first = scene.task("echo x >> a; for n in $(seq 60); do echo x >> junk$n; done");
    let files = listed(&first);
    assert!(
        files.len() == 61
            && files.contains(&"modified a".into())
            && files.iter().any(|file| file.ends_with('!'))
    );
    for round in 0..30 {
        assert_eq!(
            listed(&scene.task(&format!("head -c 30000 /dev/urandom > new{round}"))),
            [format!("added new{round}")]
        );
        let stored: usize = picture(&scene.agent_dir)
            .values()
            .map(|(_, bytes)| bytes.len())
            .sum();
        assert!(stored <= 1 << 20, "{stored} bytes");
    }
    assert_eq!(
        scene
            .receipts
            .get(&first.receipt.unwrap().id)
            .unwrap_err()
            .code,
        Code::NotFound
    );
}

#[test]
fn tasks_that_run_together_share_the_limit() {
    let mut scene = Scene::new(Repo::new(), "");
    limit(&mut scene, 1 << 20);
    let mut recorders = ["a", "b", "c", "d"].map(|label| scene.start(label));
    for round in 0..3 {
        for (task, recorder) in recorders.iter_mut().enumerate() {
            scene.call(
                recorder,
                None,
                &format!("head -c 200000 /dev/urandom > new{task}{round}"),
            );
        }
    }
    assert_eq!(
        recorders.map(|recorder| listed(&finish(recorder)).len()),
        [3; 4]
    );
    let stored: usize = picture(&scene.agent_dir)
        .values()
        .map(|(_, bytes)| bytes.len())
        .sum();
    assert!(stored <= 1 << 20, "{stored} bytes");
}

#[test]
fn old_receipts_make_room_while_another_task_runs() {
    let mut scene = Scene::new(Repo::new(), "");
    limit(&mut scene, 5 << 20);
    let mut idle = scene.start_in("sub", "idle", None);
    scene.call(&mut idle, None, "echo idle > sub/s");
    for _ in 0..40 {
        let record = scene.task("head -c 150000 /dev/urandom | base64 > a");
        assert_eq!(
            (listed(&record), record.warnings),
            (vec!["modified a".into()], vec![])
        );
        assert_eq!(record.receipt.unwrap().files[0].omitted, None);
    }
    scene.undo(&finish(idle));
    assert_eq!(scene.repo.sh("cat sub/s"), "sss\n");
}

#[test]
fn content_that_does_not_fit_gives_a_warning() {
    let mut scene = Scene::new(Repo::new(), "");
    limit(&mut scene, 100_000);
    let record = scene.task("head -c 200000 /dev/urandom > large");
    assert_eq!(listed(&record), ["added large!"]);
    assert!(
        record.warnings[0].ends_with("cannot be undone: large"),
        "{:?}",
        record.warnings
    );
}

#[test]
fn a_damaged_record_keeps_its_contents_and_clean_up_goes_on() {
    let scene = Scene::new(Repo::new(), "");
    let [damaged, expired, kept] =
        ["a", "b", "big"].map(|file| scene.task(&format!("echo {file} >> {file}; commit")));
    scene.in_store(&format!(
        "truncate -s -2 records/{}.json; touch -d '20 days ago' records/{}.json; rm oldest",
        id(&damaged),
        id(&expired)
    ));
    assert_eq!(scene.in_store("ls blobs | wc -l"), "6\n");
    finish(scene.start("next"));
    assert_eq!(scene.in_store("ls blobs | wc -l"), "4\n");
    scene.undo(&kept);
}

#[test]
fn a_failed_scan_costs_only_its_own_interval() {
    let scene = Scene::new(Repo::new(), "");
    let (mut first, mut second) = (scene.start("first"), scene.start("second"));
    scene.call(&mut first, None, "echo x >> a");
    scene.call(
        &mut second,
        None,
        "echo x >> b; cp .git/index ../index; echo damaged > .git/index",
    );
    scene.repo.sh("cp ../index .git/index; echo by hand >> big");
    assert_eq!(listed(&finish(first)), ["modified a"]);
    assert_eq!(listed(&finish(second)), ["modified b?", "modified big?"]);
}

#[test]
fn a_damaged_log_entry_is_said_and_nothing_is_certain_across_it() {
    let scene = Scene::new(Repo::new(), "");
    let mut recorder = scene.start("child");
    scene.call(&mut recorder, None, "echo x >> a");
    scene.call(
        &mut recorder,
        None,
        "echo x >> b; echo junk >> ../agent/native-subagents/receipts/logs/*.jsonl",
    );
    let record = finish(recorder);
    assert_eq!(listed(&record), ["modified a", "modified b?"]);
    assert!(record.warnings[0].contains("an entry of the change log is damaged"));
}

#[test]
fn clean_up_deletes_nothing_while_it_cannot_read_what_is_needed() {
    for spoil in [
        "mv records aside; touch records",
        "cp -a records aside; for file in records/*.json; do rm $file; ln -s ../$file $file; done",
    ] {
        let scene = Scene::new(Repo::new(), "echo mine >> a");
        let record = scene.task("echo child > a; commit");
        scene.in_store(&format!("{spoil}; rm swept"));
        drop(scene.start("next"));
        scene.in_store("test -e swept; rm -r records; mv aside records");
        scene.undo(&record);
        assert_eq!(scene.repo.sh("cat a"), "aaa\nmine\n");
    }
}

#[test]
fn an_unreadable_log_stops_clean_up_only_while_it_may_be_in_use() {
    let scene = Scene::new(Repo::new(), "");
    let id = scene.task("echo x >> a; commit").receipt.unwrap().id;
    let is_kept_after = |script: &str| {
        scene.repo.sh(&format!(
            "cd ../agent/native-subagents/receipts; {script}; rm -f swept oldest"
        ));
        drop(scene.start("next"));
        scene.receipts.get(&id).is_ok()
    };
    // Root can read any file, but nobody can read a folder as one.
    assert!(is_kept_after(
        "touch -d '20 days ago' records/*.json; mkdir logs/other.v1.jsonl"
    ));
    assert!(!is_kept_after("touch -d '2 days ago' logs/other.v1.jsonl"));
}

#[test]
fn neither_a_caller_nor_unreadable_settings_shorten_what_the_user_configured() {
    let mut scene = Scene::new(Repo::new(), "");
    let [old, _newest] = ["a", "b"].map(|file| scene.task(&format!("echo x >> {file}")));
    let is_kept = |scene: &Scene, settings: &str| {
        scene.configure(settings);
        scene.in_store("touch -d '20 days ago' records/*; touch private.v1; rm -f swept");
        let without_limits = RecordOptions {
            cwd: scene.repo.cwd().into(),
            ..Default::default()
        };
        drop(subagents_core::storage::record(&scene.agent_dir, without_limits).unwrap());
        let made = scene.task("head -c 9000 /dev/urandom > a");
        assert_eq!(listed(&made), ["modified a"]);
        scene.in_store("test -e private.v1");
        scene.receipts.get(id(&old)).is_ok()
    };
    (scene.limits.max_age_days, scene.limits.max_total_bytes) = (1.0, 1);
    assert!(is_kept(&scene, r#"{"maxAgeDays": 365}"#));
    assert!(is_kept(&scene, r#"{"maxAgeDays": 365"#));
    assert!(is_kept(&scene, r#"{"maxAgeDays": "a year"}"#));
    assert!(!is_kept(&scene, "{}"));
}

#[test]
fn what_may_be_an_only_copy_goes_last() {
    let mut scene = Scene::new(Repo::new(), "echo mine >> a; sleep .05");
    limit(&mut scene, 1 << 20);
    let lost_work = scene.task("git checkout -q a");
    let undone = scene.task("echo x >> b");
    scene.undo(&undone);
    let ordinary = scene.task("echo x >> big; commit");

    let mut other = Scene::new(Repo::new(), "");
    (other.agent_dir, other.limits) = (scene.agent_dir.clone(), scene.limits.clone());
    for round in 0..12 {
        other.task(&format!("head -c 60000 /dev/urandom > new{round}; commit"));
    }
    let is_kept = |record| scene.receipts.get(id(record)).is_ok();
    assert_eq!(
        [&lost_work, &undone, &ordinary].map(is_kept),
        [true, true, false]
    );
    scene.undo(&lost_work);
    assert_eq!(scene.repo.sh("cat a"), "aaa\nmine\n");
}

#[test]
fn a_damaged_copy_is_stored_again_before_its_file_is_at_risk() {
    for damage in [
        "truncate -s 3 $blob",
        "rm $blob",
        "head -c $(wc -c < $blob) /dev/zero > zeros; mv zeros $blob; touch -d 2001-01-01 $blob",
    ] {
        let scene = Scene::new(Repo::new(), "echo precious > notes; sleep .05");
        scene.task("echo x >> a");
        scene.in_store(&format!(
            "blob=blobs/$(echo precious | git hash-object --stdin); {damage}"
        ));
        scene.undo(&scene.task("echo gone > notes"));
        assert_eq!(scene.repo.sh("cat notes"), "precious\n", "{damage}");
    }
}

#[test]
fn undo_keeps_hard_links_and_takes_back_those_that_the_task_made() {
    let scene = Scene::new(Repo::new(), "ln a ../outside; ln big twin; sleep .05");
    scene.round_trip(|recorder| scene.call(recorder, None, "echo x >> a; echo x >> big"));
    scene.repo.sh("test a -ef ../outside; test big -ef twin");

    let scene = Scene::new(Repo::new(), "sleep .05");
    scene.undo(&scene.task("ln -f a b"));
    assert_eq!(scene.repo.sh("cat a b"), "aaa\nbbb\n");
}

#[test]
fn undo_keeps_owners() {
    // Only root can give a file away. For anyone else the owner stays the same.
    let scene = Scene::new(
        Repo::new(),
        "[ $(id -u) != 0 ] || { chown 1234:56 a; mkdir -p sub/deep; echo d > sub/deep/d; chown -R 78:90 sub; }; sleep .05",
    );
    let owners = || {
        scene
            .repo
            .sh("ls -lnR a sub | awk 'NF > 8 { print $3, $4, $NF }'")
    };
    let before = owners();
    scene.undo(&scene.task("echo x >> a; rm -r sub/*"));
    assert_eq!(owners(), before);
}
