//! Line-ending rules and filters: which files a first scan must read, and that their exact bytes come back.

use super::*;

/// Makes the index vouch for every file.
const SETTLE: &str = "commit; sleep .05; git update-index -q --really-refresh; touch .git/index";
/// A filter that keeps a file's size.
const FILTER: &str = "git config filter.u.clean 'tr a-z A-Z'";

#[test]
fn a_first_scan_lists_only_the_files_that_may_be_converted_and_undo_restores_them() {
    for (rules, content) in [
        ("echo '* text=auto' > .gitattributes", r"one\r\ntwo\r\n"),
        ("git config core.autocrlf input", r"one\r\ntwo\n"),
        ("echo '*.x filter=u' > .gitattributes", "low"),
        ("echo '/e/*.x filter=u' > d/.gitattributes", "low"),
        ("echo 'd/**/f* filter=u' > .git/info/attributes", "low"),
        (r#"echo '"d/e/f g.x" filter=u' > .gitattributes"#, "low"),
        (
            r"printf '\xef\xbb\xbf*.x filter=u\r\n' > .gitattributes",
            "low",
        ),
        (
            "git config core.ignoreCase true; echo '*.X filter=u' > .gitattributes",
            "low",
        ),
        (
            r"printf '[attr]m n\n[attr]n filter=u\n*.x m\n' > .gitattributes",
            "low",
        ),
        ("echo '*.x ident' > .gitattributes", "$Id: 1 $"),
        // Two characters take four bytes in both encodings.
        (
            "echo '*.x working-tree-encoding=UTF-16LE' > .gitattributes",
            r"\xe9\0\xe8\0",
        ),
    ] {
        let dirt = format!(
            "mkdir -p d/e; {FILTER}; {rules}; printf '{content}' > 'd/e/f g.x'; echo x > untouched; {SETTLE}"
        );
        let scene = Scene::new(Repo::new(), &dirt);
        let receipt = scene.round_trip(|recorder| {
            scene.call(recorder, None, "rm d/e/f*; echo x >> a");
            let listed = scene.in_store("cat logs/*.jsonl | grep -c untouched || :");
            assert_eq!(listed, "0\n", "{rules}");
        });
        assert_eq!(receipt.files.len(), 2, "{rules}");
    }
}

#[test]
fn a_rule_that_comes_or_goes_changes_no_file_and_a_conversion_does() {
    let stale = "rm big; git -c core.autocrlf=true checkout -q big; sleep .05; git -c core.autocrlf=true update-index -q --refresh; touch .git/index";
    let (rule, no_rule) = (
        "echo '* text=auto' > .git/info/attributes",
        "rm .git/info/attributes",
    );
    for (dirt, calls, files) in [
        (stale.into(), vec![rule], 0),
        (stale.into(), vec![rule, "rm big"], 1),
        (format!("{stale}; {rule}"), vec![no_rule, "rm big"], 1),
        (
            format!("{rule}; echo x > new; {SETTLE}"),
            vec![r"sed -i 's/$/\r/' big; git add big"],
            1,
        ),
    ] {
        let scene = Scene::new(Repo::new(), &dirt);
        let receipt = scene.round_trip(|recorder| {
            for script in &calls {
                scene.call(recorder, None, script);
            }
        });
        assert_eq!(receipt.files.len(), files, "{calls:?}");
    }
}
