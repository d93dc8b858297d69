//! What the user types: sending it, completing it, and what it may run.

use macro_rules_attribute::apply;

use super::{Answered, Attachment, PromptParams};
use crate::{
    agent::{RunId, WaitingMessage},
    data::Draft,
};

#[apply(wire)]
pub struct ApprovalsParams {
    /// A workspace folder's URI. Default: the first.
    pub root: Option<String>,
    /// A rule to remove, as it is listed.
    pub remove: Option<String>,
}

#[apply(wire)]
pub struct Approvals {
    /// One that ends in `…` allows any further arguments.
    pub rules: Vec<String>,
}

#[apply(wire)]
pub struct SubmitParams {
    #[serde(flatten)]
    pub prompt: PromptParams,
    /// During a run, a prompt goes to the model at the next step. Default: it waits until the run ends.
    pub steer: Option<bool>,
}

#[apply(wire)]
pub struct Submitted {
    /// Of the run that it began or steered. After a command, only the position.
    #[serde(flatten)]
    pub answered: Answered,
    /// What a command has done, for the user.
    pub message: Option<String>,
    /// A command that only the client can carry out. Nothing has been done yet.
    pub action: Option<ClientAction>,
}

#[apply(wire)]
pub struct ClientAction {
    /// Without the slash.
    pub command: String,
    /// What was typed after it. For `copy`, the text to copy.
    pub argument: Option<String>,
}

#[apply(wire)]
pub struct TakeBackParams {
    pub session: String,
    /// One of `Info.waiting`. Default: the last.
    pub id: Option<RunId>,
}

#[apply(wire)]
pub struct TakenBack {
    #[serde(flatten)]
    pub message: WaitingMessage,
    /// If it was sent from a draft: the one that has its text now, to put into the box.
    pub draft: Option<Draft>,
}

#[apply(wire)]
pub struct CompleteParams {
    pub session: String,
    /// The prompt up to the cursor.
    pub text: String,
    /// The user has asked for it with a key, so any word is completed as a path.
    pub explicit: Option<bool>,
}

#[apply(wire)]
#[derive(Default)]
pub struct Completions {
    /// The end of the text, which an item replaces. It has no line break.
    pub typed: String,
    /// The best first.
    pub items: Vec<Completion>,
    /// More may be found in a moment: ask again.
    pub incomplete: bool,
}

#[apply(wire)]
pub struct Completion {
    pub text: String,
    pub kind: CompletionKind,
    /// One line.
    pub detail: String,
    /// Something must follow it, so taking it should not send the prompt.
    pub goes_on: bool,
}

#[apply(wire_enum)]
pub enum CompletionKind {
    Command,
    Argument,
    File,
    Folder,
}

#[apply(wire)]
pub struct AttachParams {
    pub session: String,
    pub attachments: Option<Vec<Attachment>>,
    /// A PNG, JPEG, GIF or WebP image in base64.
    pub image: Option<String>,
    pub list: Option<PlaceList>,
}

/// Diagnostics, or a quickfix list.
#[apply(wire)]
pub struct PlaceList {
    /// Such as `problems`.
    pub title: String,
    pub places: Vec<ListedPlace>,
}

#[apply(wire)]
pub struct ListedPlace {
    pub uri: Option<String>,
    /// From 0.
    pub line: Option<usize>,
    pub message: String,
    /// As in LSP.
    pub severity: Option<i32>,
}

#[apply(wire)]
pub struct AttachmentMarks {
    /// To put into the prompt.
    pub text: String,
}

#[apply(wire)]
pub struct AttachedParams {
    pub session: String,
    pub text: String,
}

#[apply(wire)]
pub struct Attached {
    pub items: Vec<AttachedItem>,
}

#[apply(wire)]
pub struct AttachedItem {
    pub label: String,
    /// The words of the prompt that attach it.
    pub mark: String,
    /// Why the prompt cannot be sent with it.
    pub problem: Option<String>,
}

#[apply(wire)]
pub struct HistoryParams {
    pub session: String,
    /// Words that must all occur, in any case.
    pub query: Option<String>,
    /// Default 200.
    pub limit: Option<usize>,
}

#[apply(wire)]
pub struct History {
    /// The newest first, each once.
    pub prompts: Vec<String>,
}
