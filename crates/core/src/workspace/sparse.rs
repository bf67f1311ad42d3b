//! Copying a file without filling its holes, as a disk image or a database may have gigabytes of them.

use std::fs::File;
use std::io;

/// Copies all of `from`, which has not been read yet, into the empty file `to`.
#[cfg(any(target_os = "linux", target_os = "macos"))]
pub fn copy(from: &mut File, to: &mut File) -> io::Result<()> {
    use std::io::Read;
    use std::os::unix::fs::MetadataExt;

    use rustix::fs::{SeekFrom, seek};
    use rustix::io::Errno;

    let found = from.metadata()?;
    // Blocks are counted in units of 512 bytes.
    if found.blocks() * 512 >= found.len() || seek(&*from, SeekFrom::Hole(0)).is_err() {
        return io::copy(from, to).map(drop);
    }
    let mut end = 0;
    loop {
        let start = match seek(&*from, SeekFrom::Data(end)) {
            Err(Errno::NXIO) => return to.set_len(found.len()),
            start => start?,
        };
        end = seek(&*from, SeekFrom::Hole(start))?;
        seek(&*from, SeekFrom::Start(start))?;
        seek(&*to, SeekFrom::Start(start))?;
        io::copy(&mut from.take(end - start), to)?;
    }
}

/// This system does not tell where the holes are.
#[cfg(not(any(target_os = "linux", target_os = "macos")))]
pub fn copy(from: &mut File, to: &mut File) -> io::Result<()> {
    io::copy(from, to).map(drop)
}
