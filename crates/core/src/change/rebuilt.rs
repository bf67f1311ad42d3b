//! Folders that a tool can make again, and whose content is therefore neither precious nor secret.

use std::path::Path;

const NAMES: &str = ".cache .dart_tool .gradle .mypy_cache .next .nuxt .nyc_output .parcel-cache \
    .pytest_cache .ruff_cache .svelte-kit .tox .turbo .venv .vite __pycache__ _build build coverage \
    dist htmlcov node_modules obj out target venv";

/// Whether the ignored folder at `folder` holds build output, dependencies or a cache.
pub fn is_rebuilt_folder(folder: &Path) -> bool {
    let name = folder.file_name().unwrap_or_default();
    NAMES.split(' ').any(|known| name == known) || folder.join("CACHEDIR.TAG").exists()
}
