//! What a reflog's messages say of how a ref moved. Receipts and proposals both go by them to tell a
//! task's own work from what git only checked out.

/// How a ref got from one commit to the next.
#[derive(Clone, Copy, PartialEq)]
pub enum StepKind {
    /// HEAD moved to a commit that was written just then.
    Commit,
    /// HEAD moved to what other commits hold, and the files followed.
    Checkout,
    /// HEAD moved, and the files may have stayed as they were.
    Reset,
}

impl StepKind {
    pub fn of(message: &str) -> Self {
        let action = action(message);
        match action.split([' ', ':']).next().unwrap_or_default() {
            _ if action == "commit (merge)" => Self::Checkout,
            "commit" | "cherry-pick" | "revert" | "am" => Self::Commit,
            "checkout" | "pull" | "merge" | "rebase" => Self::Checkout,
            _ => Self::Reset,
        }
    }
}

/// Whether the step wrote the commit that it led to, as a merge and a rebase also do.
pub fn writes_commit(message: &str) -> bool {
    let made = [
        "pick", "reword", "edit", "squash", "fixup", "continue", "merge",
    ];
    StepKind::of(message) == StepKind::Commit
        || stage(message).is_some_and(|stage| made.contains(&stage))
        || message[action(message).len()..].starts_with(": Merge made by")
}

/// The word in brackets, as in `commit (amend)` and `rebase (start)`.
pub fn stage(message: &str) -> Option<&str> {
    Some(action(message).strip_suffix(')')?.rsplit_once('(')?.1)
}

/// The branches or commits between which a checkout went.
pub fn checkout_names(message: &str) -> Option<(&str, &str)> {
    message
        .strip_prefix("checkout: moving from ")?
        .split_once(" to ")
}

/// The command at the start of a message.
fn action(message: &str) -> &str {
    message.split(": ").next().unwrap_or_default()
}
