//! What requests give.

use macro_rules_attribute::apply;
use serde_json::Value;

pub use crate::session::compare::{Branch, Comparison};
use crate::{
    agent::{Question, RunId, SoFar},
    checkpoint::patch::FileChange,
    export::Redaction,
    session::{
        EntryId, Kind, ModelRef, Problem,
        context::ContextStatus,
        message::StopReason,
        outline::OutlineItem,
        rows::{Filter, Row},
        transcript::Passage,
    },
    timeline::Restored,
};

#[apply(wire)]
pub struct Info {
    /// The handle for other requests.
    pub session: String,
    /// Grows with each change of this `Info`. Of two, the one with the higher counts.
    pub revision: u64,
    pub id: String,
    /// Absent for an ephemeral session. The file appears with the first message.
    pub path: Option<String>,
    pub cwd: String,
    /// The root that it belongs to: its own folder if that is open, or else the one that it was opened from.
    pub root_path: String,
    pub name: Option<String>,
    /// The name, or else the gist of the first prompt that has one, as one safe line.
    pub title: String,
    /// It has a file.
    pub saved: bool,
    /// It was made only because its root had no session, and nothing was put into it.
    pub stand_in: bool,
    pub pinned: bool,
    pub archived: bool,
    pub hidden_branches: usize,
    pub leaf_id: Option<EntryId>,
    /// The entry whose files the project has, while those are not the position's.
    pub files_at: Option<EntryId>,
    pub can_undo_restore: bool,
    /// The model of the next request.
    pub model: Option<ModelRef>,
    pub thinking_level: String,
    /// Those of the model.
    pub thinking_levels: Vec<String>,
    pub engine: EngineName,
    /// Why `auto` does not use the Pi that is installed.
    pub engine_note: Option<String>,
    pub running: bool,
    pub run: Option<RunId>,
    /// What it is doing, in a line.
    pub activity: Option<String>,
    /// What it waits to be told, oldest first.
    pub questions: Vec<Question>,
    /// What is streaming, and the commands and the retry that the session waits for.
    pub so_far: SoFar,
    /// The prompts behind the run, oldest first.
    pub waiting: Vec<super::WaitingMessage>,
    /// Another editor, or a shell, has the run, so it does not depend on this client.
    pub runs_elsewhere: bool,
    /// `pi/leaveRunning` holds for the run, and for all that waits behind it.
    pub left_running: bool,
    pub jobs: Vec<super::Job>,
    /// They do not count as `running`, and hold no prompt up.
    pub running_attempts: Vec<super::RunningAttempt>,
    /// `pi/attempts` has some that are neither taken nor hidden.
    pub has_attempts: bool,
    pub stats: Stats,
    pub problems: Vec<Problem>,
    /// Why a prompt cannot run, if that is known beforehand.
    pub blocked: Option<String>,
    /// What closing it would lose. Ask the user first.
    pub end_warning: Option<String>,
    /// Model, context used, cost and engine, for a status line.
    pub status: String,
    /// Everything above as pairs of a heading and a text, for a person.
    pub facts: Vec<(String, String)>,
}

/// `pi/didChange`
#[apply(wire)]
pub struct DidChange {
    pub session: String,
    pub info: Info,
    pub changed: Changed,
}

/// What must be asked for again, if it is shown.
#[apply(wire)]
#[derive(Default, PartialEq)]
pub struct Changed {
    /// `pi/tree`, `pi/outline` and `pi/contextView`.
    pub tree: bool,
    pub transcript: bool,
    pub pending: bool,
}

#[apply(wire_enum)]
pub enum EngineName {
    Builtin,
    Pi,
}

/// Over every branch, as Pi's `/session` counts.
#[apply(wire)]
pub struct Stats {
    pub entries: usize,
    pub total_messages: u64,
    pub user_messages: u64,
    pub assistant_messages: u64,
    pub tool_calls: u64,
    pub tool_results: u64,
    pub tokens: Tokens,
    /// In US dollars.
    pub cost: f64,
    pub context: Fullness,
}

#[apply(wire)]
pub struct Tokens {
    pub input: u64,
    pub output: u64,
    pub cache_read: u64,
    pub cache_write: u64,
    pub total: u64,
}

#[apply(wire)]
pub struct Fullness {
    pub tokens: u64,
    /// Absent when the model is unknown.
    pub window: Option<u64>,
    pub percent: Option<f64>,
}

#[apply(wire)]
pub struct Busy {
    /// Those that wait for the user first, the longest waiting at the front.
    pub sessions: Vec<Info>,
}

#[apply(wire)]
pub struct Tree {
    pub rows: Vec<Row>,
    pub total: usize,
    /// The index of the first row given.
    pub offset: usize,
    pub filter: Filter,
    /// The index of the row that `around` names, or of its nearest ancestor that is shown.
    pub index: Option<usize>,
}

#[apply(wire)]
pub struct Outline {
    pub items: Vec<OutlineItem>,
    pub filter: Filter,
    /// For `reveal`, from the top down.
    pub path: Vec<String>,
}

#[apply(wire)]
pub struct Entry {
    /// As stored, in format 3.
    #[ts(type = "unknown")]
    pub entry: Value,
    pub markdown: String,
    /// What a person would copy.
    pub text: String,
    /// The text that the model sees instead, if it was replaced.
    pub replacement: Option<String>,
    /// What was typed for it and not applied.
    pub replacement_draft: Option<String>,
    pub label_draft: Option<String>,
}

#[apply(wire)]
pub struct Transcript {
    pub entries: Vec<Passage>,
    pub total: usize,
    pub offset: usize,
    /// The last entry of the turn, if `turn` has led on to that.
    pub end_id: Option<EntryId>,
    /// The first text that `query` matches in the leaf's passage, for a view to scroll to.
    pub r#match: Option<String>,
}

#[apply(wire)]
pub struct Blame {
    /// In order. A line in none of them is unknown.
    pub ranges: Vec<super::BlameRange>,
}

#[apply(wire)]
pub struct Rendered {
    pub html: String,
}

#[apply(wire)]
pub struct Context {
    #[ts(type = "Array<unknown>")]
    pub messages: Vec<Value>,
    pub model: Option<ModelRef>,
    pub thinking_level: String,
}

#[apply(wire)]
pub struct ContextView {
    pub items: Vec<ContextItem>,
    pub fullness: Fullness,
    /// Such as `████░░░░ 52k of 128k (41%)`.
    pub bar: String,
    /// What compacting now would do: how much goes and stays, and which turns.
    pub compaction: String,
    /// Whether there is anything to summarise.
    pub compactable: bool,
}

#[apply(wire)]
pub struct Branches {
    /// The one with the position first, then the newest.
    pub branches: Vec<Branch>,
}

#[apply(wire)]
pub struct ContextItem {
    /// Absent for the system prompt.
    pub entry_id: Option<EntryId>,
    pub kind: Kind,
    pub role: String,
    pub text: String,
    /// An estimate; 0 for what is omitted.
    pub tokens: u64,
    pub tokens_text: String,
    pub context: Option<ContextStatus>,
    pub editable: bool,
    /// Compacting now would summarise it.
    pub would_summarize: bool,
}

#[apply(wire)]
pub struct Departure {
    /// Whether to offer a summary: something is left behind, a model can run, and `branchSummary.skipPrompt` is off.
    pub offer_summary: bool,
    pub left_behind: usize,
    pub changed_files: Vec<String>,
    /// A dry run of `pi/restore`, if the entry has a checkpoint and files would change.
    pub restore: Option<Restored>,
}

#[apply(wire)]
pub struct Changes {
    pub files: Vec<FileChange>,
    /// False if only the recorded edits are known.
    pub exact: bool,
    pub title: String,
    /// What is missing, for the user.
    pub note: Option<String>,
}

/// A side is absent where there is no such file.
#[apply(wire)]
pub struct FileTexts {
    pub before: Option<String>,
    pub after: Option<String>,
    /// Each side is then a line about the file.
    pub binary: bool,
    /// For `pi/takeHunk`. A file that comes or goes has none.
    pub hunks: Vec<DiffHunk>,
}

/// Its lines on each side.
#[apply(wire)]
pub struct DiffHunk {
    pub before_start: usize,
    pub before_end: usize,
    pub start: usize,
    pub end: usize,
}

#[apply(wire)]
pub struct FileAt {
    /// Absent if there was no such file, or it is binary.
    pub text: Option<String>,
    pub binary: Option<bool>,
}

#[apply(wire)]
pub struct ExtraCheckpoint {
    pub files: usize,
    pub message: String,
}

#[apply(wire)]
pub struct Moved {
    pub leaf_id: Option<EntryId>,
    pub editor_text: Option<String>,
    pub restored: Option<Restored>,
}

#[apply(wire)]
pub struct Forked {
    #[serde(flatten)]
    pub info: Info,
    pub editor_text: Option<String>,
    pub restored: Option<Restored>,
}

#[apply(wire)]
pub struct Repaired {
    /// Of the copy.
    #[serde(flatten)]
    pub info: Info,
    /// What was wrong with the original.
    pub mended: Vec<Problem>,
}

#[apply(wire)]
pub struct Models {
    pub models: Vec<ModelChoice>,
    /// Those of the session's model.
    pub thinking_levels: Vec<String>,
}

#[apply(wire)]
pub struct ModelChoice {
    pub provider: String,
    pub model_id: String,
    pub context_window: u64,
    pub engine: EngineName,
    pub current: bool,
    /// Window, price and engine, in a line.
    pub detail: String,
}

#[apply(wire)]
pub struct Turn {
    pub prompt_id: EntryId,
    pub prompt: String,
    /// The texts of all its replies, as Markdown.
    pub answer: String,
    /// Its last entry.
    pub leaf_id: EntryId,
}

#[apply(wire)]
pub struct Answered {
    pub leaf_id: Option<EntryId>,
    /// The prompt of the turn that the run ended in.
    pub prompt_id: Option<EntryId>,
    /// The prompt that began the run, if steering has made that another one.
    pub first_prompt_id: Option<EntryId>,
    pub stop_reason: StopReason,
    /// With `error`, and with `length` if nothing was said.
    pub error_message: Option<String>,
}

#[apply(wire)]
pub struct Compacted {
    pub entry_id: EntryId,
    pub first_kept_entry_id: EntryId,
    pub tokens_before: u64,
    pub message: String,
}

#[apply(wire)]
pub struct Exported {
    pub path: String,
    pub redactions: usize,
    pub redacted: Vec<Redaction>,
    /// The path, and how many secrets were redacted where.
    pub message: String,
}

#[apply(wire)]
pub struct SecretsParams {
    pub session: String,
    /// The id of a value to keep in the project's exports, or to redact again.
    pub keep: Option<String>,
    /// A value to redact in them.
    pub add: Option<String>,
    /// Shows the user the list, to keep and add values until they close it.
    pub ask: Option<bool>,
}

#[apply(wire)]
pub struct SecretList {
    pub values: Vec<ListedSecret>,
    pub message: String,
}

#[apply(wire)]
pub struct ListedSecret {
    pub id: String,
    pub entry_id: EntryId,
    /// The value, masked, and where it stands.
    pub text: String,
    pub kept: bool,
}

#[apply(wire)]
pub struct Shared {
    /// Where it can be read as a page.
    pub url: String,
    /// Where it can be deleted.
    pub gist_url: String,
    pub redactions: usize,
}
