//! Real git repositories for tests, shut off from this machine's git configuration.

#![allow(dead_code, reason = "each test binary uses a part")]

use std::collections::BTreeMap;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

pub struct Repo {
    pub root: PathBuf,
    /// Holds the repository, and whatever else a test puts beside it.
    pub beside: tempfile::TempDir,
}

/// Each file's permission bits (zero for a symlink) and content, by path.
pub type Picture = BTreeMap<String, (u32, Vec<u8>)>;

impl Repo {
    /// One commit of `a`, `b`, `big` and `sub/s`.
    pub fn new() -> Self {
        Self::init("")
    }

    pub fn init(flags: &str) -> Self {
        let repo = Self::without_git();
        repo.sh(&format!(
            "git init -q -b main {flags}; mkdir sub; echo aaa>a; echo bbb>b; echo sss>sub/s; seq 100 >big; commit"
        ));
        repo
    }

    pub fn without_git() -> Self {
        let beside = tempfile::tempdir().unwrap();
        let root = beside.path().canonicalize().unwrap().join("repo");
        std::fs::create_dir(&root).unwrap();
        Self { root, beside }
    }

    pub fn cwd(&self) -> &str {
        self.root.to_str().unwrap()
    }

    /// Runs a bash script that must succeed. In it, `commit` commits everything.
    pub fn sh(&self, script: &str) -> String {
        let output = self.try_sh(script);
        assert!(
            output.status.success(),
            "{script}: {}",
            String::from_utf8_lossy(&output.stderr)
        );
        String::from_utf8_lossy(&output.stdout).into_owned()
    }

    pub fn try_sh(&self, script: &str) -> Output {
        let mut bash = Command::new("bash");
        bash.current_dir(&self.root).arg("-ec").arg(format!(
            "commit() {{ git add -A; git commit -qm commit; }}; {script}"
        ));
        bash.envs([
            ("GIT_CONFIG_GLOBAL", "/dev/null"),
            ("GIT_CONFIG_NOSYSTEM", "1"),
        ]);
        bash.envs([
            ("GIT_CONFIG_COUNT", "1"),
            ("GIT_CONFIG_KEY_0", "maintenance.auto"),
            ("GIT_CONFIG_VALUE_0", "false"),
        ]);
        for role in ["AUTHOR", "COMMITTER"] {
            bash.env(format!("GIT_{role}_NAME"), "Test")
                .env(format!("GIT_{role}_EMAIL"), "test@localhost");
        }
        bash.output().unwrap()
    }

    /// Everything but `.git`.
    pub fn work_tree(&self) -> Picture {
        picture(&self.root)
    }
}

pub fn picture(root: &Path) -> Picture {
    let (mut files, mut folders) = (Picture::new(), vec![root.to_owned()]);
    while let Some(folder) = folders.pop() {
        for entry in std::fs::read_dir(folder)
            .unwrap()
            .map(Result::unwrap)
            .filter(|entry| entry.file_name() != ".git")
        {
            let (path, metadata) = (entry.path(), entry.metadata().unwrap());
            let name = path
                .strip_prefix(root)
                .unwrap()
                .to_string_lossy()
                .into_owned();
            if metadata.is_dir() {
                folders.push(path);
            } else if metadata.is_symlink() {
                files.insert(
                    name,
                    (
                        0,
                        path.read_link()
                            .unwrap()
                            .into_os_string()
                            .into_encoded_bytes(),
                    ),
                );
            } else if metadata.is_file() {
                files.insert(
                    name,
                    (
                        metadata.permissions().mode() & 0o777,
                        std::fs::read(path).unwrap(),
                    ),
                );
            }
        }
    }
    files
}

/// A random edit or git command, as a script that may fail.
pub fn action() -> impl proptest::strategy::Strategy<Value = String> {
    use proptest::prelude::*;
    use proptest::sample::select;

    const PATHS: &[&str] = &[
        "a",
        "b",
        "big",
        "sub",
        "sub/s",
        "sub/t",
        "new",
        "new/deep/er",
        "a/inside",
        "sp ace",
    ];
    #[rustfmt::skip]
    const SCRIPTS: &[&str] = &[
        "put P; echo N > P", "put P; echo N > P", "echo N >> P", "printf 'N\\r\\n' >> P", "printf '\\0N' >> P", ": > P",
        "rm -rf P", "chmod +x P", "test -f P && chmod -x P", "touch -c P", "put P; ln -s b P", "mv -T P Q",
        "touch -r P ../time; sed -i y/abs/ABS/ P; touch -r ../time P",
        "git add P", "git add -A", "git add -N P", "git rm -rq --cached P", "git rm -rfq P", "git mv P Q", "commit", "commit",
        "git commit -qm staged", "git commit -q --amend -am amended", "git stash -q", "git stash -uq", "git stash pop -q",
        "git checkout -q -- P", "git checkout -qB bN", "git checkout -q bN", "git merge -q bN", "git reset -q --hard",
        "git reset -q HEAD~", "git reset -q --hard HEAD~", "git clean -fdq", "git status", "git update-index --assume-unchanged P",
    ];
    (select(SCRIPTS), select(PATHS), select(PATHS), 0..3u8).prop_map(|(script, first, second, number)| {
        let script = script.replace(" P", &format!(" '{first}'")).replace(" Q", &format!(" '{second}'"));
        let script = script.replace("-N", "--intent-to-add").replace('N', &number.to_string());
        format!("( put() {{ rm -rf \"$1\"; mkdir -p \"$(dirname \"$1\")\"; }}; {script} ) >/dev/null 2>&1 || :")
    })
}

/// A quick, seeded run of a property.
pub fn seeded(cases: u32) -> proptest::test_runner::Config {
    use proptest::test_runner::{Config, RngSeed};
    let cases = std::env::var("PROPTEST_CASES").map_or(cases, |cases| cases.parse().unwrap());
    Config {
        cases,
        rng_seed: RngSeed::Fixed(20_261_225),
        failure_persistence: None,
        max_shrink_iters: 200,
        ..Config::default()
    }
}
