//! What requests take.

use macro_rules_attribute::apply;

use crate::{
    checkpoint::Conflicts,
    data::DraftPlace,
    export::Format,
    session::{EntryId, rows::Filter},
};

#[apply(wire)]
#[derive(Default)]
pub struct NewParams {
    pub root: Option<String>,
    pub name: Option<String>,
    pub ephemeral: Option<bool>,
}

#[apply(wire)]
#[derive(Default)]
pub struct ResumeParams {
    pub root: Option<String>,
    /// A path or the start of an id. Default: what the server's flags select, or else the latest.
    pub target: Option<String>,
}

#[apply(wire)]
pub struct ReopenParams {
    pub root: Option<String>,
    /// What the client showed before the server was restarted.
    pub previous: Option<PreviousSession>,
    /// Where the editor leaves text that no server has taken. If it is there, its texts become drafts, and it is removed.
    pub draft_file: Option<String>,
}

#[apply(wire)]
pub struct PreviousSession {
    /// Absent if it was ephemeral.
    pub path: Option<String>,
    pub name: Option<String>,
}

#[apply(wire)]
pub struct NoParams {}

#[apply(wire)]
pub struct SessionParams {
    pub session: String,
}

#[apply(wire)]
pub struct EntryParams {
    pub session: String,
    pub entry_id: EntryId,
}

#[apply(wire)]
pub struct LeafParams {
    pub session: String,
    /// Default: the position. `""` is the empty conversation.
    pub leaf_id: Option<EntryId>,
}

#[apply(wire)]
#[derive(Default)]
pub struct TreeParams {
    pub session: String,
    /// Default: Pi's `treeFilterMode`.
    pub filter: Option<Filter>,
    pub query: Option<String>,
    /// One row for each turn, summary and compaction.
    pub turns: Option<bool>,
    /// With `turns`: an entry of each turn whose steps are wanted too, or `""` for the position's.
    pub unfolded: Option<Vec<EntryId>>,
    /// An entry to show whatever the filter.
    pub also: Option<EntryId>,
    /// Show the hidden branches too. So do a query, the filter `all`, and an `also` that is on one.
    pub hidden: Option<bool>,
    /// Rows whose descendants are hidden.
    pub folded: Option<Vec<EntryId>>,
    pub offset: Option<usize>,
    /// Default: all rows.
    pub limit: Option<usize>,
    /// Instead of `offset`: centre the page on this entry, or on the position for `""`.
    pub around: Option<EntryId>,
}

#[apply(wire)]
pub struct OutlineParams {
    pub session: String,
    pub filter: Option<Filter>,
    pub query: Option<String>,
    /// One item for each turn, summary and compaction, with its steps inside.
    pub turns: Option<bool>,
    /// An entry to show whatever the filter.
    pub also: Option<EntryId>,
    /// As in `pi/tree`.
    pub hidden: Option<bool>,
    /// The key of the item whose children are wanted. Default: the top.
    pub parent: Option<String>,
    /// Also give the keys that lead to this entry, or to the position for `""`.
    pub reveal: Option<EntryId>,
}

#[apply(wire)]
#[derive(Default)]
pub struct TranscriptParams {
    pub session: String,
    pub leaf_id: Option<EntryId>,
    /// If `leafId` is a prompt, go on to the end of its turn, and list its changes under the prompt.
    pub turn: Option<bool>,
    /// For `match`.
    pub query: Option<String>,
    /// Negative counts back from the leaf.
    pub offset: Option<i64>,
    pub limit: Option<usize>,
    pub html: Option<bool>,
}

#[apply(wire)]
pub struct RenderParams {
    pub markdown: String,
}

#[apply(wire)]
pub struct BranchesParams {
    pub session: String,
    /// Leaves out the branch that ends with this entry or turn.
    pub except: Option<EntryId>,
}

#[apply(wire)]
pub struct CompareParams {
    pub session: String,
    pub left_id: EntryId,
    /// Default: the position.
    pub right_id: Option<EntryId>,
}

#[apply(wire)]
pub struct NavigateParams {
    pub session: String,
    pub entry_id: EntryId,
    /// Present to summarise the branch that is left.
    pub summary: Option<SummaryParams>,
    /// The files go to the entry too. If they cannot, the conversation stays.
    pub restore_files: Option<bool>,
    pub conflicts: Option<Conflicts>,
}

/// Whether the files follow to an entry where they differ.
#[apply(wire_enum)]
pub enum FilesFollow {
    Ask,
    Always,
    Never,
}

#[apply(wire)]
pub struct SelectParams {
    pub session: String,
    pub entry_id: EntryId,
    /// Default `ask`.
    pub files: Option<FilesFollow>,
}

#[apply(wire)]
pub struct ForkParams {
    pub session: String,
    pub entry_id: EntryId,
    /// Default `never`.
    pub files: Option<FilesFollow>,
}

#[apply(wire)]
pub struct ChangesParams {
    pub session: String,
    pub entry_id: EntryId,
    /// From the files at this entry. Default: what the turn of `entryId` changed.
    pub base_id: Option<EntryId>,
}

#[apply(wire)]
pub struct FileDiffParams {
    pub session: String,
    pub entry_id: EntryId,
    pub base_id: Option<EntryId>,
    /// As `pi/changes` gave it.
    pub path: String,
}

#[apply(wire)]
pub struct FileAtParams {
    pub session: String,
    pub entry_id: EntryId,
    pub path: String,
}

#[apply(wire)]
pub struct RestoreParams {
    pub session: String,
    pub entry_id: EntryId,
    /// Only these files and folders.
    pub paths: Option<Vec<String>>,
    pub dry_run: Option<bool>,
    /// Show the user what would change, and write only what they choose.
    pub ask: Option<bool>,
    pub conflicts: Option<Conflicts>,
    /// All captured files become as the checkpoint has them, whoever changed them.
    pub exact: Option<bool>,
}

#[apply(wire)]
pub struct TurnParams {
    pub session: String,
    /// Any entry of the turn.
    pub entry_id: EntryId,
    /// Only these files and folders.
    pub paths: Option<Vec<String>>,
    pub dry_run: Option<bool>,
    /// Show the user what would change, and write only what they choose.
    pub ask: Option<bool>,
    pub conflicts: Option<Conflicts>,
}

#[apply(wire)]
pub struct UndoRestoreParams {
    pub session: String,
    pub dry_run: Option<bool>,
    pub conflicts: Option<Conflicts>,
}

#[apply(wire)]
pub struct BlameParams {
    pub uri: String,
    /// Default: the file on disk.
    pub text: Option<String>,
    /// Look at the sessions of every folder and worktree of the repository.
    pub repository: Option<bool>,
}

#[apply(wire)]
pub struct SummaryParams {
    pub instructions: Option<String>,
}

#[apply(wire)]
pub struct LabelParams {
    pub session: String,
    pub entry_id: EntryId,
    /// Absent or empty clears it.
    pub label: Option<String>,
}

#[apply(wire)]
pub struct HideParams {
    pub session: String,
    /// The branches through it are hidden, back to where they left the rest. With `undo`, none means all.
    pub entry_id: Option<EntryId>,
    /// Show them again.
    pub undo: Option<bool>,
}

#[apply(wire)]
pub struct NameParams {
    pub session: String,
    pub name: String,
}

#[apply(wire)]
pub struct EditContextParams {
    pub session: String,
    pub entry_id: EntryId,
    /// The text that the model sees instead. Absent: the entry is omitted.
    pub replacement: Option<String>,
    /// The model sees the original again.
    pub restore: Option<bool>,
}

#[apply(wire)]
pub struct ForkTreeParams {
    pub session: String,
    /// The project that the copy belongs to.
    pub root: Option<String>,
    /// Leave the hidden branches out.
    pub without_hidden: Option<bool>,
}

#[apply(wire)]
pub struct RepairParams {
    pub path: String,
    /// The project of a file that has lost its header.
    pub root: Option<String>,
}

#[apply(wire)]
pub struct SetModelParams {
    pub session: String,
    pub provider: String,
    pub model_id: String,
}

#[apply(wire)]
pub struct SetThinkingParams {
    pub session: String,
    pub level: String,
}

#[apply(wire)]
pub struct PromptParams {
    pub session: String,
    pub text: String,
    /// The leaf that the user was looking at; `""` for an empty conversation. Default: the position.
    /// A prompt that is queued behind a run follows that run instead.
    pub leaf_id: Option<EntryId>,
    pub attachments: Option<Vec<Attachment>>,
    /// The draft that it was sent from. It is removed once the prompt is recorded, and otherwise given back.
    pub draft_id: Option<String>,
}

#[apply(wire)]
pub struct Attachment {
    /// A text file or an image.
    pub uri: String,
    /// An LSP range. An empty one is the cursor; none is the whole file.
    pub range: Option<Range>,
    /// LSP diagnostics of the file. Those outside the attached lines are left out.
    pub diagnostics: Option<Vec<Diagnostic>>,
}

#[apply(wire)]
pub struct Range {
    pub start: Position,
    pub end: Position,
}

#[apply(wire)]
#[derive(PartialEq)]
pub struct Position {
    pub line: u32,
    pub character: u32,
}

#[apply(wire)]
pub struct Diagnostic {
    pub range: Range,
    pub message: String,
    /// As in LSP: 1 is an error, 2 a warning, 3 and 4 are hints.
    pub severity: Option<i32>,
}

#[apply(wire)]
pub struct AnswerParams {
    pub session: String,
    /// Its id.
    pub question: String,
    /// One of its options, or any text for a `text` question. Absent dismisses it, which means no.
    pub answer: Option<String>,
    /// With the question's `reasonOption`. If it is absent, a `text` question asks for it.
    pub reason: Option<String>,
}

#[apply(wire)]
pub struct SaveDraftParams {
    pub session: String,
    /// The server's, or any unique text. A replacement or a label needs none.
    pub id: Option<String>,
    /// Blank removes the draft.
    pub text: String,
    /// Default `prompt`.
    pub place: Option<DraftPlace>,
    /// What a replacement or a label is for.
    pub entry_id: Option<EntryId>,
}

#[apply(wire)]
pub struct CompactParams {
    pub session: String,
    pub instructions: Option<String>,
    /// `provider/id`, or a part of it, for the summary alone. The session keeps its own.
    pub model: Option<String>,
    /// Keep all from the start of this entry's turn. Default: about `compaction.keepRecentTokens`.
    pub keep_from: Option<EntryId>,
}

#[apply(wire)]
pub struct ContextViewParams {
    pub session: String,
    /// As in `pi/compact`, for the preview.
    pub keep_from: Option<EntryId>,
}

#[apply(wire)]
pub struct AutoNameParams {
    pub session: String,
    /// As in `pi/compact`.
    pub model: Option<String>,
}

#[apply(wire)]
pub struct ExportParams {
    pub session: String,
    /// Default: by the path's extension, or else `html`.
    pub format: Option<Format>,
    /// Default: a name made from the session's id, in the root.
    pub path: Option<String>,
    /// Default true.
    pub redact: Option<bool>,
    /// Ask the user before sending this after an `exists` error.
    pub overwrite: Option<bool>,
}
