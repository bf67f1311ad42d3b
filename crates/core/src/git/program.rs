//! The one route to the git program.

use std::ffi::{OsStr, OsString};
use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::{LazyLock, mpsc};
use std::time::{Duration, Instant};

use bstr::ByteSlice;

use crate::base::env;
use crate::base::error::fail;
use crate::{Cancel, Code, OrLog, Result};

/// Variables that point git at another repository or config than those of its working folder.
pub const LOCATION_VARIABLES: [&str; 13] = [
    "GIT_CONFIG",
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_COMMON_DIR",
    "GIT_OBJECT_DIRECTORY",
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_NAMESPACE",
    "GIT_IMPLICIT_WORK_TREE",
    "GIT_PREFIX",
    "GIT_GRAFT_FILE",
    "GIT_SHALLOW_FILE",
    "GIT_QUARANTINE_PATH",
];

/// Git's absolute path. Given a bare name, the C library would search the real environment's `PATH`.
static PROGRAM: LazyLock<PathBuf> = LazyLock::new(|| {
    let name = format!("git{}", std::env::consts::EXE_SUFFIX);
    let folders = env::variable("PATH")
        .map(std::env::split_paths)
        .into_iter()
        .flatten();
    let mut programs = folders
        .filter(|folder| folder.is_absolute())
        .map(|folder| folder.join(&name));
    programs
        .find(|program| program.is_file())
        .unwrap_or_else(|| Path::new("/usr/bin").join(&name))
});

/// The folder that git is installed under, such as `/usr`.
pub(super) fn prefix() -> Option<&'static Path> {
    PROGRAM.ancestors().nth(2)
}

/// How long one git command may run. Only a user's filter or hook comes near it.
const TIME_LIMIT: Duration = Duration::from_secs(300);
const CANCEL_POLL: Duration = Duration::from_millis(25);

/// A git command.
pub struct Git {
    command: Command,
    input: Vec<u8>,
}

impl Git {
    /// A command that runs as the user's own would, with their hooks and in their language.
    pub fn as_user(folder: &Path) -> Self {
        let mut command = Command::new(&*PROGRAM);
        let is_inherited =
            |(name, _): &(&OsString, _)| LOCATION_VARIABLES.iter().all(|other| name != other);
        command
            .env_clear()
            .envs(env::variables().filter(is_inherited));
        command.current_dir(folder).env("GIT_TERMINAL_PROMPT", "0");
        #[cfg(windows)]
        {
            const CREATE_NO_WINDOW: u32 = 0x0800_0000;
            std::os::windows::process::CommandExt::creation_flags(&mut command, CREATE_NO_WINDOW);
        }
        Self {
            command,
            input: Vec::new(),
        }
    }

    /// A command that runs no hook, fetches nothing and takes no optional lock.
    pub fn at(folder: &Path) -> Self {
        let mut git = Self::as_user(folder);
        let command = &mut git.command;
        command.args([
            "-c",
            "core.fsmonitor=false",
            "-c",
            "core.hooksPath=/dev/null",
        ]);
        command.envs([
            ("GIT_OPTIONAL_LOCKS", "0"),
            ("GIT_NO_LAZY_FETCH", "1"),
            ("GIT_NO_REPLACE_OBJECTS", "1"),
        ]);
        // Git before 2.45 does not know `GIT_NO_LAZY_FETCH`; with no protocol allowed, it cannot fetch either.
        command.env("GIT_ALLOW_PROTOCOL", "none");
        command.env("LC_ALL", "C");
        git
    }

    pub fn args(mut self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.command.args(args);
        self
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    pub fn input(self, input: Vec<u8>) -> Self {
        Self { input, ..self }
    }

    /// Starts the command with pipes for its input and output.
    pub fn spawn(&mut self, stderr: Stdio) -> Result<Child> {
        let started = self
            .command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(stderr)
            .spawn();
        started.map_err(|error| {
            Code::Git
                .error(format!("cannot run git: {error}"))
                .caused_by(error)
        })
    }

    /// Runs the command and gives its output, or fails with what it printed as an error.
    pub fn run(mut self, cancel: &Cancel) -> Result<Vec<u8>> {
        let mut child = self.spawn(Stdio::piped())?;
        if let Some(mut stdin) = child.stdin.take() {
            // If git stops reading, its exit status says why.
            std::thread::spawn(move || stdin.write_all(&self.input).or_log("writing to git"));
        }
        let (stdout, stderr) = (drain(child.stdout.take()), drain(child.stderr.take()));
        let output = wait_for(&stdout, cancel).inspect_err(|_| {
            child.kill().or_log("stopping git");
        });
        let status = child.wait().map_err(|error| {
            Code::Git
                .error(format!("cannot wait for git: {error}"))
                .caused_by(error)
        })?;
        let output = output?;
        if !status.success() {
            let said = wait_for(&stderr, cancel)?;
            fail!(Git, "git failed ({status}): {}", said.trim().as_bstr());
        }
        Ok(output)
    }
}

fn drain(pipe: Option<impl Read + Send + 'static>) -> mpsc::Receiver<Vec<u8>> {
    let (sender, receiver) = mpsc::channel();
    std::thread::spawn(move || {
        let mut bytes = Vec::new();
        pipe?.read_to_end(&mut bytes).or_log("reading from git")?;
        // Nobody waits for the errors of a git that succeeded.
        sender.send(bytes).ok()
    });
    receiver
}

fn wait_for(output: &mpsc::Receiver<Vec<u8>>, cancel: &Cancel) -> Result<Vec<u8>> {
    let started = Instant::now();
    while started.elapsed() < TIME_LIMIT {
        match output.recv_timeout(CANCEL_POLL) {
            Ok(bytes) => return Ok(bytes),
            Err(mpsc::RecvTimeoutError::Timeout) => cancel.check()?,
            Err(mpsc::RecvTimeoutError::Disconnected) => fail!(Git, "cannot read git's output"),
        }
    }
    fail!(
        Limit,
        "git did not finish within {} seconds",
        TIME_LIMIT.as_secs()
    )
}

/// Quotes a path as git does in patches and reads in lists of lines.
pub fn quote(path: &[u8]) -> String {
    let mut quoted = String::from('"');
    for &byte in path {
        match byte {
            b'"' | b'\\' => quoted.extend(['\\', byte as char]),
            b' '..=b'~' => quoted.push(byte as char),
            _ => quoted += &format!("\\{byte:03o}"),
        }
    }
    quoted + "\""
}
