//! The params and results of the requests about reviewing: pending changes, comments and commits.

use macro_rules_attribute::apply;

use crate::{
    checkpoint::{Conflicts, patch::FileChange},
    session::EntryId,
};

/// The scope is what passes all of `entryId`, `paths` and `hunks`. With none of them and without `all`, it is the
/// latest turn on the active branch that changed files.
#[apply(wire)]
#[derive(Default)]
pub struct ReviewParams {
    pub session: String,
    /// False keeps the changes; true takes them back.
    pub undo: bool,
    /// Any entry of the turn.
    pub entry_id: Option<EntryId>,
    pub paths: Option<Vec<String>>,
    /// Their ids.
    pub hunks: Option<Vec<String>>,
    pub all: Option<bool>,
    /// Without `entryId`: only the latest turn that changed files, also with `paths` or `hunks`.
    pub latest: Option<bool>,
}

#[apply(wire)]
#[derive(Default)]
pub struct Pending {
    /// With the sum of all turns.
    pub files: Vec<FileChange>,
    /// The newest first.
    pub turns: Vec<PendingTurn>,
    pub hunks: usize,
    /// Whether an undo without a scope has work. It means the latest turn that changed files, which may be settled.
    pub can_undo: bool,
    pub can_redo: bool,
    /// Those that the next prompt sends.
    pub comments: Vec<Comment>,
}

#[apply(wire)]
pub struct PendingTurn {
    /// Its prompt.
    pub entry_id: EntryId,
    pub title: String,
    pub files: Vec<FileChange>,
}

#[apply(wire)]
pub struct HunksParams {
    pub session: String,
    pub path: String,
    /// The file as the client has it. Default: its reported buffer, or else the disk.
    pub text: Option<String>,
    pub with_before: Option<bool>,
}

#[apply(wire)]
#[derive(Default)]
pub struct Hunks {
    /// In order; no two overlap.
    pub hunks: Vec<Hunk>,
    /// The text with all of them undone, if asked for.
    pub before: Option<String>,
    /// Those on this file, at their places in this text.
    pub comments: Vec<Comment>,
}

/// Only `\n` ends a line here. A change that has no lines, such as a deleted or binary file, is one hunk from 0 to 0.
#[apply(wire)]
pub struct Hunk {
    pub id: String,
    /// The prompt of the latest turn that changed these lines.
    pub entry_id: EntryId,
    pub start: usize,
    pub end: usize,
    /// The lines that stood there.
    pub removed: Vec<String>,
    /// If only white space has changed: a line that shows how.
    pub white_space: Option<String>,
    /// Its lines were changed since, so it can only be kept.
    pub conflict: Option<bool>,
    /// A command changed the file under unsaved text, which lacks the change. It is from 0 to 0, and is undone on disk.
    pub on_disk_only: Option<bool>,
}

#[apply(wire)]
pub struct NextHunkParams {
    pub session: String,
    /// With `line`, where the cursor is.
    pub path: Option<String>,
    pub line: Option<usize>,
    pub backwards: Option<bool>,
    /// Going forwards, one that starts on that line counts.
    pub inclusive: Option<bool>,
}

#[apply(wire)]
#[derive(Default)]
pub struct NextHunk {
    /// Absent if no file that is there has a hunk.
    pub path: Option<String>,
    pub line: usize,
    /// From 1.
    pub number: usize,
    pub total: usize,
}

#[apply(wire)]
pub struct UndoParams {
    pub session: String,
    pub conflicts: Option<Conflicts>,
}

#[apply(wire)]
pub struct TakeHunkParams {
    pub session: String,
    pub base_id: EntryId,
    pub entry_id: EntryId,
    pub path: String,
    /// Among the `hunks` that `pi/fileDiff` gives for the same three.
    pub index: usize,
    /// The file gets the lines of `baseId`, and otherwise those of `entryId`.
    pub from_base: bool,
}

/// Either `id`, or `path` and `start`.
#[apply(wire)]
#[derive(Default)]
pub struct CommentParams {
    pub session: String,
    /// With `id`, a blank text removes the comment.
    pub text: String,
    /// Of the comment to change.
    pub id: Option<String>,
    pub path: Option<String>,
    pub start: Option<usize>,
    /// Default: the line `start`, or all of the hunk there unless that is long.
    pub end: Option<usize>,
    /// The text in which the lines count, such as a side of a diff. Default: the reported buffer, or else the disk.
    pub file_text: Option<String>,
    /// The text that has the old lines. Default: the file with its pending changes undone.
    pub before_text: Option<String>,
}

#[apply(wire)]
pub struct Comment {
    pub id: String,
    pub path: String,
    /// The two are equal where its lines are gone.
    pub start: usize,
    pub end: usize,
    pub text: String,
}

#[apply(wire)]
pub struct Comments {
    pub comments: Vec<Comment>,
}

#[apply(wire)]
#[derive(Default)]
pub struct CommitParams {
    pub session: String,
    /// Any entry of each turn. Default: all that is kept and not yet committed.
    pub entry_ids: Option<Vec<EntryId>>,
    /// It may be an edited `template`. Without it, the user is shown one made of the prompts, and asked.
    pub message: Option<String>,
    /// Only tells what would be committed.
    pub dry_run: Option<bool>,
}

#[apply(wire)]
pub struct CommitMessageParams {
    pub session: String,
    pub entry_ids: Option<Vec<EntryId>>,
}

#[apply(wire)]
pub struct Committed {
    /// Its id, once it is made.
    pub commit: Option<String>,
    pub files: Vec<FileChange>,
    /// Until it is made: a message to edit, and under a line that cuts them off, the files.
    pub template: Option<String>,
    /// What was done and what was left out, for the user.
    pub message: String,
}

/// `pi/didChangeModified`, from the client.
#[apply(wire)]
pub struct ModifiedParams {
    pub uri: String,
    /// It counts for this version of the document alone.
    pub version: i32,
    pub modified: bool,
}
