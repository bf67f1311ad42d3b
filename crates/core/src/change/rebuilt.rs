//! Files and folders that a tool can make again, and whose content is therefore neither precious nor secret.

use std::path::Path;

const NAMES: &str = ".cache .dart_tool .gradle .mypy_cache .next .nuxt .nyc_output .parcel-cache \
    .pytest_cache .ruff_cache .svelte-kit .tox .turbo .venv .vite __pycache__ _build build coverage \
    dist htmlcov node_modules obj out target venv";

/// How the names end of the files that a tool makes again, or that hold nothing of the user's.
const REBUILT_FILES: &str = ".DS_Store .a .class .coverage .d .dll .dylib .eslintcache .exe .gcda \
    .gcno .lock .map .o .pid .pyc .pyo .so .swp .tsbuildinfo -journal -shm -wal Thumbs.db";

/// Whether an ignored file of this name is build output, a lock or the like.
pub(crate) fn is_rebuilt_file(name: &[u8]) -> bool {
    REBUILT_FILES
        .split(' ')
        .any(|end| name.ends_with(end.as_bytes()))
}

/// Whether the ignored folder at `folder` holds build output, dependencies or a cache.
pub fn is_rebuilt_folder(folder: &Path) -> bool {
    let name = folder.file_name().unwrap_or_default();
    NAMES.split(' ').any(|known| name == known) || folder.join("CACHEDIR.TAG").exists()
}
