//! The params and results of the requests about jobs, and about how the sessions stand.

use macro_rules_attribute::apply;

use super::Listed;
use crate::agent::{Job, Question};

#[apply(wire)]
pub struct StopParams {
    pub session: String,
    /// Its attempts too.
    pub with_attempts: Option<bool>,
}

#[apply(wire)]
pub struct JobParams {
    pub session: String,
    /// Default: all.
    pub job_id: Option<String>,
}

#[apply(wire)]
pub struct JobOutputParams {
    pub session: String,
    pub job_id: String,
}

#[apply(wire)]
pub struct JobOutput {
    /// Plain text: the last 2,000 lines or 50 KB.
    pub text: String,
}

#[apply(wire)]
#[derive(Default)]
pub struct StatusParams {
    pub root: Option<String>,
    /// Of every project.
    pub all: Option<bool>,
}

#[apply(wire)]
pub struct ProjectStatus {
    /// Those that have a `state`, jobs or unreviewed changes. What needs the user most comes first.
    pub sessions: Vec<SessionStatus>,
}

#[apply(wire)]
pub struct SessionStatus {
    #[serde(flatten)]
    pub session: Listed,
    /// What it is doing, or why it has failed.
    pub detail: Option<String>,
    pub questions: Vec<Question>,
    pub jobs: Vec<Job>,
}

/// `pi/didFind`
#[apply(wire)]
pub struct FoundSession {
    /// The URI of its root.
    pub root: Option<String>,
    pub path: String,
    /// For the user.
    pub message: String,
}
