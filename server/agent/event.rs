//! What a run reports while it goes.

use macro_rules_attribute::apply;

use super::{RunId, live::LiveItem};
use crate::session::message::StopReason;

/// `pi/event`
#[apply(wire)]
pub struct EventParams {
    pub session: String,
    /// Absent for an event that belongs to no run.
    pub run: Option<RunId>,
    #[serde(flatten)]
    pub event: Event,
    /// What the run is doing from now on, in a line.
    pub activity: Option<String>,
}

#[apply(wire_variants)]
pub enum Event {
    /// A prompt begins to run.
    Start {
        #[serde(skip_serializing_if = "Option::is_none")]
        #[ts(optional)]
        draft_id: Option<String>,
    },
    Text {
        delta: String,
    },
    Thinking {
        delta: String,
    },
    /// What was streamed is in the session now, or was given up.
    Settled,
    ToolStart {
        title: String,
    },
    ToolEnd {
        title: String,
        failed: bool,
    },
    /// The attempt failed and another follows. What it streamed is void.
    Retry {
        attempt: u32,
        attempts: u32,
        delay_ms: u64,
        message: String,
    },
    /// All that the session waits for now. It takes the place of the list before.
    Live {
        items: Vec<LiveItem>,
    },
    CompactionStart,
    CompactionEnd,
    SummaryStart,
    /// Of long work that is no turn, such as on the project's files.
    Progress {
        message: String,
    },
    Notice {
        level: Level,
        message: String,
    },
    /// Text for the prompt, from an extension of Pi's.
    Draft {
        text: String,
    },
    End {
        stop_reason: StopReason,
        /// The session and how its run ended, for a user who is looking elsewhere.
        message: String,
    },
}

#[apply(wire_enum)]
pub enum Level {
    Info,
    Warning,
    Error,
}

impl Event {
    pub fn warning(message: impl Into<String>) -> Self {
        Self::Notice { level: Level::Warning, message: message.into() }
    }

    /// What the run is doing from now on, for a status line.
    pub fn activity(&self) -> Option<String> {
        Some(match self {
            Self::Start { .. } | Self::ToolEnd { .. } | Self::CompactionEnd => "Working".into(),
            Self::Text { .. } => "Answering".into(),
            Self::Thinking { .. } => "Thinking".into(),
            Self::ToolStart { title } => title.clone(),
            Self::Progress { message } => message.clone(),
            Self::CompactionStart => "Compacting".into(),
            Self::SummaryStart => "Summarising the branch".into(),
            Self::Retry { attempt, attempts, message, .. } => {
                let message = crate::text::one_line(message.chars(), 100);
                format!("Retry {attempt} of {attempts}: {message}")
            }
            _ => return None,
        })
    }
}
