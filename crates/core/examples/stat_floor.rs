//! The least that exact evidence can cost: one parallel `fstatat` per tracked file, with the list of
//! files already in hand. Prints the milliseconds that two such passes take, for the benchmark.

#[cfg(unix)]
#[allow(clippy::print_stdout)]
fn main() -> Result<(), Box<dyn std::error::Error>> {
    use bstr::ByteSlice;
    use rayon::prelude::*;
    use rustix::fs::{AtFlags, Mode, OFlags, open, openat, statat};

    let root = std::env::args()
        .nth(1)
        .ok_or("usage: stat_floor <repository>")?;
    let listing = std::process::Command::new("git")
        .args(["-C", &root, "ls-files", "-z"])
        .output()?
        .stdout;
    let mut folders = std::collections::BTreeMap::<&[u8], Vec<&[u8]>>::new();
    for path in listing.split_str("\0").filter(|path| !path.is_empty()) {
        let (folder, name) = path.rsplit_once_str("/").unwrap_or((b".", path));
        folders.entry(folder).or_default().push(name);
    }
    let folders = Vec::from_iter(folders);
    let root = open(root, OFlags::DIRECTORY, Mode::empty())?;
    let pass = || {
        folders.par_iter().try_for_each(|(folder, names)| {
            let folder = openat(&root, *folder, OFlags::DIRECTORY, Mode::empty())?;
            names
                .iter()
                .try_for_each(|name| statat(&folder, *name, AtFlags::SYMLINK_NOFOLLOW).map(drop))
        })
    };
    pass()?;
    let start = std::time::Instant::now();
    pass()?;
    pass()?;
    println!("{}", start.elapsed().as_secs_f64() * 1000.0);
    Ok(())
}

#[cfg(not(unix))]
fn main() -> Result<(), &'static str> {
    Err("the stat floor is measured on Unix only")
}
