//! The records that callers give to receipts and get from them.

use super::ReceiptLimits;
use crate::base::json::{apply, kebab_choice, record};
use crate::change::FileChange;

/// Who changed a file, as far as scans can tell.
#[apply(kebab_choice)]
pub enum Attribution {
    /// There is evidence that this task did.
    Certain,
    /// A call of this task was open, but the user or another task may have done it.
    Ambiguous,
    /// No call of a task can have done it. The task is not credited with it.
    External,
}

/// One file of a receipt.
#[apply(record)]
pub struct ReceiptFile {
    /// From the repository root.
    pub path: String,
    /// How it changed.
    pub change: FileChange,
    /// How many lines were added. Zero for a binary file, and for one that the patch cannot hold.
    pub lines_added: u64,
    /// How many lines were removed, counted as `linesAdded` is.
    pub lines_removed: u64,
    /// Who changed it.
    pub attribution: Attribution,
    /// Whether both its versions are kept, so that undo covers it.
    pub restorable: bool,
    /// Why the file is not restorable.
    pub reason: Option<String>,
    /// Why the patch leaves out a file that can be restored.
    pub omitted: Option<String>,
    /// The file of this receipt that was moved here.
    pub moved_from: Option<String>,
    /// For an ambiguous file, the command that was running when it changed, on one line.
    pub command: Option<String>,
}

/// What a receipt can see.
#[apply(kebab_choice)]
pub enum Coverage {
    /// All tracked and unignored untracked files, however they changed.
    Repository,
    /// Outside git: only the files that `edit` and `write` named.
    FileTools,
}

/// What one task changed.
#[apply(record)]
pub struct Receipt {
    /// Eight base-36 characters.
    pub id: String,
    /// Names the task.
    pub label: String,
    /// When the task ended, in milliseconds since 1970.
    pub created_at: u64,
    /// The repository's root, or outside git the task's folder.
    pub root: String,
    /// What it can see.
    pub coverage: Coverage,
    /// False if the changes stayed in a workspace.
    pub applied: bool,
    /// Whether the task wrote a commit.
    pub committed: bool,
    /// How else HEAD moved during its calls, oldest first. What git checked out is not among the files.
    pub moves: Option<Vec<HeadMove>>,
    /// The files, sorted.
    pub files: Vec<ReceiptFile>,
    /// The files that it changed outside its write scope.
    pub out_of_scope: Vec<String>,
    /// A patch of the task's restorable files, which `git apply` accepts.
    pub patch_path: String,
    /// Who the task was.
    pub about: Option<About>,
}

/// A checkout, pull, merge, rebase or reset.
#[apply(record)]
pub struct HeadMove {
    /// The path of a submodule or nested repository. Unset for the receipt's own.
    pub repository: Option<String>,
    /// The branch or commit that HEAD left.
    pub from: String,
    /// The branch or commit that it reached.
    pub to: String,
    /// The arguments for git, in that repository, that go back.
    pub back: Vec<String>,
}

/// Someone's work that a task reverted or overwrote.
#[apply(record)]
pub struct LostWork {
    /// The file, from the repository root.
    pub path: String,
    /// The task that did it.
    pub by: String,
    /// The task whose work it was. Unset for the user's own.
    pub victim: Option<String>,
    /// The undo that brings it back. Unset if it was not kept.
    pub undo: Option<Remedy>,
}

/// An undo that puts something right. With `direction: "undo"` it is a request for `Receipts.restore`.
#[apply(record)]
pub struct Remedy {
    /// The receipt to undo.
    pub id: String,
    /// Only these of its files. Unset for all.
    pub paths: Option<Vec<String>>,
    /// Whether the undo must include ambiguous files.
    pub ambiguous: bool,
}

/// All that a recorder learned of its task.
#[apply(record)]
#[derive(Default)]
pub struct TaskRecord {
    /// Unset if it could not be made or stored; `warnings` then says why.
    pub receipt: Option<Receipt>,
    /// The real root of the tree that was watched.
    pub root: String,
    /// A few lines for the model, bounded whatever changed.
    pub summary: String,
    /// Lost work, writes out of scope, and trouble with the receipt.
    pub warnings: Vec<String>,
    /// The warnings again, each with its kind and its facts.
    pub notices: Vec<Notice>,
    /// Work that the task reverted or overwrote.
    pub lost_work: Vec<LostWork>,
    /// The real paths that the task wrote, by a file tool or the shell.
    pub written_files: Vec<String>,
    /// The real paths of the files on its receipt, and of those that it wrote outside the receipt.
    pub changed_files: Vec<String>,
    /// Whether it moved HEAD.
    pub committed: bool,
    /// Why there may be changes that are not listed.
    pub unavailable: Option<String>,
}

/// Which task to record.
#[apply(record)]
#[derive(Default)]
pub struct RecordOptions {
    /// The folder that it works in.
    pub cwd: String,
    /// Names it in the receipt and in alerts.
    pub label: String,
    /// Its write scope.
    pub writes: Option<Vec<String>>,
    /// What may be kept. The defaults, if unset.
    #[ts(type = "Partial<ReceiptLimits>", optional)]
    pub limits: Option<ReceiptLimits>,
    /// If `cwd` is in a workspace, the user's folder that it stands for.
    pub source_cwd: Option<String>,
    /// The id of that workspace, if it is isolated. The receipt takes it, and so has its proposal's id.
    pub workspace_id: Option<String>,
    /// Who the task is, for the history.
    pub about: Option<About>,
}

/// Which kind of agent a receipt is of.
#[apply(kebab_choice)]
#[ts(rename = "ReceiptSource")]
pub enum Source {
    /// A child of the `delegate` tool.
    Delegate,
    /// A child of another extension.
    Subagent,
    /// Pi's main agent, answering one of the user's prompts.
    Prompt,
}

/// Who a task was, for the history.
#[apply(record)]
#[ts(rename = "ReceiptAbout")]
pub struct About {
    /// Which kind of agent it was.
    pub source: Source,
    /// The name that the task was given.
    pub name: Option<String>,
    /// The name of its agent.
    pub agent: Option<String>,
    /// What it was asked to do. Only the first 2,000 characters are kept.
    pub prompt: Option<String>,
    /// The id of the run that it belongs to.
    pub run_id: Option<String>,
    /// The id of the user's Pi session.
    pub conversation: Option<String>,
    /// The id of the session entry of the user's prompt that led to it.
    pub entry: Option<String>,
    /// The path of its transcript.
    pub transcript: Option<String>,
    /// What it cost, in dollars.
    pub cost: Option<f64>,
    /// The model that it ended with, as `provider/id`.
    pub model: Option<String>,
    /// The last thing that it said. Only the first 2,000 characters are kept.
    pub answer: Option<String>,
}

/// The parts of [`About`] that are known only when a task ends.
#[apply(record)]
#[derive(Default)]
pub struct LateFacts {
    /// The id of the session entry of the user's prompt.
    pub entry: Option<String>,
    /// The path of the task's transcript.
    pub transcript: Option<String>,
    /// What the task cost, in dollars.
    pub cost: Option<f64>,
    /// The model that the task ended with, as `provider/id`.
    pub model: Option<String>,
    /// The last thing that the agent said.
    pub answer: Option<String>,
}

/// What a warning is about.
#[apply(kebab_choice)]
pub enum NoticeKind {
    /// The task reverted or overwrote someone's work.
    LostWork,
    /// It wrote outside its write scope.
    OutOfScope,
    /// Its receipt could not be made or stored.
    NoReceipt,
    /// A part of the tree could not be seen.
    Incomplete,
    /// Some content did not fit in the store, so those files cannot be undone.
    NotKept,
    /// It committed changes that were not its own.
    SweptIntoCommit,
    /// It wrote ignored files in a workspace. Those that a shell wrote are never applied.
    IgnoredInWorkspace,
    /// It wrote to the user's files from a workspace.
    LeftWorkspace,
    /// A change that a crash had cut short was rolled back first.
    RolledBack,
    /// An apply was undone, so its proposal is held again.
    HeldAgain,
    /// Release 0.2.0 stored the warning, as text alone.
    Other,
}

/// One warning about a task.
#[apply(record)]
pub struct Notice {
    /// What it is about.
    pub kind: NoticeKind,
    /// The warning as one line of text.
    pub message: String,
    /// The files that it is about, from the repository root.
    pub files: Option<Vec<String>>,
    /// The undo that puts it right.
    pub undo: Option<Remedy>,
}

/// What was said of a task when it ended.
#[apply(record)]
#[derive(Default)]
#[ts(rename = "ReceiptReport")]
pub struct Report {
    /// A few lines for the model.
    pub summary: String,
    /// Lost work, writes out of scope, and trouble with the receipt.
    pub notices: Vec<Notice>,
}

/// A tool call that can write.
#[apply(record)]
#[derive(Default)]
#[ts(rename = "RecordedCall")]
pub struct ToolCall {
    /// Tells it from the task's other open calls.
    pub id: String,
    /// The only files that it can change, absolute or from the task's folder. Unset for a shell.
    pub paths: Option<Vec<String>>,
    /// Whether it edits text that the child has seen, rather than replacing it.
    pub is_edit: Option<bool>,
    /// A shell's command. It is the evidence for what the call changed.
    pub command: Option<String>,
    /// The folder that the command starts in, if that is not the task's.
    pub cwd: Option<String>,
    /// The name of a tool that has neither `paths` nor a `command`. It counts as a command that is not
    /// understood. A call with none of the three is credited with all that changes while it alone is open.
    pub tool: Option<String>,
    /// Who makes the call, if the agent does not.
    pub caller: Option<Caller>,
}

/// Who makes a call in an agent's stead.
#[apply(kebab_choice)]
pub enum Caller {
    /// The user. What the call changes is no task's.
    User,
    /// An extension that acts as the agent ends, such as a formatter. Only the task's own files are watched.
    Extension,
}

impl Receipt {
    /// The files that the task is credited with.
    pub fn own_files(&self) -> impl Iterator<Item = &ReceiptFile> {
        self.files
            .iter()
            .filter(|file| file.attribution != Attribution::External)
    }
}

impl About {
    /// Cuts the prompt and the answer to the length that is kept.
    pub(crate) fn shorten(&mut self) {
        const MAX_CHARACTERS: usize = 2000;
        for text in [&mut self.prompt, &mut self.answer].into_iter().flatten() {
            *text = text.chars().take(MAX_CHARACTERS).collect();
        }
    }
}

impl TaskRecord {
    pub(crate) fn with_notices(self, notices: Vec<Notice>) -> Self {
        let warnings = notices
            .iter()
            .map(|notice| notice.message.clone())
            .collect();
        Self {
            warnings,
            notices,
            ..self
        }
    }
}

impl RecordOptions {
    pub(super) fn is_prompt(&self) -> bool {
        self.about
            .as_ref()
            .is_some_and(|about| about.source == Source::Prompt)
    }
}
