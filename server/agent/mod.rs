//! Runs models and tools on a session, by our own loop or through the user's Pi. It knows no editor: approvals,
//! buffers and progress go through [`Host`].

mod approval;
pub mod attachment;
mod buffers;
mod builtin;
mod command_rules;
mod event;
mod executed_places;
mod files;
mod live;
mod model_request;
mod naming;
pub mod pi;
mod prompt;
mod question;
mod queue;
mod recording;
mod run;
mod runner;
mod scribe;
mod shell;
mod summary;
mod tools;
mod user_command;
mod waiting;

use std::path::{Path, PathBuf};

use async_trait::async_trait;
pub use buffers::Buffer;
pub use builtin::{Builtin, model_was_chosen, next_model, reachable_model, thinking_level};
pub use event::{Event, EventParams, Level};
pub use naming::material_for_a_name;
pub use prompt::system_tokens;
pub use question::{Question, QuestionKind};
pub use queue::{RunId, Ticket, Work};
pub use recording::{EditorBuffers, with_progress};
pub use run::{Run, RunEnd};
pub use runner::{Runner, UserChannel};
use scribe::Scribe;
pub use user_command::UserShellCommand;
pub use waiting::{LaterEnd, WaitingMessage, WaitingPlace};

use crate::{
    checkpoint::Inbox,
    data::Drafts,
    error::Result,
    session::{
        EntryId, ModelRef,
        message::{Block, StopReason},
    },
};

/// Whoever shows the session to the user: an editor or the terminal.
#[async_trait]
pub trait Host: Send + Sync {
    fn event(&self, event: EventParams);

    /// The session changed, by our doing or another program's.
    fn changed(&self, _session: &str) {}

    /// The session was deleted, so its handle is about to mean nothing.
    fn closed(&self, _session: &str) {}

    /// Sessions came, went or changed in a root's folder, or began or ceased to run.
    fn list_changed(&self, _root: &Path) {}

    /// A tool, a restore or an undo wrote or deleted these.
    fn files_changed(&self, _paths: Vec<PathBuf>) {}

    fn drafts_changed(&self, _drafts: Drafts) {}

    /// A question that belongs to a request. No answer is `None`.
    async fn choose(&self, question: &str, options: &[String]) -> Option<String>;

    /// Whether the user agrees to `action`. The refusal comes first, so that a key pressed in haste does nothing.
    async fn agrees(&self, question: &str, refusal: &str, action: &str) -> bool {
        self.choose(question, &[refusal.into(), action.into()]).await.as_deref() == Some(action)
    }

    /// A question of a run. A host that shows the session's list of questions instead never answers here. The future
    /// is dropped when the question is withdrawn.
    async fn ask(&self, session: &str, question: &Question) -> Option<String>;

    /// The editor's text of a file, if the file is open there. `path` has no symlinks.
    fn buffer(&self, _path: &Path) -> Option<Buffer> {
        None
    }

    /// What the user sees of an open file, also where tools go by the disk: it may be stale, or not UTF-8 there.
    fn shown_text(&self, _path: &Path) -> Option<String> {
        None
    }

    fn unsaved(&self) -> Vec<PathBuf> {
        Vec::new()
    }

    /// For as long as the step lasts.
    fn report_saves_to(&self, _step: std::sync::Weak<Inbox>) {}

    /// Makes `text` the buffer's text, in one undo step, unless the buffer is no longer `seen`.
    async fn edit(&self, _path: &Path, _seen: &Buffer, _text: &str) -> bool {
        false
    }

    async fn save(&self, _path: &Path, _how: Save) -> bool {
        false
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Save {
    /// As if the user saved.
    Usual,
    /// Without formatting.
    Plain,
}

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
