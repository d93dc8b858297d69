//! The params and results of the requests about attempts.

use macro_rules_attribute::apply;

use super::Conflicts;
pub use crate::session::attempts::AttemptState;
use crate::{checkpoint::patch::FileChange, session::EntryId};

#[apply(wire)]
pub struct TryParams {
    pub session: String,
    /// One to eight.
    pub attempts: Vec<AttemptWish>,
    /// A shell command for each copy at its end. It is remembered for the project, and `""` is none. Default: the last.
    pub check: Option<String>,
    /// They begin where selecting this entry leads, with its files. Default: at the position, with the files as they are.
    pub entry_id: Option<EntryId>,
}

#[apply(wire)]
pub struct AttemptWish {
    /// As for `pi/submit`.
    pub text: String,
    /// `provider/id`, or a part of an id. Default: the session's.
    pub model: Option<String>,
    pub thinking: Option<String>,
}

#[apply(wire)]
pub struct AskToTryParams {
    pub session: String,
    /// Any entry of the turn to try again. Default: the position.
    pub entry_id: Option<EntryId>,
}

#[apply(wire)]
pub struct AttemptsParams {
    pub session: String,
    /// Also the earlier and the hidden ones.
    pub all: Option<bool>,
}

#[apply(wire)]
pub struct AttemptParams {
    pub session: String,
    /// Default: all.
    pub number: Option<usize>,
}

#[apply(wire)]
pub struct SteerAttemptParams {
    pub session: String,
    pub number: usize,
    pub text: String,
}

#[apply(wire)]
pub struct TakeParams {
    pub session: String,
    pub number: usize,
    pub conflicts: Option<Conflicts>,
}

#[apply(wire)]
pub struct Attempts {
    /// By number.
    pub attempts: Vec<Attempt>,
}

#[apply(wire)]
pub struct Attempt {
    pub number: usize,
    pub state: AttemptState,
    /// Its first prompt and its last entry. Both are absent until it has recorded the prompt.
    pub prompt_id: Option<EntryId>,
    pub leaf_id: Option<EntryId>,
    /// What sets it apart from those that began with it: its model or its prompt. One line, as are the texts below.
    pub title: String,
    /// Such as `passed`, `check failed` or what it is doing.
    pub standing: String,
    /// Such as `2 files +5 −1 · $0.020 · 14 s`.
    pub facts: String,
    /// The start of its last answer.
    pub answer: Option<String>,
    pub error: Option<String>,
    pub changed_files: Vec<String>,
    pub files: Vec<FileChange>,
    /// In US dollars.
    pub cost: f64,
    pub seconds: u64,
    /// Once it has run to its end.
    pub check: Option<CheckResult>,
    /// It is on the active branch.
    pub taken: bool,
    pub hidden: bool,
}

#[apply(wire)]
pub struct CheckResult {
    pub command: String,
    pub passed: bool,
    /// `pi/entry` gives its output.
    pub entry_id: EntryId,
}
