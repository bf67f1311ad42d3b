//! Imports point one way: each top-level module uses only those that `lib.rs` declares before it, and
//! the modules inside the history's layers form no circle.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::str::FromStr;

use proc_macro2::{TokenStream, TokenTree};

/// A module's path from the crate's root.
type Module = Vec<String>;

/// Every path in `tokens` that starts at `crate`, `super` or `self`, made absolute. Reading tokens finds
/// them in imports, groups of imports, expressions and macro calls alike.
fn paths(module: &[String], tokens: TokenStream, found: &mut BTreeSet<Module>) {
    let tokens = Vec::from_iter(tokens);
    for (position, token) in tokens.iter().enumerate() {
        let word = |back: usize| {
            position
                .checked_sub(back)
                .map(|earlier| tokens[earlier].to_string())
        };
        match token {
            TokenTree::Group(group) if word(2).as_deref() == Some("mod") => {
                paths(
                    &[module, word(1).as_slice()].concat(),
                    group.stream(),
                    found,
                );
            }
            TokenTree::Group(group) => paths(module, group.stream(), found),
            TokenTree::Ident(name)
                if ["crate", "super", "self"].iter().any(|start| name == start)
                    && word(1).as_deref() != Some(":") =>
            {
                follow(module.to_vec(), &tokens[position..], found);
            }
            _ => {}
        }
    }
}

/// Follows one path from `place`, into each member of a group that ends it.
fn follow(mut place: Module, tokens: &[TokenTree], found: &mut BTreeSet<Module>) {
    let is = |token: &TokenTree, text: &str| token.to_string() == text;
    match tokens {
        [TokenTree::Group(group), ..] => {
            for member in Vec::from_iter(group.stream()).split(|token| is(token, ",")) {
                follow(place.clone(), member, found);
            }
        }
        [TokenTree::Ident(name), rest @ ..] => {
            match name.to_string().as_str() {
                "crate" => place.clear(),
                "super" => drop(place.pop()),
                "self" => {}
                name => place.push(name.into()),
            }
            match rest {
                [first, second, rest @ ..] if is(first, ":") && is(second, ":") => {
                    follow(place, rest, found)
                }
                _ => drop(found.insert(place)),
            }
        }
        _ => drop(found.insert(place)),
    }
}

/// The paths that each source file under `folder` names.
fn read(folder: &Path, module: &[String], all: &mut BTreeMap<Module, BTreeSet<Module>>) {
    for entry in folder.read_dir().unwrap() {
        let path = entry.unwrap().path();
        let mut inner = module.to_vec();
        inner.extend(
            path.file_stem()
                .map(|name| name.to_str().unwrap().to_owned())
                .filter(|name| name != "mod" && name != "lib"),
        );
        if path.is_dir() {
            read(&path, &inner, all);
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            let tokens = TokenStream::from_str(&std::fs::read_to_string(path).unwrap()).unwrap();
            paths(&inner.clone(), tokens, all.entry(inner).or_default());
        }
    }
}

/// Which of the modules directly inside `parent` each of them uses.
fn uses_inside(parent: &[&str]) -> BTreeMap<String, BTreeSet<String>> {
    let mut all = BTreeMap::new();
    read(
        &Path::new(env!("CARGO_MANIFEST_DIR")).join("src"),
        &[],
        &mut all,
    );
    let child = |path: &Module| {
        path.get(parent.len())
            .filter(|_| path[..parent.len()] == *parent)
            .cloned()
    };
    let mut uses = BTreeMap::<String, BTreeSet<String>>::new();
    for (module, named) in &all {
        if let Some(user) = child(module) {
            let others = named.iter().filter_map(child).filter(|used| *used != user);
            uses.entry(user.clone()).or_default().extend(others);
        }
    }
    uses
}

#[test]
fn every_form_of_import_is_seen() {
    let source = "use crate::{a::{b, c as d}, e::*}; use super::super::f; mod tests { use super::g; } fn h() { println!(\"{}\", crate::i::J); }";
    let mut found = BTreeSet::new();
    paths(
        &["x".into(), "y".into()],
        TokenStream::from_str(source).unwrap(),
        &mut found,
    );
    assert_eq!(
        Vec::from_iter(found.iter().map(|path| path.join("::"))),
        ["a::b", "a::c", "e", "f", "i::J", "x::y::g"]
    );
}

#[test]
fn no_module_uses_a_later_one() {
    let declared = include_str!("../src/lib.rs").lines();
    let layers = Vec::from_iter(declared.filter_map(|line| {
        line.trim_start_matches("pub ")
            .strip_prefix("mod ")?
            .strip_suffix(';')
    }));
    let uses = uses_inside(&[]);
    assert!(uses["history"].contains("receipt"));
    for (position, layer) in layers.iter().enumerate() {
        for later in &layers[position + 1..] {
            assert!(!uses[*layer].contains(*later), "{layer} uses {later}");
        }
    }
}

#[test]
fn the_modules_of_the_history_form_no_circle() {
    for layer in ["change", "log", "receipt", "history"] {
        let mut uses = uses_inside(&[layer]);
        // What uses nothing that is left is in no circle.
        while let Some(free) = uses
            .iter()
            .find(|(_, used)| !used.iter().any(|name| uses.contains_key(name)))
        {
            uses.remove(&free.0.clone());
        }
        assert!(uses.is_empty(), "a circle in {layer} is among {uses:?}");
    }
}
