//! Two scopes that are called disjoint share no path. The input is two globs and a path, a line each.

#![no_main]

use std::path::Path;

use subagents_core::coordination::scope::WriteScope;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let [left, right, path] = text.split('\n').collect::<Vec<_>>()[..] else {
        return;
    };
    let scope = |glob: &str| WriteScope::new(Path::new("/p"), &[glob.to_owned()]);
    if let (Ok(left), Ok(right)) = (scope(left), scope(right)) {
        // Scopes are asked about real paths only.
        let is_real = path.split('/').all(|name| !matches!(name, "" | "." | ".."));
        let path = Path::new("/p").join(path);
        assert!(
            !(is_real && left.is_disjoint(&right) && left.allows(&path) && right.allows(&path))
        );
    }
});
