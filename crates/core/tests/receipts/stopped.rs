//! Another Pi is stopped, as by Ctrl+Z, while it holds a lock. That Pi is this test program, run again.

use std::fs::File;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use super::*;

/// Far more than the one short wait, so that a loaded machine passes, and far less than a running holder gets.
const NO_LONG_WAIT: Duration = Duration::from_secs(9);

/// A process that repeats one job until the file `done` appears beside the repository.
struct OtherPi(Child);

impl OtherPi {
    /// Starts the process, and stops it at a moment when it holds a lock in `locks` alone.
    fn stopped_in(scene: &Scene, test: &str, locks: &str) -> Self {
        let mut command = Command::new(std::env::current_exe().unwrap());
        command
            .args(["--exact", &format!("stopped::{test}")])
            .env("OTHER_PI", &scene.repo.root);
        let other = Self(command.stdout(Stdio::null()).spawn().unwrap());
        let locks = scene
            .agent_dir
            .join("native-subagents/receipts")
            .join(locks);
        let is_held =
            |file: &Path| File::open(file).is_ok_and(|file| file.try_lock_shared().is_err());
        let holds = || match locks.read_dir() {
            Ok(mut files) => files.any(|file| is_held(&file.unwrap().path())),
            Err(_) => is_held(&locks),
        };
        let started = Instant::now();
        while started.elapsed() < Duration::from_secs(120) {
            if holds() {
                other.signal(scene, "STOP");
                std::thread::sleep(Duration::from_millis(50));
                if holds() {
                    return other;
                }
                other.signal(scene, "CONT");
            }
            std::thread::sleep(Duration::from_millis(1));
        }
        panic!("the other process never held the lock");
    }

    fn signal(&self, scene: &Scene, name: &str) {
        scene.repo.sh(&format!("kill -{name} {}", self.0.id()));
    }

    fn wake_and_end(mut self, scene: &Scene) {
        scene.repo.sh("touch ../done");
        self.signal(scene, "CONT");
        assert!(self.0.wait().unwrap().success());
    }
}

impl Drop for OtherPi {
    fn drop(&mut self) {
        self.0.kill().and_then(|()| self.0.wait()).unwrap();
    }
}

/// In the other process, repeats `job` with the agent folder and the repository's root, and gives true.
fn is_other_pi(job: impl Fn(&Path, &Path)) -> bool {
    let Some(root) = std::env::var_os("OTHER_PI").map(PathBuf::from) else {
        return false;
    };
    while root.exists() && !root.with_file_name("done").exists() {
        job(&root.with_file_name("agent"), &root);
    }
    true
}

fn start(agent_dir: &Path, root: &Path) -> Recorder {
    let options = RecordOptions {
        cwd: root.to_str().unwrap().into(),
        ..Default::default()
    };
    subagents_core::storage::record(agent_dir, options).unwrap()
}

/// A task of several calls, which gets its receipt without a long wait.
fn prompt_task(scene: &Scene) -> TaskRecord {
    let (started, mut recorder) = (Instant::now(), scene.start("child"));
    for _ in 0..6 {
        scene.call(&mut recorder, Some("a"), "echo x >> a");
    }
    let record = finish(recorder);
    assert!(started.elapsed() < NO_LONG_WAIT, "{:?}", started.elapsed());
    assert_eq!(listed(&record), ["modified a"]);
    record
}

fn other_project(scene: &Scene) -> Scene {
    Scene {
        agent_dir: scene.agent_dir.clone(),
        ..Scene::new(Repo::new(), "")
    }
}

fn undoes(scene: &Scene, record: &TaskRecord) {
    scene.undo(record);
    assert_eq!(scene.repo.sh("cat a"), "aaa\n");
}

#[test]
fn in_a_scan() {
    if is_other_pi(|agent_dir, root| {
        let mut recorder = start(agent_dir, root);
        open_shell(&mut recorder);
        assert!(finish(recorder).receipt.is_some());
    }) {
        return;
    }
    let scene = Scene::new(Repo::new(), "for n in $(seq 300); do echo $n > new$n; done");
    let other = OtherPi::stopped_in(&scene, "in_a_scan", "logs");
    let record = prompt_task(&scene);

    // No clean-up can run, so a full store must not cost the task its undo.
    let mut elsewhere = other_project(&scene);
    elsewhere.limits.max_total_bytes = 100_000;
    elsewhere.configure(r#"{"maxTotalBytes": 100000}"#);
    elsewhere.in_store("truncate -s 100 used");
    undoes(&elsewhere, &prompt_task(&elsewhere));
    elsewhere.configure("{}");

    // The scan that wakes up is older than the log, and must not be credited to anyone.
    let mut running = scene.start("running");
    scene.call(&mut running, Some("b"), "echo x >> b");
    other.wake_and_end(&scene);
    assert_eq!(listed(&finish(running)), ["modified b"]);
    undoes(&scene, &record);
}

#[test]
fn in_a_clean_up() {
    if is_other_pi(|agent_dir, root| {
        drop(std::fs::remove_file(
            agent_dir.join("native-subagents/receipts/swept"),
        ));
        drop(start(agent_dir, root));
    }) {
        return;
    }
    let scene = Scene::new(Repo::new(), "");
    // Clean-up will have much to delete, and last of all the content that the task is about to need.
    finish(scene.start("first"));
    scene.in_store("mkdir -p blobs; cd blobs; seq -f 0%g 5000 | xargs touch; echo aaa > $(echo aaa | git hash-object --stdin)");
    let other = OtherPi::stopped_in(&scene, "in_a_clean_up", "lock");
    let elsewhere = other_project(&scene);
    let record = prompt_task(&elsewhere);
    other.wake_and_end(&scene);
    undoes(&elsewhere, &record);
}

#[test]
fn in_an_undo() {
    if is_other_pi(|agent_dir, root| {
        let id = Receipts::new(agent_dir)
            .list(root, 9)
            .unwrap()
            .pop()
            .unwrap()
            .id;
        for direction in [Direction::Undo, Direction::Redo] {
            let request = RestoreRequest {
                id: id.clone(),
                direction,
                ambiguous: None,
                paths: None,
                ..Default::default()
            };
            History::new(agent_dir).restore(&request).unwrap();
        }
    }) {
        return;
    }
    let scene = Scene::new(Repo::new(), "");
    scene.task("for n in $(seq 50); do echo $n > new$n; done");
    let other = OtherPi::stopped_in(&scene, "in_an_undo", "writers");
    undoes(&scene, &prompt_task(&scene));
    other.wake_and_end(&scene);
    assert_eq!(scene.repo.sh("cat new* | wc -l").trim(), "50");
}

#[test]
fn a_wait_for_a_running_holder_lasts_until_it_is_cancelled() {
    let scene = Scene::new(Repo::new(), "");
    scene.task("echo x >> b");
    let lock = File::open(scene.in_store("ls $PWD/logs/*.lock").trim()).unwrap();
    lock.lock().unwrap();
    let mut recorder = scene.start("child");
    let canceller = recorder.canceller();
    std::thread::scope(|scope| {
        let waiting = scope.spawn(|| open_shell(&mut recorder));
        let beat_for = |time: Duration| {
            let started = Instant::now();
            while started.elapsed() < time && !waiting.is_finished() {
                lock.set_modified(std::time::SystemTime::now()).unwrap();
                std::thread::sleep(Duration::from_millis(20));
            }
        };
        beat_for(Duration::from_millis(1500));
        assert!(!waiting.is_finished());
        canceller.cancel();
        beat_for(NO_LONG_WAIT);
        assert!(waiting.is_finished());
    });
    recorder.after("shell");
    scene.call(&mut recorder, Some("a"), "echo x >> a");
    undoes(&scene, &finish(recorder));
}
