//! A prompt's way from the queue to its answer: in a run of its own, or as steering of the one under way.

use std::sync::Arc;

use tracing::Instrument;

use crate::{
    agent::{BufferOwner, Event, LaterEnd, Outcome, RunEnd, Ticket},
    api::*,
    data::{BadEnd, BadEnds, SentDraft, SessionKey},
    error::{Error, ErrorKind, Result},
    session::{
        EntryId, Kind, Session,
        message::{Block, Message, StopReason, text_of},
    },
    workspace::{
        OpenSession, Request, Task, Workspace,
        prompt::{attachments::attachment, comments::SentComments},
        runs::Finished,
    },
};

/// A prompt that has its place in the queue. Dropping it gives its text back, and then leaves the queue.
pub(crate) struct Admitted {
    pub open: Arc<OpenSession>,
    draft: Option<SentDraft>,
    comments: Option<Arc<SentComments>>,
    pub ticket: Ticket,
}

impl Admitted {
    /// Fails if the queue has refused it. Its draft is on disk as sent then, so that no kill leaves it both in the
    /// session and in the box.
    pub async fn ready(&self) -> Result<()> {
        self.ticket.admitted().await?;
        if self.draft.is_some() {
            self.open.warn_of(self.open.write_drafts().await);
        }
        Ok(())
    }

    pub fn with(self, comments: SentComments) -> Self {
        Self { comments: Some(Arc::new(comments)), ..self }
    }

    pub fn leave(self) -> Option<SentDraft> {
        self.draft
    }
}

impl Workspace {
    /// The prompt's text and attachments, as they are now.
    pub(crate) fn content(
        &self,
        open: &OpenSession,
        text: String,
        attachments: Vec<Attachment>,
        buffers: &dyn BufferOwner,
    ) -> Result<Vec<Block>> {
        self.check_folder(open)?;
        let config = open.config(self);
        let mut content = vec![Block::text(text)];
        for given in attachments {
            content.push(attachment(given)?.block(&config, buffers)?);
        }
        Ok(content)
    }
}

impl Request {
    pub fn prompt(self, params: PromptParams) -> Task<Answered> {
        let admitted = self.take_draft(&params).and_then(|(open, draft)| self.admit(open, &params, draft, false));
        Task::after(admitted.map(|admitted| self.send_as_it_is(admitted, params)))
    }

    /// A run that is under way takes it at its next step.
    pub(super) async fn steer_as_it_is(self, admitted: Admitted, params: PromptParams) -> Result<Answered> {
        admitted.ready().await?;
        match admitted.ticket.steer(&self.plain_content(&admitted, params.clone()).await?).await {
            Some(end) => self.await_steered(admitted, end).await,
            None => self.send_as_it_is(admitted, params).await,
        }
    }

    /// Dropping the draft gives it back.
    pub(crate) fn take_draft(&self, params: &PromptParams) -> Result<(Arc<OpenSession>, Option<SentDraft>)> {
        let open = self.workspace.open(&params.session)?;
        let draft = params.draft_id.clone().map(|id| open.runner.drafts.send(id, &params.text));
        Ok((open, draft))
    }

    pub(super) async fn send_as_it_is(self, admitted: Admitted, params: PromptParams) -> Result<Answered> {
        admitted.ready().await?;
        let leaf = admitted.ticket.turn().await?.leaf_after(params.leaf_id.clone());
        let content = self.plain_content(&admitted, params).await?;
        self.run_prompt(admitted, leaf, content).await
    }

    pub(super) async fn comment_blocks(&self, admitted: &Admitted) -> Result<Vec<Block>> {
        let Some(comments) = admitted.comments.clone() else { return Ok(Vec::new()) };
        let buffers = self.editor_buffers();
        self.on_blocking_thread(move |it| comments.blocks(it, &buffers)).await
    }

    async fn forget_comments(&self, comments: Option<Arc<SentComments>>) {
        let _ = tokio::task::spawn_blocking(move || comments.iter().for_each(|it| it.recorded())).await;
    }

    async fn plain_content(&self, admitted: &Admitted, params: PromptParams) -> Result<Vec<Block>> {
        let (open, comments) = (&admitted.open, self.comment_blocks(admitted).await?);
        let (shared, buffers) = (open.clone(), self.buffers.clone());
        let content = self.on_blocking_thread(move |it| {
            let content = it.content(&shared, params.text, params.attachments.unwrap_or_default(), &*buffers)?;
            if let Err(refusal) = it.check_images(&shared, &shared.config(it), &content) {
                shared
                    .runner
                    .owner
                    .event(None, Event::warning(format!("The model gets a note in the image's place. {refusal}")));
            }
            Ok([content, comments].concat())
        });
        content.await.map_err(|error| self.workspace.with_remedy(open, error))
    }

    pub(crate) fn admit(
        &self,
        open: Arc<OpenSession>,
        params: &PromptParams,
        draft: Option<SentDraft>,
        steers: bool,
    ) -> Result<Admitted> {
        if params.text.trim().is_empty() {
            return Err(ErrorKind::InvalidParams.because("The prompt is empty."));
        }
        let ticket = open.runner.owner.line_up_prompt(&params.text, params.draft_id.clone(), steers, &self.cancel);
        Ok(Admitted { open, draft, comments: None, ticket })
    }

    /// It has the turn.
    pub(crate) async fn run_prompt(
        &self,
        admitted: Admitted,
        leaf: Option<EntryId>,
        content: Vec<Block>,
    ) -> Result<Answered> {
        let Admitted { open, draft, comments, ticket } = admitted;
        let (mut run, engine) = self.begin(&open, ticket, leaf).await?;
        let (config, span, start) = (run.config.clone(), run.span.clone(), run.cursor.leaf.clone());
        run.start_prompt(draft);
        self.note_end(&open, Some(BadEnd::CutOff)).await;
        let note = run.checkpoints.begin(&config, run.cursor.leaf.clone()).await;
        let mut result = engine.prompt(&mut run, content, note).instrument(span).await;
        run.checkpoints.finish(run.cursor.leaf.clone()).await;
        if let Ok(outcome) = &mut result {
            outcome.error = outcome.error.take().map(|message| config.scrub(&message));
            run.prompt_was_recorded();
            run.set_outcome(outcome.clone());
        }
        let bad_end = match &result {
            Ok(Outcome { stop_reason: StopReason::Stop | StopReason::Length, .. }) => None,
            _ if open.closing.is_cancelled() => Some(BadEnd::CutOff),
            _ if run.cancel.is_cancelled() => None,
            Ok(outcome) => {
                (outcome.stop_reason == StopReason::Error).then(|| BadEnd::Failed { cause: outcome.error.clone() })
            }
            Err(error) => Some(BadEnd::Failed { cause: Some(error.message.clone()) }),
        };
        self.note_end(&open, bad_end).await;
        let Finished { value: outcome, leaf } = self.finish(&open, run, result).await?;
        let answered = self.answered(open, RunEnd { outcome, start: start.clone(), leaf }).await?;
        self.forget_comments(comments.filter(|_| answered.leaf_id != start)).await;
        Ok(answered)
    }

    async fn note_end(&self, open: &OpenSession, end: Option<BadEnd>) {
        let Some(session) = open.file.path.as_deref().map(SessionKey::of) else { return };
        let is_on_disk = open.file.is_on_disk();
        let note = self.on_blocking_thread(move |it| {
            let bad_ends = BadEnds::new(&it.env.data_folder());
            match end.filter(|end| is_on_disk || matches!(end, BadEnd::CutOff)) {
                Some(end) => bad_ends.note(&session, &end)?,
                None => bad_ends.forget(&session),
            }
            Ok(())
        });
        // Only a list is the poorer for it.
        let _ = note.await;
    }

    /// The run has recorded it.
    pub(crate) async fn await_steered(&self, admitted: Admitted, mut end: LaterEnd) -> Result<Answered> {
        let open = admitted.open.clone();
        self.forget_comments(admitted.comments.clone()).await;
        admitted.leave().iter().for_each(SentDraft::recorded);
        let ended = end.wait_for(Option::is_some).await.ok().and_then(|end| end.clone());
        self.answered(open, ended.ok_or_else(Error::bug)?).await
    }

    async fn answered(&self, open: Arc<OpenSession>, RunEnd { outcome, start, leaf }: RunEnd) -> Result<Answered> {
        let Outcome { stop_reason, error } = outcome;
        let session = self.on_blocking_thread(move |_| Ok(open.file.session())).await?;
        let error_message = match stop_reason {
            StopReason::Error => error,
            StopReason::Length if said_nothing(&session, leaf.as_ref()) => {
                Some("The model reached its output limit before it said anything. Compact, lower the thinking level, or raise its maxTokens.".into())
            }
            _ => None,
        };
        let [start, end] = [&start, &leaf].map(|id| session.lookup(id.as_ref()?));
        let prompt = end.and_then(|end| session.prompt_of(end));
        let first = session.only_on(end, start).into_iter().find(|&ix| session[ix].kind == Kind::User);
        let (prompt_id, first_prompt_id) = (session.id(prompt), session.id(first.filter(|_| first != prompt)));
        Ok(Answered { leaf_id: leaf, prompt_id, first_prompt_id, stop_reason, error_message })
    }
}

fn said_nothing(session: &Session, leaf: Option<&EntryId>) -> bool {
    let mut ancestry = session.ancestry(leaf.and_then(|leaf| session.lookup(leaf)));
    let reply = ancestry.find(|&ix| session[ix].kind == Kind::Assistant).map(|ix| session.message(ix));
    matches!(reply, Some(Ok(Message::Assistant(reply))) if text_of(&reply.content).trim().is_empty())
}
