//! `!command`. It runs at once, also beside a run, and is recorded when it has the turn.

use std::sync::Arc;

use tracing::Instrument;

use crate::{
    agent::{Event, Outcome, Run, Ticket, UserShellCommand, Work},
    api::*,
    checkpoint::UserCommand,
    config::Config,
    data::SentDraft,
    error::{ErrorKind, Result, blocking},
    session::{EntryId, message::StopReason},
    timeline,
    workspace::{OpenSession, Request, Task, runs::Finished},
};

async fn end(beside: Option<UserCommand>, command: &UserShellCommand) {
    let line = command.command.clone();
    // If it fails, the steps beside it mark more of their changes as shared.
    let _ = blocking(move || beside.map_or(Ok(()), |beside| beside.end(&line))).await;
}

impl Request {
    pub(crate) fn begin_shell_line(
        self,
        open: Arc<OpenSession>,
        leaf: Option<EntryId>,
        draft: Option<SentDraft>,
        command: UserShellCommand,
    ) -> Result<Task<Submitted>> {
        if command.command.is_empty() {
            return Err(ErrorKind::InvalidParams.because("Type a shell command after the \"!\"."));
        }
        let ticket = open.runner.owner.line_up(Work::Prompt, "run a command", &self.cancel);
        Ok(Task::spawn(
            async move { self.run_shell_line(&open, ticket, leaf, draft, command).await.map(Submitted::from) },
        ))
    }

    async fn run_shell_line(
        &self,
        open: &Arc<OpenSession>,
        ticket: Ticket,
        leaf: Option<EntryId>,
        draft: Option<SentDraft>,
        command: UserShellCommand,
    ) -> Result<Answered> {
        let is_beside_run = ticket.admitted().await?;
        let (config, beside) = self.ready_for_shell(open).await?;
        let (mut run, result);
        if is_beside_run {
            let unrecorded = command.run(&config, &self.user(open, &ticket.cancel)).await;
            end(beside, &command).await;
            let unrecorded = unrecorded?;
            unrecorded.show_ending();
            // Between a call and its result it would break the conversation.
            let follows = ticket.turn_even_if_stopped().await;
            let file = open.file.clone();
            let session = self.on_blocking_thread(move |_| Ok(file.session())).await?;
            let leaf = session.id(session.leaf(follows.leaf_after(None).as_ref())?);
            run = Run::new(self.user(open, &self.cancel), ticket, leaf, config);
            result = run.record(vec![unrecorded.entry.clone()]).await;
            draft.iter().filter(|_| result.is_ok()).for_each(SentDraft::recorded);
        } else {
            let leaf = ticket.turn().await?.leaf_after(leaf);
            let engine;
            (run, engine) = self.begin(open, ticket, leaf).await?;
            run.start_prompt(draft);
            run.user.event(Event::Progress { message: command.title() });
            let span = run.span.clone();
            result = engine.shell(&mut run, &command).instrument(span).await;
            end(beside, &command).await;
            result.iter().for_each(|()| run.prompt_was_recorded());
        }
        let stop_reason = if run.cancel.is_cancelled() { StopReason::Aborted } else { StopReason::Stop };
        result.iter().for_each(|()| run.set_outcome(Outcome { stop_reason, error: None }));
        let Finished { leaf, .. } = self.finish(open, run, result).await?;
        Ok(Answered { leaf_id: leaf, prompt_id: None, first_prompt_id: None, stop_reason, error_message: None })
    }

    /// A model's command that runs at the same time learns of this one, and is not credited with its changes.
    async fn ready_for_shell(&self, open: &Arc<OpenSession>) -> Result<(Arc<Config>, Option<UserCommand>)> {
        let (request, shared) = (self.clone(), open.clone());
        let ready = self.on_blocking_thread(move |it| {
            let config = request.config(&shared);
            config.allow_running()?;
            it.check_folder(&shared)?;
            let enter = || timeline::any_project(&config, &it.checkpoints)?.begin_user_command();
            let beside = config.takes_checkpoints().then(enter).and_then(Result::ok);
            Ok((Arc::new(config), beside))
        });
        ready.await.map_err(|error| self.workspace.with_remedy(open, error))
    }
}
