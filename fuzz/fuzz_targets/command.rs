//! Any text is read as a shell command without a hang or a stack overflow.

#![no_main]

use std::path::Path;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let root = Path::new("/p");
    subagents_core::command::read(text, root, None).names(&root.join("src/a.js"), root);
});
