//! Each top-level module uses only those that `lib.rs` declares before it.

use std::path::Path;

fn sources(path: &Path) -> Vec<String> {
    match path.read_dir() {
        Ok(entries) => entries
            .flat_map(|entry| sources(&entry.unwrap().path()))
            .collect(),
        Err(_) => vec![std::fs::read_to_string(path.with_extension("rs")).unwrap()],
    }
}

#[test]
fn no_module_uses_a_later_one() {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let root = std::fs::read_to_string(source.join("lib.rs")).unwrap();
    let layers: Vec<&str> = root
        .lines()
        .filter_map(|line| {
            line.trim_start_matches("pub ")
                .strip_prefix("mod ")?
                .strip_suffix(';')
        })
        .collect();
    assert!(layers.len() > 5);
    for (position, layer) in layers.iter().enumerate() {
        for text in sources(&source.join(layer)) {
            let code: String = text
                .lines()
                .filter(|line| !line.trim_start().starts_with("//"))
                .collect();
            for path in code.split("crate::").skip(1) {
                let names = path.strip_prefix('{').map_or_else(
                    || path.split([':', ';']).next(),
                    |list| list.split('}').next(),
                );
                for name in names.unwrap().split(',').map(str::trim) {
                    assert!(
                        !layers[position + 1..].contains(&name),
                        "{layer} uses {name}"
                    );
                }
            }
        }
    }
}
