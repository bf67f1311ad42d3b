//! A running program, whose output and exit are read as one sequence of events.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::retry_on_intr;
use rustix::process::{Pid, PidfdFlags, Signal, kill_process_group, pidfd_open, setsid};

use super::Entry;
use crate::workspace::confine::{ProcessEvent, Program};
use crate::{Code, OrLog, Result};

/// What a pipe holds.
const CHUNK_BYTES: usize = 64 << 10;

/// A program that runs behind a boundary. Dropping it before it has exited kills its process group.
pub struct Process {
    child: Child,
    /// What can still give an event, the one that has waited longest first.
    sources: Vec<(Source, File)>,
    has_exited: bool,
    linger: Duration,
}

#[derive(Clone, Copy)]
enum Source {
    Stdout,
    Stderr,
    Exit,
}

impl Process {
    pub(super) fn spawn(program: Program, mut entry: Entry) -> io::Result<Self> {
        let mut command = Command::new(&program.command);
        command
            .args(&program.args)
            .current_dir(&program.cwd)
            .env_clear()
            .envs(&program.env)
            .stdin(match program.input {
                Some(_) => Stdio::piped(),
                None => Stdio::null(),
            })
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        let prepare = move || {
            reset_signals();
            setsid()?;
            entry()
        };
        // SAFETY: all three steps are async-signal-safe.
        let mut child = unsafe { command.pre_exec(prepare) }.spawn()?;

        let (stdin, stdout, stderr) =
            (child.stdin.take(), child.stdout.take(), child.stderr.take());
        let mut process = Self {
            child,
            sources: Vec::new(),
            has_exited: false,
            linger: Duration::from_millis(program.linger_ms.into()),
        };
        let exit = pidfd_open(Pid::from_child(&process.child), PidfdFlags::empty())?;
        let sources = [
            (Source::Stdout, stdout.map(OwnedFd::from)),
            (Source::Stderr, stderr.map(OwnedFd::from)),
            (Source::Exit, Some(exit)),
        ];
        process.sources = sources
            .into_iter()
            .filter_map(|(source, descriptor)| Some((source, descriptor?.into())))
            .collect();
        if let Some((mut stdin, input)) = stdin.zip(program.input) {
            // A program may exit without reading its input.
            let write = move || stdin.write_all(input.as_bytes()).or_log("writing input");
            std::thread::Builder::new().spawn(write)?;
        }
        Ok(process)
    }

    /// The id of the process, which is also that of its group.
    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// Waits for what the process does next. Gives `None` once it has exited, and its output has ended
    /// or been silent for as long as it may linger.
    pub fn next_event(&mut self) -> Result<Option<ProcessEvent>> {
        self.wait().map_err(|error| {
            Code::Io
                .error(format!("cannot follow a command: {error}"))
                .caused_by(error)
        })
    }

    fn wait(&mut self) -> io::Result<Option<ProcessEvent>> {
        while let Some(position) = self.ready_source()? {
            let (source, mut file) = self.sources.remove(position);
            let event: fn(_) -> _ = match source {
                Source::Stdout => ProcessEvent::Stdout,
                Source::Stderr => ProcessEvent::Stderr,
                Source::Exit => {
                    let status = self.child.wait()?;
                    self.has_exited = true;
                    return Ok(Some(match status.signal() {
                        Some(signal) => ProcessEvent::Killed(signal),
                        None => ProcessEvent::Exited(status.code().unwrap_or(1)),
                    }));
                }
            };
            let mut bytes = vec![0; CHUNK_BYTES];
            let length = file.read(&mut bytes)?;
            if length > 0 {
                bytes.truncate(length);
                bytes.shrink_to_fit();
                self.sources.push((source, file));
                return Ok(Some(event(bytes)));
            }
        }
        self.sources.clear();
        Ok(None)
    }

    fn ready_source(&self) -> io::Result<Option<usize>> {
        if self.sources.is_empty() {
            return Ok(None);
        }
        let timeout = Timespec::try_from(self.linger).ok();
        let timeout = timeout.filter(|_| self.has_exited);
        let files = self.sources.iter().map(|(_, file)| file.as_fd());
        let mut polled =
            Vec::from_iter(files.map(|it| PollFd::from_borrowed_fd(it, PollFlags::IN)));
        retry_on_intr(|| poll(&mut polled, timeout.as_ref()))?;
        Ok(polled.iter().position(|file| !file.revents().is_empty()))
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        if !self.has_exited {
            let killed = kill_process_group(Pid::from_child(&self.child), Signal::KILL);
            let ended = killed
                .map_err(io::Error::from)
                .and_then(|()| self.child.wait());
            ended.or_log("stopping a command");
        }
    }
}

/// Node ignores some signals, which a program would inherit. Its own `spawn` resets them too.
fn reset_signals() {
    for signal in 1..32 {
        // SAFETY: the default action is no handler of ours. The call fails for the two that cannot be set.
        unsafe { libc::signal(signal, libc::SIG_DFL) };
    }
}
