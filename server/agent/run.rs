//! One piece of work in progress on a session: a prompt, a compaction or a branch summary.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use super::{Cause, Event, Outcome, Ticket, UserChannel, owner::Steering, recording::Recording};
use crate::{
    config::Config,
    data::SentDraft,
    error::{Error, Result},
    session::{EntryId, message::StopReason, new_entry::NewEntry},
    store::Cursor,
};

/// It has the session's turn until it is dropped, and cleans up then, however it ended.
pub struct Run {
    pub cancel: CancellationToken,
    /// The run's own leaf, which stays on its branch whatever others append.
    pub cursor: Cursor,
    pub config: Arc<Config>,
    pub user: UserChannel,
    pub checkpoints: Recording,
    pub span: tracing::Span,
    start: Option<EntryId>,
    prompt: Option<Prompt>,
    end: watch::Sender<Option<RunEnd>>,
    ticket: Ticket,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct RunEnd {
    pub outcome: Outcome,
    /// The entry that the run went on from.
    pub start: Option<EntryId>,
    pub leaf: Option<EntryId>,
}

struct Prompt {
    draft: Option<SentDraft>,
    outcome: Outcome,
}

impl Run {
    /// `ticket` has the turn.
    pub fn new(user: UserChannel, ticket: Ticket, leaf: Option<EntryId>, config: Arc<Config>) -> Self {
        let (id, cancel) = (ticket.id, ticket.cancel.clone());
        let user = UserChannel { run: Some(id), cancel: cancel.clone(), ..user };
        let runner = &user.runner;
        Self {
            span: tracing::info_span!("run", id = id.0, session = runner.handle),
            start: leaf.clone(),
            cursor: Cursor { file: runner.file.clone(), leaf },
            config,
            checkpoints: Recording::new(&user),
            user,
            cancel,
            prompt: None,
            end: watch::Sender::default(),
            ticket,
        }
    }

    /// Sends the `start` event. The `end` event follows when the run is dropped.
    pub fn start_prompt(&mut self, draft: Option<SentDraft>) {
        self.user.event(Event::Start { draft_id: draft.as_ref().map(|draft| draft.id().to_owned()) });
        self.prompt = Some(Prompt { draft, outcome: Outcome { stop_reason: StopReason::Error, error: None } });
    }

    /// The session holds the prompt, so its draft can go.
    pub fn prompt_was_recorded(&self) {
        if let Some(Prompt { draft: Some(draft), .. }) = &self.prompt {
            draft.recorded();
        }
    }

    pub fn set_outcome(&mut self, outcome: Outcome) {
        if let Some(prompt) = &mut self.prompt {
            prompt.outcome = outcome;
        }
    }

    pub(super) fn steering(&self) -> Steering {
        Steering { runner: self.user.runner.clone(), end: self.end.subscribe() }
    }

    /// Writes the model changes and context edits that were made since the last step.
    pub async fn write_deferred(&mut self) {
        for deferred in self.ticket.take_deferred().await {
            let _ = deferred.written.send(self.record_unless_stopped(deferred.entries).await);
        }
    }

    /// For what has happened: it is written even after a stop.
    pub async fn record(&mut self, entries: Vec<NewEntry>) -> Result<()> {
        self.write(entries, CancellationToken::new()).await
    }

    /// A stop ends the wait for another pitree that holds the file.
    pub(super) async fn record_unless_stopped(&mut self, entries: Vec<NewEntry>) -> Result<()> {
        self.write(entries, self.cancel.clone()).await
    }

    async fn write(&mut self, entries: Vec<NewEntry>, cancel: CancellationToken) -> Result<()> {
        self.cursor.append(entries, cancel).await?;
        self.user.runner.owner.announce(Cause::Changed);
        Ok(())
    }

    pub(super) async fn unless_cancelled<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        match self.cancel.run_until_cancelled(work).await {
            Some(result) if !self.cancel.is_cancelled() => result,
            _ => Err(Error::cancelled()),
        }
    }
}

impl Drop for Run {
    fn drop(&mut self) {
        self.end_prompt();
        self.ticket.finish_at(self.cursor.leaf.as_ref());
        tracing::info!(parent: &self.span, stopped = self.cancel.is_cancelled(), "ended");
    }
}

impl Run {
    fn end_prompt(&mut self) {
        let Some(Prompt { draft, outcome: Outcome { stop_reason, error } }) = self.prompt.take() else { return };
        // Gives the text back, if it was not recorded.
        drop(draft);
        let was_stopped = self.cancel.is_cancelled() && stop_reason == StopReason::Error;
        let stop_reason = if was_stopped { StopReason::Aborted } else { stop_reason };
        let (start, leaf) = (self.start.take(), self.cursor.leaf.clone());
        self.end.send_replace(Some(RunEnd { outcome: Outcome { stop_reason, error }, start, leaf }));
        let ending = match stop_reason {
            StopReason::Stop | StopReason::ToolUse => "has finished",
            StopReason::Length => "was cut off at the model's output limit",
            StopReason::Error => "has failed",
            StopReason::Aborted => "was stopped",
        };
        let message = format!("\"{}\" {ending}.", self.cursor.file.session().title());
        self.user.event(Event::End { stop_reason, message });
    }
}
