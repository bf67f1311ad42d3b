//! Finding the processes that a child's shell calls left running.
//!
//! Pi's shell puts the id of the calling session in the environment of each command. Whatever the
//! command starts inherits it, even a daemon that leaves its process group.

use std::path::Path;

use crate::base::json::{apply, record};
use crate::store::files;

/// A process that outlived the task which started it.
#[apply(record)]
pub struct LeftoverProcess {
    /// Its process id.
    pub pid: u32,
    /// The start of its command line.
    pub command: String,
}

const MAX_COMMAND_CHARS: usize = 120;

/// The live processes that the session's shell calls started, by rising id. Without Linux's `/proc` there are none.
pub fn leftover_processes(session_id: &str) -> Vec<LeftoverProcess> {
    let marker = format!("PI_SESSION_ID={session_id}");
    let inspect = |folder: &Path| {
        let pid = folder.file_name()?.to_str()?.parse().ok()?;
        let variables = std::fs::read(folder.join("environ")).ok()?;
        variables
            .split(|byte| *byte == 0)
            .find(|variable| *variable == marker.as_bytes())?;
        let line = std::fs::read(folder.join("cmdline")).ok()?;
        let line = String::from_utf8_lossy(&line).replace('\0', " ");
        let command = Vec::from_iter(line.split_whitespace())
            .join(" ")
            .chars()
            .take(MAX_COMMAND_CHARS)
            .collect();
        Some(LeftoverProcess { pid, command })
    };
    let mut found = Vec::from_iter(
        files::entries(Path::new("/proc"))
            .iter()
            .filter_map(|folder| inspect(folder)),
    );
    found.sort_by_key(|process| process.pid);
    found
}
