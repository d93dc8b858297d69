//! The two things that a shell around the operations is to a run: someone who watches, and the one who has the buffers.

use std::path::{Path, PathBuf};

use async_trait::async_trait;
use serde_json::Value;

use super::{Buffer, EventParams, LeftUnsaved, Question};
use crate::data::Drafts;

/// Those who are shown the sessions: editors, or the terminal.
#[async_trait]
pub trait Watchers: Send + Sync {
    fn event(&self, event: EventParams);

    /// Whether they want each change of a session's state. Otherwise it is worked out only when it is asked for.
    fn follow_state(&self) -> bool {
        false
    }

    /// With the params of `pi/didChange`.
    fn changed(&self, _change: Value) {}

    /// A root shows this session now. `drafts` name it.
    fn shown(&self, _drafts: Drafts) {}

    /// The session's handle is about to mean nothing.
    fn closed(&self, _session: &str) {}

    /// Sessions came, went or changed in a root's folder, or began or ceased to run.
    fn list_changed(&self, _root: &Path) {}

    /// Another program, such as Pi in a terminal, has started a session in a root. With the params of `pi/didFind`.
    fn found(&self, _session: Value) {}

    /// A tool, a restore or an undo wrote or deleted these.
    fn files_changed(&self, _paths: Vec<PathBuf>) {}

    fn drafts_changed(&self, _drafts: Drafts) {}

    /// A question that belongs to a request. No answer is `None`.
    async fn choose(&self, question: &str, options: &[String]) -> Option<String>;

    /// The refusal comes first, so that a key pressed in haste does nothing. One who has agreed ahead takes the second.
    async fn confirm(&self, question: &str, options: &[String]) -> Option<String> {
        self.choose(question, options).await
    }

    async fn agrees(&self, question: &str, refusal: &str, action: &str) -> bool {
        self.confirm(question, &[refusal.into(), action.into()]).await.as_deref() == Some(action)
    }

    /// Whether they answer the next two, so that a request can ask where it would otherwise fail.
    fn can_pick(&self) -> bool {
        false
    }

    /// With the params of `pi/choose`.
    async fn pick(&self, _question: Value) -> Option<String> {
        None
    }

    async fn read_line(&self, _title: &str) -> Option<String> {
        None
    }

    /// A question of a run. One who shows the session's list of questions instead never answers here. The future is
    /// dropped when the question is withdrawn.
    async fn ask(&self, session: &str, question: &Question) -> Option<String>;
}

/// Whoever has the user's open files. By default none is open.
#[async_trait]
pub trait BufferOwner: Send + Sync {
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

    /// `None` while the editor is there. Once it has gone, no file is open.
    fn left_unsaved(&self) -> Option<&LeftUnsaved> {
        None
    }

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
