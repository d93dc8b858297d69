//! Attempts: starting several at once, setting them side by side, and taking one.

mod asking;
mod comparing;
mod starting;

use std::sync::Arc;

pub use asking::Wishes;
pub use comparing::has_attempts;

use serde_json::json;

use crate::{
    agent::{Call, Work},
    api::*,
    error::{ErrorKind, Result},
    input::Line,
    session::message::Block,
    workspace::{OpenSession, Request, Task},
};

impl Request {
    pub fn stop_attempt(self, params: AttemptParams) -> Task<()> {
        Task::after(self.workspace.open(&params.session).map(|open| open.runner.call(Call::StopAttempt(params.number))))
    }

    pub async fn steer_attempt(self, SteerAttemptParams { session, number, text }: SteerAttemptParams) -> Result<()> {
        let open = self.workspace.open(&session)?;
        let steered =
            async { open.runner.call(Call::SteerAttempt(number, json!(self.content_of(&open, &text).await?))).await };
        steered.await.inspect_err(|_| open.runner.drafts.offer(text.clone()))
    }

    /// With what it mentions, and with a template filled in.
    async fn content_of(&self, open: &Arc<OpenSession>, text: &str) -> Result<Vec<Block>> {
        let command = match Line::of(text) {
            _ if text.trim().is_empty() => return Err(ErrorKind::InvalidParams.because("The prompt is empty.")),
            Line::Shell { .. } => {
                return Err(ErrorKind::InvalidParams.because("An attempt takes a prompt, not a shell line."));
            }
            Line::Command { name, .. } => self.user_commands(open).await?.into_iter().find(|it| it.name == name),
            Line::Prompt => None,
        };
        let session = open.runner.handle.clone();
        let params = PromptParams { session, text: text.into(), leaf_id: None, attachments: None, draft_id: None };
        self.typed_content(open, &params, &command).await
    }

    pub fn take(self, TakeParams { session, number, conflicts }: TakeParams) -> Task<Moved> {
        let place = self.line_up(&session, Work::Brief, "take an attempt");
        Task::spawn(async move {
            let (open, ticket) = place?;
            let found = self.find_attempts(&open, true).await?.into_iter().find(|it| it.start.number == number);
            let found =
                found.ok_or_else(|| ErrorKind::NotFound.because(format!("This session has no attempt {number}.")))?;
            if found.state == AttemptState::Running {
                return Err(ErrorKind::Busy.because(format!("Attempt {number} is still running. Stop it, or wait.")));
            }
            let nothing =
                || ErrorKind::NothingToDo.because(format!("Attempt {number} ended before it had done anything."));
            let entry_id = found.leaf.ok_or_else(nothing)?;
            let params = NavigateParams { session, entry_id, summary: None, restore_files: Some(true), conflicts };
            let mut moved = self.move_in_turn(open, ticket, params, Some(found.start.began)).await?;
            moved.restored.iter_mut().for_each(|it| it.message = format!("Took attempt {number}. {}", it.message));
            Ok(moved)
        })
    }

    /// Those that are listed, have ended and are not taken.
    pub async fn hide_attempts(self, params: SessionParams) -> Result<Info> {
        let open = self.workspace.open(&params.session)?;
        let mut others = self.find_attempts(&open, false).await?;
        others.retain(|it| it.state != AttemptState::Running && !it.is_taken);
        if others.is_empty() {
            return Err(ErrorKind::NothingToDo.because("There is no attempt to hide that has ended and is not taken."));
        }
        self.info_after(move |it| {
            let session = open.file.session();
            let ends = Vec::from_iter(others.iter().filter_map(|found| found.hidden_by(&session)));
            it.change_marks(&open, |marks| marks.hidden_ends.extend(ends))?;
            Ok(open)
        })
        .await
    }
}
