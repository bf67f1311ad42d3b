//! A change log on disk: `receipts/logs/<digest of the root>.v1.jsonl`.
//!
//! The first line names the file's generation, the second is a [`LogState`], and each later one is an
//! [`Entry`]. Once the entries outweigh that state, the file is replaced by a new generation.
//!
//! A process that was stopped may wake up to find that its lock was taken over. It then still appends
//! its calls, but never a scan, which would be of an older state, and never a new generation.

use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::entry::Entry;
use super::state::LogState;
use crate::base::error::IoContext;
use crate::base::json;
use crate::store::files::{self, Lock};
use crate::{Cancel, Error, OrLog, Result, digest};

/// It is part of the file's name too, so that two releases never write to one log.
const LOG_VERSION: u32 = 1;
const MIN_COMPACTED_BYTES: u64 = 128 << 10;
/// How many logs that no task uses stay in memory.
const MAX_IDLE_LOGS: usize = 4;

/// The logs of this process, the most recently opened last.
static OPEN_LOGS: Mutex<Vec<(PathBuf, Arc<Mutex<ChangeLog>>)>> = Mutex::new(Vec::new());

#[derive(Serialize, Deserialize)]
struct Header {
    version: u32,
    generation: String,
}

/// Where the log of one tree is.
pub struct LogFile(pub PathBuf);

impl LogFile {
    /// A folder that is followed without git has a log of its own, should it become a repository.
    pub fn of(receipts: &Path, root: &Path, uses_git: bool) -> Self {
        let key = [root.as_os_str().as_encoded_bytes(), &[u8::from(uses_git)]].concat();
        Self(
            receipts
                .join("logs")
                .join(format!("{}.v{LOG_VERSION}.jsonl", digest::of_bytes(&key))),
        )
    }

    pub fn is_of_this_release(&self) -> bool {
        self.0
            .to_string_lossy()
            .ends_with(&format!(".v{LOG_VERSION}.jsonl"))
    }
}

pub struct ChangeLog {
    pub state: LogState,
    /// Why a scan of the tree is not worth trying, and since when.
    pub too_large: Option<(Error, Instant)>,
    file: PathBuf,
    /// The first line of the file as it was last read. Empty if there was none.
    header: Vec<u8>,
    /// Where the entries begin, and how far they have been read.
    entries_start: u64,
    offset: u64,
    /// Set once a write has failed. The state then lives on in memory alone, for the tasks that use it.
    write_failure: Option<Error>,
}

impl ChangeLog {
    /// The log of the tree at `root`, shared with the other tasks of this process.
    pub fn shared(file: LogFile, root: &Path) -> Arc<Mutex<Self>> {
        let mut logs = OPEN_LOGS.lock();
        let known = logs
            .iter()
            .position(|(path, _)| *path == file.0)
            .map(|position| logs.remove(position).1);
        let is_sound =
            |log: &Arc<Mutex<Self>>| log.try_lock().is_none_or(|log| log.write_failure.is_none());
        let path = file.0.clone();
        let log = known
            .filter(is_sound)
            .unwrap_or_else(|| Arc::new(Mutex::new(Self::new(file, root))));
        let idle = logs
            .iter()
            .enumerate()
            .filter(|(_, (_, log))| Arc::strong_count(log) == 1);
        if let Some((oldest, _)) = idle.rev().nth(MAX_IDLE_LOGS) {
            logs.remove(oldest);
        }
        logs.push((path, log.clone()));
        log
    }

    /// A log that has read nothing yet.
    pub fn new(file: LogFile, root: &Path) -> Self {
        Self {
            state: LogState::new(root),
            too_large: None,
            file: file.0,
            header: Vec::new(),
            entries_start: 0,
            offset: 0,
            write_failure: None,
        }
    }

    /// Takes the lock and catches up. Once cancelled, it waits for nobody.
    pub fn lock(&mut self, cancel: &Cancel) -> Result<Lock> {
        self.guard(|log| {
            files::create_folder(log.file.parent().unwrap_or(&log.file))?;
            let lock = Lock::exclusive_unless(&log.file.with_extension("lock"), cancel)?;
            log.catch_up()?;
            if log.header.is_empty() {
                log.compact(&lock)?;
            }
            Ok(lock)
        })
    }

    /// Applies what other processes have appended. A last line that is not whole yet is left for later.
    pub fn catch_up(&mut self) -> Result<()> {
        match File::open(&self.file) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                self.start_over(Vec::new());
                Ok(())
            }
            opened => opened
                .and_then(|file| self.read(BufReader::new(file)))
                .on("read", &self.file),
        }
    }

    fn read(&mut self, mut file: BufReader<File>) -> io::Result<()> {
        let mut line = Vec::new();
        file.by_ref().take(256).read_until(b'\n', &mut line)?;
        if line != self.header || file.get_ref().metadata()?.len() < self.offset {
            let mut checkpoint = Vec::new();
            file.read_until(b'\n', &mut checkpoint)?;
            let Some(state) =
                serde_json::from_slice::<LogState>(&checkpoint).or_log("reading a change log")
            else {
                self.start_over(Vec::new());
                return Ok(());
            };
            self.start_over(line);
            self.state = LogState {
                root: std::mem::take(&mut self.state.root),
                ..state
            };
            self.entries_start = (self.header.len() + checkpoint.len()) as u64;
            self.offset = self.entries_start;
        }
        file.seek(SeekFrom::Start(self.offset))?;
        loop {
            let mut line = Vec::new();
            file.read_until(b'\n', &mut line)?;
            if !line.ends_with(b"\n") {
                return Ok(());
            }
            self.offset += line.len() as u64;
            match serde_json::from_slice(&line).or_log("reading a change log's entry") {
                Some(entry) => self.state.apply(entry),
                None => self.state.note_gap(),
            }
        }
    }

    fn start_over(&mut self, header: Vec<u8>) {
        (self.state, self.header) = (LogState::new(&self.state.root), header);
        (self.entries_start, self.offset) = (0, 0);
    }

    /// Adds entries to the file and to the state. If the file cannot be written, the state still gets them.
    pub fn append(&mut self, entries: Vec<Entry>, lock: Option<&Lock>) -> Result<()> {
        let line = |entry: &Entry| json::text(entry) + "\n";
        let mut text: String = entries.iter().map(line).collect();
        let lock = lock.filter(|lock| !lock.is_lost());
        if lock.is_none() {
            // Readers take a line that is no entry for a gap.
            let or_gap = |entry: &Entry| match entry {
                Entry::Scanned(_) => "null\n".into(),
                _ => line(entry),
            };
            text = entries.iter().map(or_gap).collect();
        }
        let written = self.guard(|log| {
            log.write(text.as_bytes(), lock.is_some())
                .on("write", &log.file)
        });
        // Another process may have written meanwhile, and only reading gives the entries in their order.
        if written
            .as_ref()
            .is_ok_and(|follows_on| !follows_on || lock.is_none())
        {
            return self.guard(Self::catch_up);
        }
        entries
            .into_iter()
            .for_each(|entry| self.state.apply(entry));
        written?;
        self.offset += text.len() as u64;
        if let Some(lock) = lock
            && self.offset > 2 * self.entries_start + MIN_COMPACTED_BYTES
        {
            self.guard(|log| log.compact(lock))?;
        }
        Ok(())
    }

    /// Gives whether `text` directly follows what had been read.
    fn write(&self, text: &[u8], is_locked: bool) -> io::Result<bool> {
        let mut file = File::options().read(true).append(true).open(&self.file)?;
        if is_locked && file.metadata()?.len() > self.offset {
            let mut rest = Vec::new();
            file.seek(SeekFrom::Start(self.offset))?;
            file.read_to_end(&mut rest)?;
            // A process was killed halfway through this entry. Windows cannot truncate a file opened to append.
            if !rest.contains(&b'\n') {
                File::options()
                    .write(true)
                    .open(&self.file)?
                    .set_len(self.offset)?;
            }
        }
        file.write_all(text)?;
        Ok(file.stream_position()? == self.offset + text.len() as u64)
    }

    fn compact(&mut self, lock: &Lock) -> Result<()> {
        self.state.trim();
        let header = json::text(&Header {
            version: LOG_VERSION,
            generation: files::new_id(),
        }) + "\n";
        let written = files::write_with(&self.file, |file| {
            // The state of a large tree is megabytes of text, which need not be in memory at once.
            let mut out = BufWriter::with_capacity(64 << 10, file);
            out.write_all(header.as_bytes())?;
            serde_json::to_writer(&mut out, &self.state)?;
            out.write_all(b"\n")?;
            let size = out.stream_position()?;
            (!lock.is_lost())
                .then_some(size)
                .ok_or(io::ErrorKind::Interrupted.into())
        });
        let size = match written {
            Err(_) if lock.is_lost() => return self.catch_up(),
            written => written?,
        };
        (self.header, self.entries_start, self.offset) = (header.into_bytes(), size, size);
        Ok(())
    }

    fn guard<T>(&mut self, use_file: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        match &self.write_failure {
            Some(error) => Err(error.clone()),
            None => use_file(self).inspect_err(|error| self.write_failure = Some(error.clone())),
        }
    }
}
