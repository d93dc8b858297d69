//! Runs models and tools on a session, by our own loop or through the user's Pi. It knows no editor: it
//! reports to [`Watchers`], and reads and edits through a [`BufferOwner`].

mod approval;
pub mod attachment;
mod buffers;
mod builtin;
mod command_rules;
mod event;
mod executed_places;
mod files;
mod hosts;
mod live;
mod model_request;
mod naming;
mod owner;
pub mod pi;
mod prompt;
mod question;
mod recording;
mod run;
mod runner;
mod scribe;
mod shell;
mod summary;
mod tools;
mod user_command;

use async_trait::async_trait;
pub use buffers::Buffer;
pub use builtin::{Builtin, model_was_chosen, next_model, reachable_model, thinking_level};
pub use event::{Event, EventParams, Level};
pub use hosts::{BufferOwner, Save, Watchers};
pub use naming::material_for_a_name;
pub use owner::{Cause, LaterEnd, News, Owner, RunId, Snapshot, SoFar, Ticket, WaitingMessage, Work};
pub use prompt::system_tokens;
pub use question::{Question, QuestionKind};
pub use recording::{EditorBuffers, with_progress};
pub use run::{Run, RunEnd};
pub use runner::{Runner, UserChannel};
use scribe::Scribe;
pub use user_command::UserShellCommand;

use crate::{
    error::Result,
    session::{
        EntryId, ModelRef,
        message::{Block, StopReason},
    },
};

/// How a prompt that was recorded ended.
#[derive(Clone)]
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
