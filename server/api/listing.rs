//! Params and results of the requests about sessions that need not be open.

use macro_rules_attribute::apply;

use crate::session::EntryId;

#[apply(wire)]
#[derive(Default)]
pub struct ListParams {
    pub root: Option<String>,
    /// Every project's sessions.
    pub all: Option<bool>,
    /// Those of every folder and worktree of the root's git repository.
    pub repository: Option<bool>,
    /// Only the archived ones. Otherwise they are left out, unless there is a query.
    pub archived: Option<bool>,
    /// After the others, also those of folders that are gone and that seem to have been this project.
    pub moved: Option<bool>,
    pub query: Option<String>,
    pub named_only: Option<bool>,
    /// Default `threaded`, which is `relevance` while there is a query.
    pub sort: Option<Sort>,
    pub offset: Option<usize>,
    pub limit: Option<usize>,
}

#[apply(wire_enum)]
#[derive(clap::ValueEnum)]
pub enum Sort {
    Threaded,
    Recent,
    Relevance,
}

#[apply(wire)]
pub struct SearchParams {
    pub query: String,
    pub root: Option<String>,
    pub all: Option<bool>,
    pub repository: Option<bool>,
    pub offset: Option<usize>,
    /// Default 100. Newer sessions come first.
    pub limit: Option<usize>,
}

#[apply(wire)]
pub struct PathParams {
    pub path: String,
    /// Show this entry rather than the end of the active branch.
    pub entry_id: Option<EntryId>,
    /// Show the whole turn of that entry, with its changes.
    pub turn: Option<bool>,
    /// Show the part of that entry where this matches.
    pub query: Option<String>,
}

#[apply(wire)]
pub struct RenameParams {
    pub path: String,
    pub name: String,
}

#[apply(wire)]
pub struct DeleteParams {
    pub paths: Vec<String>,
    /// Skip the trash. Ask the user again before sending this after a `noTrash` error.
    pub permanent: Option<bool>,
}

#[apply(wire)]
pub struct Listing {
    pub sessions: Vec<Listed>,
    pub total: usize,
    /// How many sessions of the scope are archived.
    pub archived: usize,
}

#[apply(wire)]
pub struct Listed {
    pub id: String,
    pub path: String,
    pub cwd: String,
    pub name: Option<String>,
    /// One line of at most 160 characters.
    pub first_message: String,
    pub message_count: u64,
    pub created: String,
    /// The time of the last message.
    pub modified: String,
    pub parent_session: Option<String>,
    /// The name, or else the gist of the first prompt that has one, as one safe line.
    pub title: String,
    /// Such as `3h`.
    pub age: String,
    /// In the `threaded` order: how many parents are above it, and the connectors to draw.
    pub depth: usize,
    pub prefix: String,
    /// Absent if it is idle, and its last run has ended well.
    pub state: Option<RunState>,
    /// How many files have changes that are neither kept nor undone. `pi/list` looks at the 20 latest such sessions.
    pub unreviewed_files: Option<usize>,
    /// The state, the jobs and the unreviewed files in a few words.
    pub standing: Option<String>,
    pub pinned: Option<bool>,
    pub archived: Option<bool>,
    /// It is listed because of `moved`.
    pub moved: Option<bool>,
    /// With `repository` or `all`: the git branch that its worktree was on at its last message, where that is known.
    pub branch: Option<String>,
    /// Its folder, unless that is the root, and its branch, as one safe line.
    pub place: Option<String>,
}

#[apply(wire_enum)]
#[derive(PartialOrd, Ord)]
pub enum RunState {
    /// For the user's answer.
    Waiting,
    Running,
    Failed,
    /// Its run was ended by a kill, or because its session or its editor was closed.
    CutOff,
}

#[apply(wire)]
pub struct Hits {
    pub hits: Vec<Hit>,
    /// Others follow. A larger `limit` or `offset` gives them.
    pub more: bool,
}

#[apply(wire)]
pub struct Hit {
    pub path: String,
    pub entry_id: EntryId,
    pub snippet: String,
    pub role: String,
    /// Of the session.
    pub title: String,
    pub age: String,
    pub place: Option<String>,
    pub archived: Option<bool>,
}

#[apply(wire)]
pub struct Peek {
    pub markdown: String,
    /// The first text that `query` matches in the Markdown, for a view to scroll to.
    pub r#match: Option<String>,
}

#[apply(wire)]
pub struct Deleted {
    pub trashed: bool,
}

#[apply(wire)]
pub struct ShelveParams {
    pub paths: Vec<String>,
    /// Unpin them, or bring them back from the archive.
    pub undo: Option<bool>,
}

#[apply(wire)]
pub struct Shelved {
    /// How many were not so already.
    pub changed: usize,
    pub message: String,
}
