//! Runs models and tools on a session, by our own loop or through the user's Pi. It knows no editor: it
//! reports to [`Watchers`], and reads and edits through a [`BufferOwner`].

mod approval;
pub mod attachment;
mod attempt;
mod buffers;
mod builtin;
mod event;
mod executed_places;
mod files;
mod hosts;
mod jobs;
mod live;
mod model_request;
mod naming;
mod owner;
mod peers;
pub mod pi;
mod prompt;
mod question;
mod recording;
mod run;
mod runner;
mod sandbox;
mod scratch;
mod scribe;
mod shell;
mod summary;
mod tools;
mod user_command;

use std::sync::{
    LazyLock,
    atomic::{AtomicU64, Ordering},
};

use async_trait::async_trait;
pub use attempt::{Assignment, Attempt, MAX_ATTEMPTS, RunningAttempt, Template, recover_attempts};
pub use buffers::{Buffer, LeftUnsaved};
pub use builtin::{Builtin, model_was_chosen, next_model, reachable_model, thinking_level};
pub use event::{Event, EventParams, Level};
pub use executed_places::ExecutedPlaces;
pub use hosts::{BufferOwner, Save, Watchers};
pub use jobs::Job;
pub use naming::material_for_a_name;
pub use owner::{Cause, Follows, LaterEnd, News, Owner, RunId, Snapshot, SoFar, Ticket, WaitingMessage, Work};
pub use peers::{Call, Peers, Sighting, look, stop_jobs_at};
pub use prompt::system_tokens;
pub use question::{Question, QuestionKind};
pub use recording::{EditorBuffers, with_progress};
pub use run::{Run, RunEnd};
pub use runner::{Runner, UserChannel};
pub use scratch::SessionScratch;
use scribe::Scribe;
use serde::{Deserialize, Serialize};
pub use shell::end_of_output;
pub use user_command::UserShellCommand;

use crate::{
    error::Result,
    session::{
        EntryId, ModelRef,
        message::{Block, StopReason},
    },
};

/// Grows within a process, and differs from those of the others. It has at most 14 digits, as JSON has in Lua.
fn unique_number() -> u64 {
    static NEXT: LazyLock<AtomicU64> = LazyLock::new(|| AtomicU64::new(fastrand::u64(1..90_000_000_000_000)));
    NEXT.fetch_add(1, Ordering::Relaxed)
}

/// How a prompt that was recorded ended.
#[derive(Clone, Serialize, Deserialize)]
pub struct Outcome {
    pub stop_reason: StopReason,
    pub error: Option<String>,
}

/// Each method leaves the run's cursor at the last entry written.
#[async_trait]
pub trait Engine: Send + Sync {
    /// `note` follows the prompt as a message of its own. An error means that neither was recorded.
    async fn prompt(&self, run: &mut Run, content: Vec<Block>, note: Option<String>) -> Result<Outcome>;

    /// An error means that nothing was recorded.
    async fn shell(&self, run: &mut Run, command: &UserShellCommand) -> Result<()>;

    async fn compact(&self, run: &mut Run, instructions: Option<&str>) -> Result<()>;

    /// With `model`, or else the session's.
    async fn scribe(&self, run: &Run, model: Option<ModelRef>) -> Result<Box<dyn Scribe>>;

    /// Selects `entry`, with a summary of the branch that is left.
    async fn leave(&self, run: &mut Run, entry: &EntryId, instructions: Option<&str>) -> Result<()>;
}
