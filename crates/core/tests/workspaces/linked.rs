//! Links that lead out of the project, in a workspace that has no boundary.

use super::*;

fn unconfined(repo: &Repo, max_ignored_bytes: u64, include: &[&str]) -> Workspace {
    let settings = WorkspaceSettings {
        confine: false,
        max_ignored_bytes,
        include: include.iter().map(ToString::to_string).collect(),
        ..WorkspaceSettings::default()
    };
    open_with(repo, settings)
}

#[test]
fn without_a_boundary_untracked_links_lead_to_copies() {
    let repo = Repo::new();
    // The pattern `deps/` matches no link, so that one is untracked.
    repo.sh("printf 'deps/\\n.env\\npython\\n' >.gitignore; commit
        mkdir -p ../other/deps ../other/package ../other/bin; cd ../other
        echo d >deps/d; echo p >package/p; echo e >env; echo i >bin/python
        ln -s ../package deps/package; ln -s ../deps package/deps; ln -s $OLDPWD/a deps/home; cd -
        ln -s ../other/deps deps; ln -s ../other/env .env; ln -s ../other/bin/python python");
    let other = repo.beside.path().join("other").canonicalize().unwrap();
    let (before, workspace) = (picture(&other), unconfined(&repo, 1 << 20, &[]));
    assert_eq!(workspace.confinement.boundary(), None);
    assert!(
        workspace
            .confinement
            .is_read_only(&workspace.cwd.join("deps/new"))
    );
    assert!(
        !workspace
            .confinement
            .is_read_only(&workspace.cwd.join("deps/home"))
    );
    let child = "cat deps/package/deps/d deps/package/p .env; readlink python
        echo x >>deps/home; echo x >.env; rm deps/package/p; rm -r deps/*";
    assert_eq!(
        inside(&repo, &workspace, child),
        format!("d\np\ne\n{}/bin/python\n", other.display())
    );
    assert_eq!(picture(&other), before);
    assert_eq!(settle(workspace, Settlement::Apply).applied_files, ["a"]);
}

#[test]
fn what_a_link_leads_to_counts_against_the_budget() {
    let repo = Repo::new();
    repo.sh(
        "printf 'large\\nwanted\\nown\\n' >.gitignore; commit; mkdir ../large ../wanted
        seq 12000 | tee own ../large/l >../wanted/w; ln -s ../large ../wanted .",
    );
    let workspace = unconfined(&repo, 100_000, &["wanted"]);
    let left_out = workspace.left_out.iter();
    assert_eq!(
        Vec::from_iter(left_out.map(|found| (found.path.as_str(), found.reason))),
        [("large", LeftOutReason::OverBudget)]
    );
    inside(&repo, &workspace, "test ! -e large; rm own wanted/w");
    repo.sh("test -s large/l; test -s wanted/w");
}
