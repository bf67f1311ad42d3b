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
    let (text, is_malformed) = decode_lossy(bytes);
    if is_malformed {
        let line = text
            .lines()
            .take_while(|line| !line.contains('\u{fffd}'))
            .count()
            + 1;
        fail!(Invalid, "line {line} is not UTF-8; save the file as UTF-8");
    }
    Ok(text)
}

/// Decodes text with U+FFFD for malformed bytes, and tells whether there were any.
pub fn decode_lossy(bytes: &[u8]) -> (String, bool) {
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(bytes);
    (text.replace("\r\n", "\n").replace('\r', "\n"), is_malformed)
}
