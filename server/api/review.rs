//! The params and results of the requests about pending changes.

use macro_rules_attribute::apply;

use crate::{checkpoint::patch::FileChange, session::EntryId};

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

/// `pi/didChangeModified`, from the client.
#[apply(wire)]
pub struct ModifiedParams {
    pub uri: String,
    /// It counts for this version of the document alone.
    pub version: i32,
    pub modified: bool,
}
