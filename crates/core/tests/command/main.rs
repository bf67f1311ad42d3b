//! The command reader: a table of commands, the paths that they name, its limits, and mutated input.

use std::collections::BTreeSet;
use std::path::Path;

use subagents_core::command::{self, Action, Effects, MAX_BYTES, Naming, Target};

fn read(text: &str) -> Effects {
    command::read(text, Path::new("/p"), Some(Path::new("/h")))
}

/// Each command of the table, with its answer.
fn cases() -> Vec<(String, &'static str)> {
    let (mut cases, mut shared) = (Vec::new(), "");
    for line in include_str!("cases.txt")
        .lines()
        .filter(|line| !line.is_empty() && !line.starts_with('#'))
    {
        if let Some(answer) = line.strip_prefix("=> ") {
            shared = answer;
        } else {
            let (text, answer) = line.rsplit_once(" => ").unwrap_or((line, shared));
            cases.push((text.replace('⏎', "\n"), answer));
        }
    }
    cases
}

fn show(target: &Target) -> String {
    let short = |path: &Path| {
        path.strip_prefix("/p")
            .unwrap_or(path)
            .to_str()
            .unwrap()
            .replace(' ', "␣")
    };
    match target {
        Target::File(path) => short(path),
        Target::Folder(path) if path == Path::new("/p") => "./".into(),
        Target::Folder(path) => short(path) + "/",
        Target::Pattern {
            folder,
            glob,
            recursive,
            ..
        } => short(&folder.join(glob)) + if *recursive { "/" } else { "" },
        Target::Nearest(path) => format!("^{}", short(path)),
        Target::Repository(path) => format!("@{}", short(path)),
        Target::Unknown => "?".into(),
    }
}

/// The effects in the table's notation.
fn facts(effects: &Effects) -> BTreeSet<String> {
    let flags = [
        ("reads", effects.only_reads(Path::new("/p"))),
        ("unknown", effects.unknown),
        ("moves", effects.moves_head),
        ("commits", effects.commits),
    ];
    let mut facts: BTreeSet<_> = flags
        .iter()
        .filter(|flag| flag.1)
        .map(|flag| flag.0.to_owned())
        .collect();
    let mut writes = effects.writes.clone();
    for found in &effects.destroys {
        if !matches!(found.action, Action::Commit | Action::DropStash)
            && found.target != Target::Unknown
        {
            assert!(effects.writes.contains(&found.target));
            writes.retain(|target| *target != found.target);
        }
        let reach = [
            found.reach.staged,
            found.reach.unstaged,
            found.reach.untracked,
            found.reach.ignored,
        ];
        let reach: String = "swui"
            .chars()
            .zip(reach)
            .filter(|pair| pair.1)
            .map(|pair| pair.0)
            .collect();
        let action = serde_json::to_value(found.action).unwrap();
        facts.insert(
            format!(
                "{}:{}:{reach}",
                action.as_str().unwrap(),
                show(&found.target)
            )
            .replace(":swui", ""),
        );
    }
    facts.extend(writes.iter().map(show));
    facts
}

#[test]
fn commands_have_their_labelled_effects() {
    assert!(cases().len() >= 300);
    let mut wrong = Vec::new();
    for (text, answer) in cases() {
        let effects = read(&text);
        assert_eq!(
            effects,
            serde_json::from_value(serde_json::to_value(&effects).unwrap()).unwrap()
        );
        if facts(&effects) != answer.split(' ').map(str::to_owned).collect() {
            wrong.push(format!("{text:?} gave {:?}, not {answer}", facts(&effects)));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn a_path_is_named_as_closely_as_the_command_does() {
    use Naming::*;
    for (text, path, naming) in [
        ("cp a b", "a", None),
        ("cp a b", "b", Some(Exact)),
        ("mkdir -p src", "src/a", None),
        ("prettier -w . src/a", "src/a", Some(Exact)),
        ("prettier -w src", "src/a", Some(Group)),
        ("prettier -w src", "src2/a", None),
        ("prettier -w .", "src/a", Some(Tree)),
        ("cargo fmt", "src/a.rs", Some(Tree)),
        ("cargo fmt", "NOTES.md", None),
        ("cd core; cargo update", "Cargo.lock", Some(Exact)),
        ("cd core; cargo update", "other/Cargo.lock", None),
        ("rm *.js", "a.js", Some(Group)),
        ("rm *.js", "src/a.js", None),
        ("rm '*.js'", "a.js", None),
        ("rm '[id]'/*.js", "[id]/a.js", Some(Group)),
        ("rm -r *", "src/.keep", Some(Tree)),
        ("rm -r *", ".env", None),
        ("find . -name '*env' -delete", ".env", Some(Tree)),
        ("git -C src stash", "a", Some(Tree)),
        ("git -C /other stash", "a", None),
        ("git pull", "a", None),
    ] {
        let root = Path::new("/p");
        assert_eq!(
            read(text).names(&root.join(path), root),
            naming,
            "{text}: {path}"
        );
    }
}

#[test]
fn a_command_past_a_limit_is_unknown() {
    assert!(!read(&("ls && ".repeat(500) + "ls")).unknown);
    let large = format!("cat > a <<'E'\n{}E", "f({ a: `${b}` });\n".repeat(5000));
    assert_eq!(read(&large), read("echo > a"));
    let nested = [
        "(", "$(", "${a:-", "\"$(", "{ ", "! ", "$((", "`$(", "<(", "if ", "ls;", "eval ", "env ",
        "\"{\"{",
    ];
    let nested = nested.map(|start| start.repeat(MAX_BYTES / 8) + "ls");
    let others = [
        "#".repeat(MAX_BYTES + 1),
        "f() { f; f; }; f".into(),
        format!("touch {}", "{a,b}".repeat(40)),
        format!("a=x; {} touch $a", "a=$a$a;".repeat(60)),
        format!("echo $(({}1)); ./x", "-".repeat(100_000)),
    ];
    for text in nested.iter().chain(&others) {
        assert!(read(text).unknown, "{}", &text[..12]);
    }
}

/// Splices the table's commands together. `COMMAND_MUTATIONS` sets how many, for a longer search.
#[test]
fn mutated_commands_give_absolute_paths() {
    let count = std::env::var("COMMAND_MUTATIONS").map_or(2000, |count| count.parse().unwrap());
    let texts: Vec<Vec<char>> = cases()
        .iter()
        .map(|(text, _)| text.chars().collect())
        .collect();
    let mut random = fastrand::Rng::with_seed(count);
    for _ in 0..count {
        let mut text = random.choice(&texts).unwrap().clone();
        for _ in 0..random.usize(1..5) {
            let other = random.choice(&texts).unwrap();
            let (start, at) = (random.usize(..other.len()), random.usize(..=text.len()));
            let piece = other[start..random.usize(start..=other.len())]
                .repeat(random.choice([1, 1, 1, 2, 40]).unwrap());
            text.splice(at..text.len().min(at + random.usize(..3)), piece);
        }
        let text = String::from_iter(text);
        let effects = read(&text);
        effects.names(Path::new("/p/src/a.js"), Path::new("/p"));
        for target in &effects.writes {
            let (Target::File(path)
            | Target::Folder(path)
            | Target::Nearest(path)
            | Target::Repository(path)
            | Target::Pattern { folder: path, .. }) = target
            else {
                panic!("{text:?} writes an unknown path");
            };
            assert!(
                path.has_root() && path.iter().all(|name| name != ".."),
                "{text:?}"
            );
        }
    }
}
