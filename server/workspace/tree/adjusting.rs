//! Recording a change of the model, the thinking level or the context.

use std::sync::Arc;

use crate::{
    agent::{Call, Event, Level, Work},
    api::*,
    error::{ErrorKind, Result},
    session::new_entry::NewEntry,
    workspace::{OpenSession, Request, Task},
};

impl Request {
    /// Records a change to what the next request holds: now, or at the run's next step. It joins the queue before
    /// `entries` is worked out, so that a prompt that is sent right after it goes on from it.
    pub(crate) fn adjust<F: Future<Output = Result<Vec<NewEntry>>> + Send + 'static>(
        self,
        handle: &str,
        entries: impl FnOnce(Self, Arc<OpenSession>) -> F + Send + 'static,
    ) -> Task<Info> {
        let place = self.line_up(handle, Work::Brief, "change it");
        Task::spawn(async move {
            let (open, ticket) = place?;
            let has_turn = match ticket.turn().await {
                Err(error) if error.kind == ErrorKind::Busy => false,
                turn => turn.map(|_| true)?,
            };
            let entries = entries(self.clone(), open.clone()).await?;
            if !has_turn && open.record_at_next_step(&entries).await? {
                return open.info().await;
            }
            self.info_after(move |_| {
                open.append_at_position(entries)?;
                if has_turn {
                    let session = open.file.session();
                    ticket.finish_at(session.id(session.position).as_ref());
                }
                Ok(open)
            })
            .await
        })
    }
}

impl OpenSession {
    /// False if the runs have ended without another step.
    async fn record_at_next_step(&self, entries: &[NewEntry]) -> Result<bool> {
        if entries.is_empty() {
            return Ok(true);
        }
        self.runner.owner.event(
            None,
            Event::Notice { level: Level::Info, message: "That applies from the run's next step.".into() },
        );
        match self.runner.call(Call::RecordAtNextStep(entries.to_vec())).await {
            Err(error) if error.kind == ErrorKind::NotFound => Ok(false),
            written => written.map(|()| true),
        }
    }
}
