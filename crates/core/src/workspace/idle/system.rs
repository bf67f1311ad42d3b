//! What the system knows of a copy beyond its stat data: who still uses it, and what else a folder carries.

use std::io;
use std::path::Path;
use std::time::Duration;

use crate::workspace::home::Home;

/// What a task can change about a folder that [`Stat`](crate::disk::Stat) does not show. Files that
/// are made in the folder inherit some of it.
#[derive(Default, PartialEq)]
pub struct Attributes {
    special_bits: u32,
    owners: (u32, u32),
    /// The names of its extended attributes, among which are access control lists on Linux.
    extended: Option<Vec<u8>>,
}

impl Attributes {
    #[cfg(any(target_os = "linux", target_os = "macos"))]
    pub fn of(folder: &Path) -> io::Result<Self> {
        use std::os::unix::fs::MetadataExt;
        let (found, mut names) = (folder.symlink_metadata()?, [0u8; 1024]);
        let length = rustix::fs::llistxattr(folder, &mut names[..]);
        Ok(Self {
            special_bits: found.mode() & 0o7000,
            owners: (found.uid(), found.gid()),
            extended: length.ok().map(|length| names[..length].to_vec()),
        })
    }

    #[cfg(not(any(target_os = "linux", target_os = "macos")))]
    pub fn of(_: &Path) -> io::Result<Self> {
        Ok(Self::default())
    }
}

/// How long ago the system started.
pub fn uptime() -> Duration {
    #[cfg(target_os = "linux")]
    let time = rustix::time::clock_gettime(rustix::time::ClockId::Boottime);
    #[cfg(all(unix, not(target_os = "linux")))]
    let time = rustix::time::clock_gettime(rustix::time::ClockId::Monotonic);
    #[cfg(unix)]
    return Duration::try_from(time).unwrap_or_default();
    #[cfg(not(unix))]
    Duration::ZERO
}

/// Fails unless it is certain that no process can reach the copy in `home`, whose task began `age` ago.
///
/// The copy has just been moved there, so its path is known to none. A process that is in it, or has
/// a part of it open, mapped or mounted, now shows that path. One that reaches it through a mount
/// of the folder which it lay in, and which is now in `spent`, shows that instead.
pub fn check_unused(home: &Home, spent: &Home, age: Duration) -> io::Result<()> {
    // Lists of processes escape odd characters, and this part of the path has none.
    let tree = home.tree();
    let holder = tree.parent().unwrap_or(&tree).to_string_lossy();
    let mark = &holder[holder.rfind(&home.id).unwrap_or(0)..];
    #[cfg(target_os = "linux")]
    return linux::check_unused(mark, &spent.id, age);
    #[cfg(not(target_os = "linux"))]
    {
        let _ = (spent, age);
        check_with_lsof(mark, &home.id)
    }
}

/// The answer counts only if it shows the lock of the home `id`, which this process has open.
#[cfg(any(not(target_os = "linux"), test))]
fn check_with_lsof(mark: &str, id: &str) -> io::Result<()> {
    use bstr::ByteSlice;
    let mut lsof = std::process::Command::new("lsof");
    lsof.args(["-n", "-P", "-w", "-F", "n"]).env_clear();
    let listed = lsof.env("PATH", "/usr/sbin:/usr/bin").output()?.stdout;
    match (
        listed.contains_str(mark),
        listed.contains_str(format!("{id}/lock")),
    ) {
        (true, _) => Err(io::Error::other("a process still uses it")),
        (_, false) => Err(io::Error::other("lsof does not list open files")),
        _ => Ok(()),
    }
}

#[cfg(target_os = "linux")]
mod linux {
    use std::collections::BTreeSet;
    use std::fs;
    use std::io::{self, ErrorKind};
    use std::path::{Path, PathBuf};
    use std::time::Duration;

    use bstr::ByteSlice;
    use rustix::io::Errno;

    /// The unit of a process's start time in `/proc`.
    const TICK: Duration = Duration::from_millis(10);
    const KERNEL_THREAD: u32 = 0x0020_0000;
    const MAX_ROUNDS: usize = 64;

    pub fn check_unused(mark: &str, spent: &str, age: Duration) -> io::Result<()> {
        let began = super::uptime().saturating_sub(age + TICK);
        // This fails where `/proc` hides the processes of other users.
        fs::read("/proc/1/stat")?;
        let (mut seen, mut namespaces) = (BTreeSet::new(), BTreeSet::new());
        // A process can hand the copy to a new child and end before it is looked at.
        for _ in 0..MAX_ROUNDS {
            let mut is_complete = true;
            for entry in fs::read_dir("/proc")? {
                let entry = entry?;
                let pid = entry.file_name().to_string_lossy().parse::<u32>();
                let Some(pid) = pid.ok().filter(|pid| seen.insert(*pid)) else {
                    continue;
                };
                is_complete = false;
                let mut inspect = || uses(&entry.path(), mark, spent, &mut namespaces);
                // A process that is ending refuses some questions.
                let problem = match inspect().or_else(|_| inspect()) {
                    Ok(true) => "still uses it",
                    Err(_) if has_started_since(&entry.path(), began) => {
                        "started during its task and cannot be inspected"
                    }
                    _ => continue,
                };
                return Err(io::Error::other(format!("process {pid} {problem}")));
            }
            if is_complete {
                return Ok(());
            }
        }
        Err(io::Error::other(
            "processes start too quickly to be inspected",
        ))
    }

    /// `namespaces` holds those whose mounts have been read.
    fn uses(
        process: &Path,
        mark: &str,
        spent: &str,
        namespaces: &mut BTreeSet<PathBuf>,
    ) -> io::Result<bool> {
        let leads_there = |link: PathBuf| {
            let target = unless_gone(link.read_link())?.unwrap_or_default();
            io::Result::Ok(target.as_os_str().as_encoded_bytes().contains_str(mark))
        };
        // A process whose first thread has ended shows its files only under the others.
        let mut thread = None;
        for entry in unless_gone(process.join("task").read_dir())?
            .into_iter()
            .flatten()
        {
            let folder = entry?.path();
            if let Some(namespace) = unless_gone(folder.join("ns/mnt").read_link())? {
                thread = Some((folder, namespace));
                break;
            }
        }
        let Some((thread, namespace)) = thread else {
            return Ok(false);
        };
        let open = unless_gone(thread.join("fd").read_dir())?
            .into_iter()
            .flatten();
        let open = open.map(|entry| Ok(entry?.path()));
        let places = ["cwd", "root"].map(|name| io::Result::Ok(thread.join(name)));
        for link in places.into_iter().chain(open) {
            if leads_there(link?)? {
                return Ok(true);
            }
        }
        let lists = |name, marks: &[&str]| {
            let list = unless_gone(fs::read(thread.join(name)))?;
            io::Result::Ok(
                list.is_some_and(|list| marks.iter().any(|mark| list.contains_str(mark))),
            )
        };
        if lists("maps", &[mark])?
            || (!namespaces.contains(&namespace) && lists("mountinfo", &[mark, spent])?)
        {
            return Ok(true);
        }
        namespaces.insert(namespace);
        Ok(false)
    }

    fn unless_gone<T>(result: io::Result<T>) -> io::Result<Option<T>> {
        match result {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            Err(error) if Errno::from_io_error(&error) == Some(Errno::SRCH) => Ok(None),
            result => result.map(Some),
        }
    }

    /// Whether it is a running program that a task which began then could have started. See `proc_pid_stat(5)`.
    fn has_started_since(process: &Path, began: Duration) -> bool {
        let read = |stat: Vec<u8>| {
            let fields = Vec::from_iter(stat.rsplit_once_str(") ")?.1.to_str().ok()?.split(' '));
            let number = |field: usize| fields.get(field - 3)?.parse::<u64>().ok();
            let has_ended = fields[0] == "Z" && number(20)? <= 1;
            let is_program = number(9)? & u64::from(KERNEL_THREAD) == 0;
            let started = u128::from(number(22)?) * TICK.as_millis();
            Some(is_program && !has_ended && started >= began.as_millis())
        };
        match unless_gone(fs::read(process.join("stat"))) {
            Ok(stat) => stat.is_some_and(|stat| read(stat).unwrap_or(true)),
            Err(_) => true,
        }
    }
}

#[cfg(all(unix, test))]
mod tests {
    use std::fs::{self, File};

    #[test]
    fn lsof_is_believed_only_if_it_shows_our_lock_and_nothing_in_the_copy() {
        let home = tempfile::tempdir().unwrap();
        let id = home.path().file_name().unwrap().to_str().unwrap();
        let check = || super::check_with_lsof(&format!("{id}/tree"), id).is_ok();
        fs::create_dir(home.path().join("tree")).unwrap();
        assert!(!check());
        let _lock = File::create(home.path().join("lock")).unwrap();
        assert!(check());
        let _open = File::create(home.path().join("tree/open")).unwrap();
        assert!(!check());
    }
}
