//! Attempts, as a session holds them. Each of their entries says that it was made on a copy, and one more records how
//! the attempt has ended.

use macro_rules_attribute::apply;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{EntryId, Ix, Kind, Node, Session, new_entry::NewEntry};

/// The field in which an entry has its attempt's number.
pub const ATTEMPT_FIELD: &str = "pitreeAttempt";
/// The `customType` of the entry that ends an attempt.
pub const ATTEMPT_TYPE: &str = "pitree.attempt";

#[apply(wire)]
#[derive(PartialEq)]
pub struct AttemptStart {
    /// Counted from 1, through the whole session.
    pub number: usize,
    /// The number of the first of those that were started with it.
    pub batch: usize,
    /// The entry that it goes on from.
    pub start_id: Option<EntryId>,
    /// In milliseconds since 1970.
    pub began: i64,
    /// One line of it.
    pub prompt: String,
    /// If one was chosen for it.
    pub model: Option<String>,
    pub check_command: Option<String>,
}

#[apply(wire_enum)]
pub enum AttemptState {
    Running,
    Finished,
    Stopped,
    Failed,
    /// By a kill, or because its session or its editor was closed.
    CutOff,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct AttemptEnd {
    #[serde(flatten)]
    pub start: AttemptStart,
    pub state: AttemptState,
    pub error: Option<String>,
}

impl NewEntry {
    pub fn attempt_end(end: &AttemptEnd) -> Self {
        Self::new("custom", json!({ "customType": ATTEMPT_TYPE, "data": end, ATTEMPT_FIELD: end.start.number }))
    }
}

impl Node {
    /// Whether it was made on a private copy of the project.
    pub fn is_of_attempt(&self) -> bool {
        self.attempt > 0
    }

    /// What goes before a prompt's text, since attempts often share that.
    pub(super) fn attempt_mark(&self) -> String {
        if self.is_of_attempt() && self.kind == Kind::User { format!("#{} ", self.attempt) } else { String::new() }
    }
}

impl Session {
    /// With the entries that record them. The last to end comes first.
    pub fn ended_attempts(&self) -> impl Iterator<Item = (Ix, AttemptEnd)> {
        let read = |&ix: &Ix| Some((ix, AttemptEnd::deserialize(&self.entry(ix).ok()?["data"]).ok()?));
        self.attempt_ends.iter().rev().filter_map(read)
    }
}
