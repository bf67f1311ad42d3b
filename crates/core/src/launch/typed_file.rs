//! Reading a text file that a person wrote, however their editor saved it.

use std::path::Path;

use crate::base::error::fail;
use crate::{Code, Result};

/// The largest configuration or agent file that is read.
const MAX_BYTES: u64 = 1 << 20;

/// The bytes of a regular file within the limit. The caller names the file in any error.
pub fn read(path: &Path) -> Result<Vec<u8>> {
    let io = |error: std::io::Error| match error.kind() {
        std::io::ErrorKind::NotFound => Code::NotFound.error("it does not exist"),
        _ => Code::Io.error(error.to_string()),
    };
    let metadata = path.metadata().map_err(io)?;
    if !metadata.is_file() {
        fail!(Invalid, "it is not a regular file");
    }
    if metadata.len() > MAX_BYTES {
        fail!(
            Limit,
            "it has {} bytes; the limit is {MAX_BYTES}",
            metadata.len()
        );
    }
    std::fs::read(path).map_err(io)
}

/// The text of UTF-8, or of UTF-16 with a byte order mark, without the mark and with LF line endings.
pub fn decode(bytes: &[u8]) -> Result<String> {
    let utf16 = |rest: &[u8], unit: fn([u8; 2]) -> u16| {
        String::from_utf16_lossy(
            &rest
                .as_chunks()
                .0
                .iter()
                .copied()
                .map(unit)
                .collect::<Vec<_>>(),
        )
    };
    let text = match bytes {
        [0xff, 0xfe, rest @ ..] => utf16(rest, u16::from_le_bytes),
        [0xfe, 0xff, rest @ ..] => utf16(rest, u16::from_be_bytes),
        _ => String::from_utf8(bytes.to_vec()).map_err(|error| {
            let line =
                1 + memchr::memchr_iter(b'\n', &bytes[..error.utf8_error().valid_up_to()]).count();
            Code::Invalid.error(format!("line {line} is not UTF-8; save the file as UTF-8"))
        })?,
    };
    Ok(text
        .trim_start_matches('\u{feff}')
        .replace("\r\n", "\n")
        .replace('\r', "\n"))
}
