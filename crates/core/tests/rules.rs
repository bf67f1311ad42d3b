//! The rules that need no repository, as tables.

mod support;

use std::path::Path;

use proptest::collection::vec;
use proptest::prelude::*;
use serde_json::json;
use subagents_core::coordination::admission::{Ledger, WriterClaim};
use subagents_core::coordination::scope::WriteScope;
use subagents_core::launch::agents::parse_agent_file;
use subagents_core::launch::config::{self, RetryLimits};
use subagents_core::launch::outcome::{FailedAttempt, after_failure, structured_output_parameters};
use subagents_core::launch::profile::{AgentSource, tools::expand_tools};
use support::{Repo, seeded};

fn scope(glob: &str) -> subagents_core::Result<WriteScope> {
    WriteScope::new(Path::new("/p"), &[glob.to_owned()])
}

#[test]
fn scopes_are_disjoint_only_where_that_is_certain() {
    for (left, right, disjoint) in [
        ("src/**", "docs/**", true),
        ("src/*", "src/deep/*", true),
        ("**/*.ts", "**/*.md", true),
        ("a*.ts", "b*.ts", true),
        ("./src/a.ts", "src/b.ts", true),
        ("src/**", "src/a.ts", false),
        ("src/", "**/*.md", false),
        ("README.md", "readme.md", false),
        ("{src,docs}/**", "docs/a", false),
        ("{a/b,c}", "a/b", false),
        ("../p/a", "a", false),
    ] {
        assert_eq!(
            scope(left).unwrap().is_disjoint(&scope(right).unwrap()),
            disjoint,
            "{left} and {right}"
        );
    }
    for refused in [
        "/etc/*",
        "!a",
        "a/../b",
        "[a",
        &"a".repeat(1025),
        &"{a,".repeat(17),
    ] {
        assert!(scope(refused).is_err(), "{refused}");
    }
}

proptest! {
    #![proptest_config(seeded(3000))]

    #[test]
    fn no_path_is_in_two_disjoint_scopes(globs in vec(vec(prop::sample::select(&["a", "b", "/", "/", "*", "**", "?", "{a,b}", "{a/b,b}", "[!b]"][..]), 1..5), 2)) {
        let (Ok(left), Ok(right)) = (scope(&globs[0].concat()), scope(&globs[1].concat())) else { return Ok(()) };
        let names = ["a", "b", "aa", "ab", "ba"];
        let deeper = |paths: &[String]| paths.iter().flat_map(|path| names.map(|name| format!("{path}/{name}"))).collect::<Vec<_>>();
        let levels = std::iter::successors(Some(deeper(&["/p".into()])), |paths| Some(deeper(paths))).take(3);
        let shared = left.is_disjoint(&right).then(|| levels.flatten().find(|path| left.allows(Path::new(path)) && right.allows(Path::new(path))));
        prop_assert_eq!(shared.flatten(), None);
    }
}

#[test]
fn admission_groups_nested_folders_and_orders_only_what_may_collide() {
    let place = Repo::without_git();
    place.sh("mkdir -p one/a one/b two");
    let claims = |specs: &[(&str, Option<&str>)]| {
        let claim = |(index, (folder, glob)): (u32, &(&str, Option<&str>))| WriterClaim {
            index,
            label: format!("task {index}"),
            cwd: format!("{}/{folder}", place.cwd()),
            isolated: false,
            writes: glob.map(|glob| vec![glob.into()]),
        };
        (0..).zip(specs).map(claim).collect()
    };
    let order = |specs: &[(&str, Option<&str>)]| {
        let placements = Ledger::default()
            .admit("call", claims(specs))
            .unwrap()
            .placements;
        Vec::from_iter(
            placements
                .into_iter()
                .map(|placed| (placed.index, placed.after)),
        )
    };
    assert_eq!(
        order(&[("one/a", None), ("one/b", None), ("two", None)]),
        []
    );
    assert_eq!(
        order(&[
            ("one/a", None),
            ("one/b", None),
            ("two", None),
            ("one", None)
        ]),
        [(0, vec![]), (1, vec![0]), (3, vec![1])]
    );
    assert_eq!(
        order(&[("one", Some("a/**")), ("one", Some("b/**")), ("one", None)]),
        [(0, vec![]), (1, vec![]), (2, vec![1, 0])]
    );

    let ledger = Ledger::default();
    ledger
        .admit("first", claims(&[("one", Some("a/**"))]))
        .unwrap();
    ledger
        .admit("second", claims(&[("one/b", Some("**"))]))
        .unwrap();
    assert!(
        ledger
            .admit("third", claims(&[("two", None), ("one/a", None)]))
            .is_err()
    );
    // The refusal reserved nothing.
    ledger.admit("fourth", claims(&[("two", None)])).unwrap();
}

#[test]
fn agent_files_read_the_same_however_they_are_written() {
    let read = |bytes: &[u8]| {
        let agent =
            parse_agent_file(bytes, Path::new("/a/helper.md"), AgentSource::User, false).unwrap();
        let tools = expand_tools(&agent.settings.tools.unwrap()).join(" ");
        format!(
            "{} | {} | {tools} | {:?} | {}",
            agent.name,
            agent.description,
            agent.settings.thinking,
            agent.system_prompt.unwrap()
        )
    };
    let usual = "---\nname: helper\ndescription: \"Use when: é\"\ntools: [read, write, edit, bash]\nthinking: off\n---\nFirst\n---\nSecond\n";
    let expected = "helper | Use when: é | read write edit bash | Some(Off) | First\n---\nSecond";
    let tools = "[read, write, edit, bash]";
    for text in [
        usual.to_owned(),
        format!("\u{feff}{}", usual.replace('\n', "\r\n")),
        format!("\n{}", usual.replacen("---\n", "---  \n", 2)),
        usual.replace('"', ""),
        usual.replace("\"Use when: é\"", "Use when:\n  é"),
        usual.replace("name: helper", "color: blue"),
        usual.replace(tools, "*"),
        usual.replace(tools, "[*]").replace('"', ""),
        usual.replace(tools, "\n  - *"),
        usual.replace(tools, "Read, write,edit , bash"),
        usual.replace(tools, "\n  - read\n  - write\n  - edit\n  - bash"),
    ] {
        assert_eq!(read(text.as_bytes()), expected, "{text}");
    }
    assert_eq!(
        read(&Vec::from_iter(
            format!("\u{feff}{usual}")
                .encode_utf16()
                .flat_map(u16::to_le_bytes)
        )),
        expected
    );
}

#[test]
fn a_broken_agent_file_gets_its_cause() {
    let bomb: String = (1..30)
        .map(|level| format!("k{level}: &k{level} [*k{0}, *k{0}, *k{0}]\n", level - 1))
        .collect();
    for (text, cause) in [
        ("Just text".to_owned(), "does not start with frontmatter"),
        ("---\nname: a\n".into(), "no closing"),
        ("---\nname: a\n---\n".into(), "no description"),
        (
            "---\ndescription: a\nthinking: hard\n---\n".into(),
            "thinking: unknown variant `hard`",
        ),
        (
            "---\ndescription: a\nfast: yes\n---\n".into(),
            "fast: invalid type",
        ),
        (
            "---\ndescription: a\nrunner: { type: other, command: x }\n---\n".into(),
            "external-cli",
        ),
        ("---\nname: a\ndescription: \"open\n---\n".into(), "line 3"),
        (format!("---\nk0: &k0 x\n{bomb}---\n"), "not valid YAML"),
        (
            format!("---\nk: {}\n---\n", "[".repeat(100_000)),
            "not valid YAML",
        ),
    ] {
        let error = parse_agent_file(text.as_bytes(), Path::new("a.md"), AgentSource::User, false)
            .unwrap_err()
            .message;
        assert!(error.contains(cause), "{cause}: {error}");
    }
}

#[test]
fn the_configuration_names_unknown_keys_and_bad_values() {
    let (config, unknown) = config::parse(
        br#"{"maxConcurent": 1, "retry": {"wholeTaskMaxRetries": 0, "x": 1}, "maxThinking": null}"#,
    )
    .unwrap();
    assert_eq!(
        (
            config.retry.whole_task_max_retries,
            config.retry.whole_task_base_delay_ms
        ),
        (0, 1000)
    );
    assert_eq!(unknown, ["maxConcurent", "retry.x"]);
    assert_eq!(
        config::parse(
            br#"{"maxConcurrent": 4.0, "receipts": {"maxTotalBytes": 5e9, "maxAgeDays": null}}"#
        )
        .unwrap(),
        config::parse(br#"{"maxConcurrent": 4, "receipts": {"maxTotalBytes": 5000000000}}"#)
            .unwrap()
    );
    for (text, cause) in [
        ("[]", "expected an object"),
        (
            r#"{"maxConcurrent": 1.5}"#,
            "maxConcurrent: invalid type: floating point `1.5`, expected a whole number above zero",
        ),
        (r#"{"stallTimeoutMs": -1}"#, "stallTimeoutMs"),
        (r#"{"fastModels": ["["]}"#, "fastModels"),
    ] {
        assert!(
            config::parse(text.as_bytes())
                .unwrap_err()
                .message
                .contains(cause),
            "{text}"
        );
    }
}

#[test]
fn provider_errors_are_told_apart() {
    for (error, alone, with_fallback) in [
        ("429 Too Many Requests", "retry", "fallback"),
        ("529 {\"type\":\"overloaded_error\"}", "retry", "fallback"),
        ("Connection error.", "retry", "fallback"),
        ("429: You exceeded your current quota", "stop", "fallback"),
        ("404 model not found", "stop", "fallback"),
        ("400 invalid schema for timeout", "stop", "stop"),
        ("prompt is too long: 500123 tokens", "stop", "stop"),
    ] {
        let next = |has_fallback| {
            let limits = RetryLimits::default();
            after_failure(&FailedAttempt {
                error: error.into(),
                retries: 2,
                called_tool: false,
                may_have_written: false,
                has_fallback,
                restartable: true,
                limits,
            })
        };
        assert_eq!(
            json!([next(false).action, next(true).action, next(false).delay_ms]),
            json!([alone, with_fallback, 4000]),
            "{error}"
        );
    }
}

#[test]
fn only_a_schemas_own_references_are_rebased() {
    let schema = json!({ "properties": { "const": { "$ref": "#" }, "$ref": { "const": { "$ref": "#/x" } } }, "items": [{ "$ref": "#name" }] });
    let mut expected = schema.clone();
    expected["properties"]["const"]["$ref"] = "#/properties/value".into();
    assert_eq!(
        structured_output_parameters(schema, None)["properties"]["value"],
        expected
    );
}

#[test]
fn a_blank_list_means_unset_however_it_is_written() {
    for blank in [r#""[]""#, r#""[ ]""#, r#"",""#, r#""[\"\"]""#, "[]"] {
        let arguments = serde_json::from_str(&format!(
            r#"{{"prompt": "a", "tools": {blank}, "fallbackModels": {blank}}}"#
        ));
        let call = subagents_core::launch::call::parse(arguments.unwrap()).unwrap();
        assert_eq!(
            json!(call),
            json!({ "tasks": [{ "prompt": "a" }] }),
            "{blank}"
        );
    }
}
