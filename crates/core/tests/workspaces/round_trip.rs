//! Working in a workspace comes to the same as working in place.

use proptest::prelude::*;

use super::support::{action, seeded};
use super::*;

proptest! {
    #![proptest_config(seeded(40))]

    #[test]
    fn acting_in_a_workspace_and_applying_equals_acting_in_place(
        before in prop::collection::vec(action(), 0..5),
        during in prop::collection::vec(action(), 1..8),
        converts in any::<bool>(),
    ) {
        // What git checks out or puts away is not proposed, so those commands run only before the task.
        let moves_files = |action: &String| ["stash", "checkout -q b", "merge", "HEAD~"].iter().any(|word| action.contains(word));
        let during = Vec::from_iter(during.into_iter().filter(|action| !moves_files(action)).chain([":".into()]));
        // The user's stash is out of a workspace's reach.
        let set_up = format!("git config core.autocrlf {converts}; {}; git stash clear", [&before[..], &[":".into()]].concat().join("; "));
        let (in_place, isolated) = (Repo::new(), Repo::new());
        in_place.sh(&set_up);
        isolated.sh(&set_up);
        in_place.sh(&during.join("; "));

        let (at_first, workspace) = (isolated.work_tree(), open(&isolated));
        inside(&isolated, &workspace, &during.join("; "));
        let integration = settle(workspace, Settlement::Review);
        prop_assert_eq!(&isolated.work_tree(), &at_first);
        let outcome = integration.proposal_id.is_some().then(|| apply(&isolated, &integration, None, OnConflict::Stop));
        prop_assert_eq!(isolated.work_tree(), in_place.work_tree());
        outcome.iter().for_each(|outcome| undo(&isolated, outcome));
        prop_assert_eq!(isolated.work_tree(), at_first);
    }
}
